"""A summary of weighted returns whose size is bounded, and which batches can join in any order.

Returns share a cell if they agree in their leading binary digits, and as many digits are kept as leave at most
`MOST_CELLS` cells occupied. So returns with few values are kept exactly, and so is one that lies far out in a tail.
"""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Groups, Ints, factorize
from reweigh.estimators.uncertainty import RareEvents
from reweigh.inference.scores import Score

MOST_CELLS = 4096
# The independent units. An interval's width is then uncertain by about a twentieth.
BUCKETS = 256


class Cells(NamedTuple):
    """Each cell's lowest and highest return, its Σ w, Σ |w| and Σ |w| G, and the buckets of people that are in it.

    With a row for each bucket, `terms` has that bucket's part in the cell's Σ w, to first order. With a row for each
    member of an ensemble of simulators, `members` has that member's deviation from it.
    """

    lowest: Floats
    highest: Floats
    sums: Floats
    owners: Bools
    terms: Floats
    members: Floats


class ReturnHistogram(NamedTuple):
    """`dropped` is the number of binary digits that the cells ignore. `weights` is each bucket's Σ w, and `episodes`
    its count. `extremes` are those of any return, whatever its weight. For simulators, `squares` is the starts' Σ w².
    """

    cells: Cells
    dropped: int
    weights: Floats
    episodes: Floats
    extremes: tuple[float, float]
    squares: float

    def plus(self, other: "ReturnHistogram") -> "ReturnHistogram":
        count = max(len(self.cells.members), len(other.cells.members))
        ours, theirs = (
            each._replace(members=np.pad(each.members, ((0, count - len(each.members)), (0, 0))))
            for each in (self.cells, other.cells)
        )
        both = Cells(*(np.concatenate(pair, axis=-1) for pair in zip(ours, theirs, strict=True)))
        groups, dropped = cells_of(both.lowest, max(self.dropped, other.dropped))
        order = np.argsort(groups.codes, kind="stable")
        starts = groups.codes[order].searchsorted(np.arange(groups.size))
        joins = np.minimum, np.maximum, np.add, np.logical_or, np.add, np.add
        return ReturnHistogram(
            Cells(*(join.reduceat(each[..., order], starts, axis=-1) for join, each in zip(joins, both, strict=True))),
            dropped,
            self.weights + other.weights,
            self.episodes + other.episodes,
            (min(self.extremes[0], other.extremes[0]), max(self.extremes[1], other.extremes[1])),
            self.squares + other.squares,
        )


def cells_of(returns: Floats, dropped: int = 0) -> tuple[Groups, int]:
    """Return the finest cells that are few enough, and the number of digits that they drop, which is at least this."""
    # These integers rise as the returns do. Adding 0.0 turns −0.0 into 0.0.
    bits = (np.asarray(returns, np.float64) + 0.0).view(np.int64)
    distinct, codes = np.unique(np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits), return_inverse=True)
    while np.count_nonzero(np.diff(distinct >> dropped)) >= MOST_CELLS:
        dropped += 1
    cells = factorize(distinct >> dropped)
    return Groups(cells.codes[codes], cells.size), dropped


def cross_total(rows: Ints, count: int, cells: Groups, values: Floats) -> Floats:
    """Return the values' sums in a matrix with `count` rows and a column for each cell."""
    return Groups(rows * cells.size + cells.codes, count * cells.size).total(values).reshape(count, -1)


class Binned:
    """The returns of a histogram. Each cell's are spread evenly about their mean, one for each of its owners."""

    def __init__(self, histogram: ReturnHistogram) -> None:
        self._histogram, cells, self._total = histogram, histogram.cells, float(histogram.weights.sum())
        weight, size, moment = cells.sums
        cell, owners = np.nonzero(cells.owners.T)
        self._cells, counts = Groups(cell, len(weight)), np.bincount(cell, minlength=len(weight))
        centre = np.clip(moment / np.where(size > 0, size, 1), cells.lowest, cells.highest)
        reach = np.minimum(centre - cells.lowest, cells.highest - centre)
        place = (2 * (np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell]) + 1) / counts[cell] - 1
        self.values = np.append(centre[cell] + reach[cell] * place, histogram.extremes)
        self.owners: Ints = np.append(owners, [owners[0], owners[-1]])
        self.shares = np.append(weight[cell] / counts[cell] / self._total, [0, 0])
        self.units = int(histogram.episodes.sum())

    def mean(self, outcome: Floats) -> Score:
        histogram, value = self._histogram, float(self.shares @ outcome)
        by_cell = self._cells.total(outcome[:-2]) / np.maximum(self._cells.total(), 1) / self._total
        influence = histogram.cells.terms @ by_cell - value * histogram.weights / self._total
        # One weight of the starts' typical size stands for all of theirs.
        typical = np.array([histogram.squares / self._total**2])
        rare = RareEvents(typical, (outcome.min() - value, outcome.max() - value))
        return Score(value, influence[histogram.episodes > 0], 0.0, rare, histogram.cells.members @ by_cell)
