"""The tabular domains of COBS (Voloshin, Le, Jiang and Yue 2021). Each policy takes action 0 with a fixed chance."""

from dataclasses import replace
from typing import Any

import numpy as np

from reweigh.domains.tabular import TabularDomain, coin

# The car starts this many steps from the wall, and one more from the goal.
_TRACK = 10


def graph(
    horizon: int, behavior_prob: float, target_prob: float, slip: float, reward_noise: float, sparse: bool
) -> TabularDomain:
    """Two rows of states: after t steps, action 0 leads to state 2t − 1 and pays 1, and action 1 to 2t and pays −1.

    An action slips to the other row. The last step pays for the row that it leaves, and is all that pays if `sparse`.
    """
    count, states = 2 * horizon, np.arange(2 * horizon - 3)
    transition, reward = np.zeros((2, count, 2, count))
    upper = 2 * ((states + 1) // 2) + 1
    transition[states, :, upper], transition[states, :, upper + 1] = (1 - slip, slip), (slip, 1 - slip)
    transition[-3:, :, -1] = 1.0
    reward[:, :, 1:-1] = np.tile([1.0, -1.0], horizon - 1) * (not sparse)
    reward[-3, :, -1], reward[-2, :, -1] = 1.0, -1.0
    first, last = np.eye(count)[[0, -1]]
    policies = coin(behavior_prob, count), coin(target_prob, count)
    return TabularDomain(transition, reward, first, last > 0, horizon, *policies, None, reward_noise, shows_policy=True)


def graph_pomdp(horizon: int, observations: int, **settings: Any) -> TabularDomain:
    """The log shows only which stretch of the graph a state is in. The end is one of the `observations`."""
    stretches = np.array_split(np.arange(2 * horizon - 2), observations - 1)
    shown = np.repeat(np.arange(observations - 1), list(map(len, stretches)))
    return replace(graph(horizon, **settings), observation=np.concatenate([[0], shown, [observations - 1]]))


def graph_car(horizon: int, behavior_prob: float, target_prob: float) -> TabularDomain:
    """A walk on a line: action 0 goes left as far as a wall, and action 1 right to the goal. Each step costs 1."""
    count = 2 * _TRACK + 2
    states, unit = np.arange(count), np.eye(count)
    transition = np.stack([unit[np.maximum(states - 1, 0)], unit[np.minimum(states + 1, count - 1)]], axis=1)
    policies = coin(behavior_prob, count), coin(target_prob, count)
    reward = np.full(transition.shape, -1.0)
    return TabularDomain(transition, reward, unit[_TRACK], unit[-1] > 0, horizon, *policies, shows_policy=True)
