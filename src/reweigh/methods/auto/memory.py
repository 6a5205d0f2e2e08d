"""Whether a tabular model's errors depend on what its context leaves out. If so, the model is biased."""

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, cross, factorize, ratio
from reweigh.episodes.contexts import Cells
from reweigh.episodes.log import Log
from reweigh.estimators.base import Sample

# Several tests are made, and a false alarm costs precision, so the bar is high.
THRESHOLD = 3.3
# In smaller cells, one episode's repeated visits would pass for dependence.
_SMALLEST_CELL = 20


class Residuals:
    """Outcomes less their pair's mean, in the pairs that are well filled."""

    def __init__(self, log: Log, table: Cells, outcome: Floats) -> None:
        self.layout, self.pairs = log.layout, table.pairs
        self.count = table.pairs.total()
        self.errors = self._centred(outcome) * (self.count >= _SMALLEST_CELL)[self.pairs.codes]
        self.exact = bool(np.abs(self.errors).max() <= 1e-9 * np.abs(log.returns(1.0)).max())

    def _centred(self, values: Floats) -> Floats:
        return np.asarray(values - (self.pairs.total(values) / self.count)[self.pairs.codes])

    def follow(self, covariate: Floats) -> bool:
        """Whether the errors rise or fall with it, within pairs."""
        centred = self._centred(covariate)
        if self.exact or np.abs(centred).max() <= 1e-9 * np.abs(covariate).max():
            return False
        products = self.layout.total(self.errors * centred)
        return bool(abs(products.sum()) > THRESHOLD * np.sqrt(products @ products))

    def differ_between(self, groups: Groups) -> bool:
        """Whether the errors of one pair and group agree in sign: a U-statistic, valid at unequal variances."""
        if self.exact:
            return False
        parts = cross([self.pairs, groups])
        pair = self.pairs.codes[parts.first()]
        size, whole, squares = parts.total(), self.count[pair], self.errors**2
        total, squared = parts.total(self.errors), parts.total(squares)
        variance = ratio(self.pairs.total(squares), self.count - 1)[pair]
        # Centring makes the errors of a pair disagree a little, and that is added back.
        agreement = (total**2 - squared) / size + (size - 1) * variance / whole
        spread = 2 * (squared**2 - parts.total(squares**2)) / size**2 * (1 - size / whole)
        if spread.sum() <= 0:
            return False
        # With few groups the statistic is skewed like χ², so it is judged on the cube-root scale.
        freedom = max(spread.sum() ** 2 / (spread @ spread) / 2, 1)
        scaled = 1 + agreement.sum() / np.sqrt(spread.sum()) * np.sqrt(2 / freedom)
        return bool((np.cbrt(scaled) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom)) > THRESHOLD)


def forgotten(sample: Sample, table: Cells, errors: Floats, history: int) -> str | None:
    """What the model's one-step errors depend on, or None if no dependence shows."""
    log, layout = sample.log, sample.log.layout
    residuals = Residuals(log, table, errors)
    if residuals.exact or layout.longest == 1:
        return None
    log_ratio = np.clip(sample.weights.log_ratio(), -3, 3)
    if residuals.follow(layout.cumulative(log_ratio) - log_ratio):
        return "earlier actions"
    if residuals.differ_between(log.contexts.earlier(log.action[0].values, history + 1)):
        return "earlier actions"
    if residuals.differ_between(log.contexts.earlier(log.contexts.cells().pairs.codes, history + 1)):
        return "earlier states"
    previous_reward = np.where(layout.step > 0, np.roll(log.reward, 1), 0.0)
    if residuals.follow(previous_reward) or residuals.follow(layout.cumulative(previous_reward)):
        return "earlier rewards"
    if residuals.follow(layout.step.astype(float)) or residuals.differ_between(
        factorize(layout.step * 10 // max(layout.longest, 10))
    ):
        return "the step"
    return None
