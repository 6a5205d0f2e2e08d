"""A method as the computation needs it. With names alone it is plain data, which a job takes without the registry."""

from dataclasses import asdict, dataclass
from typing import Any

from reweigh.splitting import Splitting

ACCEPTED = {
    "estimator": "a name, or a function of a Sample",
    "behavior": "a name, a scikit-learn classifier, or a class (not an instance) with fit and logprob",
    "value_model": "a name, a scikit-learn regressor, or a function that returns Q and V",
}


@dataclass(frozen=True)
class EstimatorPlan:
    """`given` is an import path or a function, and `parameters` its keywords. `registry.Part` explains the rest."""

    given: object
    parameters: dict[str, object]
    automatic: bool
    markov: bool
    plugged_in: bool


@dataclass(frozen=True)
class BehaviorPlan:
    """`given` is an import path or an object, and `settings` its keywords. `registry.Part` explains the flags.

    An estimator that needs no behavior has no `name`.
    """

    given: object
    name: str | None
    settings: dict[str, int | str | None]
    automatic: bool
    fitted: bool
    for_target: bool


@dataclass(frozen=True)
class StreamingPlan:
    """How the batches of a large log join.

    An estimator that `normalises` is a ratio of sums over "episodes" or "steps". One that `sums_exactly` fits nothing,
    so any batches will do. With `counts_first`, a pass over all batches counts the actions before any is scored.
    """

    normalises: str | None
    sums_exactly: bool
    counts_first: bool


@dataclass(frozen=True)
class Plan:
    """All that a `Recipe` runs. `value_model` is an import path or an object.

    If some part `draws_rows` at random, the rows are put in an order of their own. `refusals` says what is wrong with
    continuous actions, and what with discrete ones.
    """

    estimator: EstimatorPlan
    behavior: BehaviorPlan
    value_model: object
    streaming: StreamingPlan
    splitting: Splitting
    clip: float | None
    gamma: float
    draws_rows: bool
    refusals: list[str]

    @property
    def may_decline(self) -> bool:
        """Whether some part chooses for itself, and so declines where the log cannot support an estimate."""
        return self.estimator.automatic or self.behavior.automatic

    def to_dict(self) -> dict[str, Any]:
        """Return a plan of names as JSON's types."""
        return asdict(self)

    @staticmethod
    def from_dict(plain: dict[str, Any]) -> "Plan":
        """Return the plan that `to_dict` described."""
        parts = {
            "estimator": EstimatorPlan,
            "behavior": BehaviorPlan,
            "streaming": StreamingPlan,
            "splitting": Splitting,
        }
        return Plan(**plain | {name: kind(**plain[name]) for name, kind in parts.items()})
