"""The default estimate: one cross-fitted, doubly robust score, and an allowance for each thing that it cannot know."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reweigh.behavior.membership import with_chances
from reweigh.behavior.propensities import Propensities
from reweigh.description import Description
from reweigh.episodes.arrays import Bools, Floats, Groups, ratio
from reweigh.episodes.horizon import steps_valued
from reweigh.episodes.layout import Layout
from reweigh.episodes.log import Log
from reweigh.episodes.marginals import Marginal, marginalise
from reweigh.episodes.weights import LARGEST_LOG_RATIO
from reweigh.errors import NoEstimate
from reweigh.estimators.base import ByProducts, Estimate, Exposure, Extent, Provenance, Sample
from reweigh.estimators.double_rl import Score, double_rl
from reweigh.estimators.uncertainty import BiasCheck, IdentificationBounds, RareEvents, SamplingError
from reweigh.inference.holes import missing_by_row
from reweigh.learners.folds import FOLDS, fold_by_episode
from reweigh.learners.inputs import state_inputs
from reweigh.methods.auto_table import beyond_weights, steady_table
from reweigh.methods.rare_pairs import with_rare_pairs
from reweigh.values.base import Guess, Problem, Values
from reweigh.values.cells import pooling_cells
from reweigh.values.last_action import with_last_action
from reweigh.values.stacked import StackedValues, stack_values
from reweigh.values.tempering import tempered
from reweigh.values.time_limit import has_time_limit
from reweigh.values.world.need import needs_model

# A bias that falls as n^−3/4 is this many times the jackknife's move.
_SLOWER = 1.5
_NO_GUESS = Guess(0.0, 0.0, 0.0)
_BY_MODEL = (
    "No logged episode stays with the target for long, so the estimate rests on a model: the target is run in an "
    "ensemble of learnt simulators. The interval allows for their disagreement, and for states far from the log."
)


class _Learnt(NamedTuple):
    """What is learnt from a whole log, and serves each of its subgroups."""

    source: Propensities
    values: StackedValues
    cells: Groups


class _Fit(NamedTuple):
    score: Score
    rho: Floats
    marginal: Marginal
    occupancy: Floats
    unseen_bias: float


def auto(sample: Sample) -> Estimate:
    log, source = sample.log, sample.propensities
    if not log.reward.any():
        raise NoEstimate(
            "Every reward is 0, so the log shows neither how rare another is nor how large. Log more episodes."
        )
    if source is None or needs_model(log, sample.gamma, sample.weights):
        from reweigh.estimators.model_based import model

        found = model(sample)
        return replace(found, provenance=found.provenance._replace(chosen="model", reason=_BY_MODEL))
    log = with_last_action(log)
    problem = _whole(log, sample.gamma, source)
    if "whole" not in sample.shared:
        sample.shared["whole"] = _learn(problem, source)
    values = sample.shared["whole"].values
    score, rho, _, occupancy, unseen_bias = _fit(problem, sample.shared["whole"])
    extremes = _extremes(log, score.td_errors, rho > 0)
    table = None if source.drift else steady_table(problem, steps_valued(log, sample.gamma))
    later, later_influence = table.beyond_logged_steps() if table else (0.0, 0.0)
    best = table or (values.table if log.members is None else None)
    variance, departed = beyond_weights(best, score, max(map(abs, extremes))) if best else (0.0, _NO_GUESS)
    value = score.value + later

    missing = missing_by_row(
        log,
        np.exp(np.minimum(problem.weights.log_ratio(), LARGEST_LOG_RATIO)),
        occupancy,
        state_inputs(log, drift=source.drift),
        learnt=source.cross_fitted,
    )
    share = float(-np.expm1(-missing.sum())) if log.layout.longest > 1 else float(missing.sum())
    below, above = _room(sample, values.values, missing, score.value)
    # The score's bias is the product of both learners' errors, so it is negligible unless the logger's is slow.
    # Averaging batches shrinks their noise and leaves their bias, so there any learner's may matter.
    biased = source.flexible or (source.cross_fitted and log.is_batch)
    checks = {"jackknife": BiasCheck(_SLOWER, *_jackknife(replace(sample, log=log), score))} if biased else {}
    if unseen_bias:
        checks["rare pairs"] = BiasCheck(_SLOWER, unseen_bias, np.zeros(log.episodes))
    two_valued = _two_valued(log.returns_ahead(sample.gamma))
    last = log.layout.step == log.layout.longest - 1
    description = Description(
        folds=FOLDS,
        logger_learners=(source.name,) * source.cross_fitted,
        value_learners=tuple(values.learners),
        pooling="among episodes in similar states" * (log.layout.longest > 1),
        bias_checks=("a split-half jackknife",) * biased,
    )
    return Estimate(
        value,
        lambda: score.influence + later_influence,
        partial(_sensitivity, log.layout, score) if source.influence else None,
        SamplingError(variance, RareEvents(score.weights, extremes)),
        checks,
        IdentificationBounds(
            max(share, min(departed.share, 0.5)), share * below + departed.below, share * above + departed.above
        ),
        extent=Extent(
            (sample.returns.min(), sample.returns.max()) if two_valued else (-np.inf, np.inf),
            0.0 if has_time_limit(log) or later else float(score.weights[last].sum()),
        ),
        by_products=ByProducts(_exposure(log, source, score, values.values.q), values.values.v[log.layout.starts]),
        provenance=Provenance("drl" if log.layout.longest > 1 else "wdr", _reason(values, score), description),
    )


def _whole(log: Log, gamma: float, source: Propensities) -> Problem:
    """Return the problem with weights on every episode, member or not."""
    return Problem.of(log.having(behavior=source.likelihoods), gamma)


def _learn(problem: Problem, source: Propensities) -> _Learnt:
    values = stack_values(problem, drift=source.drift)
    if source.is_logged:
        # With exact weights any Q is unbiased, so the best is that which leaves the least variance.
        q, v = values.values.q, values.values.v
        values = values._replace(values=Values(tempered(problem, q, v), v))
    return _Learnt(source, values, pooling_cells(problem, values.values.v, drift=source.drift))


def _fit(problem: Problem, learnt: _Learnt) -> _Fit:
    layout, start = problem.log.layout, problem.log.start_ratios
    rho = np.exp(np.minimum(problem.weights.log_ratio(), LARGEST_LOG_RATIO))
    if learnt.source.cross_fitted:
        # A held-out probability near 0 is more often the learner's error than the logger's (Ionides 2008).
        cap = np.full(layout.rows, max(np.sqrt(layout.rows), 2 * np.median(rho[rho > 0]) if rho.any() else 1))
        cap[layout.starts] /= 1 if problem.log.chances is None else np.maximum(problem.log.chances, 1e-9)
        rho = np.minimum(rho, cap)
    marginal = marginalise(layout, rho, learnt.cells, problem.weights.frequencies, start)
    score = double_rl(problem, learnt.values.values, rho, marginal, learnt.cells)
    occupancy, bias = problem.gamma**layout.step * marginal.weight * problem.log.row_weights() / layout.episodes, 0.0
    if (balanced := learnt.source.balanced) is not None:
        score, bias = with_rare_pairs(problem, score, occupancy, balanced, learnt.values.pull)
    return _Fit(score, rho, marginal, occupancy, bias)


def _exposure(log: Log, source: Propensities, score: Score, q: Floats) -> Exposure:
    """Of those in a row's state who count, only the share that took another action has an unseen outcome."""
    taking = np.exp(source.claimed.logs) * log.discrete
    if log.chances is not None and log.members is not None:
        taking[log.layout.starts] *= ratio(log.members, log.chances)
    return Exposure(score.weights * np.maximum(1 - taking, 0), score.td_errors, q)


