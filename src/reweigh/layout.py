"""Where episodes lie in flat arrays of steps, so that memory follows the number of rows."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reweigh.arrays import Bools, Floats, Ints

# Arrays of this many rows stay in the processor's cache.
CHUNK_ROWS = 1 << 16


class Chunk(NamedTuple):
    """A run of whole episodes."""

    episodes: slice
    rows: slice
    layout: "Layout"


class Layout:
    """Episode i holds rows `starts[i]` to `lasts[i]`, in order of step. No episode is empty."""

    def __init__(self, lengths: Ints) -> None:
        self.lengths = lengths.astype(np.int64, copy=False)
        self.lasts = np.cumsum(self.lengths) - 1
        self.starts = self.lasts - self.lengths + 1
        self.episodes = len(lengths)
        self.rows = int(self.lasts[-1]) + 1
        self.longest = int(lengths.max())
        self.rectangular = self.rows == self.episodes * self.longest

    @cached_property
    def step(self) -> Ints:
        """Each row's position in its episode, from 0."""
        return np.asarray(np.arange(self.rows) - self.spread(self.starts))

    @cached_property
    def chunks(self) -> list[Chunk]:
        if self.rows <= CHUNK_ROWS:
            return [Chunk(slice(0, self.episodes), slice(0, self.rows), Layout(self.lengths))]
        cuts = np.unique(np.searchsorted(self.starts, np.arange(0, self.rows + CHUNK_ROWS, CHUNK_ROWS)))
        return [
            Chunk(slice(i, j), slice(self.starts[i], self.lasts[j - 1] + 1), Layout(self.lengths[i:j]))
            for i, j in pairwise(cuts)
        ]

    def discounted(self, by_row: Floats, gamma: float) -> Floats:
        """γ^t times each row's value."""
        return by_row if gamma == 1 else self.with_step(np.multiply, by_row, gamma ** np.arange(self.longest))

    def spread(self, by_episode: NDArray[Any]) -> NDArray[Any]:
        """Repeat each episode's value on its rows."""
        return np.repeat(by_episode, self.lengths, axis=0)

    def total(self, by_row: Floats) -> Floats:
        """Each episode's sum."""
        return by_row if self.longest == 1 else np.add.reduceat(by_row, self.starts, axis=0)

    def by_step(self, combine: np.ufunc, by_row: Floats, empty: float = 0.0) -> Floats:
        """Reduce over the episodes that reach each step."""
        if self.rectangular:
            return np.asarray(combine.reduce(by_row.reshape(-1, self.longest), axis=0))
        result = np.full(self.longest, empty)
        combine.at(result, self.step, by_row)
        return result

    def with_step(self, combine: np.ufunc, by_row: Floats, by_step: Floats, out: Floats | None = None) -> Floats:
        """Combine each row's value with its step's."""
        out = np.empty(self.rows) if out is None else out
        if self.rectangular:
            combine(by_row.reshape(-1, self.longest), by_step, out=out.reshape(-1, self.longest))
        else:
            combine(by_row, by_step[self.step], out=out)
        return out

    def cumulative(self, by_row: Floats, *, backward: bool = False) -> Floats:
        """Running sums within each episode. No rounding error or infinity passes to a neighbour."""
        order = slice(None, None, -1 if backward else 1)
        result = np.empty(self.rows)
        if self.rectangular:
            shape = (-1, self.longest)
            np.cumsum(by_row.reshape(shape)[:, order], axis=1, out=result.reshape(shape)[:, order])
            return result
        for rows, real in self._length_classes:
            padded = np.zeros(real.shape)
            padded[real] = by_row[rows]
            result[rows] = np.cumsum(padded[:, order], axis=1)[:, order][real]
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
        result = np.roll(by_row, -1)
        result[self.lasts] = 0.0
        return result

    def rows_of(self, episodes: Ints) -> Ints:
        lengths = self.lengths[episodes]
        shift = self.starts[episodes] - (np.cumsum(lengths) - lengths)
        return np.asarray(np.repeat(shift, lengths) + np.arange(lengths.sum()))

    @cached_property
    def _length_classes(self) -> list[tuple[Ints, Bools]]:
        """Episodes whose lengths are within a factor of two share one padded matrix."""
        size_class = np.frexp(self.lengths)[1]
        classes = []
        for size in np.unique(size_class):
            members = np.flatnonzero(size_class == size)
            lengths = self.lengths[members]
            classes.append((self.rows_of(members), np.arange(lengths.max()) < lengths[:, None]))
        return classes
