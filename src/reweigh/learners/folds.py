"""Dealing episodes into folds, and choosing the rows that a fit sees."""

import numpy as np

from reweigh.episodes.arrays import Ints
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import fingerprints
from reweigh.episodes.streams import stream

# Iterative fits see at most this many numbers, and this many rows, drawn at random.
MOST_CELLS = 2e7
MOST_ROWS = 500_000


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
