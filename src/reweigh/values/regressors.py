"""Fitted Q evaluation with a scikit-learn regressor, cross-fitted by episode."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

from reweigh.episodes.arrays import Floats, Ints
from reweigh.episodes.policies import ActionTable, Normal
from reweigh.episodes.sampler import Sampler
from reweigh.episodes.streams import stream
from reweigh.learners.features import StateInputs
from reweigh.learners.folds import fold_by_episode, in_proportion, shuffled_episodes
from reweigh.values.base import Problem, Values
from reweigh.values.fitted_q import fit_q, training_part
from reweigh.values.tempering import tempered

# V averages Q over this many draws from the target, unless there are no more actions than that.
_DRAWS = 8


class _Halves:
    """A copy of the regressor for each half of the episodes, fitted on the other half."""

    def __init__(self, regressor: Any, problem: Problem, inputs: StateInputs, half: Ints) -> None:
        self._regressor, layout = regressor, problem.log.layout
        self._rows = [layout.spread(half) != held_out for held_out in range(2)]
        self._parts = [problem.take(np.flatnonzero(half != held_out)) for held_out in range(2)]
        self._states = [inputs(part.log, slice(None)) for part in self._parts]

    def fit(self, targets: Floats) -> None:
        halves = zip(self._parts, self._states, self._rows, (0, -1), strict=True)
        self.models = []
        for part, states, rows, at in halves:
            x, y = np.hstack([states, _encoded(part, part.log.action_values)]), targets[rows, at]
            drawn = in_proportion(part.log.row_weights(outcomes=True))
            self.models.append(clone(self._regressor).fit(x[drawn], y[drawn]))

    def training_values(self) -> tuple[Floats, Floats]:
        q, v = np.zeros((2, len(self._rows[0]), 2))
        for fold, rows in enumerate(self._rows):
            q[rows, fold], v[rows, fold] = _predict(self.models[fold], self._parts[fold], self._states[fold])
        return q, v


def regressor_values(problem: Problem, history: int = 0, regressor: Any = None) -> Values:
    """Return Q and V from two folds. The default regressor is gradient-boosted trees."""
    if regressor is None:
        regressor = HistGradientBoostingRegressor(learning_rate=0.2, max_iter=40, early_stopping=False, random_state=0)
    log, order = problem.log, shuffled_episodes(problem.log)
    train, inputs = training_part(problem, order, 2), StateInputs(log, history)
    half = fold_by_episode(log, 2, order)
    halves = _Halves(regressor, train, inputs, half[order[: train.log.layout.episodes]])
    fit_q(train, halves)
    states = inputs(log, slice(None))
    first, second = (_predict(model, problem, states) for model in halves.models)
    q, v = np.where(log.layout.spread(half) == 0, first, second)
    return Values(tempered(problem, q, v), v)


def _encoded(problem: Problem, actions: Any) -> Floats:
    distribution = problem.target.distribution
    if isinstance(distribution, Normal):
        return np.hstack([actions, (actions - distribution.mean) / distribution.std])
    if isinstance(distribution, ActionTable):
        indicators = actions[:, None] == np.arange(min(distribution.probs.shape[1], 32))
        return np.column_stack([indicators, actions, distribution.probs[distribution.index, actions]])
    return np.zeros((len(actions), 0))


def _predict(model: Any, problem: Problem, states: Floats) -> tuple[Floats, Floats]:
    def value_of(actions: Any) -> Floats:
        return np.asarray(model.predict(np.hstack([states, _encoded(problem, actions)])))

    q = model.predict(np.hstack([states, _encoded(problem, problem.log.action_values)]))
    distribution, rng = problem.target.distribution, stream("target actions")
    if isinstance(distribution, Normal):
        noises = (rng.standard_normal(distribution.mean.shape) for _ in range(_DRAWS // 2))
        return q, np.mean([value_of(distribution.at(sign * z)) for z in noises for sign in (1, -1)], axis=0)
    if not isinstance(distribution, ActionTable):
        return q, q
    probs, index = distribution.probs, distribution.index
    if probs.shape[1] <= _DRAWS:
        return q, np.sum([probs[index, a] * value_of(np.full(len(q), a)) for a in range(probs.shape[1])], axis=0)
    sampler = Sampler(probs)
    return q, np.mean([value_of(sampler.draw(index, rng)) for _ in range(_DRAWS)], axis=0)
