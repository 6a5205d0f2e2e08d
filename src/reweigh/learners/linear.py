"""Least squares, and ridge regression for every fold at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reweigh.episodes.arrays import Floats, Ints


def pseudo_inverse(gram: Floats) -> Floats:
    """Features may be collinear, as a column's indicators are with the intercept."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1.0
    outer = np.outer(scale, scale)
    return np.asarray(np.linalg.pinv(gram / outer, rcond=1e-11, hermitian=True) / outer)


class FoldRidge:
    """Column k of the coefficients is fitted on the rows outside fold k, with the penalty that predicts folds best."""

    def __init__(self, x: Floats, fold: Ints, count: int, penalties: Sequence[float], weight: Floats) -> None:
        from scipy.linalg import cho_factor

        self._x, self._weight, self._training = x, weight[:, None], fold[:, None] != np.arange(count)
        scaled = x if (weight == 1).all() else x * np.sqrt(self._weight)
        self._grams = [part.T @ part for part in (scaled[fold == index] for index in range(count))]
        whole = np.sum(self._grams, axis=0)
        # The floor keeps the factorisation possible when some features are huge.
        floor = 1e-10 * np.diag(whole)
        self._factors = [
            [cho_factor(whole - gram + np.diag(floor + penalty), check_finite=False) for gram in self._grams]
            for penalty in penalties
        ]

    def coefficients(self, targets: Floats) -> Floats:
        """`targets` has one column, or one for each fold."""
        from scipy.linalg import cho_solve

        targets = targets * self._weight
        moments, own = np.hsplit(self._x.T @ np.hstack([targets * self._training, targets * ~self._training]), 2)

        def solved(factors: list[Any]) -> Floats:
            pairs = zip(factors, moments.T, strict=True)
            return np.column_stack([cho_solve(*both, check_finite=False) for both in pairs])

        def held_out_error(coefficients: Floats) -> float:
            fits = zip(coefficients.T, self._grams, own.T, strict=True)
            return float(sum(w @ gram @ w - 2 * w @ moment for w, gram, moment in fits))

        return min(map(solved, self._factors), key=held_out_error)
