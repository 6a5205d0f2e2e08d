"""Describing every target's estimate, and ranking them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.log import Log
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Sample
from reweigh.inference.assessment import Assessment
from reweigh.inference.diagnostics import LoggerChecks, check_logger, check_target
from reweigh.inference.intervals import Uncertain
from reweigh.methods.recipe import Recipe
from reweigh.results import Interval, Result, TargetResult, WeightProfile


def evaluate_log(
    log: Log,
    recipe: Recipe,
    estimator: str,
    *,
    interval: bool = True,
    profile: bool = False,
    stored: Callable[[Log], Propensities] | None = None,
) -> Result:
    """Return every target's result, ranked. What they share is described as the best one found it."""
    found: list[tuple[TargetResult, Assessment, Log, Propensities | None]] = []
    declined = {}
    for name, outcome in recipe.outcomes(log, interval=interval, stored=stored):
        if isinstance(outcome, NoEstimate):
            declined[name] = str(outcome)
            continue
        sample, assessment = outcome
        result = replace(
            _described(sample, estimator, assessment.estimate), profile=_profile(sample) if profile else None
        )
        result = _with_interval(result, sample, assessment) if interval else result
        # The estimate holds on to arrays as long as the log.
        found.append((result, assessment._replace(estimate=Estimate(result.value)), sample.log, sample.propensities))
    if not found:
        reasons = set(declined.values())
        raise NoEstimate(reasons.pop() if len(reasons) == 1 else " ".join(f"{a}: {b}" for a, b in declined.items()))

    found.sort(key=lambda entry: (-entry[0].value, entry[0].target))
    ranked, (_, best, seen, propensities) = [entry[0] for entry in found], found[0]
    for rank, (result, assessment, *_) in enumerate(found[1:], start=1):
        if best.uncertain is not None and assessment.uncertain is not None:
            apart = assessment.uncertain.minus(best.uncertain)
            extrapolated = result.extrapolated | _extrapolated(versus_best=apart)
            ranked[rank] = replace(result, versus_best=_interval(apart), extrapolated=extrapolated)
    checks = check_logger(seen, propensities) if interval else LoggerChecks()
    named = [f"{result.target}: " * (len(log.targets) > 1) + text for result in ranked for text in result.warnings]
    named += [f"{name}: no estimate. {why}" for name, why in declined.items()]
    return Result(
        **vars(ranked[0]) | vars(replace(checks, warnings=checks.warnings + named)),
        behavior=propensities.name if propensities else None,
        history=propensities.history if propensities else 0,
        behavior_reason=propensities.reason if propensities else "",
        episodes=log.episodes,
        steps=log.layout.rows,
        gamma=recipe.plan.gamma,
        horizon=log.horizon or log.layout.longest,
        censored=int(log.censored.sum()),
        reading=log.reading,
        logger=_interval(replace(best.logger, unseen=None)) if best.logger else None,
        assumptions=_assumptions(propensities, any(entry[1].rests_on_model for entry in found), log.censored.any()),
        targets=ranked,
        declined=declined,
    )


def _interval(uncertain: Uncertain) -> Interval | None:
    """Return the value with its interval, or None for a single episode, which has no variance to measure."""
    return Interval(uncertain.value, *uncertain.interval()) if len(uncertain.influence) > 1 else None


def _extrapolated(**quantities: Uncertain) -> dict[str, Interval]:
    """Return the intervals that would hold if the guess were right, for those quantities that rest on one."""
    guessed = {
        name: replace(each, below=0.0, above=0.0) for name, each in quantities.items() if each.below or each.above
    }
    return {name: found for name, each in guessed.items() if (found := _interval(each))}


def _described(sample: Sample, estimator: str, estimate: Estimate) -> TargetResult:
    chosen = estimate.chosen or estimator
    return TargetResult(
        target=sample.target.name, value=estimate.value, estimator=estimator, chosen=chosen, reason=estimate.reason
    )


def _weight_checks(sample: Sample, assessment: Assessment) -> dict[str, Any]:
    if sample.propensities is None:
        return {} if assessment.rests_on_model else {"ess": float(sample.log.episodes), "unseen_probability": 0.0}
    totals = sample.weights.final_totals
    return {
        "ess": float(totals.ess[0]),
        "unseen_probability": assessment.support.unseen,
        "unseen_states": assessment.support.states,
        "mean_weight": float(sample.weights.unclipped().final_totals.mean_weight(sample.log.episodes)[0]),
        "largest_weight_share": float(1 / totals.weight[0]) if totals.weight[0] else 0.0,
    }


def _with_interval(result: TargetResult, sample: Sample, assessment: Assessment) -> TargetResult:
    assert assessment.uncertain is not None and assessment.logger is not None
    gain = assessment.uncertain.minus(assessment.logger)
    _, lower, upper = _interval(assessment.uncertain) or (None, None, None)
    return replace(
        result,
        lower=lower,
        upper=upper,
        missing_share=assessment.missing,
        versus_logger=_interval(gain),
        extrapolated={}
        if assessment.estimate.interval
        else _extrapolated(value=assessment.uncertain, versus_logger=gain),
        warnings=check_target(sample, assessment),
        **_weight_checks(sample, assessment),
    )


def _profile(sample: Sample) -> WeightProfile | None:
    if sample.propensities is None:
        return None
    logs = sample.weights.log_final / np.log(10)
    positive = logs[np.isfinite(logs)]
    span = (min(positive.min(initial=0), -0.5), max(positive.max(initial=0), 0.5))
    counts, edges = np.histogram(positive, 40, span)
    ess = sample.weights.step_totals().ess
    steps = np.unique(np.linspace(0, len(ess) - 1, 300).astype(int))
    return WeightProfile(
        edges.tolist(), counts.tolist(), len(logs) - len(positive), steps.tolist(), ess[steps].tolist()
    )


def _assumptions(propensities: Propensities | None, rests_on_model: bool, censored: bool | np.bool_) -> list[str]:
    assumptions = [
        "Episodes, or their clusters, are independent, and the target would meet the same world as the logger did."
    ]
    if rests_on_model or (propensities is not None and not propensities.is_logged):
        assumptions.append(
            "The logger acted only on what the log shows. If it saw something else that also affects rewards, "
            "the estimate is biased, and no check on this log can reveal that."
        )
    if censored:
        assumptions.append("Whether an episode is censored depends only on what the log shows of it by then.")
    if rests_on_model:
        assumptions.append(
            "The answer rests on a model of how states follow each other, which nothing corrects if it is wrong."
        )
    return assumptions
