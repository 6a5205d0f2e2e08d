"""Evaluating a log a batch at a time.

Each batch is evaluated as a small log is, and leaves only totals. The first also gives the diagnostics.
"""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from reweigh.behavior.pair_counts import PairCounts, WholeTable, summed
from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats
from reweigh.episodes.horizon import within_horizon
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.errors import InputError, NoEstimate
from reweigh.estimators.base import Estimate
from reweigh.inference.assessment import Assessment
from reweigh.inference.scores import Score
from reweigh.logs.batches import Batch, Batches
from reweigh.methods import totals
from reweigh.methods.answers import NOT_COMPARED, Answered, compared, extrapolated, gain_of, interval_of
from reweigh.methods.details import Details
from reweigh.methods.evaluation import answer_targets, no_estimate, ranked_result, target_warnings
from reweigh.methods.plan import Plan
from reweigh.methods.recipe import Recipe
from reweigh.methods.totals import Totals
from reweigh.questions import Questions
from reweigh.results import Result, Sensitivity, TargetResult

# A target's name, what is summed, and the group that it is summed in.
Key = tuple[str, str, str | None]
_COUNTS: Key = ("", "counts", None)


@dataclass
class Scored:
    """The totals of some batches. `first` is the result of the first batch alone."""

    totals: dict[Key, Totals] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    first: Result | None = None

    def followed_by(self, other: "Scored") -> "Scored":
        both = {key: totals.joined(own, other.totals[key]) for key, own in self.totals.items() if key in other.totals}
        return Scored(self.totals | other.totals | both, other.declined | self.declined, self.first or other.first)


def evaluate_batches(
    batches: Batches,
    recipe: Recipe,
    estimator: str,
    asked: Questions,
    horizon: float | None,
    save: Callable[[Details], None],
) -> tuple[Result, Details]:
    """Return the whole log's result, and the details of its first batch. Every batch's are given to `save`."""
    first: list[Details] = []

    def keep(number: int, details: Details) -> None:
        save(details)
        first[:] = first or [details]

    count = batches.dealing.count
    try:
        counts = [counted(batches, range(count), recipe, horizon)] if recipe.plan.counts_first else []
        with closing(batches.read(range(count), recipe.progress)) as logs:
            return finished([score(logs, recipe, estimator, asked, horizon, keep, counts)], asked), first[0]
    except (InputError, NoEstimate) as error:
        size = f"{count:,} batches of about {batches.dealing.source.rows // count:,} rows"
        raise type(error)(f"{error} (The log is read in {size}, each on its own. See batch_rows.)") from None


def counted(batches: Batches, wanted: range, recipe: Recipe, horizon: float | None) -> PairCounts:
    with closing(batches.read(wanted, recipe.progress, "Counting the actions")) as found:
        logs = (recipe.prepared(within_horizon(log, horizon, recipe.plan.gamma)) for _, log in found)
        return summed(PairCounts.of(log, recipe.history) for log in logs)


def score(
    batches: Iterable[Batch],
    recipe: Recipe,
    estimator: str,
    asked: Questions,
    horizon: float | None,
    on_details: Callable[[int, Details], None],
    counts: Iterable[PairCounts],
) -> Scored:
    """The `counts` of all the log's parts give the behavior's probabilities, if the plan asks for them."""
    scored, table = Scored(), WholeTable(counts, recipe.history)

    def from_table(log: Log) -> Propensities:
        # The batch's own fit still says how the episodes move the table.
        own = recipe.propensities(log)
        assert own is not None
        return replace(own, likelihoods=Likelihoods(table.logprob(log)))

    stored = from_table if recipe.plan.counts_first else None
    for number, log in batches:
        log = within_horizon(log, horizon, recipe.plan.gamma)
        found, declined = answer_targets(log, recipe, estimator, Questions() if scored.first else asked, stored=stored)
        own = Scored({key: each for answered in found for key, each in _totals(answered, recipe.plan)}, declined)
        sizes = np.array([1.0, log.episodes, log.layout.rows, log.censored.sum()])
        own.totals[_COUNTS] = {"counts": sizes, "longest": np.array(float(log.layout.longest))}
        if scored.first is None:
            own.first = ranked_result(log, found, declined, recipe.plan.gamma, asked)
        on_details(number, Details.of(found, recipe.plan))
        scored = scored.followed_by(own)
    return scored


def _masses(log: Log, group: str | None = None) -> Floats:
    """Return how much each episode counts in a mean over the members, or over those of a group."""
    counted = np.ones(log.episodes, bool) if log.members is None else log.members
    counted = counted if group is None or log.groups is None else counted & (log.groups.decoded() == group)
    return counted * (1.0 if log.sample_weights is None else log.sample_weights)


def _totals(answered: Answered, plan: Plan) -> Iterable[tuple[Key, Totals]]:
    result, assessment, log, source, groups = answered
    assert log is not None
    # What one batch lacks, the whole log lacks. Until they are joined, a value without variance stands in for it.
    lacks = {
        "interval": not assessment.uncertain,
        "logger": not assessment.logger,
        "weights": assessment.rests_on_model,
    }
    yield (result.target, "lacks", None), {name: np.array(float(lacking)) for name, lacking in lacks.items()}
    bare = Score(result.value, np.zeros(log.units.size))
    for group, both in [(None, (assessment.uncertain, assessment.logger)), *groups.items()]:
        for kind, found in zip(("value", "logger"), both, strict=True):
            yield (result.target, kind, group), totals.of_estimate(found or bare, log, _masses(log, group))
    if source is not None:
        weights = log.weights_among(log.targets[0].likelihoods, source.likelihoods, plan.clip)
        sums = totals.of_weights(weights, log, float(_masses(log).sum()), plan.normalises, plan.gamma)
        yield (result.target, "weights", None), sums
    for group in () if log.groups is None else np.unique(log.groups.decoded()[_masses(log) > 0]).tolist():
        yield (result.target, "shown", group), {"batches": np.ones(())}


