"""Fitted Q evaluation by ridge regression on features, cross-fitted by episode."""

import numpy as np

from reweigh.episodes.arrays import Floats, Ints, ratio
from reweigh.learners.features import StateInputs
from reweigh.learners.folds import FOLDS, fold_by_episode, shuffled_episodes
from reweigh.learners.linear import FoldRidge
from reweigh.values.base import Problem, Values
from reweigh.values.basis import Basis
from reweigh.values.fitted_q import fit_q, training_part
from reweigh.values.tempering import tempered

PENALTIES = (0.03, 1.0, 30.0, 1000.0)
# The basis has one feature for every eight rows, within these bounds on its width and its size.
MOST_FEATURES = 480
MOST_CELLS = 3e7
_EVERY_ROW = slice(None)


class _CrossFit:
    """One set of coefficients for each fold, fitted on the other folds."""

    def __init__(self, problem: Problem, basis: Basis, inputs: Floats, fold: Ints) -> None:
        self.basis = basis
        self._x, self.value_width = basis(problem.log, problem.target, _EVERY_ROW, inputs)
        self._ridge = FoldRidge(self._x, fold, FOLDS, PENALTIES, problem.log.row_weights(outcomes=True))
        self.offset = float(problem.log.returns_ahead(problem.gamma).mean())
        fit_q(problem, self)
        both, rows = self.training_values(), np.arange(len(fold))
        self.td_errors = problem.td_errors(*(each[rows, fold] for each in both))
        # Noise in the fit raises held-out errors by as much as it lowers those of the rows that it was fitted on.
        seen = problem.td_errors(*(each[rows, (fold + 1) % FOLDS] for each in both))
        self.noise_share = float(np.clip(1 - ratio(seen @ seen, self.td_errors @ self.td_errors, 1.0), 0, 1) / 2)
        del self._x, self._ridge

    def fit(self, targets: Floats) -> None:
        self.coefficients = self._ridge.coefficients(targets - self.offset)

    def training_values(self) -> tuple[Floats, Floats]:
        return self._all_folds(self._x)

    def _all_folds(self, x: Floats) -> tuple[Floats, Floats]:
        # One pass over the features gives both.
        of_value = self.coefficients * (np.arange(len(self.coefficients)) < self.value_width)[:, None]
        q, v = np.vsplit(np.hstack([self.coefficients, of_value]).T @ x.T + self.offset, 2)
        return q.T, v.T

    def predict(self, x: Floats, fold: Ints) -> tuple[Floats, Floats]:
        q, v = self._all_folds(x)
        rows = np.arange(len(x))
        return q[rows, fold], v[rows, fold]


def feature_values(problem: Problem, history: int = 0) -> Values:
    """Return Q and V from two fits. A small one shows where the TD errors are, and the next is centred there."""
    log, order = problem.log, shuffled_episodes(problem.log)
    train = training_part(problem, order, FOLDS)
    state_inputs = StateInputs(log, history)
    inputs = state_inputs(train.log, _EVERY_ROW)
    width = int(np.clip(min(len(inputs) / 8, MOST_CELLS / len(inputs)), 12, MOST_FEATURES))
    by_episode = fold_by_episode(log, FOLDS, order)
    trained = train.log.layout.spread(by_episode[order[: train.log.layout.episodes]])
    rough = _CrossFit(train, Basis(train.log, train.target, inputs, max(width // 4, 12)), inputs, trained)
    size = np.abs(rough.td_errors)
    attention = size / size.sum() if size.any() else None
    fit = _CrossFit(train, Basis(train.log, train.target, inputs, width, attention), inputs, trained)

    fold = log.layout.spread(by_episode)
    q, v = np.empty((2, log.layout.rows))
    for start in range(0, log.layout.rows, 2048):
        rows = slice(start, start + 2048)
        x, _ = fit.basis(log, problem.target, rows, state_inputs(log, rows))
        q[rows], v[rows] = fit.predict(x, fold[rows])
    return Values(tempered(problem, q, v), v, noise_share=fit.noise_share * train.log.layout.rows / log.layout.rows)
