"""The value model of the paper's figures. It is wrong on purpose, and no default for users."""

import numpy as np

from reweigh.arrays import Floats, Groups, ratio
from reweigh.contexts import cells, counted
from reweigh.errors import InputError
from reweigh.estimators.sample import Sample, Values

_MOST_CELLS = 5e7


def paper_values(sample: Sample, first_half: Floats | None = None) -> Values:
    """A count-based model of the first half of the episodes, leaving the second half for the estimate.

    Every episode's last step counts as termination, even at the time limit, an unseen pair is terminal with
    reward 0, and the model is solved for one step more than the longest episode.
    """
    log, layout = sample.log, sample.log.layout
    states, pairs, pair_row, pair_state = cells(log)
    copies = np.ones(layout.episodes) if log.copies is None else log.copies
    if first_half is None:
        first_half = (np.arange(layout.episodes) < layout.episodes // 2).astype(float)
    steps = layout.longest + 1
    if pairs.size * (states.size + steps) > _MOST_CELLS:
        raise InputError(f"The value model 'paper' is for small tables, and the log has {states.size:,} states.")

    if "paper" not in log.derived:
        following = np.roll(states.codes, -1).astype(int)
        following[layout.lasts] = states.size
        edges = Groups(pairs.codes.astype(int) * (states.size + 1) + following, pairs.size * (states.size + 1))
        log.derived["paper"] = edges, layout.step * pairs.size + pairs.codes, layout.step * states.size + states.codes
    edges, q_cell, v_cell = log.derived["paper"]
    counts = counted(log, edges, first_half).reshape(pairs.size, -1)
    visits = counts.sum(axis=1)
    reward = ratio(counted(log, pairs, first_half, log.reward), visits)
    moves = ratio(counts[:, :-1], visits[:, None]) * sample.gamma
    policy = np.zeros((states.size, pairs.size))
    policy[pair_state.codes, np.arange(pairs.size)] = np.exp(sample.target.logprob[pair_row])

    q, v = np.empty((steps, pairs.size)), np.zeros((steps + 1, states.size))
    for step in reversed(range(steps)):
        q[step] = reward + moves @ v[step + 1]
        v[step] = policy @ q[step]
    return Values(q.ravel()[q_cell], v.ravel()[v_cell], copies=copies - first_half)