def finished(parts: Iterable[Scored], asked: Questions) -> Result:
    """Return the result of all the batches. A target that any of them declines has no estimate."""
    scored = reduce(Scored.followed_by, parts)
    first = scored.first
    assert first is not None
    asked, earlier = replace(asked, reference=first.reference), {target.target: target for target in first.targets}
    found = [_answered(scored, target, asked) for name, target in earlier.items() if name not in scored.declined]
    if not found:
        raise no_estimate(scored.declined)
    found.sort(key=lambda entry: (-asked.sign * entry.result.value, entry.result.target))
    ranked = [_with_sensitivity(result, earlier[result.target], asked) for result in compared(found, asked)]

    batches, episodes, steps, censored = map(int, scored.totals[_COUNTS]["counts"])
    logger, several = found[0].assessment.logger, len(first.targets) + len(first.declined) > 1
    shared = [text for text in first.warnings if text not in target_warnings(first.targets, first.declined, several)]
    shared += [NOT_COMPARED] * (logger is None and NOT_COMPARED not in shared)
    counted: dict[str, Any] = {
        "episodes": episodes,
        "steps": steps,
        "censored": censored,
        "batches": batches,
        "declined": scored.declined,
        "warnings": shared + target_warnings(ranked, scored.declined, several),
    }
    return replace(
        first,
        **vars(ranked[0]) | counted,
        horizon=max(first.horizon or 0, int(scored.totals[_COUNTS]["longest"])),
        logger=None if logger is None else interval_of(replace(logger, rare_events=None), asked.confidence),
        reading=f"Read in {batches:,} batches. The checks, and what follows, are of the first. {first.reading}",
        targets=ranked,
    )


def _answered(scored: Scored, first: TargetResult, asked: Questions) -> Answered:
    own = {key[1:]: each for key, each in scored.totals.items() if key[0] == first.target}
    filled = np.flatnonzero(own["logger", None]["units"])
    pairs = {
        group: (totals.estimate_of(own["value", group], filled), totals.estimate_of(own["logger", group], filled))
        for kind, group in own
        if kind == "value"
    }
    value, logger = pairs.pop(None)
    if (weights := own.get(("weights", None))) is not None:
        final = float(weights["final"])
        mean = final * float(np.exp(min(float(weights["scale"]), 600))) / own["value", None]["means"][0]
        ess, largest = (
            (final**2 / float(weights["squares"]), float(weights["largest"]) / final) if final else (0.0, 0.0)
        )
        first = replace(first, ess=ess, mean_weight=float(mean), largest_weight_share=largest)
        if "weight" in weights:
            if not final:
                raise NoEstimate("Every episode's weight is 0, or too small to be a number.")
            exact, influence = totals.normalised(weights, own["value", None])
            value = replace(
                value, value=exact, influence=influence[filled] if len(filled) < len(influence) else influence
            )
    lacks = own["lacks", None]
    assessment = Assessment(
        Estimate(value.value),
        bool(lacks["weights"]),
        uncertain=None if lacks["interval"] else value,
        logger=None if lacks["logger"] else logger,
    )
    gain = gain_of(assessment)
    _, lower, upper = interval_of(assessment.uncertain, asked.confidence) or (None, None, None)
    result = replace(
        first,
        value=value.value,
        lower=lower,
        upper=upper,
        versus_logger=interval_of(gain, asked.confidence),
        versus_best=None,
        extrapolated=extrapolated(asked.confidence, assessment, value=assessment.uncertain, versus_logger=gain),
    )
    # These are set anew from all batches, which may not allow what the first did.
    result = replace(
        result, could_be_best=None, versus_reference=None, ratio_to_reference=None, groups={}, group_gains={}
    )
    result = result if gain else replace(result, episodes_needed=None)
    # Leaving out the batches that could not value a group would select on their outcomes.
    partial = [group for group in pairs if own["value", group]["batches"] < own["shown", group]["batches"]]
    warnings = [f"The group {group} has no estimate, since some batches give none." for group in partial]
    result = replace(result, warnings=[*result.warnings, *warnings])
    groups = {
        str(group): (found, None if lacks["logger"] else logged)
        for group, (found, logged) in sorted(pairs.items(), key=str)
        if group not in partial
    }
    return Answered(result, assessment, None, None, groups)


def _with_sensitivity(result: TargetResult, first: TargetResult, asked: Questions) -> TargetResult:
    """The first batch says how far each strength of confounding moves the comparison's bounds."""
    curve, apart = first.sensitivity, result.versus_logger if asked.reference is None else result.versus_reference
    if curve is None or apart is None:
        return replace(result, robustness=None, sensitivity=None)
    lower, upper = (
        edge + np.subtract(side, side[0]) for edge, side in ((apart.lower, curve.lower), (apart.upper, curve.upper))
    )
    clearance = lower if apart.value > 0 else -upper
    odds = float(np.exp(np.interp(0, -clearance, np.log(curve.odds))))
    odds = max(odds, first.robustness or 1) if clearance[-1] > 0 else odds
    return replace(result, robustness=odds, sensitivity=Sensitivity(curve.odds, lower.tolist(), upper.tolist()))
