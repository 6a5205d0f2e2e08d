"""A logger of continuous actions whose noise is no fixed, independent Gaussian."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log
from reweigh.learners.features import StateInputs
from reweigh.learners.radial import RadialBasis

_FITTED_ROWS = 100_000
_GRID = np.linspace(-5, 5, 501)


class Noise:
    """Another model's mean, with correlated residuals whose scale may vary with the state, and of any shape."""

    def __init__(self, mean: Callable[..., Any], varying: bool, shaped: bool, history: int = 0) -> None:
        self.mean, self.varying, self.shaped = mean(history=history), varying, shaped

    def fit(self, log: Log) -> Self:
        rows = slice(None, None, log.layout.rows // _FITTED_ROWS | 1)
        z = self.mean.fit(log).residuals(log)[rows]
        if self.varying:
            self.inputs = StateInputs(log, 0)
            self.bumps = RadialBasis(self.inputs(log, rows), int(np.clip(len(z) / 100, 2, 40)))
            x = self._scale_features(log, rows)
            solve = np.linalg.solve(x.T @ x + 3 * np.eye(x.shape[1]), x.T)
            self.log_scale: Floats = np.zeros((x.shape[1], z.shape[1]))
            # Fisher scoring for the mean absolute residual, which heavy tails disturb less than the variance.
            for _ in range(6):
                self.log_scale += solve @ np.minimum(np.abs(z) * self._shrinkage(x) - 1, 5)
            z = z * self._shrinkage(x)
        self.whitening = np.linalg.inv(np.linalg.cholesky(z.T @ z / len(z) + 1e-6 * np.eye(z.shape[1]))).T
        self.shapes = [_smoothed_histogram(np.arcsinh(column)) for column in (z @ self.whitening).T]
        return self

    def _scale_features(self, log: Log, rows: slice) -> Floats:
        inputs = self.inputs(log, rows)
        return np.column_stack([np.full(len(inputs), 10.0), np.tanh(inputs), self.bumps(inputs)])

    def _shrinkage(self, features: Floats) -> Floats:
        return np.asarray(np.exp(-np.clip(features @ self.log_scale, -4, 4)))

    def logprob(self, log: Log) -> Floats:
        z = self.mean.residuals(log)
        result = np.full(len(z), np.log(np.diag(self.whitening) / self.mean.std).sum())
        for start in range(0, len(z) if self.varying else 0, _FITTED_ROWS):
            rows = slice(start, start + _FITTED_ROWS)
            shrinkage = self._shrinkage(self._scale_features(log, rows))
            z[rows] *= shrinkage
            result[rows] += np.log(shrinkage).sum(axis=1)
        for column, shape in zip((z @ self.whitening).T, self.shapes, strict=True):
            if self.shaped:
                density = np.interp(np.arcsinh(column), _GRID, shape, 0, 0) / np.hypot(1, column)
                # A sliver of Cauchy's density keeps an outlier possible.
                result += np.log(0.998 * density + 0.002 / (np.pi * (1 + column**2)))
            else:
                result -= 0.5 * (column**2 + np.log(2 * np.pi))
        return result


def _smoothed_histogram(values: Floats) -> Floats:
    """A kernel density estimate on the grid, with a little less than Silverman's bandwidth."""
    spacing = _GRID[1] - _GRID[0]
    counts = np.histogram(values, np.append(_GRID, _GRID[-1] + spacing) - spacing / 2)[0]
    kernel = np.exp(-0.5 * (_GRID / max(0.7 * values.std() * len(values) ** -0.2, spacing)) ** 2)
    return np.asarray(np.convolve(counts, kernel / kernel.sum(), "same") / (len(values) * spacing))
