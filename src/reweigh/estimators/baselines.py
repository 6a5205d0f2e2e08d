"""Estimates that use no weights."""

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.estimators.base import Estimate, Sample


def mean_of(by_episode: Floats, frequencies: Floats | None) -> Estimate:
    share = np.full(len(by_episode), 1 / len(by_episode)) if frequencies is None else frequencies / frequencies.sum()
    value = float(share @ by_episode)
    return Estimate(value, lambda: share * (by_episode - value))


def mean_return(sample: Sample) -> Estimate:
    """The value of whichever policy made the episodes."""
    return mean_of(sample.returns, sample.log.frequencies)
