"""Each target's answers to the questions that were asked: by itself, and against the others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.columns import Column
from reweigh.episodes.log import Log
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Exposure, Sample
from reweigh.inference.assessment import Assessment
from reweigh.inference.comparisons import could_be_best, episodes_needed, ratio_interval
from reweigh.inference.disclosure import FEWEST_UNITS, common_labels, people
from reweigh.inference.scores import Score
from reweigh.methods.recipe import Recipe
from reweigh.questions import LOGGER, Questions
from reweigh.results import Interval, TargetResult

NOT_COMPARED = (
    "The horizon lies beyond the logged steps, so the logger's own value over it is not known, and no target is "
    "compared with the logger. Shorten the horizon, or give the logger as a target and name it as the reference."
)


# A target's value, and the logger's on the same episodes if they show it.
Paired = tuple[Score, Score | None]


class Answered(NamedTuple):
    """A target's result, with what comparisons and the report need. `groups` hold its value and the logger's."""

    result: TargetResult
    assessment: Assessment
    log: Log | None
    propensities: Propensities | None
    groups: dict[str, Paired]


def interval_of(uncertain: Score | None, confidence: float) -> Interval | None:
    """Return the value with its interval, or None for a single episode, which has no variance to measure."""
    if uncertain is None or len(uncertain.influence) < 2:
        return None
    return Interval(uncertain.value, *uncertain.interval(confidence))


def gain_of(assessment: Assessment) -> Score | None:
    """Return the target's value less the logger's, or None if either has no interval."""
    return assessment.uncertain and assessment.logger and assessment.uncertain.minus(assessment.logger)


def extrapolated(confidence: float, *of: Assessment, **quantities: Score | None) -> dict[str, Interval]:
    """Return the intervals that would hold if the guess were right, for those quantities that rest on one.

    There are none if they are `of` a model, whose own bias would be left out with the guess, or of a given interval.
    """
    if any(each.rests_on_model or each.estimate.sampling.interval for each in of):
        return {}
    guessed = {
        name: replace(x, identification=(0.0, 0.0)) for name, x in quantities.items() if x and any(x.identification)
    }
    return {name: found for name, each in guessed.items() if (found := interval_of(each, confidence))}


def with_own_answers(result: TargetResult, sample: Sample, assessment: Assessment, asked: Questions) -> TargetResult:
    """Add the return's distribution, and the episodes that a gain would need."""
    if asked.of_distribution:
        from reweigh.inference.distribution import distribution_of

        try:
            found = distribution_of(sample, assessment.estimate, assessment.missing, asked.confidence)
        except NoEstimate as reason:
            result.warnings.append(str(reason))
        else:
            tail = found.tail_mean(asked.cvar, asked.sign) if asked.cvar else None
            quantiles = {level: found.quantile(level) for level in asked.quantiles}
            result = replace(result, quantiles=quantiles, cvar=tail, distribution=found.band())
    if asked.detect and assessment.logger and (gain := gain_of(assessment)):
        size = asked.detect * abs(assessment.logger.value)
        needed = episodes_needed(gain.times(asked.sign), size, sample.log.episodes, asked.confidence)
        result = replace(result, episodes_needed=needed)
        if needed is None:
            result.warnings.append(f"No number of this logger's episodes would show a gain of {size:.3g}.")
    return result


def by_group(recipe: Recipe, sample: Sample, warnings: list[str]) -> Iterator[tuple[str, Paired]]:
    """Yield each group's value and the logger's there. All groups share models of the whole log.

    A group that is small, or that may be one person, is neither valued nor named.
    """
    log, groups, about = sample.log, sample.log.groups, sample.log.subgroups
    if groups is None:
        return
    assert groups.labels is not None
    if not about.by_in_state:
        log = replace(log, state=(*log.state, Column(groups.name, log.layout.spread(groups.values), groups.labels)))
        source = sample.propensities and recipe.propensities(log)
        log = recipe.among(log, source, by_action=about.among_acts)
        sample = recipe.sample(log, source)
    within = np.ones(log.layout.episodes, bool) if log.members is None else log.members
    # The user asked for these groups, so their number alone is no sign that each is a person.
    common = common_labels(groups.take(np.flatnonzero(within)), people(log)[within], most_levels=np.inf)
    codes = np.unique(groups.values[within])
    if withheld := np.count_nonzero(~common[codes]):
        warnings.append(
            f"Of the groups, {withheld} {'is' if withheld == 1 else 'are'} left out, for having fewer than "
            f"{FEWEST_UNITS} independent episodes{' in a batch' * log.is_batch} or a name that may be a person's. "
            "Group by a coarser column."
        )
    for code in recipe.progress(codes[common[codes]].tolist(), "Estimating in each group"):
        members, name = within & (groups.values == code), str(groups.labels[code])
        try:
            chances = None if log.chances is None else log.chances * (groups.values == code)
            own = recipe.among(
                log.having(members=members, chances=chances), sample.propensities, by_action=about.by_acts
            )
            found = recipe.outcome(recipe.restricted(sample, own), interval=True).assessment
            if found.uncertain is None:
                raise NoEstimate(found.estimate.sampling.why_no_interval)
        except NoEstimate as reason:
            warnings.append(f"The group {name} has no estimate. {reason}")
        else:
            yield name, (found.uncertain, found.logger)


