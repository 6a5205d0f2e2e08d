"""Estimating every target of a log from one behavior fit, and ranking them."""

from dataclasses import replace
from typing import Any

import numpy as np

from reweigh.diagnostics import LoggerChecks, check_logger, check_target
from reweigh.episodes import Log
from reweigh.errors import NoEstimate
from reweigh.estimators.sample import Sample
from reweigh.intervals import Progress, Uncertain, quietly
from reweigh.propensities import Propensities
from reweigh.recipe import Assessment, Recipe
from reweigh.results import Interval, Result, TargetResult, WeightProfile
from reweigh.weights import Estimate


def evaluate_log(
    log: Log,
    recipe: Recipe,
    estimator: str,
    propensities: Propensities | None,
    *,
    interval: bool = True,
    profile: bool = False,
    progress: Progress = quietly,
) -> Result:
    checks = check_logger(log, propensities) if interval else LoggerChecks()
    if recipe.automatic and recipe.behavior_name == "logged" and checks.logged_agree is False:
        raise NoEstimate(checks.warnings[-1])
    found: list[tuple[TargetResult, Assessment | None]] = []
    declined = {}
    for index in progress(range(len(log.targets)), "Estimating"):
        sample = recipe.sample(log, log.targets[index], propensities)
        try:
            # Only the assessment can tell that an automatic choice must decline.
            assessment = recipe.assess(sample, progress) if interval or recipe.may_decline else None
            result = _described(sample, estimator, assessment.estimate if assessment else recipe.estimate(sample))
        except NoEstimate as reason:
            declined[sample.target.name] = str(reason)
            continue
        if assessment is not None:
            result = _with_interval(result, sample, assessment)
            # The estimate holds on to arrays as long as the log.
            assessment = assessment._replace(estimate=Estimate(result.value))
        found.append((replace(result, profile=_profile(sample) if profile else None), assessment))
    if not found:
        raise NoEstimate(" ".join(f"{name}: {why}" if len(declined) > 1 else why for name, why in declined.items()))

    found.sort(key=lambda both: -both[0].value)
    ranked, best = [result for result, _ in found], found[0][1]
    for rank, (result, assessment) in enumerate(found[1:], start=1):
        if best is not None and assessment is not None:
            ranked[rank] = replace(result, versus_best=_interval(assessment.uncertain.minus(best.uncertain)))
    named = [f"{result.target}: " * (len(log.targets) > 1) + text for result in ranked for text in result.warnings]
    named += [f"{name}: no estimate. {why}" for name, why in declined.items()]
    return Result(
        **vars(ranked[0]) | vars(replace(checks, warnings=checks.warnings + named)),
        behavior=propensities.name if propensities else None,
        history=propensities.history if propensities else 0,
        behavior_reason=propensities.reason if propensities else "",
        episodes=log.episodes,
        steps=log.layout.rows,
        gamma=recipe.gamma,
        logger=_interval(best.logger) if best else None,
        assumptions=_assumptions(propensities, {result.chosen for result in ranked}),
        targets=ranked,
        declined=declined,
    )


def _interval(uncertain: Uncertain) -> Interval | None:
    """One episode shows no spread."""
    return Interval(uncertain.value, *uncertain.interval()) if len(uncertain.deviations) > 1 else None


def _described(sample: Sample, estimator: str, estimate: Estimate) -> TargetResult:
    chosen = estimate.chosen or estimator
    return TargetResult(
        target=sample.target.name, value=estimate.value, estimator=estimator, chosen=chosen, reason=estimate.reason
    )


def _weight_checks(sample: Sample) -> dict[str, Any]:
    if sample.propensities is None:
        return {"ess": float(sample.log.episodes)}
    totals = sample.weights.final_totals
    return {
        "ess": float(totals.ess[0]),
        "mean_weight": float(totals.mean_weight(sample.log.episodes)[0]),
        "largest_weight_share": float(1 / totals.weight[0]) if totals.weight[0] else 0.0,
    }


def _with_interval(result: TargetResult, sample: Sample, assessment: Assessment) -> TargetResult:
    _, lower, upper = _interval(assessment.uncertain) or (None, None, None)
    return replace(
        result,
        lower=lower,
        upper=upper,
        unseen_probability=assessment.support.unseen,
        unseen_states=assessment.support.states,
        missing_share=assessment.missing,
        versus_logger=_interval(assessment.uncertain.minus(assessment.logger)),
        warnings=check_target(sample, assessment),
        **_weight_checks(sample),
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


def _assumptions(propensities: Propensities | None, estimators: set[str]) -> list[str]:
    assumptions = ["Episodes are independent, and the target would meet the same world as the logger did."]
    if propensities is not None and propensities.name != "logged":
        assumptions.append(
            "The logger acted only on what the log shows. If it saw something else that also affects rewards, "
            "the estimate is biased, and no check on this log can reveal that."
        )
    if estimators & {"dm", "mis"}:
        assumptions.append("The model of states is right. The interval covers its sampling error, and not its bias.")
    return assumptions
