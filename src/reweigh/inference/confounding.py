"""How strong hidden confounding must be to overturn a comparison, under the marginal sensitivity model (Tan 2006).

Something unlogged may multiply the odds of each action by up to Λ, or divide them by it. Then the outcome of those who
did not take an action may differ from that of those who did by (Λ − 1/Λ) times the mean check loss at the
quantile Λ/(Λ + 1), and by no more (Dorn and Guo 2023). Any other centre than that quantile gives a wider bound.
"""

from dataclasses import replace

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, cross, factorize
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import subsample
from reweigh.estimators.base import Exposure
from reweigh.inference.scores import Score
from reweigh.learners.features import Encoder
from reweigh.results import Sensitivity

ODDS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0)
MOST_ODDS = 100.0
# Quantiles are taken within cells of like predictions, each with about this many rows.
_ROWS_A_CELL, _MOST_CELLS = 100, 20
_MOST_ROWS = 200_000
# A feature's strength is the odds ratio that it reaches for one row in twenty.
_STRONG, _STRENGTH_ROWS, _MOST_FEATURES = 0.95, 10_000, 200


class _Centred:
    """Values, and their quantiles within cells."""

    def __init__(self, values: Floats, cells: Groups) -> None:
        self._values, self._cells = values, cells
        self._sorted, self._counts = values[np.lexsort((values, cells.codes))], np.bincount(cells.codes)

    def losses(self, level: Floats) -> Floats:
        """Return each row's check loss. `level` is by cell."""
        at = np.cumsum(self._counts) - self._counts + np.minimum(level * self._counts, self._counts - 1).astype(int)
        apart, own = self._values - self._sorted[at][self._cells.codes], level[self._cells.codes]
        return np.asarray(apart * (own - (apart < 0)))


class Confounding:
    """`exposure` has the comparison's coefficient on each row, and `units` each row's independent unit."""

    def __init__(self, comparison: Score, exposure: Exposure, actions: Ints, units: Ints, confidence: float) -> None:
        self._comparison, self._confidence = comparison, confidence
        rows = np.flatnonzero(exposure.coefficients)
        rows = rows[:: (stride := len(rows) // _MOST_ROWS + 1)]
        coefficients, errors, predicted = (each[rows] for each in exposure)
        self._size, self._units = stride * np.abs(coefficients), units[rows]
        if len(rows):
            count = int(np.clip(len(rows) // _ROWS_A_CELL, 1, _MOST_CELLS))
            edges = np.quantile(predicted, np.arange(1, count) / count)
            parts = [coefficients > 0, edges.searchsorted(predicted), actions[rows] * (np.ptp(actions) < count)]
            self._cells = cross(factorize(part.astype(int)) for part in parts)
            self._signs = np.sign(coefficients[self._cells.first()])
            # Where outcomes take a few values, their own quantile is the better centre.
            self._centres = _Centred(errors, self._cells), _Centred(errors + predicted, self._cells)

    def bound(self, odds: float, side: int) -> float:
        """Return the comparison's lower limit for the side −1, and its upper one for 1."""
        own = self._comparison
        if odds > 1 and len(self._size):
            level = np.where(side * self._signs > 0, odds, 1) / (odds + 1)
            first, second = (self._size * centre.losses(level) for centre in self._centres)
            better = (self._cells.total(first) <= self._cells.total(second))[self._cells.codes]
            terms = side * (odds - 1 / odds) * np.where(better, first, second)
            by_unit = np.bincount(self._units, terms, len(own.influence))
            own = replace(own, value=own.value + terms.sum(), influence=own.influence + by_unit - by_unit.mean())
        return own.interval(self._confidence)[side > 0]

    def curve(self) -> Sensitivity:
        return Sensitivity(list(ODDS), *([self.bound(odds, side) for odds in ODDS] for side in (-1, 1)))

    def robustness(self) -> float:
        """Return the least odds at which the interval reaches 0, or `MOST_ODDS` if even those leave it clear."""
        from scipy.optimize import brentq

        side = -1 if self._comparison.value > 0 else 1

        def clearance(log_odds: float) -> float:
            return -side * self.bound(float(np.exp(log_odds)), side)

        if clearance(0) <= 0 or clearance(np.log(MOST_ODDS)) > 0:
            return 1.0 if clearance(0) <= 0 else MOST_ODDS
        return float(np.exp(brentq(clearance, 0, np.log(MOST_ODDS), xtol=1e-3)))


def feature_strengths(log: Log) -> dict[str, float]:
    """Return the odds ratio that each state column would have as a hidden confounder, the strongest first.

    That is its part of a logistic model's log odds, beyond what the other columns predict of it. The model is of the
    commonest action, or of a measured one lying above its median.
    """
    log = subsample(log, _STRENGTH_ROWS)
    encoder, values = Encoder.of(log), log.action[0].values
    taken = values == np.bincount(values).argmax() if log.discrete else values > np.median(values)
    if not 0 < encoder.width <= _MOST_FEATURES or taken.all():
        return {}
    x, slopes, ridge = encoder.matrix(log, intercept=True), np.zeros(encoder.width + 1), np.eye(encoder.width + 1)
    for _ in range(12):
        chance = (1 + np.tanh(x @ slopes / 2)) / 2
        slopes += np.linalg.solve((x.T * (chance * (1 - chance))) @ x + ridge, x.T @ (taken - chance) - slopes)
    owners, gram, strengths = np.array([feature.column for feature in encoder.features] + [-1]), x.T @ x + ridge, {}
    for column in np.unique(owners[:-1]).tolist():
        own, rest = owners == column, owners != column
        beyond = np.where(own, slopes, 0)
        beyond[rest] = -np.linalg.solve(gram[rest][:, rest], gram[rest] @ beyond)
        strengths[log.state[column].name] = float(np.exp(min(np.quantile(np.abs(x @ beyond), _STRONG), 20)))
    return dict(sorted(strengths.items(), key=lambda entry: -entry[1]))
