"""Dealing episodes into folds, and choosing the rows that a fit sees."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, Rows
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import order_by_content
from reweigh.episodes.streams import stream

# Iterative fits see at most this many numbers, and this many rows, drawn at random.
MOST_CELLS = 2e7
MOST_ROWS = 500_000
FOLDS = 5
# The linear models and trees of a stack are trained on about this many rows.
STACK_ROWS = 60_000
_TRIAL_ROWS = 8000
_COPIES = 4


def shuffled_episodes(log: Log) -> Ints:
    """Return a random order of the episodes that does not depend on their order in the log."""
    return stream("episode order").permutation(order_by_content(log))


def fold_by_episode(log: Log, count: int, order: Ints | None = None) -> Ints:
    """Return each episode's fold. Clusters, or episodes where those are too few, are dealt in a shuffled order."""
    order = shuffled_episodes(log) if order is None else order
    units = log.units if log.units.size >= 2 * count else Groups(np.arange(len(order)), len(order))
    met = Groups(units.codes[order], units.size).first()
    fold = np.empty(units.size, np.int8)
    fold[units.codes[order[np.sort(met)]]] = np.arange(units.size) % count
    return np.asarray(fold[units.codes])


def training_rows(log: Log, width: int) -> Ints:
    most = int(min(MOST_ROWS, max(MOST_CELLS / max(width, 1), 10_000)))
    if log.layout.rows <= most:
        return np.arange(log.layout.rows)
    return np.sort(stream("training rows").choice(log.layout.rows, most, replace=False, shuffle=False))


def in_proportion(weights: Floats) -> Rows:
    """Return rows repeated in proportion to their weights, for a learner that may take no weights."""
    if not np.ptp(weights):
        return slice(None)
    totals, count = np.cumsum(weights), _COPIES * len(weights)
    return np.asarray(np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count))


class Folds(NamedTuple):
    """Each row's fold, independent unit and weight, and the rows that costly learners are trained on: all of a small
    log's. The weights sum to the effective number of rows.
    """

    fold: Ints
    unit: Ints
    weight: Floats
    training: Ints

    @staticmethod
    def of(log: Log, *, outcomes: bool = False) -> "Folds":
        order = shuffled_episodes(log)
        enough = int(np.searchsorted(np.cumsum(log.layout.lengths[order]), STACK_ROWS, "right"))
        rows = log.layout.rows_of(order[: max(enough, FOLDS)])
        fold, unit = (log.layout.spread(each) for each in (fold_by_episode(log, FOLDS, order), log.units.codes))
        weight = log.row_weights(outcomes=outcomes)
        return Folds(
            fold,
            unit,
            weight * (weight.sum() / max(float(weight @ weight), 1e-300)),
            rows[:: -(-len(rows) // (2 * STACK_ROWS))],
        )

    def take(self, rows: Ints) -> "Folds":
        place = np.full(len(self.fold), -1)
        place[rows] = np.arange(len(rows))
        training = place[self.training]
        return Folds(self.fold[rows], self.unit[rows], self.weight[rows], training[training >= 0])

    def mean(self, values: Floats) -> float:
        return float(self.weight @ values / self.weight.sum())

    def clearly_better(self, gain: Floats, margin: float, rows: Rows = slice(None)) -> bool:
        """Return whether these rows' gains in held-out loss sum to over `margin` standard errors, taken by unit."""
        gain = gain * self.weight[rows]
        spread = np.bincount(self.unit[rows], gain - gain.sum() / max(len(gain), 1))
        return bool(gain.sum() > margin * np.sqrt(spread @ spread))

    def trial(self) -> "Folds":
        """Return the folds with fewer training rows, on which a costly learner must first show some gain."""
        return self._replace(training=self.training[: max(_TRIAL_ROWS, len(self.fold) // 10)])

    def split(self, held_out: int) -> tuple[Ints, Ints]:
        """Return the training rows outside this fold, and those inside it."""
        inside = self.fold[self.training] == held_out
        return self.training[~inside], self.training[inside]
