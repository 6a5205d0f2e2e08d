"""The distribution of the target's return (Chandak and others 2021): its quantiles, its tail's mean, and a band.

Each is made from means E f(G), which get their intervals as any estimate does.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from reweigh.episodes.arrays import Floats, Ints, factorize
from reweigh.episodes.streams import stream
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Sample, Simulation
from reweigh.estimators.uncertainty import RareEvents
from reweigh.inference.assessment import linearised
from reweigh.inference.disclosure import FEWEST_UNITS, blurred, people
from reweigh.inference.scores import Score
from reweigh.learners.inputs import state_inputs
from reweigh.learners.polynomial import FURTHEST, most_relevant
from reweigh.results import Band, Interval

_GRID, _DRAWS = 41, 4000
# The weights are calibrated on one feature of the first state for this many effective episodes, and on so many at most.
_EPISODES_A_FEATURE, _MOST_FEATURES = 25, 16
_FEWEST_EPISODES = 5


class Returns(Protocol):
    """`shares` sum to 1. `missing` is the share of the target's episodes whose return is not known.

    `owners` has the person that each of the `values` belongs to.
    """

    values: Floats
    owners: Ints
    shares: Floats
    missing: float

    def mean(self, outcome: Floats) -> Score:
        """Return the mean of an outcome that is given for each of the `values`."""


class Weighted:
    """The logged returns, with whole episodes' weights calibrated so that they balance the first state.

    That makes each mean doubly robust, with a linear model of its outcome.
    """

    def __init__(self, sample: Sample, estimate: Estimate, missing: float) -> None:
        log, weights, self._sample = sample.log, sample.weights, sample
        overlap = weights.final_totals.overlap(log.episodes, 1.0)
        if overlap.ess < _FEWEST_EPISODES:
            raise NoEstimate("Too few whole episodes stand for the target to give its return's distribution.")
        self._units = log.units if log.lots is None else factorize(log.lots)
        self.values, self.missing = sample.returns, max(missing, overlap.shortfall)
        self.owners = people(log)
        self._plain = weights.frequencies * weights.scaled_final[1] / weights.final_totals.weight[0]
        self._population, starts = log.start_weights / log.start_weights.sum(), log.layout.starts
        inputs, room = state_inputs(log).take(starts), int(min(overlap.ess // _EPISODES_A_FEATURE, _MOST_FEATURES))
        columns = [np.ones(len(starts))]
        if estimate.by_products.first_values is not None and room >= 4:
            edges = np.quantile(
                estimate.by_products.first_values[self._population > 0], np.linspace(0, 1, room // 2 + 1)[1:-1]
            )
            columns += [1.0 * (estimate.by_products.first_values > edge) for edge in np.unique(edges)]
        x = np.clip((inputs := inputs.only(inputs.design.quantities)).matrix(), -FURTHEST, FURTHEST)
        self._x = np.column_stack(
            [*columns, x[:, most_relevant(x, self.values, inputs.design, room + 1 - len(columns))]]
        )
        self._inverse = np.linalg.pinv((self._x.T * self._plain) @ self._x, rcond=1e-8, hermitian=True)
        self.shares = self._plain * (self._x @ (self._inverse @ (self._population @ self._x)))
        # A row's own outcome pulls the fit toward it, which hides that much of its error.
        self._unshrunk = 1 / (1 - np.minimum(self._plain * ((self._x @ self._inverse) * self._x).sum(axis=1), 0.5))

    def mean(self, outcome: Floats) -> Score:
        log, value = self._sample.log, float(self.shares @ outcome)
        fitted = self._x @ (self._inverse @ ((self._plain * outcome) @ self._x))
        gradient = self.shares * (outcome - fitted) * self._unshrunk
        fixed = gradient + self._population * (fitted - value)
        own = Estimate(value, lambda: fixed, lambda: log.layout.spread(gradient))
        influence = linearised(own, self._sample.propensities)
        return Score(value, self._units.total(fixed if influence is None else influence))


class Simulated:
    """The returns of a model's rollouts."""

    def __init__(self, simulation: Simulation, missing: float) -> None:
        self._shape, self._starts, self.missing = simulation.returns.shape, simulation.shares, missing
        self.values = np.append(simulation.returns, simulation.extremes)
        self.owners: Ints = np.arange(len(self.values))
        self.shares = np.append(np.tile(self._starts / self._shape[0], self._shape[0]), [0, 0])

    def mean(self, outcome: Floats) -> Score:
        value, matrix = float(self.shares @ outcome), outcome[:-2].reshape(self._shape)
        members = (matrix @ self._starts - value) / np.sqrt(len(matrix) - 1)
        rare = RareEvents(self._starts, (outcome.min() - value, outcome.max() - value))
        return Score(value, self._starts * (matrix.mean(axis=0) - value), rare_events=rare, members=members)


