"""Importance sampling of whole returns and of single rewards (Precup, Sutton and Singh 2000)."""

from reweigh.estimators.sample import Sample
from reweigh.weights import Estimate


def ordinary(sample: Sample) -> Estimate:
    """`is`: the mean of W_last G."""
    return sample.weights.average_of_episodes(sample.returns, normalise=False)


def weighted(sample: Sample) -> Estimate:
    """`wis`: Σ W_last G / Σ W_last."""
    return sample.weights.average_of_episodes(sample.returns, normalise=True)


def per_decision(sample: Sample) -> Estimate:
    """`pdis`: the mean of Σ_t γ^t W_t R_t."""
    return sample.weights.average_of_steps(sample.log.reward, sample.gamma, normalise=False)


def weighted_per_decision(sample: Sample) -> Estimate:
    """`wpdis`: `pdis` with W_t divided by its mean over episodes at each t."""
    return sample.weights.average_of_steps(sample.log.reward, sample.gamma, normalise=True)
