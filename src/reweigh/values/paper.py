"""The value model of the paper's figures. It is wrong on purpose, and no default for users."""

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, ratio
from reweigh.episodes.contexts import Contexts, Tally, once_per_log
from reweigh.errors import InputError
from reweigh.values.base import Problem, Values

_MOST_CELLS = 5e7


def paper_values(problem: Problem, first_half: Floats | None = None) -> Values:
    """Return the values of a count-based model of the first half of the episodes, leaving the rest for the estimate.

    Every episode's last step counts as termination, even at the time limit, an unseen pair is terminal with
    reward 0, and the model is solved for one step more than the longest episode.
    """
    log, layout, table = problem.log, problem.log.layout, problem.log.contexts.cells()
    states, pairs, steps = table.contexts, table.pairs, layout.longest + 1
    frequencies = problem.weights.frequencies
    if first_half is None:
        first_half = (np.arange(layout.episodes) < layout.episodes // 2) * frequencies
    if pairs.size * (states.size + steps) > _MOST_CELLS:
        raise InputError(f"The value model 'paper' is for small tables, and the log has {states.size:,} states.")

    transitions, q_cell, v_cell = _indices(log.contexts)
    counts = transitions(first_half).reshape(pairs.size, -1)
    visits = counts.sum(axis=1)
    reward = ratio(pairs.total(log.reward * layout.spread(first_half)), visits)
    moves = ratio(counts[:, :-1], visits[:, None]) * problem.gamma
    policy = np.zeros((states.size, pairs.size))
    policy[table.pair_context.codes, np.arange(pairs.size)] = np.exp(problem.target.likelihoods.logs_of(table.pair_row))

    q, v = np.empty((steps, pairs.size)), np.zeros((steps + 1, states.size))
    for step in reversed(range(steps)):
        q[step] = reward + moves @ v[step + 1]
        v[step] = policy @ q[step]
    return Values(q.ravel()[q_cell], v.ravel()[v_cell], frequencies=frequencies - first_half)


@once_per_log
def _indices(contexts: Contexts) -> tuple[Tally, Ints, Ints]:
    """Return the tally of each pair with its next state, and each row's place in the tables of Q and of V."""
    layout, states, pairs = contexts.layout, contexts.states, contexts.cells().pairs
    following = np.roll(states.codes, -1).astype(int)
    following[layout.lasts] = states.size
    edges = Groups(pairs.codes.astype(int) * (states.size + 1) + following, pairs.size * (states.size + 1))
    return Tally(layout, edges), layout.step * pairs.size + pairs.codes, layout.step * states.size + states.codes
