"""What `reweigh.evaluate` returns."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from reweigh.description import Description, Design, IntervalMethod
from reweigh.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Interval(NamedTuple):
    """A value with its interval, at the result's `confidence`."""

    value: float
    lower: float
    upper: float


class Sides(NamedTuple):
    """How far the truth may lie below a value, and how far above it. Neither is negative."""

    below: float
    above: float


@dataclass(frozen=True)
class WithOverlap:
    """The answers for the `share` of the episodes that start where the log shows what the target would do.

    A comparison with the reference is for the episodes in which both have overlap, which are `share_with_reference`.
    """

    share: float
    value: Interval
    versus_logger: Interval | None = None
    versus_reference: Interval | None = None
    share_with_reference: float | None = None


@dataclass(frozen=True)
class Band:
    """The chance of a return of at most each of `returns`, with bounds that hold for all of them at once."""

    returns: list[float]
    value: list[float]
    lower: list[float]
    upper: list[float]


@dataclass(frozen=True)
class Sensitivity:
    """A comparison's interval if hidden confounding may change the odds of an action by each of these factors."""

    odds: list[float]
    lower: list[float]
    upper: list[float]


class Views(Protocol):
    """What is worked out from the log only when it is asked for."""

    def weights(self) -> "pd.DataFrame": ...

    def scores(self) -> "pd.DataFrame": ...

    def figures(self, result: "Result") -> dict[str, "Figure"]: ...

    def table(self, result: "Result") -> str: ...


@dataclass(frozen=True, kw_only=True)
class TargetResult:
    """One target's estimate. With `interval=False` the interval and the checks are None.

    `lower` and `upper` allow for three kinds of doubt, which are also given apart. `standard_error` is the sampling
    error, `bias_bound` allows for the learners' bias, and `identification_bounds` for what the log cannot show.
    """

    target: str
    value: float
    lower: float | None = None
    upper: float | None = None
    standard_error: float | None = None
    bias_bound: Sides | None = None
    identification_bounds: Sides | None = None
    estimator: str
    chosen: str
    reason: str = ""
    ess: float | None = None
    mean_weight: float | None = None
    largest_weight_share: float | None = None
    unseen_probability: float | None = None
    unseen_states: tuple[str, ...] = ()
    missing_share: float | None = None
    versus_logger: Interval | None = None
    versus_best: Interval | None = None
    versus_reference: Interval | None = None
    ratio_to_reference: Interval | None = None
    could_be_best: bool | None = None
    groups: dict[str, Interval] = field(default_factory=dict)
    group_gains: dict[str, Interval] = field(default_factory=dict)
    quantiles: dict[float, Interval] = field(default_factory=dict)
    cvar: Interval | None = None
    distribution: Band | None = field(default=None, repr=False)
    robustness: float | None = None
    sensitivity: Sensitivity | None = field(default=None, repr=False)
    episodes_needed: int | None = None
    extrapolated: dict[str, Interval] = field(default_factory=dict)
    with_overlap: WithOverlap | None = None
    description: Description | None = field(default=None, repr=False)
    interval_method: IntervalMethod | None = field(default=None, repr=False)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Result(TargetResult):
    """The best target's result, with all of them ranked in `targets`, and what they share."""

    behavior: str | None
    history: int
    behavior_reason: str
    episodes: int
    steps: int
    gamma: float
    logger: Interval | None
    held_out_likelihood: float | None
    calibration_error: float | None
    logged_likelihood: float | None
    logged_agree: bool | None
    assumptions: list[str]
    targets: list[TargetResult] = field(repr=False)
    declined: dict[str, str]
    horizon: float | None = None
    censored: int = 0
    batches: int = 1
    reading: str = ""
    confidence: float = 0.95
    minimize: bool = False
    reference: str | None = None
    among: str | None = None
    by: str | None = None
    cvar_level: float | None = None
    detect: float | None = None
    feature_strengths: dict[str, float] = field(default_factory=dict)
    design: Design | None = field(default=None, repr=False)
    views: Views | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain types, as `--json` prints them."""
        horizon = "inf" if self.horizon == float("inf") else self.horizon
        return _plain_fields(self) | {"horizon": horizon}

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Result":
        """The inverse of `to_dict`, also after a passage through JSON."""
        targets = [TargetResult(**_typed(target)) for target in plain["targets"]]
        horizon = float("inf") if plain["horizon"] == "inf" else plain["horizon"]
        return cls(**_typed(plain | {"targets": targets, "horizon": horizon}))

    def to_frame(self) -> "pd.DataFrame":
        """One row for each target, best first."""
        import pandas as pd

        nested = {"distribution", "sensitivity", "description", "interval_method"}
        rows = [{name: x for name, x in target.items() if name not in nested} for target in self.to_dict()["targets"]]
        return pd.json_normalize(rows, sep="_")

    def weights(self) -> "pd.DataFrame":
        """Each row's propensity and weights, for each target."""
        assert self.views is not None
        return self.views.weights()

    def scores(self) -> "pd.DataFrame":
        """Return the scores, with a row for each episode, or cluster, and a column for each target.

        A column's mean is that target's value, also with sample weights and `among`. With n rows, its standard
        deviation over √n is the standard error from influence values. Rows are in the order in which they first appear
        in the source, and the index is that first row's position, from 0.

        Raises `InputError` if the log was streamed, and `NoEstimate` if no target has influence values.
        """
        if self.views is None:
            raise InputError(
                "This result was read back from its plain form, which has no scores. Evaluate the log again."
            )
        return self.views.scores()

    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name, as Matplotlib's."""
        assert self.views is not None
        return self.views.figures(self)

    def _repr_html_(self) -> str | None:
        return self.views.table(self) if self.views else None


def _plain_fields(result: Any) -> dict[str, Any]:
    return {each.name: _plain(getattr(result, each.name)) for each in fields(result) if each.name != "views"}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return _plain_fields(value)
    if isinstance(value, Interval | Sides):
        return value._asdict()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value


def _typed(plain: dict[str, Any]) -> dict[str, Any]:
    """Earlier releases stored fewer fields, and those that are absent keep their defaults."""
    single = ("versus_logger", "versus_best", "versus_reference", "ratio_to_reference", "cvar", "logger")
    kinds: dict[str, Any] = dict.fromkeys(single, Interval) | {
        "distribution": Band,
        "sensitivity": Sensitivity,
        "bias_bound": Sides,
        "identification_bounds": Sides,
        "with_overlap": _with_overlap,
        "description": lambda **given: Description(**{name: _tupled(x) for name, x in given.items()}),
        "interval_method": IntervalMethod,
        "design": Design,
    }
    keys = {"groups": str, "group_gains": str, "extrapolated": str, "quantiles": float}
    return (
        plain
        | {"unseen_states": tuple(plain.get("unseen_states", ()))}
        | {name: kind(**plain[name]) for name, kind in kinds.items() if plain.get(name)}
        | {name: {kind(key): Interval(**x) for key, x in plain.get(name, {}).items()} for name, kind in keys.items()}
    )


def _with_overlap(**given: Any) -> WithOverlap:
    intervals: dict[str, Any] = {name: Interval(**each) for name, each in given.items() if isinstance(each, dict)}
    return WithOverlap(**given | intervals)


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
