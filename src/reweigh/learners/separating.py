"""Drawing a label that may change at a sharp boundary, whether that runs along the inputs or is slanted or curved."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from reweigh.episodes.arrays import Floats, Ints
from reweigh.learners.donors import Donors

# Products of the inputs are used up to this many inputs.
_MOST_FOR_PRODUCTS = 12
# The logistic fit sees about this many rows of each label, and then as many of those nearest its boundary.
_ROWS_A_LABEL = 2000


class Separator:
    """The smaller of two trees: one on the inputs, and one that also sees a logistic fit to the first `curved`."""

    def __init__(self, x: Floats, curved: int, labels: Ints, weight: Floats, rng: np.random.Generator) -> None:
        self._curved = curved
        self._slopes: Floats = np.zeros((self._products(x[:1]).shape[1], 0))
        self._donors = Donors.of_labels(x, labels, weight, rng)
        if self._donors.leaves > 2 and curved:
            plain, self._slopes = self._slopes, _logistic(self._products(x), labels, weight, rng)
            slanted = Donors.of_labels(self._with_logits(x), labels, weight, rng)
            self._slopes, self._donors = (
                (self._slopes, slanted) if slanted.leaves < self._donors.leaves else (plain, self._donors)
            )

    def _products(self, x: Floats) -> Floats:
        first, second = np.triu_indices(self._curved * (self._curved <= _MOST_FOR_PRODUCTS))
        return np.hstack([x[:, : self._curved], x[:, first] * x[:, second] / 4])

    def _with_logits(self, x: Floats) -> Floats:
        return np.hstack([self._products(x) @ self._slopes, x]) if self._slopes.size else x

    def draw(self, x: Floats, rng: np.random.Generator) -> Ints:
        """Return a training row for each row of `x`."""
        return self._donors.draw(self._with_logits(x), rng)


def _logistic(x: Floats, labels: Ints, weight: Floats, rng: np.random.Generator) -> Floats:
    """Return a column of slopes for each label's logit against the likeliest other's."""
    codes = np.unique(labels, return_inverse=True)[1]
    usual = np.minimum(_ROWS_A_LABEL / np.bincount(codes), 1)[codes]
    model, chance = LogisticRegression(C=1e3, solver="newton-cholesky", max_iter=30), usual
    for _ in range(2):
        rows = np.flatnonzero(rng.random(len(x)) < chance)
        with warnings.catch_warnings(action="ignore"):
            model.fit(x[rows], codes[rows], weight[rows] / chance[rows])
        doubt = 1 - model.predict_proba(x)[np.arange(len(x)), codes]
        chance = np.minimum(usual + _ROWS_A_LABEL * doubt / max(doubt.sum(), 1e-9), 1)
    first, second = np.triu_indices(len(model.coef_), 1)
    return np.asarray(model.coef_.T if len(model.coef_) == 1 else (model.coef_[first] - model.coef_[second]).T)
