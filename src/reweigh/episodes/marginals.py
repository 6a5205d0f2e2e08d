"""Importance weights that forget how an episode reached its state."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups
from reweigh.episodes.layout import Layout


class Marginal(NamedTuple):
    """For each row, the weight with which it arrives in its state. Each averages 1 over the episodes at every step.

    `weight` is pooled over the episodes in the same cell at the same step. `whole` is the product of all earlier
    ratios, and `memory` is the part of their difference that is linear in those ratios.
    """

    weight: Floats
    whole: Floats
    memory: Floats


def marginalise(layout: Layout, rho: Floats, cells: Groups, own: Floats, start: Floats) -> Marginal:
    """Return the weights, by the recursion of Xie, Ma and Wang (2019): μ_t = the cell's mean of μ_{t−1} ρ_{t−1}.

    A weight depends on no episode's future, so weighted TD errors remain martingale increments. Where each episode
    has a cell to itself nothing is pooled, and μ is the whole product. All means are by the episodes' `own` weights.
    `start` is μ_0.
    """
    by_length = np.argsort(-layout.lengths, kind="stable")
    starts, own = layout.starts[by_length], own[by_length]
    running = layout.episodes - np.cumsum(np.bincount(layout.lengths))[:-1]
    result = np.empty((3, layout.rows))
    weight, whole, memory = start[by_length], start[by_length], np.zeros(layout.episodes)
    # The weights of episodes that have ended, which count in every later mean.
    ended = np.zeros(2)
    for step, count in enumerate(running.tolist()):
        ended += weight[count:] @ own[count:], whole[count:] @ own[count:]
        own = own[:count]
        weight, whole, memory, rows = weight[:count], whole[:count], memory[:count], starts[:count] + step
        means = (ended + np.array([weight @ own, whole @ own])) / layout.episodes
        means[means == 0] = 1.0
        weight, whole, ended = weight / means[0], whole / means[1], ended / means
        if step:
            codes = (
                cells.codes[rows] if cells.size <= 8 * count else np.unique(cells.codes[rows], return_inverse=True)[1]
            )
            size = np.bincount(codes, own)[codes]
            memory = memory + weight
            memory -= np.bincount(codes, memory * own)[codes] / size
            weight = np.bincount(codes, weight * own)[codes] / size
        result[:, rows] = weight, whole, memory
        ratios = rho[rows]
        weight, whole = weight * ratios, whole * ratios
    return Marginal(*result)
