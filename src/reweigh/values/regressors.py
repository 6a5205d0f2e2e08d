"""Fitted Q evaluation with a scikit-learn regressor, cross-fitted by episode."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

from reweigh.arrays import Floats
from reweigh.episodes import ActionTable, Normal
from reweigh.estimators.sample import Sample, Values
from reweigh.propensities import logged
from reweigh.resampling import folds
from reweigh.sampler import Sampler
from reweigh.streams import stream
from reweigh.values.basis import StateInputs
from reweigh.values.returns import Returns
from reweigh.values.ridge import training_sample
from reweigh.values.tempering import tempered

# V averages Q over this many draws from the target, unless there are no more actions than that.
_DRAWS = 8


def regressor_values(sample: Sample, history: int = 0, regressor: Any = None) -> Values:
    """Two folds. The default regressor is gradient-boosted trees."""
    if regressor is None:
        regressor = HistGradientBoostingRegressor(learning_rate=0.2, max_iter=40, early_stopping=False, random_state=0)
    log, train = sample.log, training_sample(sample)
    inputs = StateInputs(log, history)
    q, v = np.zeros((2, log.layout.rows))
    fold = log.layout.spread(folds(log, 2))
    for held_out in range(2 if log.layout.episodes > 1 else 0):
        half = train.log.take(np.arange(1 - held_out, train.log.layout.episodes, 2))
        part = Sample(half, half.targets[0], sample.gamma, logged(half))
        returns, states = Returns(part), inputs(half, slice(None))
        x = np.hstack([states, _encoded(part, half.action_values)])
        model = clone(regressor).fit(x, returns.first())
        for _ in range(returns.rounds - 1):
            model = clone(regressor).fit(x, returns.given(*_predict(model, part, states)))
        predicted = _predict(model, sample, inputs(log, slice(None)))
        for result, values in zip((q, v), predicted, strict=True):
            np.copyto(result, values, where=fold == held_out)
    return Values(tempered(sample, q, v), v)


def _encoded(sample: Sample, actions: Any) -> Floats:
    distribution = sample.target.distribution
    if isinstance(distribution, Normal):
        return np.hstack([actions, (actions - distribution.mean) / distribution.std])
    if isinstance(distribution, ActionTable):
        indicators = actions[:, None] == np.arange(min(distribution.probs.shape[1], 32))
        return np.column_stack([indicators, actions, distribution.probs[distribution.index, actions]])
    return np.zeros((len(actions), 0))


def _predict(model: Any, sample: Sample, states: Floats) -> tuple[Floats, Floats]:
    def value_of(actions: Any) -> Floats:
        return np.asarray(model.predict(np.hstack([states, _encoded(sample, actions)])))

    q = model.predict(np.hstack([states, _encoded(sample, sample.log.action_values)]))
    distribution, rng = sample.target.distribution, stream("target actions")
    if isinstance(distribution, Normal):
        noises = (rng.standard_normal(distribution.mean.shape) * distribution.std for _ in range(_DRAWS // 2))
        return q, np.mean([value_of(distribution.mean + sign * z) for z in noises for sign in (1, -1)], axis=0)
    if not isinstance(distribution, ActionTable):
        return q, q
    probs, index = distribution.probs, distribution.index
    if probs.shape[1] <= _DRAWS:
        return q, np.sum([probs[index, a] * value_of(np.full(len(q), a)) for a in range(probs.shape[1])], axis=0)
    sampler = Sampler(probs)
    return q, np.mean([value_of(sampler.draw(index, rng)) for _ in range(_DRAWS)], axis=0)
