"""Merging, joining, splitting and subsampling logs by whole episodes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reweigh.arrays import Ints, factorize
from reweigh.episodes import Column, Log
from reweigh.layout import BLOCK_CELLS, Layout
from reweigh.streams import stream

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _fingerprints(layout: Layout, columns: list[NDArray[Any]]) -> NDArray[np.uint64]:
    """A 64-bit hash of each episode's rows."""
    by_row = layout.step.astype(np.uint64)
    for start in range(0, layout.rows, BLOCK_CELLS):
        rows = slice(start, start + BLOCK_CELLS)
        mixed = by_row[rows]
        for values in (column[rows] for column in columns):
            mixed += _ODD
            mixed *= _ODD
            mixed ^= mixed >> np.uint64(29)
            mixed += values.astype(float if values.dtype.kind == "f" else np.int64, copy=False).view(np.uint64)
        for _ in range(2):
            mixed ^= mixed >> np.uint64(32)
            mixed *= _ODD
    return np.add.reduceat(by_row, layout.starts)


def merge_duplicates(log: Log) -> tuple[Log, Ints]:
    """The distinct episodes with their `copies`, and which of them each original episode is.

    Episodes are compared by a 64-bit hash of their states, actions, rewards and probabilities.
    """
    columns = [column.values for column in log.state + log.action] + [log.reward]
    columns += [target.logprob for target in log.targets]
    columns += [] if log.behavior_logprob is None else [log.behavior_logprob]
    kinds = factorize(_fingerprints(log.layout, columns))
    return replace(log.take(kinds.first()), copies=kinds.total()), kinds.codes


def shuffled_episodes(log: Log) -> Ints:
    """A random order of the episodes that does not depend on their order in the log."""
    if "shuffled" not in log.derived:
        outcomes = _fingerprints(log.layout, [log.reward, *(column.values for column in log.state)])
        actions = _fingerprints(log.layout, [column.values for column in log.action])
        # The actions only break ties, so that renaming them leaves the order alone.
        canonical = np.argsort((outcomes << np.uint64(16)) | (actions >> np.uint64(48)))
        log.derived["shuffled"] = stream("episode order").permutation(canonical)
    order: Ints = log.derived["shuffled"]
    return order


def folds(log: Log, count: int) -> Ints:
    """Each episode's fold, for cross-fitting."""
    fold = np.empty(log.layout.episodes, np.int8)
    fold[shuffled_episodes(log)] = np.arange(len(fold)) % count
    return fold


def subsample(log: Log, rows: int) -> Log:
    """Random episodes with about this many rows in all, or the log itself if it is no larger."""
    layout = log.layout
    if layout.rows <= rows:
        return log
    count = min(layout.episodes, max(20, layout.episodes * rows // layout.rows))
    return log.take(np.sort(stream("subsample").choice(layout.episodes, count, replace=False, shuffle=False)))


def join(first: Log, second: Log) -> Log:
    """Both logs' states, actions and rewards, to fit a behavior model on. They must share their labels."""

    def joined(ours: tuple[Column, ...], theirs: tuple[Column, ...]) -> tuple[Column, ...]:
        pairs = zip(ours, theirs, strict=True)
        return tuple(replace(a, values=np.concatenate([a.values, b.values])) for a, b in pairs)

    # Merged logs are joined again and again with other copies.
    earlier, both = first.derived.get("joined", (None, None))
    if earlier is not second.derived:
        both = Log(
            Layout(np.concatenate([first.layout.lengths, second.layout.lengths])),
            joined(first.state, second.state),
            joined(first.action, second.action),
            np.concatenate([first.reward, second.reward]),
            targets=(),
        )
        first.derived["joined"] = second.derived, both
    assert isinstance(both, Log)
    if first.copies is None or second.copies is None:
        return both
    return replace(both, copies=np.concatenate([first.copies, second.copies]))


class Prefixes:
    """A log's first episodes, for any number of them.

    With `kinds`, the log holds distinct episodes and `kinds[i]` is the one that episode i equals. Every prefix is
    then the same short log with other counts.
    """

    def __init__(self, log: Log, kinds: Ints | None = None) -> None:
        self.log, self.kinds = log, kinds

    def first(self, episodes: int) -> Log:
        """0 episodes means all of them."""
        if self.kinds is None:
            return self.log.take(slice(episodes or None))
        copies = np.bincount(self.kinds[: episodes or None], minlength=self.log.layout.episodes)
        return replace(self.log, copies=copies.astype(float))
