"""What `reweigh.evaluate` returns."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class Interval(NamedTuple):
    """A value with its 95% interval."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class WeightProfile:
    """For the report: a histogram of log₁₀ of the episodes' weights, and the effective sample size by step."""

    edges: list[float]
    counts: list[int]
    zeros: int
    steps: list[int]
    ess: list[float]


@dataclass(frozen=True, kw_only=True)
class TargetResult:
    """One target's estimate. With `interval=False` the interval and the checks are None."""

    target: str
    value: float
    lower: float | None = None
    upper: float | None = None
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
    extrapolated: dict[str, Interval] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    profile: WeightProfile | None = field(default=None, repr=False)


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
    reading: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Plain types, as `--json` prints them."""
        horizon = "inf" if self.horizon == float("inf") else self.horizon
        return _plain(self) | {"horizon": horizon, "targets": [_plain(target) for target in self.targets]}

    def to_frame(self) -> "pd.DataFrame":
        """One row for each target, best first."""
        import pandas as pd

        return pd.json_normalize(self.to_dict()["targets"], sep="_")

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Result":
        """The inverse of `dataclasses.asdict`, after a passage through JSON."""

        def typed(plain: dict[str, Any]) -> dict[str, Any]:
            intervals = {name: Interval(*plain[name]) for name in _INTERVALS if plain.get(name)}
            assumed = {name: Interval(*each) for name, each in plain.get("extrapolated", {}).items()}
            return (
                plain
                | intervals
                | {"extrapolated": assumed}
                | {"profile": plain["profile"] and WeightProfile(**plain["profile"])}
            )

        targets = [TargetResult(**typed(target)) for target in fields["targets"]]
        return cls(**typed(fields | {"targets": targets}))


_INTERVALS = ("versus_logger", "versus_best", "logger")


def _plain(result: TargetResult) -> dict[str, Any]:
    fields = asdict(result)
    del fields["profile"]
    fields["extrapolated"] = {name: interval._asdict() for name, interval in result.extrapolated.items()}
    return fields | {name: fields[name]._asdict() for name in _INTERVALS if fields.get(name)}
