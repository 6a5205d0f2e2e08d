"""What a target acts on beside the state. The logger may have acted on it too, so it joins that target's state."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reweigh.episodes.arrays import Groups, cross, factorize
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.log import Log
from reweigh.episodes.policies import Normal, Target
from reweigh.episodes.streams import stream

_MOST_COLUMNS = 8
# The target's choices serve as labels if fewer than this share of the rows have one of their own.
_MOST_SINGLETONS = 0.05


def with_dependence(log: Log, target: Target, read: Sequence[Column]) -> Target:
    """Add the columns that the target has `read`, and its own choices where rows in one state differ in them."""
    names = {column.name for column in log.state}
    return replace(target, depends_on=(*(c for c in read if c.name not in names), *_choices(log, target)))


def _choices(log: Log, target: Target) -> Sequence[Column]:
    policy = target.distribution
    # Where the state has a measurement, no two rows share it, and the learners take the choices as features.
    if policy is None or any(column.values.dtype.kind == "f" for column in log.state):
        return ()
    matrix, index = (policy.mean, slice(None)) if isinstance(policy, Normal) else (policy.probs, policy.index)
    signature = (matrix @ stream("signature").random(matrix.shape[1]))[index]
    same = cross([log.contexts.states, Groups(log.layout.step, log.layout.longest)])
    if np.allclose(signature, signature[same.first()][same.codes], rtol=1e-4, atol=1e-9):
        return ()
    kinds = factorize(signature.round(9))
    if not isinstance(policy, Normal) and singleton_share(kinds) < _MOST_SINGLETONS:
        return [Column("the target's choice", kinds.codes, np.arange(kinds.size))]
    widest = np.sort(np.argsort(-matrix.std(axis=0))[:_MOST_COLUMNS])
    return [Column(f"the target's choice {at}", matrix[:, at][index]) for at in widest]
