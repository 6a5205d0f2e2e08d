"""Where the target would take actions that the logger never takes.

In any state, the ratio ρ averages the target's probability of the actions that are open to the logger. So a regression
on the state ranks the rows by their overlap, and the shortfall of ρ among the lowest measures what the log lacks.
"""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, ratio
from reweigh.episodes.log import Log
from reweigh.inference.evidence import ROUNDING, STANDARD_ERRORS
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import Inputs
from reweigh.learners.stacking import regress

# A learner that smooths the logger also makes ρ fall short, but the actions that it underweights do occur. So with a
# learnt logger, the rows that took them may carry at most this share of what a region lacks.
_MOST_CARRIED = 0.25
_MOST_REGIONS = 200


class Violation(NamedTuple):
    """The rows of the region without overlap, and each row's part of the target's episodes that leave the log there."""

    region: Bools
    missing: Floats


def violation(log: Log, rho: Floats, occupancy: Floats, inputs: Inputs, *, learnt: bool) -> Violation | None:
    """Return the region in which ρ falls most clearly short, if any. `occupancy` sums to 1 over the first rows.

    Members who are known by their first action are counted themselves, and set against the rows that stand for them.
    """
    carried = occupancy * rho
    if log.membership.chances is not None:
        occupancy = occupancy.copy()
        occupancy[log.layout.starts] = log.start_weights / log.episodes
    if rho.min() > 1 - ROUNDING:
        return None
    overlap: Floats = np.zeros(len(rho))
    if log.layout.episodes > 1 and rho.any() and inputs.columns:
        overlap = regress(inputs, np.minimum(rho, 1), Folds.of(log)).fitted
    order = np.argsort(overlap, kind="stable")
    # The regions are the rows up to each of some levels. They grow geometrically, so that a small one is found too.
    levels = overlap[order][np.geomspace(1, len(rho), _MOST_REGIONS).astype(int) - 1]
    ends = np.unique(overlap[order].searchsorted(levels, "right")) - 1

    def within(values: Floats) -> Floats:
        return np.asarray(np.cumsum(values[order])[ends])

    lacking = occupancy - carried
    mass, squares, short = within(occupancy), within(occupancy**2), within(lacking)
    share = ratio(short, mass)
    variance = within(lacking**2) - 2 * share * within(lacking * occupancy) + share**2 * squares
    # The rows of a region may all happen to lack a large ratio. So the variance allows for one as large as is typical
    # of any region at least twice its size.
    sizes = ratio(np.cumsum(rho[order] ** 2), np.cumsum(rho[order]))
    typical = np.maximum.accumulate(sizes[::-1])[::-1][np.minimum(2 * ends + 1, len(rho) - 1)]
    error = np.sqrt(np.maximum(variance, 0) + (typical * ratio(squares, mass)) ** 2)
    clear = (short > STANDARD_ERRORS * error) & (share > ROUNDING)
    clear &= (within(np.maximum(-lacking, 0)) <= _MOST_CARRIED * within(np.maximum(lacking, 0))) | (not learnt)
    if not clear.any():
        return None
    best = int(np.where(clear, short - error, -np.inf).argmax())
    region = overlap <= overlap[order][ends[best]]
    return Violation(region, occupancy * region * share[best])
