"""Weights that let the episodes which stay under observation stand for those that leave (Robins and Rotnitzky 1992)."""

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Groups, factorize
from reweigh.episodes.log import Log
from reweigh.learners.classification import classify
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import Inputs, history_inputs, quantities, readings, state_inputs


def observation(log: Log) -> Floats:
    """Return each row's weight for censoring, from stacks on all that was known by then."""
    layout, cut = log.layout, log.cut_early
    known = state_inputs(log) + readings(layout.rows, log.action) + history_inputs(log, layout.longest > 1)
    last = np.zeros(layout.rows, bool)
    last[layout.lasts] = True
    leaves = last & layout.spread(cut)
    rewarded = quantities(layout.rows, [log.reward] * (log.unobserved is None))
    # An episode that ends cannot be cut off afterwards, but its outcome may go unrecorded.
    weights = _staying(log, known + rewarded, ~last | leaves, leaves)
    if log.unobserved is not None:
        weights = weights * _staying(log, known, last & ~leaves, last & layout.spread(log.unobserved))
    return weights


def _staying(log: Log, inputs: Inputs, at_risk: Bools, lost: Bools) -> Floats:
    weights, rows = np.ones(log.layout.rows), np.flatnonzero(at_risk)
    if lost[rows].any():
        tables = list(inputs.labels)
        if log.discrete and not log.contexts.hardly_repeat():
            tables += [log.contexts.states, log.contexts.cells().pairs]
        tables = [factorize(groups.codes[rows]) for groups in tables]
        found = classify(inputs.take(rows), tables, Groups(lost[rows] * 1, 2), Folds.of(log).take(rows), None)
        weights[rows] = ~lost[rows] * np.minimum(1 / found.probability, np.sqrt(len(rows)) + 1)
    return weights
