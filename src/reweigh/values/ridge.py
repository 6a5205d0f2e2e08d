"""Fitted Q evaluation by ridge regression on features, cross-fitted by episode."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from reweigh.arrays import Floats, Ints, ratio
from reweigh.estimators.sample import Sample, Values, one_step_errors
from reweigh.propensities import logged
from reweigh.resampling import folds, shuffled_episodes
from reweigh.values.basis import Basis, StateInputs
from reweigh.values.returns import Returns
from reweigh.values.tempering import tempered

FOLDS = 5
PENALTIES = (0.03, 1.0, 30.0, 1000.0)
MOST_FEATURES = 480
MOST_CELLS = 3e7
TRAINING_ROWS = 60_000
_EVERY_ROW = slice(None)


def training_sample(sample: Sample, rows: int = TRAINING_ROWS) -> Sample:
    """The first episodes in shuffled order, in which folds are dealt in turn."""
    log = sample.log
    order = shuffled_episodes(log)
    kept = order[: max(FOLDS, int(np.searchsorted(np.cumsum(log.layout.lengths[order]), rows, "right")))]
    taken = replace(log, targets=(sample.target,), behavior_logprob=sample.weights.behavior_logprob).take(kept)
    return Sample(taken, taken.targets[0], sample.gamma, logged(taken))


class _CrossFit:
    """One set of coefficients for each fold, fitted on the other folds."""

    def __init__(self, sample: Sample, basis: Basis, inputs: Floats) -> None:
        layout = sample.log.layout
        self.basis = basis
        x, self.value_width = basis(sample.log, sample.target, _EVERY_ROW, inputs)
        fold = layout.spread(np.arange(layout.episodes) % FOLDS)
        training = fold[:, None] != np.arange(FOLDS)
        grams = [part.T @ part for part in (x[fold == index] for index in range(FOLDS))]
        whole = np.sum(grams, axis=0)
        # The floor keeps the factorisation possible when some features are huge.
        floor = 1e-10 * np.diag(whole)

        def factors(penalty: float) -> list[tuple[Floats, bool]]:
            return [cho_factor(whole - gram + np.diag(floor + penalty), check_finite=False) for gram in grams]

        def solved(factored: list[tuple[Floats, bool]], moments: Floats) -> Floats:
            return np.column_stack(
                [cho_solve(*both, check_finite=False) for both in zip(factored, moments.T, strict=True)]
            )

        returns = Returns(sample)
        first = returns.first()
        self.offset = float(first.mean())
        penalised = [factors(penalty) for penalty in PENALTIES]

        def fit(targets: Floats) -> Floats:
            """Targets grow less noisy with each round, so the penalty is chosen anew."""
            centred = targets - self.offset
            moments, own = np.hsplit(x.T @ np.hstack([centred * training, centred * ~training]), 2)

            def held_out_error(coefficients: Floats) -> float:
                fits = zip(coefficients.T, grams, own.T, strict=True)
                return float(sum(w @ gram @ w - 2 * w @ moment for w, gram, moment in fits))

            return min((solved(factored, moments) for factored in penalised), key=held_out_error)

        self.coefficients = fit(first[:, None])
        for _ in range(returns.rounds - 1):
            q, v = self._all_folds(x)
            self.coefficients = fit(np.column_stack([returns.given(*both) for both in zip(q.T, v.T, strict=True)]))
        self.errors = one_step_errors(sample, *self.predict(x, fold))
        # Noise in the fit raises held-out errors by as much as it lowers those of the rows that it was fitted on.
        seen = one_step_errors(sample, *self.predict(x, (fold + 1) % FOLDS))
        self.noise_share = float(np.clip(1 - ratio(seen @ seen, self.errors @ self.errors, 1.0), 0, 1) / 2)

    def _all_folds(self, x: Floats) -> tuple[Floats, Floats]:
        v = x[:, : self.value_width] @ self.coefficients[: self.value_width] + self.offset
        return v + x[:, self.value_width :] @ self.coefficients[self.value_width :], v

    def predict(self, x: Floats, fold: Ints) -> tuple[Floats, Floats]:
        q, v = self._all_folds(x)
        rows = np.arange(len(x))
        return q[rows, fold], v[rows, fold]


def feature_values(sample: Sample, history: int = 0) -> Values:
    """A small first fit shows where the errors are. The second puts its bumps there."""
    log, train = sample.log, training_sample(sample)
    state_inputs = StateInputs(log, history)
    inputs = state_inputs(train.log, _EVERY_ROW)
    width = int(np.clip(min(len(inputs) / 8, MOST_CELLS / len(inputs)), 12, MOST_FEATURES))
    rough = _CrossFit(train, Basis(train.log, train.target, inputs, max(width // 4, 12)), inputs)
    size = np.abs(rough.errors)
    attention = size / size.sum() if size.any() else None
    fit = _CrossFit(train, Basis(train.log, train.target, inputs, width, attention), inputs)

    fold = log.layout.spread(folds(log, FOLDS))
    q, v = np.empty((2, log.layout.rows))
    for start in range(0, log.layout.rows, 2048):
        rows = slice(start, start + 2048)
        x, _ = fit.basis(log, sample.target, rows, state_inputs(log, rows))
        q[rows], v[rows] = fit.predict(x, fold[rows])
    return Values(tempered(sample, q, v), v, noise_share=fit.noise_share * train.log.layout.rows / log.layout.rows)
