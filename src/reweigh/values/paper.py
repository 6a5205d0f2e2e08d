"""The value model of the paper's figures. It is wrong on purpose, and no default for users."""

import numpy as np

from reweigh.arrays import Floats, ratio
from reweigh.contexts import cells
from reweigh.estimators.sample import Sample, Values


def paper_values(sample: Sample, first_half: Floats | None = None, horizon: int | None = None) -> Values:
    """A count-based model of the first half of the episodes, leaving the second half for the estimate.

    Every episode's last step counts as termination, even at the time limit, an unseen pair is terminal with
    reward 0, and the model is solved for one step more than the time limit.
    """
    log, layout = sample.log, sample.log.layout
    states, pairs, pair_row, pair_state = cells(log)
    copies = np.ones(layout.episodes) if log.copies is None else log.copies
    if first_half is None:
        first_half = (np.arange(layout.episodes) < layout.episodes // 2).astype(float)
    steps = (horizon or layout.longest) + 1

    counted = layout.spread(first_half)
    visits = pairs.total(counted)
    reward = ratio(pairs.total(counted * log.reward), visits)
    counted[layout.lasts] = 0
    counts = np.bincount(pairs.codes * states.size + np.roll(states.codes, -1), counted, pairs.size * states.size)
    moves = ratio(counts.reshape(pairs.size, states.size), visits[:, None]) * sample.gamma
    policy = np.zeros((states.size, pairs.size))
    policy[pair_state.codes, np.arange(pairs.size)] = np.exp(sample.target.logprob[pair_row])

    q, v = np.empty((steps, pairs.size)), np.zeros((steps + 1, states.size))
    for step in reversed(range(steps)):
        q[step] = reward + moves @ v[step + 1]
        v[step] = policy @ q[step]
    return Values(q[layout.step, pairs.codes], v[layout.step, states.codes], copies=copies - first_half)
