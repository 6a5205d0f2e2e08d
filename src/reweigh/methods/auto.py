"""The default estimate: one cross-fitted, doubly robust score, and an allowance for each thing that it cannot know."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats, Groups
from reweigh.episodes.horizon import steps_valued
from reweigh.episodes.layout import Layout
from reweigh.episodes.log import Log
from reweigh.episodes.marginals import Marginal, marginalise
from reweigh.episodes.weights import LARGEST_LOG_RATIO
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Sample, Unseen
from reweigh.estimators.double_rl import Score, double_rl
from reweigh.inference.holes import missing_by_row
from reweigh.learners.folds import fold_by_episode
from reweigh.learners.inputs import state_inputs
from reweigh.methods.auto_table import beyond_weights, simplest_value, steady_table
from reweigh.values.base import Guess, Problem, Values
from reweigh.values.cells import pooling_cells
from reweigh.values.stacked import StackedValues, stack_values
from reweigh.values.tempering import tempered
from reweigh.values.time_limit import has_time_limit
from reweigh.values.world.need import needs_model

# A bias that falls as n^−3/4 is this many times the jackknife's move.
_SLOWER = 1.5
# A simpler model's value may lie this many standard errors from the score's (Efron and Morris 1971).
_REACH = 2.0
_NO_GUESS = Guess(0.0, 0.0, 0.0)
_BY_TABLE = " The value is that of a table of the states, corrected as far as the log clearly refutes it."
_BY_MODEL = (
    "No logged episode stays with the target for long, so the estimate rests on a model: the target is run in an "
    "ensemble of learnt simulators. The interval allows for their disagreement, and for states far from the log."
)


class _Fit(NamedTuple):
    score: Score
    values: StackedValues
    rho: Floats
    marginal: Marginal
    cells: Groups


def auto(sample: Sample) -> Estimate:
    log, source = sample.log, sample.propensities
    if not log.reward.any():
        raise NoEstimate(
            "Every reward is 0, so the log shows neither how rare another is nor how large. Log more episodes."
        )
    if source is None or needs_model(log, sample.gamma, sample.weights):
        from reweigh.estimators.model_based import model

        return replace(model(sample), chosen="model", reason=_BY_MODEL)
    score, values, rho, marginal, cells = _fit(sample, source)
    extremes = _extremes(log, score.td_errors)
    table = None if source.drift else steady_table(sample, steps_valued(log, sample.gamma))
    later, later_influence = table.beyond_logged_steps() if table else (0.0, 0.0)
    best = table or values.table
    variance, departed = beyond_weights(best, score.td_errors, max(map(abs, extremes))) if best else (0.0, _NO_GUESS)
    value = centre = score.value + later
    if table is not None:
        simplest = simplest_value(table, lambda own: double_rl(sample, own, rho, marginal, cells))
        reach = _REACH * np.sqrt(score.influence @ score.influence + score.unsettled @ score.unsettled + variance)
        value = float(np.clip(simplest, centre - reach - departed.below, centre + reach + departed.above))

    occupancy = sample.gamma**log.layout.step * marginal.weight * log.row_weights() / log.episodes
    missing = missing_by_row(
        log,
        np.exp(np.minimum(sample.weights.log_ratio(), LARGEST_LOG_RATIO)),
        occupancy,
        state_inputs(log, drift=source.drift),
        learnt=source.cross_fitted,
    )
    share = float(-np.expm1(-missing.sum())) if log.layout.longest > 1 else float(missing.sum())
    below, above = _room(sample, values.values, missing, score.value)
    # The score's bias is the product of both learners' errors, so it is negligible unless the logger's is slow.
    bias, doubt = _jackknife(sample, score) if source.flexible else (0.0, np.zeros(log.episodes))
    unsettled = np.concatenate([doubt, score.unsettled])
    unseen = Unseen(unsettled, score.weights, extremes, _SLOWER * bias, shift=centre - value)
    return Estimate(
        value,
        lambda: score.influence + later_influence,
        partial(_sensitivity, log.layout, score) if source.influence else None,
        unseen_variance=variance,
        missing=share,
        guess=Guess(max(share, departed.share), share * below + departed.below, share * above + departed.above),
        unseen=unseen,
        bounds=(sample.returns.min(), sample.returns.max())
        if _two_valued(log.returns_ahead(sample.gamma))
        else (-np.inf, np.inf),
        chosen="drl" if log.layout.longest > 1 else "wdr",
        reason=_reason(values, score) + _BY_TABLE * bool(table),
        running=0.0
        if has_time_limit(log) or later
        else float(score.weights[log.layout.step == log.layout.longest - 1].sum()),
    )


def _fit(problem: Problem, source: Propensities) -> _Fit:
    layout = problem.log.layout
    rho = np.exp(np.minimum(problem.weights.log_ratio(), LARGEST_LOG_RATIO))
    if source.cross_fitted:
        # A held-out probability near 0 is more often the learner's error than the logger's (Ionides 2008).
        rho = np.minimum(rho, max(np.sqrt(layout.rows), 2 * np.median(rho[rho > 0]) if rho.any() else 1))
    values = stack_values(problem, drift=source.drift)
    if source.is_logged:
        # With exact weights any Q is unbiased, so the best is that which leaves the least variance.
        q, v = values.values.q, values.values.v
        values = values._replace(values=Values(tempered(problem, q, v), v))
    cells = pooling_cells(problem, values.values.v, drift=source.drift)
    marginal = marginalise(layout, rho, cells, problem.weights.frequencies)
    return _Fit(double_rl(problem, values.values, rho, marginal, cells), values, rho, marginal, cells)


def _sensitivity(layout: Layout, score: Score) -> Floats:
    """Return the derivative by each row's log ρ. A ratio reaches later steps only as far as pooling is undone."""
    terms = score.weights * score.td_errors
    undone = score.shares.min() if len(score.shares) else 0.0
    return np.asarray(terms + undone * (layout.cumulative(terms, backward=True) - terms))


def _jackknife(sample: Sample, score: Score) -> tuple[float, Floats]:
    """Return how far the estimate moves when its learners see half the episodes, and each episode's influence on that.

    If their bias falls as 1/n, the move is the bias left in the whole estimate (Dhaene and Jochmans 2015).
    """
    source, count = sample.propensities, sample.log.episodes
    assert source is not None
    half, moved, influence = fold_by_episode(sample.log, 2), -score.value, -score.influence
    for episodes in (np.flatnonzero(half == index) for index in range(2)):
        part = sample.take(episodes)
        own = source.refit(part.log.having(behavior=None)) if source.refit else source
        part = Problem.of(part.log.having(behavior=own.likelihoods), sample.gamma) if source.refit else part
        found = _fit(part, own).score
        share = float(sample.weights.frequencies[episodes].sum()) / count
        moved += found.value * share
        influence[episodes] += found.influence * share
    return moved, influence


def _extremes(log: Log, td_errors: Floats) -> tuple[float, float]:
    """Return the least and the greatest TD error that the next row may have.

    Each lies beyond the sample's own by the gap to the runner-up (Robson and Whitlock 1964).
    """
    ordered = np.partition(td_errors, [0, 1, -2, -1]) if len(td_errors) > 3 else np.sort(td_errors)
    lowest, highest = 2 * ordered[0] - ordered[1], 2 * ordered[-1] - ordered[-2]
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
