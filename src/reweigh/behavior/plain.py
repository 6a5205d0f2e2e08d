"""The paper's kind of fit: plain maximum likelihood, in the simplest family that suits the log's columns."""

from functools import partial

from reweigh.behavior.counts import Counts
from reweigh.behavior.gaussian import Gaussian
from reweigh.behavior.propensities import Propensities, fitted
from reweigh.episodes.log import Log


def plain_fit(log: Log, history: int, degree: int) -> Propensities:
    if not log.discrete:
        log.targets[0].require_unclipped("gaussian")
        return fitted("gaussian", history, partial(Gaussian, history, degree), log)
    if log.contexts.fill_a_table(history):
        return fitted("counts", history, partial(Counts, history), log)
    from reweigh.behavior.logistic import Logistic

    return fitted("logistic", history, partial(Logistic, history, degree), log)
