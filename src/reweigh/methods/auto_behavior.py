"""The source of behavior probabilities that suits a log."""

from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.behavior.counts import Counts
from reweigh.behavior.propensities import Propensities, fitted, logged
from reweigh.behavior.stacked import balanced, stack_behavior
from reweigh.episodes.arrays import Floats
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.policies import probability_by_pair
from reweigh.episodes.weights import LARGEST_LOG_RATIO
from reweigh.errors import NoEstimate
from reweigh.inference.diagnostics import logged_fault
from reweigh.inference.drift import drifts
from reweigh.learners.folds import FOLDS

# Relative frequencies are biased unless nearly every action that a context allows has been seen in it: at most this
# many actions may be seen once, for each episode.
_MOST_SINGLETONS = 0.01


def choose_behavior(log: Log, history: int | None = None) -> Propensities:
    """Return the logged probabilities unless the actions contradict them, and otherwise a stack's.

    Where a full table holds the logger, its frequencies serve, for a fit to the same log beats the truth.
    """
    fault = logged_fault(log) if log.behavior is not None else None
    if log.behavior is not None and fault is None:
        if (
            _is_full(log, (0, False, False))
            and probability_by_pair(log.contexts.cells(), log.behavior.logs) is not None
        ):
            counts = fitted("counts", 0, Counts, log)
            # A logger whose actions come and go has probabilities that follow from the state, and yet sum past 1.
            if log.row_weights() @ (log.behavior.logs - counts.logprob) <= 1e-6 and not _drifting(log, counts.logprob):
                return replace(counts, reason="The logged probabilities follow from the state, so counts serve.")
        return logged(log, "The logged probabilities are used: they agree with the logged actions.")
    if log.layout.episodes < FOLDS:
        raise NoEstimate("There are too few episodes to choose a model of the logger. Log more, or name a behavior.")

    stack = stack_behavior(log, history, drift=False)
    drift = _drifting(log, stack.logprob)
    stack = stack_behavior(log, history, drift=True) if drift else stack
    if stack.context is not None and not drift and _is_full(log, stack.context):
        found = fitted("counts", stack.history, partial(Counts, *stack.context), log)
    else:
        rescaled, seen = (stack.logprob, None) if drift or log.subgroups.among_acts else balanced(log, stack.logprob)
        found = Propensities(
            stack.learners,
            stack.history,
            Likelihoods(rescaled),
            unscaled=Likelihoods(stack.logprob),
            chance_seen=seen,
            cross_fitted=True,
        )
    inputs = (
        "the state" + f", the last {stack.history} steps" * bool(stack.history) + ", and its place in the log" * drift
    )
    reason = f"The logger is modelled by {found.name} on {inputs}, as held-out likelihood chose."
    reason = reason if fault is None else f"The logged probabilities are set aside: {fault}. {reason}"
    return replace(
        found,
        reason=reason,
        replaces_logged=fault is not None,
        drift=drift,
        flexible=stack.flexible,
        refit=partial(choose_behavior, history=history),
    )


def _is_full(log: Log, context: tuple[int, bool, bool]) -> bool:
    if not log.discrete or log.contexts.hardly_repeat():
        return False
    return bool(np.count_nonzero(log.contexts.cells(*context).count() == 1) < _MOST_SINGLETONS * log.layout.episodes)


def _drifting(log: Log, logprob: Floats) -> bool:
    return drifts(log, np.exp(np.minimum(log.targets[0].logprob - logprob, LARGEST_LOG_RATIO)))
