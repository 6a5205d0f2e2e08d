"""Keeping only as much of a cross-fitted Q as helps."""

import numpy as np

from reweigh.arrays import Floats, ratio
from reweigh.estimators.sample import Sample, one_step_errors


def tempered(sample: Sample, q: Floats, v: Floats) -> Floats:
    """V + β (Q − V), with the β from 0 to 1 that leaves the least weighted one-step error.

    Advantages from few rows are mostly noise, and those of a logger that saw more than the state are biased.
    Either would add variance. Any β keeps a doubly robust estimate consistent.
    """
    advantage, outcome = q - v, one_step_errors(sample, v, v)
    weighted = advantage * np.exp(2 * np.minimum(sample.weights.log_ratio(), np.log(5)))
    return np.asarray(v + np.clip(ratio(weighted @ outcome, weighted @ advantage), 0, 1) * advantage)
