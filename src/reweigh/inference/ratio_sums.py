"""The sums of a normalised importance estimate. A mean of the batches' own ratios would not be the whole log's."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, ratio
from reweigh.estimators.base import Sample

_FEWEST_BUCKETS = 32


class RatioSums(NamedTuple):
    """Σ W and Σ γ^t W R in units of exp(`scale`), with a row for each step and a column for each bucket.

    `through_fit` is each bucket's influence through the fit of the logger, times the batch's mass.
    """

    scale: float
    weight: Floats
    weighted: Floats
    through_fit: Floats

    @staticmethod
    def of(sample: Sample, mass: float, through_fit: Floats, *, by_step: bool, most_cells: int) -> "RatioSums":
        """Whole returns make one step. For long episodes, buckets are merged until there are at most `most_cells`."""
        log, layout, weights = sample.log, sample.log.layout, sample.weights
        assert log.sampling.clusters is not None
        own, count = weights.frequencies * (mass / log.episodes), len(through_fit)
        if not by_step:
            (scale, final), buckets = weights.scaled_final, Groups(log.sampling.clusters, count)
            sums = (buckets.total(own * final * each)[None] for each in (1.0, sample.returns))
            return RatioSums(scale, next(sums), next(sums), mass * through_fit)
        count = min(count, max(2 ** int(np.log2(max(most_cells / log.longest, 1))), _FEWEST_BUCKETS))
        bucket, shape, logs = log.sampling.clusters % count, (layout.longest + 1, count), weights.log_weights()
        scale = max(float(logs.max()), 0.0)
        cells = Groups(layout.step * count + layout.spread(bucket), count * shape[0])
        scaled, final = layout.spread(own) * np.exp(logs - scale), own * np.exp(weights.log_final - scale)
        ended = Groups(layout.lengths * count + bucket, cells.size).total(final).reshape(shape).cumsum(axis=0)
        earned = cells.total(scaled * log.reward).reshape(shape) * sample.gamma ** np.arange(shape[0])[:, None]
        through_fit = mass * through_fit.reshape(-1, count).sum(axis=0)
        return RatioSums(scale, cells.total(scaled).reshape(shape) + ended, earned, through_fit)

    def plus(self, other: "RatioSums") -> "RatioSums":
        scale, steps = max(self.scale, other.scale), max(len(self.weight), len(other.weight))

        def aligned(own: RatioSums) -> Floats:
            # Episodes that have ended keep their weight, and earn nothing.
            more = (0, steps - len(own.weight)), (0, 0)
            return np.asarray(
                np.exp(own.scale - scale) * np.array([np.pad(own.weight, more, "edge"), np.pad(own.weighted, more)])
            )

        weight, weighted = aligned(self) + aligned(other)
        return RatioSums(scale, weight, weighted, self.through_fit + other.through_fit)

    def estimate(self, mass: float) -> tuple[float, Floats] | None:
        """Return Σ_t Σ γ^t W R / Σ W and each bucket's influence on it, or None if there is no weight."""
        if not self.weight[-1].any():
            return None
        inverse = ratio(np.ones(len(self.weight)), self.weight.sum(axis=1))
        means = inverse * self.weighted.sum(axis=1)
        return float(means.sum()), inverse @ (self.weighted - means[:, None] * self.weight) + self.through_fit / mass
