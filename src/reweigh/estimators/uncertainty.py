"""The three kinds of doubt about an estimate: sampling error, the learners' bias, and what the log cannot show."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, ratio


class RareEvents(NamedTuple):
    """What one further row could do to the estimate, if it were of a kind that the sample happens to lack.

    `weights` are the rows' coefficients in the estimate, and `errors` are the lowest and the highest error of a row.
    Where only a sample of the rows is kept, each stands for its `multiplicity` of them.
    """

    weights: Floats
    errors: tuple[float, float]
    multiplicity: Floats | float = 1.0

    @property
    def typical_weight(self) -> float:
        """Σ w² / Σ |w|: the size of the weight that a unit of weight sits on."""
        counted = self.multiplicity * np.abs(self.weights)
        return float(ratio(counted @ np.abs(self.weights), counted.sum()))

    def times(self, factor: float) -> "RareEvents":
        lowest, highest = sorted(float(np.sign(factor)) * error for error in self.errors)
        return RareEvents(abs(factor) * self.weights, (lowest, highest), self.multiplicity)

    def minus(self, other: "RareEvents") -> "RareEvents":
        """A further row has the error of whichever side weights it more."""
        apart = RareEvents(self.weights - other.weights, self.errors, np.maximum(self.multiplicity, other.multiplicity))
        theirs, typical = other.errors if any(other.errors) else self.errors, apart.typical_weight
        ours, others = (
            typical and apart._replace(weights=np.maximum(sign * apart.weights, 0)).typical_weight / typical
            for sign in (1, -1)
        )
        lowest = min(ours * self.errors[0], -others * theirs[1])
        return apart._replace(errors=(lowest, max(ours * self.errors[1], -others * theirs[0])))


class SamplingError(NamedTuple):
    """The sampling error that an estimate's influence values do not show.

    - `extra_variance` is added to their variance. The spread between repeats of the cross-fitting is one such.
    - `members` has a deviation for each member of an ensemble. Their squares sum to the ensemble's variance.
    - `interval` is the estimator's own, which is used as it is. `why_no_interval` says why there can be none.
    """

    extra_variance: float = 0.0
    rare_events: RareEvents | None = None
    members: Floats = np.zeros(0)
    interval: tuple[float, float] | None = None
    why_no_interval: str = ""


class BiasCheck(NamedTuple):
    """How far the estimate `move`s under a perturbation, such as fitting the learners to half the episodes.

    `influence` is each episode's on the move, and sums to 0. The bias is taken to be `factor` times the true move.
    """

    factor: float
    move: float
    influence: Floats


class IdentificationBounds(NamedTuple):
    """What the log cannot show, however large it is.

    - `share` is the share of the target's episodes that leave the region in which the log has overlap.
    - The true value may therefore lie `below` or `above` the estimate, by these amounts. Neither is negative.
    - `without_overlap` is true for each episode whose first state lies in a region where the logger never does what
      the target would. It is None if there is no such region.
    - `later` is the part of (`below`, `above`) that is due to later steps, and so remains for the other episodes. Like
      them it is a part of the value over all episodes.
    - `measures_overlap` is false if `share` covers only a model's own gaps, so that overlap is still to be measured.
    """

    share: float
    below: float
    above: float
    without_overlap: Bools | None = None
    later: tuple[float, float] = (0.0, 0.0)
    measures_overlap: bool = True
