"""Dealing episodes into folds, and choosing the rows that a fit sees."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Ints, Rows
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import fingerprints
from reweigh.episodes.streams import stream

# Iterative fits see at most this many numbers, and this many rows, drawn at random.
MOST_CELLS = 2e7
MOST_ROWS = 500_000
FOLDS = 5
# The linear models and trees of a stack are trained on about this many rows.
STACK_ROWS = 60_000
_TRIAL_ROWS = 8000


def shuffled_episodes(log: Log) -> Ints:
    """Return a random order of the episodes that does not depend on their order in the log."""
    outcomes = fingerprints(log.layout, [log.reward, *(column.values for column in log.state)])
    actions = fingerprints(log.layout, [column.values for column in log.action])
    # The actions only break ties, so that renaming them leaves the order alone.
    canonical = np.argsort((outcomes << np.uint64(16)) | (actions >> np.uint64(48)))
    return stream("episode order").permutation(canonical)


def folds(order: Ints, count: int) -> Ints:
    """Return each episode's fold, dealt in turn in this order."""
    fold = np.empty(len(order), np.int8)
    fold[order] = np.arange(len(fold)) % count
    return fold


def training_rows(log: Log, width: int) -> Ints:
    most = int(min(MOST_ROWS, max(MOST_CELLS / max(width, 1), 10_000)))
    if log.layout.rows <= most:
        return np.arange(log.layout.rows)
    return np.sort(stream("training rows").choice(log.layout.rows, most, replace=False, shuffle=False))


class Folds(NamedTuple):
    """Each row's fold and episode, and the rows that costly learners are trained on: all of a small log's."""

    fold: Ints
    episode: Ints
    training: Ints

    @staticmethod
    def of(log: Log) -> "Folds":
        order = shuffled_episodes(log)
        enough = int(np.searchsorted(np.cumsum(log.layout.lengths[order]), STACK_ROWS, "right"))
        rows = log.layout.rows_of(order[: max(enough, FOLDS)])
        return Folds(
            log.layout.spread(folds(order, FOLDS)), log.layout.episode, rows[:: -(-len(rows) // (2 * STACK_ROWS))]
        )

    def clearly_better(self, gain: Floats, margin: float, rows: Rows = slice(None)) -> bool:
        """Return whether these rows' gains in held-out loss sum to over `margin` standard errors, taken by episode."""
        spread = np.bincount(self.episode[rows], gain - gain.mean())
        return bool(gain.sum() > margin * np.sqrt(spread @ spread))

    def trial(self) -> "Folds":
        """Return the folds with fewer training rows, on which a costly learner must first show some gain."""
        return self._replace(training=self.training[: max(_TRIAL_ROWS, len(self.fold) // 10)])

    def split(self, held_out: int) -> tuple[Ints, Ints]:
        """Return the training rows outside this fold, and those inside it."""
        inside = self.fold[self.training] == held_out
        return self.training[~inside], self.training[inside]
