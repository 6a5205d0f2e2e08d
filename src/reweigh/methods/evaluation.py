"""Describing every target's estimate, and ranking them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import ratio
from reweigh.episodes.horizon import ends_by_the_clock
from reweigh.episodes.log import Log
from reweigh.errors import InputError, NoEstimate, suggestion
from reweigh.estimators.base import Estimate, Sample
from reweigh.inference.assessment import Assessment
from reweigh.inference.diagnostics import LoggerChecks, check_logger, check_target
from reweigh.logs.target_forms import default_name
from reweigh.methods.answers import (
    NOT_COMPARED,
    Answered,
    by_group,
    compared,
    extrapolated,
    gain_of,
    interval_of,
    with_own_answers,
)
from reweigh.methods.details import Details
from reweigh.methods.recipe import Recipe
from reweigh.questions import LOGGER, Questions
from reweigh.results import Result, TargetResult


def evaluate_log(
    log: Log,
    recipe: Recipe,
    estimator: str,
    asked: Questions,
    *,
    interval: bool = True,
    stored: Callable[[Log], Propensities] | None = None,
) -> tuple[Result, Details]:
    found, declined = answer_targets(log, recipe, estimator, asked, interval=interval, stored=stored)
    return ranked_result(log, found, declined, recipe.plan.gamma, asked), Details.of(found, recipe.plan)


def answer_targets(
    log: Log,
    recipe: Recipe,
    estimator: str,
    asked: Questions,
    *,
    interval: bool = True,
    stored: Callable[[Log], Propensities] | None = None,
) -> tuple[list[Answered], dict[str, str]]:
    """Return the targets' answers from the best down, and the reason for each that has none."""
    _reference(asked.reference, log)
    found: list[Answered] = []
    declined = {}
    for name, outcome in recipe.outcomes(log, interval=interval, stored=stored):
        if isinstance(outcome, NoEstimate):
            declined[name] = str(outcome)
            continue
        sample, assessment = outcome
        result, groups = _described(sample, estimator, assessment.estimate), {}
        if interval:
            result = with_own_answers(_with_interval(result, sample, assessment, asked), sample, assessment, asked)
            if assessment.uncertain:
                groups = dict(by_group(recipe, sample, result.warnings))
            elif log.groups is not None or asked.detect:
                result.warnings.append("Without an interval, by and detect have no answer.")
        # The estimate and the sample hold on to arrays as long as the log.
        estimate = Estimate(
            result.value, sampling=assessment.estimate.sampling, by_products=assessment.estimate.by_products
        )
        found.append(Answered(result, assessment._replace(estimate=estimate), sample.log, sample.propensities, groups))
    if not found:
        raise no_estimate(declined)
    return sorted(found, key=lambda entry: (-asked.sign * entry.result.value, entry.result.target)), declined


def no_estimate(declined: dict[str, str]) -> NoEstimate:
    reasons = set(declined.values())
    return NoEstimate(reasons.pop() if len(reasons) == 1 else " ".join(f"{a}: {b}" for a, b in declined.items()))


def target_warnings(ranked: list[TargetResult], declined: dict[str, str], several: bool) -> list[str]:
    named = [f"{result.target}: " * several + text for result in ranked for text in result.warnings]
    return named + [f"{name}: no estimate. {why}" for name, why in declined.items()]


def ranked_result(log: Log, found: list[Answered], declined: dict[str, str], gamma: float, asked: Questions) -> Result:
    """What the targets share is described as the best one found it."""
    asked = replace(asked, reference=_reference(asked.reference, log))
    ranked, (_, best, seen, propensities, _) = compared(found, asked), found[0]
    assert seen is not None
    checked = ranked[0].missing_share is not None
    checks = check_logger(seen, propensities) if checked else LoggerChecks()
    named = [NOT_COMPARED] * (checked and best.logger is None) + target_warnings(ranked, declined, len(log.targets) > 1)
    return Result(
        **vars(ranked[0]) | vars(replace(checks, warnings=checks.warnings + named)),
        behavior=propensities.name if propensities else None,
        history=propensities.history if propensities else 0,
        behavior_reason=propensities.reason if propensities else "",
        episodes=log.episodes,
        steps=log.layout.rows,
        gamma=gamma,
        horizon=log.horizon or log.layout.longest,
        censored=int(log.censored.sum()),
        reading=log.reading,
        logger=interval_of(replace(best.logger, rare_events=None), asked.confidence) if best.logger else None,
        assumptions=_assumptions(log, propensities, any(each.assessment.rests_on_model for each in found)),
        targets=ranked,
        declined=declined,
        confidence=asked.confidence,
        minimize=asked.minimize,
        reference=asked.reference,
        among=log.subgroups.among,
        by=log.subgroups.by,
        cvar_level=asked.cvar,
        detect=asked.detect,
        feature_strengths=_strengths(seen) if any(each.robustness for each in ranked) else {},
    )


def _reference(given: str | None, log: Log) -> str | None:
    """Return the reference's name. It may be given as its target was."""
    names = [target.name for target in log.targets]
    if given is None or given in (*names, LOGGER):
        return given
    if default_name(given) not in names:
        raise InputError(f"The reference '{given}' is not among the targets. {suggestion(given, [*names, LOGGER])}")
    return default_name(given)


def _strengths(log: Log) -> dict[str, float]:
    from reweigh.inference.confounding import feature_strengths

    return feature_strengths(log)


def _described(sample: Sample, estimator: str, estimate: Estimate) -> TargetResult:
    chosen = estimate.provenance.chosen or estimator
    return TargetResult(
        target=sample.target.name,
        value=estimate.value,
        estimator=estimator,
        chosen=chosen,
        reason=estimate.provenance.reason,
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
        "largest_weight_share": float(
            ratio((sample.weights.frequencies * sample.weights.scaled_final[1]).max(), totals.weight[0])
        ),
    }


def _with_interval(result: TargetResult, sample: Sample, assessment: Assessment, asked: Questions) -> TargetResult:
    gain = gain_of(assessment)
    _, lower, upper = interval_of(assessment.uncertain, asked.confidence) or (None, None, None)
    return replace(
        result,
        lower=lower,
        upper=upper,
        missing_share=assessment.missing,
        versus_logger=interval_of(gain, asked.confidence),
        extrapolated=extrapolated(asked.confidence, assessment, value=assessment.uncertain, versus_logger=gain),
        warnings=check_target(sample, assessment),
        **_weight_checks(sample, assessment),
    )


def _assumptions(log: Log, propensities: Propensities | None, rests_on_model: bool) -> list[str]:
    assumptions = [
        "Episodes, or their clusters, are independent, and the target would meet the same world as the logger did."
    ]
    if rests_on_model or (propensities is not None and not propensities.is_logged):
        assumptions.append(
            "The logger acted only on what the log shows. If it saw something else that also affects rewards, "
            "the estimate is biased, and no check on this log can reveal that."
        )
    if (log.horizon or 0) > log.layout.longest and ends_by_the_clock(log):
        assumptions.append(f"Every episode is over after {log.layout.longest:,} steps, as the log says of its longest.")
    if log.censored.any():
        assumptions.append("Whether an episode is censored depends only on what the log shows of it by then.")
    if rests_on_model:
        assumptions.append(
            "The answer rests on a model of how states follow each other, which nothing corrects if it is wrong."
        )
    return assumptions
