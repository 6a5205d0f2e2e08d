"""The search for a model of a logger whose states or actions form no small table."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from reweigh.behavior.base import BehaviorModel
from reweigh.behavior.gaussian import Gaussian
from reweigh.behavior.held_out import cross_fitted
from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log
from reweigh.errors import InputError, NoEstimate
from reweigh.learners.features import StateInputs
from reweigh.learners.radial import RadialBasis
from reweigh.methods.auto.habits import LONGEST_HISTORY, predicts_better
from reweigh.methods.auto.noise import Noise

Make = Callable[..., BehaviorModel]


class Found(NamedTuple):
    """`held_out` is each row's log-probability under a fit to other episodes."""

    name: str
    make: Make
    history: int
    held_out: Floats


class Search:
    """From simple to flexible, keeping each step that predicts held-out actions clearly better."""

    def __init__(self, log: Log, history: int | None) -> None:
        self.log = log
        simple: Make = Gaussian
        if log.discrete:
            from reweigh.behavior.logistic import Logistic

            simple = partial(Logistic, penalty=0.3)
        name, length = "logistic" if log.discrete else "gaussian", history or 0
        self.best = Found(name, simple, length, cross_fitted(partial(simple, history=length), log))
        for longer in range(1, min(LONGEST_HISTORY + 1, log.layout.longest) if history is None else 0):
            if not self._improves(name, simple, longer):
                break
        # The last column is the step.
        for degree in (2, 3) if any(column.labels is None for column in log.state[:-1]) else ():
            if not self._improves(name, partial(simple, degree=degree)):
                break
        if log.discrete:
            self._try_trees()
        else:
            self._try_network_and_noise()

    def _try_trees(self) -> None:
        from reweigh.behavior.classifiers import Trees

        if len(self.log.action_labels) <= 16:
            self._improves("trees", Trees)

    def _try_network_and_noise(self) -> None:
        if _has_curvature(self.log, self.best.make(history=self.best.history)):
            from reweigh.behavior.mlp import Mlp

            self._improves("mlp", Mlp)
        name, mean = self.best.name, self.best.make
        # A network is too slow to refit for each kind of noise.
        for varying, shaped in [(True, True)] if name == "mlp" else product([False, True], repeat=2):
            self._improves(f"{name} with fitted noise", partial(Noise, mean, varying, shaped), margin=2.0)

    def _improves(self, name: str, make: Make, history: int | None = None, margin: float = 1.0) -> bool:
        history = self.best.history if history is None else history
        try:
            tried = Found(name, make, history, cross_fitted(partial(make, history=history), self.log))
        except (InputError, NoEstimate):
            return False
        better = predicts_better(self.log, tried.held_out, self.best.held_out, margin)
        if better:
            self.best = tried
        return better


def _has_curvature(log: Log, model: BehaviorModel) -> bool:
    """A quick F test of the residuals on bumps, to spare most logs the cost of a network."""
    assert isinstance(model, Gaussian)
    z = model.fit(log).residuals(log)
    inputs = StateInputs(log, 0)(log, slice(None))
    bumps = RadialBasis(inputs, 30)(inputs).astype(float)
    explained = ((bumps @ np.linalg.lstsq(bumps.T @ bumps, bumps.T @ z)[0]) ** 2).sum()
    return bool(explained > 2 * bumps.shape[1] * z.shape[1])