def _sensitivity(layout: Layout, score: Score) -> Floats:
    """Return the derivative by each row's log ρ. A ratio reaches later steps only as far as pooling is undone."""
    terms = score.weights * score.td_errors
    undone = score.shares.min() if len(score.shares) else 0.0
    return np.asarray(terms + undone * (layout.cumulative(terms, backward=True) - terms))


def _jackknife(sample: Sample, score: Score) -> tuple[float, Floats]:
    """Return how far the estimate moves when its learners see half the episodes, and each episode's influence on that.

    If their bias falls as 1/n, the move is the bias left in the whole estimate (Dhaene and Jochmans 2015).
    """
    source, log = sample.propensities, sample.log
    assert source is not None
    half, moved, influence = fold_by_episode(log, 2), -score.value, -score.influence
    for index, episodes in enumerate(np.flatnonzero(half == index) for index in range(2)):
        part, key = log.take(episodes), f"half {index}"
        if key not in sample.shared:
            assert source.refit is not None
            own = source.refit(part.having(behavior=None))
            sample.shared[key] = _learn(_whole(part, sample.gamma, own), own)
        if share := float(log.start_weights[episodes].sum()) / log.episodes:
            part = part if part.chances is None else with_chances(part, sample.shared[key].source)
            found = _fit(_whole(part, sample.gamma, sample.shared[key].source), sample.shared[key]).score
            moved += found.value * share
            influence[episodes] += found.influence * share
    return moved, influence


