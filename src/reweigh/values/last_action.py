"""Adding the last action to the states in which it plainly changes the reward.

Weights can correct for such memory too, but they notice it late: an unweighted test needs far fewer episodes.
"""

from dataclasses import replace

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Groups, cross, ratio
from reweigh.episodes.columns import Column
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import subsample

# The chance that some state is split where the last action does nothing.
_LEVEL = 0.01
_TESTED_ROWS = 300_000


def with_last_action(log: Log) -> Log:
    if log.layout.longest == 1 or not log.discrete or log.contexts.hardly_repeat():
        return log
    some = subsample(log, _TESTED_ROWS)
    if not (split := _remembering(some)).any():
        return log
    split = split if some is log else _remembering(log)
    codes = log.contexts.earlier(log.action_values).codes
    added = Column("the last action", (codes + 1) * split, np.arange(codes.max() + 2))
    return replace(log, state=(*log.state, added))


def _remembering(log: Log) -> Bools:
    """Return the rows of those states, at a step or at all steps, where an F test finds an effect."""
    from scipy.special import fdtrc

    contexts, weight = log.contexts, 1.0 * (log.row_weights(outcomes=True) > 0)
    by_step = contexts.cells(by_step=True)
    nested = by_step.pairs, cross([by_step.pairs, contexts.earlier(log.action_values)])
    squares = [weight * (log.reward - groups.mean(log.reward, weight)[groups.codes]) ** 2 for groups in nested]
    parameters = [weight * ratio(np.ones(groups.size), groups.total(weight))[groups.codes] for groups in nested]
    floor = 1e-12 * float(log.reward.var())

    def significant(cells: Groups) -> Bools:
        explained, left = np.maximum(cells.total(squares[0] - squares[1]), 0), cells.total(squares[1])
        used: Floats = np.maximum(cells.total(parameters[1] - parameters[0]).round(), 1)
        free: Floats = cells.total(weight - parameters[1]).round()
        chance = fdtrc(used, np.maximum(free, 1), ratio(explained * free, (left + floor) * used))
        return np.asarray((chance < _LEVEL / 2 / cells.size)[cells.codes])

    return significant(by_step.contexts) | significant(contexts.states)
