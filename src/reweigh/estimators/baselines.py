"""Estimates that use no weights."""

from functools import partial

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.estimators.base import Estimate, Sample, normalised
from reweigh.estimators.per_decision import average_of_steps


def mean_of(by_episode: Floats, frequencies: Floats | None) -> Estimate:
    share = np.full(len(by_episode), 1 / len(by_episode)) if frequencies is None else frequencies / frequencies.sum()
    value = float(share @ by_episode)
    return Estimate(value, lambda: share * (by_episode - value))


def mean_return(sample: Sample) -> Estimate:
    """The value of whichever policy made the episodes."""
    log = sample.log
    own = log.episode_weights if log.membership.members is None else log.start_weights
    if log.censoring.weights is None:
        return mean_of(sample.returns, own)
    certain = Likelihoods.certain(log.layout.rows)
    weights = log.weights(certain, certain).counting(log.start_weights)
    return normalised(log, weights, partial(average_of_steps, weights, log.reward, sample.gamma))
