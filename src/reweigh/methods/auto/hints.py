"""The step and the first target's preferences, as further features of the logger.

Policies for one task tend to depend on the same things, so a logger is often simple in terms of the target.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from reweigh.behavior.base import Claims
from reweigh.episodes.arrays import Floats
from reweigh.episodes.columns import Column, numbered
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal


def with_hints(log: Log) -> Log:
    distribution = log.targets[0].distribution
    hints: tuple[Column, ...] = ()
    if isinstance(distribution, Normal):
        hints = numbered("target_mean", distribution.mean)
    elif isinstance(distribution, ActionTable) and distribution.probs.shape[1] <= 16:
        logs = np.log(np.maximum(distribution.probs, 1e-3))
        hints = numbered("target_odds", (logs[:, 1:] - logs[:, :1])[distribution.index])
    return replace(log, state=(*log.state, *hints, Column("step", log.layout.step)))


class Hinted:
    """A behavior model that sees the hints."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.model = make()

    def fit(self, log: Log) -> Self:
        self.model.fit(with_hints(log))
        return self

    def logprob(self, log: Log) -> Floats:
        return np.asarray(self.model.logprob(with_hints(log)))

    def claims(self, log: Log) -> Claims:
        if not hasattr(self.model, "claims"):
            return Claims(np.empty(0), np.empty(0, bool))
        return Claims(*self.model.claims(with_hints(log)))

    def influence(self, log: Log, gradient: Floats) -> Floats:
        return np.asarray(self.model.influence(with_hints(log), gradient))
