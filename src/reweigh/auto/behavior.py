"""Choosing the source of behavior probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.arrays import Floats
from reweigh.auto.habits import LONGEST_HISTORY, choose_context, predicts_better
from reweigh.auto.hints import Hinted, with_hints
from reweigh.behavior.base import BehaviorModel
from reweigh.behavior.counts import Counts
from reweigh.behavior.gaussian import Gaussian
from reweigh.checks.fit import cross_fitted
from reweigh.checks.logged import disagreement, informs_reward
from reweigh.contexts import cells, probability_by_pair
from reweigh.episodes import Log
from reweigh.errors import NoEstimate
from reweigh.propensities import Propensities, fitted, logged
from reweigh.resampling import subsample
from reweigh.values.basis import Bumps, StateInputs
from reweigh.values.default import is_tabular

Make = Callable[..., BehaviorModel]
_SELECTION_ROWS = 40_000


def choose_behavior(log: Log, history: int | None = None) -> Propensities:
    """Logged probabilities if they hold up and know more than the state does. Otherwise the best fit."""
    if is_tabular(log):
        context, left_out = choose_context(log, history)
        table = cells(log, *context)
        # Relative frequencies are biased unless nearly every action that a context allows has been seen in it.
        dense = np.count_nonzero(table.pairs.total() == 1) < 0.01 * log.layout.episodes
        fault = None
        if log.behavior_logprob is not None:
            fault = disagreement(log, log.behavior_logprob, left_out)
            knows_more = probability_by_pair(table, log.behavior_logprob) is None
            if knows_more and (fault is None or (fault.too_large and informs_reward(log, table))):
                return logged(log, "The logged probabilities are used: they reflect more than the state shows.")
            if fault is None and not dense:
                return logged(log, "The logged probabilities are used: they hold up, and counts would be sparse.")
        if dense:
            chosen = fitted("counts", context.history, partial(Counts, *context), log)
        else:
            chosen = Propensities("counts", context.history, left_out, partial(Counts, *context, smoothing=0.5))
        reason = f"The logger is modelled by {'' if dense else 'smoothed '}counts on {context}"
        return replace(chosen, reason=_because(reason, history, fault))

    some = subsample(log, _SELECTION_ROWS)
    if some.layout.episodes < 4:
        if log.behavior_logprob is not None:
            return logged(log, "The logged probabilities are used: there are too few episodes to check them.")
        raise NoEstimate("There are too few episodes to choose a model of the logger. Log more, or name a behavior.")
    try:
        name, make, length, held_out = _choose_model(with_hints(some), history)
    except NoEstimate:
        if log.behavior_logprob is None:
            raise
        return logged(log, "The logged probabilities are used: no model of the logger could be fitted.")
    fault = None
    if some.behavior_logprob is not None:
        fault = disagreement(some, some.behavior_logprob, held_out)
        if fault is None:
            return logged(log, "The logged probabilities are used: they agree with the logged actions.")
    make = partial(Hinted, partial(make, history=length))
    if name in ("logistic", "gaussian"):
        chosen = fitted(name, length, make, log)
    else:
        # A flexible model overfits its own rows, which shrinks the weights.
        chosen = Propensities(name, length, held_out if some is log else cross_fitted(make, log), make)
    return replace(chosen, reason=_because(f"The logger is modelled by {name} with history {length}", history, fault))


def _because(choice: str, history: int | None, fault: object) -> str:
    choice += ", which predicts held-out actions best." if history is None else "."
    return choice if fault is None else f"The logged probabilities are set aside: {fault}. {choice}"


def _choose_model(log: Log, history: int | None) -> tuple[str, Make, int, Floats]:
    """From simple to flexible, keeping each step that predicts held-out actions clearly better."""
    simple: Make
    flexible: Make
    if log.discrete:
        from reweigh.behavior.classifiers import Trees
        from reweigh.behavior.logistic import Logistic

        name, simple, flexible_name, flexible = "logistic", partial(Logistic, penalty=0.3), "trees", Trees
    else:
        from reweigh.behavior.mlp import Mlp

        name, simple, flexible_name, flexible = "gaussian", Gaussian, "mlp", Mlp
    make: Make = simple
    length = history or 0
    best = cross_fitted(partial(make, history=length), log)

    def improves(candidate: Make, candidate_length: int) -> bool:
        nonlocal make, length, best
        try:
            held_out = cross_fitted(partial(candidate, history=candidate_length), log)
        except NoEstimate:
            return False
        better = predicts_better(log, held_out, best, margin=1.0)
        if better:
            make, length, best = candidate, candidate_length, held_out
        return better

    while history is None and length < min(LONGEST_HISTORY, log.layout.longest - 1) and improves(make, length + 1):
        pass
    if any(column.labels is None for column in log.state[:-1]):
        _ = improves(partial(simple, degree=2), length) and improves(partial(simple, degree=3), length)
    worth_trying = len(log.action_labels) <= 16 if log.discrete else _has_curvature(log, make(history=length))
    if worth_trying and improves(flexible, length):
        name = flexible_name
    return name, make, length, best


def _has_curvature(log: Log, model: BehaviorModel) -> bool:
    """A quick F test of the residuals on bumps, to spare most logs the cost of a network."""
    assert isinstance(model, Gaussian)
    z = model.fit(log).residuals(log)
    inputs = StateInputs(log, 0)(log, slice(None))
    bumps = Bumps(inputs, 30)(inputs).astype(float)
    explained = ((bumps @ np.linalg.lstsq(bumps.T @ bumps, bumps.T @ z)[0]) ** 2).sum()
    return bool(explained > 2 * bumps.shape[1] * z.shape[1])
