"""Who stands for a subgroup that is defined by the first action, such as the treated."""

from dataclasses import replace

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats, Groups, cross, factorize
from reweigh.episodes.log import Log
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import state_inputs
from reweigh.learners.stacking import classify


def with_chances(log: Log, propensities: Propensities | None) -> Log:
    """Return the log with each episode's chance of being a member, given its first state alone.

    An episode that is no member then stands for the members in like states, under the action that they did not take.
    """
    assert log.membership.members is not None
    if log.membership.members.all():
        return log
    first = log.select(slice(None), log.layout.starts, log.layout.lengths.clip(max=1))
    # Other groups, which an earlier call has ruled out, stay so.
    possible = (
        np.ones(len(log.membership.members), bool) if log.membership.chances is None else log.membership.chances > 0
    )
    if propensities is not None and _is_one_of_two_actions(first.take(np.flatnonzero(possible))):
        # With the weights' own probabilities, the members' ratios cancel exactly.
        own = np.minimum(np.exp(propensities.claimed.logs[log.layout.starts]), 1)
    else:
        own = _learnt(first)
    chances = np.asarray(np.where(log.membership.members, own, 1 - own) * possible, float)
    return log.having(membership=replace(log.membership, chances=chances))


def _is_one_of_two_actions(first: Log) -> bool:
    assert first.membership.members is not None
    return first.discrete and cross([factorize(first.action_values), Groups(first.membership.members * 1, 2)]).size == 2


def _learnt(first: Log) -> Floats:
    """Return each episode's held-out chance of being what it is: a member, or none."""
    assert first.membership.members is not None
    return classify(state_inputs(first), Groups(first.membership.members * 1, 2), Folds.of(first)).probability
