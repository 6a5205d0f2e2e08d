"""A table whose rewards are a state's effect plus an action's, so that rare and unseen pairs borrow from the rest."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, ratio
from reweigh.episodes.policies import ActionTable
from reweigh.values.table import TableModel

_BACKFITS = 30


class Borrowed(NamedTuple):
    """`unseen` is what the additive model adds to the table's value, through actions that a state never shows.

    `interaction` is what the table adds to it, through the pairs' own deviations, and `variance` is that of its noise.
    """

    unseen: float
    interaction: float
    variance: float


def borrowed(model: TableModel) -> Borrowed:
    log, cells, average = model.problem.log, model.table, model.rewards
    context, action = cells.pair_context, Groups(log.action_values[cells.pair_row], cells.actions)

    def additive(by_pair: Floats) -> tuple[Floats, Floats]:
        """Return the least-squares fit to each pair, and the actions' effects."""
        effects: Floats = np.zeros(action.size)
        for _ in range(_BACKFITS):
            levels = context.mean(by_pair - effects[action.codes], average.count)[context.codes]
            effects = action.mean(by_pair - levels, average.count)
        return levels + effects[action.codes], effects

    visits = model.occupancy.sum(axis=0)[:-1]
    means = ratio(model.reward_totals, average.count)
    (rewards, effects), weights = additive(means), visits[context.codes] * average.own
    apart = (weights - additive(weights)[0])[cells.pairs.codes] * average.counted
    freedom = max(int(np.count_nonzero(average.counted) - np.count_nonzero(average.count)), 1)
    noise = average.counted @ (log.reward - means[cells.pairs.codes]) ** 2 / freedom
    unseen = 0.0
    if isinstance(policy := model.problem.target.distribution, ActionTable):
        wanted = (policy.probs @ effects)[policy.index[cells.contexts.first()]]
        unseen = visits @ (wanted - context.total(average.row_share * average.count * effects[action.codes]))
    chances = average.own * average.count
    if not np.allclose(chances, action.mean(chances, average.count)[action.codes] * (average.count > 0), atol=1e-3):
        # A target that differs between states was made to gain from the pairs' own deviations, so they all count.
        return Borrowed(float(unseen), 0.0, 0.0)
    return Borrowed(
        float(unseen), float(apart @ (log.reward - rewards[cells.pairs.codes])), float(noise * apart @ apart)
    )