def compared(ranked: list[Answered], asked: Questions) -> list[TargetResult]:
    """Return the results with each target set against the best, and against the reference or else the logger."""
    uncertain = [each.assessment.uncertain for each in ranked if each.assessment.uncertain]
    if not uncertain or len(uncertain[0].influence) < 2:
        return [each.result for each in ranked]
    best, reference = (
        ranked[0].assessment,
        next((each for each in ranked if each.result.target == asked.reference), None),
    )
    results = [each.result for each in ranked]
    # A target without an interval could beat any other.
    if len(uncertain) == len(ranked):
        plausible = could_be_best([each.times(asked.sign) for each in uncertain], asked.confidence)
        results = [replace(result, could_be_best=could) for result, could in zip(results, plausible, strict=True)]
    for place, answered in enumerate(ranked):
        result, own = results[place], answered.assessment
        if place and own.uncertain and best.uncertain:
            apart = own.uncertain.minus(best.uncertain)
            assumed = result.extrapolated | extrapolated(asked.confidence, own, best, versus_best=apart)
            result = replace(result, versus_best=interval_of(apart, asked.confidence), extrapolated=assumed)
        results[place] = _against(result, answered, reference, asked) if own.uncertain else result
    return results


def _against(result: TargetResult, own: Answered, reference: Answered | None, asked: Questions) -> TargetResult:
    groups = {name: Interval(value.value, *value.interval(asked.confidence)) for name, (value, _) in own.groups.items()}
    if own is reference:
        return replace(
            result, groups=groups, versus_reference=Interval(0.0, 0.0, 0.0), ratio_to_reference=Interval(1.0, 1.0, 1.0)
        )
    if reference is None and asked.reference not in (None, LOGGER):
        return replace(result, groups=groups)
    value, other = own.assessment.uncertain, reference.assessment.uncertain if reference else own.assessment.logger
    if value is None or other is None:
        return replace(result, groups=groups)
    bases = (
        {name: both[0] for name, both in reference.groups.items()}
        if reference
        else {name: both[1] for name, both in own.groups.items() if both[1]}
    )
    gains = {name: own.groups[name][0].minus(base) for name, base in bases.items() if name in own.groups}
    apart = value.minus(other)
    result = replace(
        result,
        groups=groups,
        group_gains={name: Interval(x.value, *x.interval(asked.confidence)) for name, x in gains.items()},
    )
    if asked.reference is not None:
        ratio = ratio_interval(value, other, asked.confidence)
        sides = own.assessment, (reference or own).assessment
        result = replace(
            result,
            versus_reference=interval_of(apart, asked.confidence),
            ratio_to_reference=ratio and Interval(*ratio),
            extrapolated=result.extrapolated | extrapolated(asked.confidence, *sides, versus_reference=apart),
        )
    exposure = _exposure(own.assessment.estimate, reference and reference.assessment.estimate)
    return (
        result
        if exposure is None or own.log is None
        else _with_robustness(result, apart, exposure, own.log, asked.confidence)
    )


def _exposure(own: Estimate, reference: Estimate | None) -> Exposure | None:
    """Return what hidden confounding can move in a comparison. The logger's own value is known regardless."""
    if reference is None or own.by_products.exposure is None:
        return own.by_products.exposure
    if reference.by_products.exposure is None:
        return None
    first, second = own.by_products.exposure, reference.by_products.exposure
    # Over several steps the two targets' TD errors differ, and each row has that of the target which weights it more.
    errors, predicted = np.where(first.coefficients >= second.coefficients, first[1:], second[1:])
    return Exposure(first.coefficients - second.coefficients, errors, predicted)


def _with_robustness(
    result: TargetResult, apart: Score, exposure: Exposure, log: Log, confidence: float
) -> TargetResult:
    from reweigh.inference.confounding import Confounding

    actions = log.action_values if log.discrete else np.zeros(log.layout.rows, int)
    found = Confounding(apart, exposure, actions, log.layout.spread(log.units.codes), confidence)
    return replace(result, robustness=found.robustness(), sensitivity=found.curve())
