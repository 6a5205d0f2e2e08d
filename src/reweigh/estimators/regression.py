"""The REG estimator (Li, Munos and Szepesvári 2015), which is told the true transitions."""

import numpy as np

from reweigh.arrays import Groups, factorize, ratio
from reweigh.contexts import cells
from reweigh.estimators.sample import Sample


def regression(sample: Sample) -> float:
    """`reg`: Σ over distinct logged sequences of their probability under π times their mean return."""
    log, layout = sample.log, sample.log.layout
    if "sequences" not in log.derived:
        kinds = factorize(cells(log, layout.longest).pairs.codes[layout.lasts])
        log.derived["sequences"] = kinds, sample.domain.transition_logprob(log)
    sequences: Groups
    sequences, transition_logprob = log.derived["sequences"]
    copies = np.ones(layout.episodes) if log.copies is None else log.copies
    probability = np.exp(layout.total(sample.target.logprob + transition_logprob))
    mean_returns = ratio(sequences.total(copies * sample.returns), sequences.total(copies))
    return float(probability[sequences.first()] @ mean_returns)
