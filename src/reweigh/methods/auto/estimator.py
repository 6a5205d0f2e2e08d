"""Choosing the estimator: a tabular model where the log bears it out, and otherwise doubly robust weights."""

from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.policies import probability_by_pair, target_table
from reweigh.errors import NoEstimate
from reweigh.estimators import doubly_robust
from reweigh.estimators.base import Estimate, Sample
from reweigh.inference.intervals import linearised
from reweigh.inference.overlap import avoided_probability
from reweigh.methods.auto.habits import Context
from reweigh.methods.auto.memory import THRESHOLD, forgotten
from reweigh.values.base import Values
from reweigh.values.chain import TooLarge
from reweigh.values.default import default_values, has_table, is_tabular
from reweigh.values.table import TableModel

_CONTEXTS = (Context(0), Context(0, by_step=True), Context(1), Context(1, by_step=True), Context(2))


def auto(sample: Sample) -> Estimate:
    log, propensities = sample.log, sample.propensities
    assert propensities is not None
    if not is_tabular(log):
        return _doubly_robust(sample, min(propensities.history, 1), "the states or actions do not form a small table")
    if propensities.is_logged and probability_by_pair(log.contexts.cells(), propensities.logprob) is None:
        return _doubly_robust(sample, 0, "a model of the states alone would miss what the logger saw")

    objection, history = "the target depends on more than the state", 0
    for context in _CONTEXTS if log.layout.longest > 1 else _CONTEXTS[:1]:
        if context.by_step and context.history > history:
            continue
        table = log.contexts.cells(*context)
        # A larger context must be well filled: otherwise its tests pass for want of data.
        if context != _CONTEXTS[0] and singleton_share(table.pairs) > 0.02:
            continue
        policy = target_table(table, sample.target)
        if policy is None:
            continue
        try:
            model = TableModel(sample, table, policy, context.by_step)
        except TooLarge:
            objection = "a tabular model would be too large"
            break
        history = min(context.history, 1)
        values = model.predict()
        errors = sample.td_errors(values.q, values.v)
        if missed := forgotten(sample, table, errors, context.history):
            objection = f"outcomes depend on {missed}, beyond {context}"
            continue
        if model.unfinished > 0.01:
            raise NoEstimate(
                f"About {model.unfinished:.0%} of the target's episodes would run far longer than any logged one, and "
                "the log shows no time limit. Cut the episodes at one length and mark them truncated, or discount."
            )
        own = model.estimate()
        estimate = Estimate(
            own.value, partial(np.asarray, own.influence), unseen_variance=own.unseen_variance, rests_on_model=True
        )
        if _hausman_test_rejects(sample, values, estimate):
            objection = f"importance weights contradict a model on {context}"
            break
        avoided = avoided_probability(table, model.rewards.unseen, model.rewards.count)
        # The expected number of avoided actions in an episode bounds the chance of taking one.
        missing = min(float(model.occupancy.sum(axis=0)[:-1] @ avoided), 1.0)
        reason = f"The estimate is from a tabular model on {context}, whose errors show no dependence on the past."
        return replace(estimate, missing=missing, chosen="dm", reason=reason)
    return _doubly_robust(sample, history if has_table(log, sample.target, history) else 0, objection)


def _hausman_test_rejects(sample: Sample, values: Values, direct: Estimate) -> bool:
    """Whether weighting the model's errors by whole histories shows a bias (Hausman's test)."""
    source = sample.propensities
    # The test needs weights that are right, and enough effective episodes to trust its own variance.
    reliable = source is not None and (source.in_sample or source.is_logged)
    if not reliable or sample.log.layout.longest == 1 or sample.weights.final_totals.ess[0] < 30:
        return False
    try:
        robust = doubly_robust.weighted(replace(sample, fitted_values=values))
    except NoEstimate:
        return False
    assert robust.influence is not None and direct.influence is not None
    influence = linearised(robust, sample.propensities)
    influence = robust.influence() if influence is None else influence
    apart = influence - direct.influence()
    variance = max(apart @ apart, 0.1 * (influence @ influence))
    return bool(abs(robust.value - direct.value) > THRESHOLD * np.sqrt(variance) + 1e-9 * abs(direct.value))


def _doubly_robust(sample: Sample, history: int, objection: str) -> Estimate:
    estimate = doubly_robust.weighted(replace(sample, fitted_values=default_values(sample, history)))
    return replace(estimate, chosen="wdr", reason=f"The estimate is weighted doubly robust, because {objection}.")
