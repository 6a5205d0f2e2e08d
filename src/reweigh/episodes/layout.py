"""Where episodes lie in flat arrays of steps, so that memory follows the number of rows."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from reweigh.episodes.arrays import Bools, Floats, Ints, accumulated, read_only

# Matrices of this many cells stay in the processor's cache.
BLOCK_CELLS = 1 << 18
_RUN_ROWS = 1 << 19


class Block(NamedTuple):
    """Episodes of about one length, as the rows of a matrix with `steps` columns.

    Each row is a window on the flat arrays from one of `starts`, and `padding` marks its cells after the episode's end.
    Where all episodes have one length, the block is a plain run of the flat arrays.
    """

    episodes: Ints | slice
    starts: Ints | slice
    padding: Bools | None
    steps: int

    def windows(self, by_row: Floats) -> Floats:
        """The padding holds other episodes' cells. The result may be a view."""
        if isinstance(self.starts, slice):
            return by_row[self.starts].reshape(-1, self.steps)
        # Copying whole windows is several times faster than picking each cell.
        shape = len(by_row) - self.steps + 1, self.steps
        return np.asarray(as_strided(by_row, shape, by_row.strides * 2)[self.starts])

    def take(self, by_row: Floats) -> Floats:
        """Padded with 0. The result may be a view."""
        return self.padded(self.windows(by_row), 0.0)

    def padded(self, matrix: Floats, value: float) -> Floats:
        if self.padding is not None:
            np.copyto(matrix, value, where=self.padding)
        return matrix

    def put(self, by_row: Floats, matrix: Floats) -> None:
        if isinstance(self.starts, slice):
            by_row[self.starts] = matrix.ravel()
        else:
            cells = slice(None) if self.padding is None else ~self.padding
            by_row[(self.starts[:, None] + np.arange(self.steps))[cells]] = matrix[cells]


class Layout:
    """Episode i holds rows `starts[i]` to `lasts[i]`, in order of step. No episode is empty."""

    def __init__(self, lengths: Ints) -> None:
        self.lengths: Ints = read_only(lengths.astype(np.int64, copy=False))
        self.lasts: Ints = read_only(np.cumsum(self.lengths) - 1)
        self.starts: Ints = read_only(self.lasts - self.lengths + 1)
        self.episodes = len(lengths)
        self.rows = int(self.lasts[-1]) + 1
        self.longest = int(lengths.max())
        self.rectangular = self.rows == self.episodes * self.longest

    @cached_property
    def step(self) -> Ints:
        """Each row's position in its episode, from 0."""
        return read_only(np.arange(self.rows) - self.spread(self.starts))

    @cached_property
    def episode(self) -> Ints:
        """Each row's episode."""
        return read_only(self.spread(np.arange(self.episodes)))

    @cached_property
    def blocks(self) -> list[Block]:
        if not self.rectangular:
            return self.blocks_of(np.arange(self.episodes))
        steps, count = self.longest, max(BLOCK_CELLS // self.longest, 1)
        firsts = range(0, self.episodes, count)
        return [Block(slice(i, i + count), slice(i * steps, (i + count) * steps), None, steps) for i in firsts]

    def blocks_of(self, episodes: Ints) -> list[Block]:
        """Longest first. No block is more than half padding."""
        shortness = self.longest - self.lengths[episodes]
        order = np.argsort(shortness.astype(np.min_scalar_type(self.longest)), kind="stable")
        episodes, shortness = episodes[order], shortness[order]
        blocks, first = [], 0
        while first < len(episodes):
            steps = self.longest - int(shortness[first])
            stop = min(first + max(BLOCK_CELLS // steps, 1), int(shortness.searchsorted(self.longest - steps // 2)))
            starts = self.starts[episodes[first:stop]]
            # A window that would pass the last row begins the next block, where it needs no padding.
            overruns = np.append(starts + steps > self.rows, True)
            stop = first + int(overruns.argmax())
            members = episodes[first:stop]
            padding = (
                np.arange(steps) >= self.lengths[members, None] if shortness[stop - 1] > shortness[first] else None
            )
            blocks.append(Block(members, starts[: stop - first], padding, steps))
            first = stop
        return blocks

    def discounted(self, by_row: Floats, gamma: float) -> Floats:
        """Each episode's Σ γ^t x_t."""
        if gamma == 1:
            return self.total(by_row)
        result, discount = np.empty(self.episodes), gamma ** np.arange(self.longest)
        for block in self.blocks:
            result[block.episodes] = block.take(by_row) @ discount[: block.steps]
        return result

    def spread(self, by_episode: NDArray[Any]) -> NDArray[Any]:
        """Repeat each episode's value on its rows."""
        return np.repeat(by_episode, self.lengths, axis=0)

    def total(self, by_row: Floats) -> Floats:
        """Each episode's sum."""
        return by_row.copy() if self.longest == 1 else np.add.reduceat(by_row, self.starts)

    def total_of(self, values: Callable[[slice], Floats]) -> Floats:
        """Each episode's sum of a column that is computed a run of rows at a time, and so never whole in memory."""
        cuts = np.unique(np.searchsorted(self.starts, np.arange(0, self.rows + _RUN_ROWS, _RUN_ROWS)))
        runs = ((self.starts[i:j], self.lasts[j - 1] + 1) for i, j in pairwise(cuts))
        return np.concatenate(
            [np.add.reduceat(values(slice(starts[0], stop)), starts - starts[0]) for starts, stop in runs]
        )

    def cumulative(self, by_row: Floats, *, backward: bool = False) -> Floats:
        """Running sums within each episode. No rounding error or infinity passes to a neighbour."""
        order = slice(None, None, -1 if backward else 1)
        result = np.empty(self.rows)
        for block in self.blocks:
            block.put(result, accumulated(np.add, block.take(by_row)[:, order].copy())[:, order])
        return result

    def fold_backward(self, by_row: Floats, carry: Floats) -> Floats:
        """Solve x_t = by_row_t + carry_t x_{t+1} in each episode, in log₂(longest) passes."""
        result, carry = by_row.copy(), carry.copy()
        carry[self.lasts] = 0.0
        span = 1
        while span < self.longest:
            result[:-span] += carry[:-span] * result[span:]
            carry[:-span] = carry[:-span] * carry[span:]
            span *= 2
        return result

    def following(self, by_row: Floats) -> Floats:
        """The next step's value, and 0 at an episode's end."""
        result = np.empty(self.rows)
        result[:-1] = by_row[1:]
        result[self.lasts] = 0.0
        return result

    def rows_of(self, episodes: Ints) -> Ints:
        lengths = self.lengths[episodes]
        shift = self.starts[episodes] - (np.cumsum(lengths) - lengths)
        return np.asarray(np.repeat(shift, lengths) + np.arange(lengths.sum()))
