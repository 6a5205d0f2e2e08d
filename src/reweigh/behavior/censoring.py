"""Weights that let the episodes which stay under observation stand for those that leave (Robins and Rotnitzky 1992)."""

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Groups
from reweigh.episodes.log import Log
from reweigh.learners import history
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import Inputs, Role, labels, quantities, readings, state_inputs, step_inputs
from reweigh.learners.stacking import classify


def observation(log: Log) -> Floats:
    """Return each row's weight for censoring, from stacks on all that was known by then."""
    layout, cut, rows = log.layout, log.cut_early, log.layout.rows
    known = state_inputs(log) + step_inputs(log) + readings(rows, log.action, Role.ACTION)
    known += history.as_inputs(rows, history.summaries(log))
    if log.discrete and log.contexts.fill_a_table():
        known += labels(rows, [log.contexts.cells().pairs])
    last = np.zeros(rows, bool)
    last[layout.lasts] = True
    leaves = last & layout.spread(cut)
    unobserved = (
        np.zeros(rows, bool) if log.censoring.unobserved is None else last & layout.spread(log.censoring.unobserved)
    )
    # A reward can explain leaving only if it was seen before every departure.
    rewarded = quantities(rows, [log.reward])
    # An episode that ends cannot be cut off afterwards, but its outcome may go unrecorded.
    if not (unobserved & leaves).any():
        return _staying(log, known + rewarded, ~last | leaves, leaves) * _staying(
            log, known, last & ~leaves, unobserved
        )
    # Where leaving hides that step's outcome, an episode that ended there was at risk too.
    return _staying(log, known, np.ones(rows, bool), unobserved) * _staying(
        log, known, (~last | leaves) & ~unobserved, leaves
    )


def _staying(log: Log, inputs: Inputs, at_risk: Bools, lost: Bools) -> Floats:
    weights, rows = np.ones(log.layout.rows), np.flatnonzero(at_risk)
    if lost[rows].any():
        found = classify(inputs.take(rows), Groups(lost[rows] * 1, 2), Folds.of(log).take(rows))
        weights[rows] = ~lost[rows] * np.minimum(1 / found.probability, np.sqrt(len(rows)) + 1)
    return weights
