"""Choosing the source of behavior probabilities."""

from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.behavior.counts import Counts
from reweigh.behavior.held_out import cross_fitted
from reweigh.behavior.propensities import Propensities, fitted, logged
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.policies import probability_by_pair
from reweigh.episodes.resampling import subsample
from reweigh.errors import NoEstimate
from reweigh.inference.logged import disagreement, quick_model
from reweigh.methods.auto.habits import choose_context
from reweigh.methods.auto.hints import Hinted, with_hints
from reweigh.methods.auto.search import Search
from reweigh.values.default import is_tabular

_SELECTION_ROWS = 40_000


def choose_behavior(log: Log, history: int | None = None) -> Propensities:
    """Logged probabilities if they hold up and know more than the state does. Otherwise the best fit."""
    if is_tabular(log):
        context, left_out = choose_context(log, history)
        table = log.contexts.cells(*context)
        # Relative frequencies are biased unless nearly every action that a context allows has been seen in it.
        dense = np.count_nonzero(table.pairs.total() == 1) < 0.01 * log.layout.episodes
        fault = None
        if log.behavior_logprob is not None:
            fault = disagreement(log, quick_model(log))
            knows_more = probability_by_pair(table, log.behavior_logprob) is None
            if knows_more and fault is None:
                return logged(log, "The logged probabilities are used: they reflect more than the state shows.")
            if fault is None and not dense:
                return logged(log, "The logged probabilities are used: they hold up, and counts would be sparse.")
        if dense:
            chosen = fitted("counts", context.history, partial(Counts, *context), log)
        else:
            chosen = Propensities(
                "counts", context.history, Likelihoods(left_out), partial(Counts, *context, smoothing=0.5), tabular=True
            )
        reason = f"The logger is modelled by {'' if dense else 'smoothed '}counts on {context}"
        return replace(chosen, reason=_because(reason, history, fault), replaces_logged=bool(fault))

    some = subsample(log, _SELECTION_ROWS)
    if some.layout.episodes < 4:
        if log.behavior_logprob is not None:
            return logged(log, "The logged probabilities are used: there are too few episodes to check them.")
        raise NoEstimate("There are too few episodes to choose a model of the logger. Log more, or name a behavior.")
    try:
        name, make, length, held_out = Search(with_hints(some), history).best
    except NoEstimate:
        if log.behavior_logprob is None:
            raise
        return logged(log, "The logged probabilities are used: no model of the logger could be fitted.")
    fault = None
    if some.behavior_logprob is not None:
        fault = disagreement(some, held_out)
        if fault is None:
            return logged(log, "The logged probabilities are used: they agree with the logged actions.")
    make = partial(Hinted, partial(make, history=length))
    if name in ("logistic", "gaussian"):
        chosen = fitted(name, length, make, log)
    else:
        # A flexible model overfits its own rows, which shrinks the weights.
        chosen = Propensities(name, length, Likelihoods(held_out if some is log else cross_fitted(make, log)), make)
    return replace(
        chosen,
        reason=_because(f"The logger is modelled by {name} with history {length}", history, fault),
        replaces_logged=bool(fault),
    )


def _because(choice: str, history: int | None, fault: object) -> str:
    choice += ", which predicts held-out actions best." if history is None else "."
    return choice if fault is None else f"The logged probabilities are set aside: {fault}. {choice}"
