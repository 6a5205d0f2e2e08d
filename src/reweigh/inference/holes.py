"""Where the target would take actions that the logger never takes.

In any state, ρ averages the target's probability of the actions open to the logger. So a regression of ρ on the state
finds where that falls short of 1, and held-out rows measure by how much.
"""

import numpy as np

from reweigh.episodes.arrays import Floats, ratio
from reweigh.episodes.log import Log
from reweigh.learners.folds import FOLDS, Folds
from reweigh.learners.inputs import Inputs
from reweigh.learners.regression import Actions, regress

# Regions are the rows whose predicted shortfall passes each level. The first is the whole log.
_LEVELS = (-np.inf, 0.1, 0.25, 0.5)
_STANDARD_ERRORS = 4.0
# A smaller shortfall comes from rounding the probabilities.
_ROUNDING = 0.02
# The regression sees ratios up to this many times the typical one.
_REACH = 3


def missing_by_row(log: Log, rho: Floats, occupancy: Floats, inputs: Inputs, *, learnt: bool) -> Floats:
    """Return each row's part of the target's episodes that leave the log's support. `occupancy` sums to 1 at step 0.

    Members who are known by their first action are counted themselves, and set against the rows that stand for them.
    """
    found, carried = np.zeros(log.layout.rows), occupancy * rho
    if log.chances is not None:
        occupancy = occupancy.copy()
        occupancy[log.layout.starts] = log.start_weights / log.episodes
    if rho.min() > 1 - _ROUNDING:
        return found
    predicted, typical = np.zeros(log.layout.rows), float(ratio(rho @ rho, rho.sum()))
    if log.layout.episodes >= FOLDS and rho.any():
        capped = np.minimum(rho, _REACH * typical)
        predicted = 1 - regress(inputs, Actions(), capped, Folds.of(log)).fitted
    for level in _LEVELS:
        mass = occupancy * (predicted > level)
        lacking = mass - carried * (predicted > level)
        # The rows of a region may all happen to lack a large ratio, so the variance allows for one of typical size.
        chance = np.sqrt(
            np.sum((lacking - mass * ratio(lacking.sum(), mass.sum())) ** 2)
            + (typical * ratio(mass @ mass, mass.sum())) ** 2
        )
        # A learner that smooths the logger also makes ρ fall short, but the actions that it underweights do occur.
        if learnt and -lacking[lacking < 0].sum() > lacking[lacking > 0].sum() / 3:
            continue
        if lacking.sum() > max(_STANDARD_ERRORS * chance, _ROUNDING * mass.sum(), found.sum()):
            found = mass * (lacking.sum() / mass.sum())
    return found