class Distribution:
    def __init__(self, returns: Returns, confidence: float) -> None:
        self._returns, self._confidence = returns, confidence
        kept = returns.shares != 0
        self._points, codes = np.unique(returns.values[kept], return_inverse=True)
        # Calibration can make a few shares negative.
        self._chances = np.clip(np.maximum.accumulate(np.cumsum(np.bincount(codes, returns.shares[kept]))), 0, 1)
        self._extremes = float(returns.values.min()), float(returns.values.max())

    def _inverse(self, level: float) -> float:
        """Beyond the levels that there are, it is the most extreme return of any episode."""
        if not 0 < level < 1:
            return self._extremes[level >= 1]
        return float(self._points[min(int(self._chances.searchsorted(level - 1e-12)), len(self._points) - 1)])

    def _shown(self, point: float, rounding: Callable[[float], int] = round) -> float:
        """A quantile is some episode's own return, and at the ends so is a bound or a tail's mean."""
        return blurred(point, self._returns.values, self._returns.owners, rounding)

    def _shown_interval(self, value: float, lower: float, upper: float) -> Interval:
        value = self._shown(value)
        return Interval(value, min(self._shown(lower, math.floor), value), max(self._shown(upper, math.ceil), value))

    def quantile(self, level: float) -> Interval:
        """The bounds are the first returns whose chance could reach the level, and surely does."""
        value, missing = self._inverse(level), self._returns.missing

        def margins(point: float) -> tuple[float, float]:
            # Splitting the ties keeps the outcome from being constant at the greatest return.
            values = self._returns.values
            below = self._returns.mean(
                (values < point) + (values == point) * (0.5 if point == self._points[-1] else 1.0)
            )
            lower, upper = below.interval(self._confidence)
            return upper - below.value + missing * (1 - level), below.value - lower + missing * level

        up, down = margins(value)
        return self._shown_interval(
            value, min(self._inverse(level - up), value), max(self._inverse(level + down), value)
        )

    def tail_mean(self, share: float, sign: int) -> Interval:
        """Return the mean of the worst share: q − E (q − G)₊ / share, where q is its quantile and more is better."""
        edge, values = self._inverse(share if sign > 0 else 1 - share), self._returns.values
        beyond = sign * np.minimum(sign * (values - edge), 0) / share
        found = self._returns.mean(edge + beyond)
        lower, upper = found.interval(self._confidence)
        unknown = min(self._returns.missing / share, 1)
        better = abs(
            self._inverse(share + self._returns.missing if sign > 0 else 1 - share - self._returns.missing)
            - found.value
        )
        rooms = (found.value - self._extremes[0], better) if sign > 0 else (better, self._extremes[1] - found.value)
        mean = Interval(found.value, lower - unknown * max(rooms[0], 0), upper + unknown * max(rooms[1], 0))
        in_tail = np.unique(self._returns.owners[(sign * (values - edge) <= 0) & (self._returns.shares != 0)])
        return mean if len(in_tail) >= FEWEST_UNITS else self._shown_interval(*mean)

    def band(self) -> Band:
        """Return bounds at many returns at once, from the greatest of their correlated errors."""
        points = {self._inverse(level) for level in np.linspace(0, 1, _GRID + 2)[1:-1]}
        grid = np.unique([max(self._shown(point, math.ceil), point) for point in points])
        means = [self._returns.mean(1.0 * (self._returns.values <= point)) for point in grid]
        parts = np.array([np.concatenate([each.influence, each.members]) for each in means], np.float32)
        values, vectors = np.linalg.eigh((parts @ parts.T).astype(float))
        root = vectors * np.sqrt(np.maximum(values, 0))
        # In the tails a variance is estimated from few episodes, so the width there leans on that of the middle.
        spread = np.linalg.norm(root, axis=1)
        spread = (spread + max(spread.max(), 1 / len(means[0].influence))) / 2
        largest = np.abs(stream("band").standard_normal((_DRAWS, len(grid))) @ root.T / spread).max(axis=1)
        margin, missing = np.quantile(largest, self._confidence) * spread, self._returns.missing
        chance = self._chances[self._points.searchsorted(grid, "right") - 1]
        lower = np.maximum.accumulate(np.maximum(chance - margin - missing * chance, 0))
        upper = np.minimum.accumulate(np.minimum(chance + margin + missing * (1 - chance), 1)[::-1])[::-1]
        return Band(*(each.tolist() for each in (grid, chance, lower, upper)))


def distribution_of(sample: Sample, estimate: Estimate, missing: float, confidence: float) -> Distribution:
    if estimate.by_products.simulation is not None:
        return Distribution(Simulated(estimate.by_products.simulation, missing), confidence)
    if sample.propensities is None and estimate.provenance.rests_on_model:
        raise NoEstimate("This estimator gives no distribution of returns. Use auto.")
    return Distribution(Weighted(sample, estimate, missing), confidence)
