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
        from scipy.linalg.lapack import dpotrf

        self._x, self._weight, self._training = x, weight[:, None], fold[:, None] != np.arange(count)
        scaled = x if (weight == 1).all() else x * np.sqrt(self._weight)
        self._grams = [part.T @ part for part in (scaled[fold == index] for index in range(count))]
        whole = np.sum(self._grams, axis=0)
        # The floor keeps the factorisation possible when some features are huge.
        floor = 1e-10 * np.diag(whole)
        # LAPACK is called directly, since SciPy's checks cost more than a small factorisation.
        self._factors = [
            [dpotrf((whole - gram + ridge).T, clean=False, overwrite_a=True) for gram in self._grams]
            for ridge in (np.diag(floor + penalty) for penalty in penalties)
        ]
        if any(failed for factors in self._factors for _, failed in factors):
            raise np.linalg.LinAlgError("A ridge regression's matrix is not positive definite.")

    def coefficients(self, targets: Floats) -> Floats:
        """`targets` has one column, or one for each fold."""
        from scipy.linalg.lapack import dpotrs

        targets = targets * self._weight
        moments, own = np.hsplit((np.hstack([targets * self._training, targets * ~self._training]).T @ self._x).T, 2)

        def solved(factors: list[Any]) -> Floats:
            pairs = zip(factors, moments.T, strict=True)
            return np.array([dpotrs(factor, moment)[0] for (factor, _), moment in pairs]).T

        def held_out_error(coefficients: Floats) -> float:
            fits = zip(coefficients.T, self._grams, own.T, strict=True)
            return float(sum(w @ gram @ w - 2 * w @ moment for w, gram, moment in fits))

        return min(map(solved, self._factors), key=held_out_error)
