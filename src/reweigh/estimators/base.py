"""What an estimator is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats, ratio
from reweigh.episodes.log import Log
from reweigh.episodes.weights import Overlap, StepTotals, Weights
from reweigh.errors import NoEstimate
from reweigh.values.base import Guess, Problem, Values

# Beyond e to this power, a weight's square is past the range of numbers.
_LARGEST_LOG_WEIGHT = 300


@dataclass(frozen=True)
class Sample(Problem):
    """A problem with all that was fitted to it: the behavior's probabilities and, if the method has one, Q and V.

    `simulator` is the study's domain, for an estimator that is told the true transitions.
    `shared` keeps an estimator's own fits for the log's other subgroups.
    """

    propensities: Propensities | None = None
    fitted_values: Values | None = None
    simulator: "Transitions | None" = None
    shared: dict[str, Any] = field(default_factory=dict)

    @property
    def values(self) -> Values:
        assert self.fitted_values is not None
        return self.fitted_values

    def held_out_weights(self, values: Values) -> Weights:
        """Return the weights of the episodes that these values may be corrected by."""
        return (
            self.weights
            if values.frequencies is None
            else self.weights.counting(values.frequencies * self.log.start_ratios)
        )


class Transitions(Protocol):
    def transition_logprob(self, log: Log) -> Floats:
        """Return the log-probability of arriving in each row's state."""


class Unseen(NamedTuple):
    """What the influence values cannot show. Two estimates on one log are compared through the difference of these.

    The squares of `unsettled` sum to a variance. `weights` are the rows' coefficients, and `extremes` bound the error
    of a row that the sample may have missed. `bias` is the estimated bias of the learners. The squares of
    `members`, one for each of an ensemble's, sum to its variance. The interval is centred `shift` above the value.
    """

    unsettled: Floats
    weights: Floats
    extremes: tuple[float, float]
    bias: float
    members: Floats = np.zeros(0)
    shift: float = 0.0

    def times(self, factor: float) -> "Unseen":
        lowest, highest = sorted(np.sign(factor) * extreme for extreme in self.extremes)
        scaled = factor * self.bias, factor * self.members, factor * self.shift
        return Unseen(factor * self.unsettled, abs(factor) * self.weights, (lowest, highest), *scaled)

    def minus(self, other: "Unseen") -> "Unseen":
        # A missed row has the error of whichever side weights it more.
        weights, theirs = self.weights - other.weights, other.extremes if any(other.extremes) else self.extremes
        ours, others = (ratio(typical(np.maximum(sign * weights, 0)), typical(weights)) for sign in (1, -1))
        lowest = min(float(ours * self.extremes[0]), float(-others * theirs[1]))
        highest = max(float(ours * self.extremes[1]), float(-others * theirs[0]))
        unsettled, members = _paired(self.unsettled, other.unsettled), _paired(self.members, other.members)
        return Unseen(
            unsettled,
            weights,
            (lowest, highest),
            self.bias - other.bias,
            members,
            self.shift - other.shift,
        )


def typical(weights: Floats) -> Floats:
    """Return the size of the weight that a unit of weight sits on."""
    return ratio(weights @ weights, np.abs(weights).sum())


def _paired(first: Floats, second: Floats) -> Floats:
    return first - second if len(first) == len(second) else np.concatenate([first, -second])


class Exposure(NamedTuple):
    """What hidden confounding can move, by row: the coefficient on the outcomes of those who took another action, and
    the row's own outcome as a model's error and prediction.
    """

    coefficients: Floats
    errors: Floats
    predicted: Floats


class Simulation(NamedTuple):
    """A model's returns, with a row for each member and a column for each start, the starts' shares, and the least
    and the greatest return that a further start might have.
    """

    returns: Floats
    shares: Floats
    extremes: tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A value, with what its interval follows from. The functions are called on demand.

    - `influence` is the derivative by each episode's frequency weight, with the behavior policy held fixed.
    - `sensitivity` is the derivative by each row's log ρ.
    - `normalised` says that weight which the sample lacks is made up from the other episodes, and not counted as 0.
    - `overlap` measures any weights over the steps that matter to this estimate.
    - `missing` is the share of the target's episodes that the log cannot show, where the estimator measures it itself.
      `guess` bounds the error of what a model made up for them, and `unseen_variance` is a model's further variance.
    - `interval` is the estimator's own, which is used as it is. `why_no_interval` says why there can be none.
    - `bounds` are those that no value can pass.
    - `running` is the discounted share of the target's episodes that reach the last logged step, with no time limit.
    - `corrections` are those of `double_rl`, each with the share that was applied.
    - `exposure`, `first_values` (V of each first state) and `simulation` serve further questions.
    - `auto` says what it has `chosen`, and its `reason`.
    """

    value: float
    influence: Callable[[], Floats] | None = None
    sensitivity: Callable[[], Floats] | None = None
    normalised: bool = True
    overlap: Callable[[Weights], Overlap] | None = None
    unseen_variance: float = 0.0
    missing: float | None = None
    rests_on_model: bool = False
    guess: Guess | None = None
    unseen: Unseen | None = None
    interval: tuple[float, float] | None = None
    why_no_interval: str = ""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    running: float = 0.0
    corrections: tuple[tuple[float, Floats], ...] = ()
    exposure: Exposure | None = None
    first_values: Floats | None = None
    simulation: Simulation | None = None
    chosen: str = ""
    reason: str = ""


class Estimator(Protocol):
    """A pure function of a sample. With a bare number, the interval comes from a bootstrap.

    A tuple is (value, lower, upper).
    """

    def __call__(self, sample: Sample, /) -> float | tuple[float, float, float] | Estimate: ...


def normaliser(weights: Weights, totals: StepTotals, *, normalise: bool) -> Floats:
    """Return what turns scaled weights into an average's coefficients: 1 / Σ W, or 1 / the number of episodes."""
    if normalise:
        if not totals.weight.all():
            raise NoEstimate(
                "Every episode has weight 0: each takes an action that the target never takes, so there is "
                "nothing to normalise. Log episodes from a policy closer to the target."
            )
        return 1 / totals.weight
    if totals.scale.max() > _LARGEST_LOG_WEIGHT:
        raise NoEstimate(
            f"An importance weight is about 1e{totals.scale.max() / np.log(10):.0f}, so their plain mean is "
            "meaningless. Check the probabilities, or use a normalised estimator (wis, wpdis, wdr)."
        )
    return np.asarray(np.exp(totals.scale) / weights.episodes)


def centred(weights: Weights, gradient: Floats) -> Floats:
    """Return influence values from each episode's term of a mean, whose denominator grows with every episode."""
    return np.asarray(gradient - weights.frequencies * (gradient.sum() / weights.episodes))