def _extremes(log: Log, td_errors: Floats, counted: Bools) -> tuple[float, float]:
    """Return the least and the greatest TD error that the next row may have.

    Each lies beyond the sample's own by the gap to the runner-up (Robson and Whitlock 1964). Rows that the target
    would not have had count as far as chance could have put the extreme among them.
    """

    def ends(errors: Floats) -> Floats:
        ordered = np.partition(errors, [0, 1, -2, -1]) if len(errors) > 3 else np.sort(errors)
        return np.asarray(2 * ordered[[0, -1]] - ordered[[1, -2]])

    chance = min(2 * (1 - counted.mean()), 1) if counted.sum() > 1 else 1
    lowest, highest = chance * ends(td_errors) + ((1 - chance) * ends(td_errors[counted]) if chance < 1 else 0)
    # Outcomes that the model has so far predicted exactly may still be random.
    spread = float(log.reward.std()) or float(np.abs(log.reward).max())
    furthest = np.ptp(log.reward) if log.layout.longest == 1 and _two_valued(log.reward) else np.inf
    return float(np.clip(lowest, -furthest, -spread)), float(np.clip(highest, spread, furthest))


def _two_valued(outcomes: Floats) -> bool:
    lowest, highest = outcomes.min(), outcomes.max()
    return bool(lowest < highest and ((outcomes == lowest) | (outcomes == highest)).all())


def _room(problem: Problem, values: Values, missing: Floats, value: float) -> tuple[float, float]:
    """Return how far below and above the model's guess the return may lie, after an action that the log lacks."""
    if not missing.any():
        return 0.0, 0.0
    log = problem.log
    ahead = log.returns_ahead(problem.gamma)
    width = max(7 * float((ahead - values.q).std()), 2 * float(ahead.std()), float(np.ptp(log.reward)) / 4)
    if not _two_valued(ahead):
        return width, width
    # An outcome that is one of two things cannot lie beyond them.
    guess = float(missing @ values.v / missing.sum() + value - values.v[log.layout.starts].mean())
    return max(guess - ahead.min(), 0), max(ahead.max() - guess, 0)


def _reason(values: StackedValues, score: Score) -> str:
    *others, last = values.learners or ["no model"]
    learners = f"{', '.join(others)} and {last}" if others else last
    reason = f"The estimate is doubly robust and cross-fitted, with Q from {learners}."
    if not len(score.shares):
        return reason
    return (
        f"{reason} It pools the weights of episodes in like states, as far as the log shows no effect of the past, "
        "and its interval allows for effects that the log cannot rule out."
    )
