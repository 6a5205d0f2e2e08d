"""Importance sampling of whole returns."""

from functools import partial

from reweigh.episodes.arrays import Floats
from reweigh.episodes.weights import Weights
from reweigh.estimators.base import Estimate, Sample, Weighting, centred, normalised, normaliser


def ordinary(sample: Sample) -> Estimate:
    """`is`: the mean of W_last G."""
    return _average(sample.weights, sample.returns, normalise=False)


def weighted(sample: Sample) -> Estimate:
    """`wis`: Σ W_last G / Σ W_last."""
    return normalised(sample.log, sample.weights, partial(_average, sample.weights, sample.returns))


def _average(weights: Weights, returns: Floats, *, normalise: bool) -> Estimate:
    shares = (
        weights.frequencies * weights.scaled_final[1] * normaliser(weights, weights.final_totals, normalise=normalise)
    )
    value = float(shares @ returns)

    def gradient() -> Floats:
        """Return the derivative by each episode's log W_last."""
        return shares * (returns - value if normalise else returns)

    return Estimate(
        value,
        influence=lambda: centred(weights, gradient()),
        sensitivity=lambda: weights.layout.spread(gradient() * weights.below_clip(weights.log_final_unclipped)),
        weighting=Weighting(normalise, lambda any_weights: any_weights.final_totals.overlap(weights.episodes, 1.0)),
    )
