"""The default's nuisance functions, and the doubly robust score that they give. docs/auto.md has the formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats, Groups, cross
from reweigh.episodes.log import Log
from reweigh.episodes.weights import LARGEST_LOG_RATIO
from reweigh.estimators.double_rl import DoublyRobust, doubly_robust_score, mean_score, row_coefficients
from reweigh.estimators.pooling import EPISODES_A_FEATURE, Pooling, RowWeights, pooled_weights
from reweigh.estimators.uncertainty import BiasCheck
from reweigh.learners import history
from reweigh.learners.inputs import Inputs, Role, quantities, state_inputs, step_inputs
from reweigh.learners.polynomial import Polynomial
from reweigh.values.base import Problem
from reweigh.values.learnt import LearntValues, learn_values

# Pooled weights give way to whole products if the two estimates differ by this many standard errors (Hausman 1978).
REFUTED = 3.0


class Fit(NamedTuple):
    """A score, with the `ratios` and `weights` behind it. `less_pooled` is its move if all the past is kept apart."""

    score: DoublyRobust
    ratios: Floats
    weights: RowWeights
    pooled: bool
    less_pooled: BiasCheck | None


@dataclass(frozen=True)
class Nuisances:
    """What is learnt from a whole log, and serves each of its subgroups."""

    log: Log
    gamma: float
    logger: Propensities
    q: LearntValues

    @staticmethod
    def of(log: Log, gamma: float, logger: Propensities, learner: Any) -> "Nuisances":
        """Learn Q, by our stack or by the user's `learner`."""
        problem, drift = _problem(log, gamma, logger), bool(logger.learning and logger.learning.drift)
        return Nuisances(log, gamma, logger, learn_values(problem, learner, drift=drift))

    @cached_property
    def _summaries(self) -> list[history.Summary]:
        return history.summaries(self.log)

    @cached_property
    def past(self) -> list[history.Summary]:
        """The summaries of the past that Q or the logger uses."""
        used = {summary.name for summary in self.q.past} | set(
            self.logger.learning.past if self.logger.learning else ()
        )
        return [summary for summary in self._summaries if summary.name in used]

    @property
    def inputs(self) -> Inputs:
        """All that the models use, but for the action."""
        log = self.log
        return state_inputs(log) + step_inputs(log) + self._drift + history.as_inputs(log.layout.rows, self.past)

    @property
    def _drift(self) -> Inputs:
        drift = bool(self.logger.learning and self.logger.learning.drift)
        return quantities(self.log.layout.rows, [self.log.layout.spread(self.log.places)] * drift)

    @cached_property
    def _poolings(self) -> tuple[Pooling, Pooling]:
        """By what the models use, and by that with the whole state and all the earlier actions."""
        log, used = self.log, {summary.name for summary in self.past}
        more = [summary for summary in self._summaries if "action" in summary.name and summary.name not in used]
        table = crowded = log.contexts.fill_a_table()
        if table:
            cells = cross([Groups(log.layout.step, log.layout.longest), log.contexts.states])
            crowded = bool(np.median(cells.total()[cells.codes]) >= EPISODES_A_FEATURE)
        return self._pooling(self.past, by_state=crowded), self._pooling([*self.past, *more], by_state=table)

    def _pooling(self, past: Sequence[history.Summary], *, by_state: bool) -> Pooling:
        log, rows, v = self.log, self.log.layout.rows, self.q.values.v
        cells, inputs = log.contexts.states, history.as_inputs(rows, past) + self._drift
        if not by_state:
            steps, cells = Groups(log.layout.step, log.layout.longest), Groups(np.zeros(rows, int), 1)
            inputs = quantities(rows, [v - steps.mean(v)[steps.codes]], Role.ACTION) + inputs + state_inputs(log)
        if log.discrete and any(summary.name == history.LAST_ACTION for summary in past):
            cells = cross([cells, log.contexts.earlier(log.action_values)])
        x = inputs.matrix(precision=np.float64)
        return Pooling(cells, Polynomial(x, v, inputs.design, state_labels=True, products=False)(x)[:, 1:])

    def fit(self, log: Log) -> Fit:
        """Return the score of this log's members. It is the log that the nuisances were learnt from."""
        problem, layout = _problem(log, self.gamma, self.logger), log.layout
        ratios = np.exp(np.minimum(problem.weights.log_ratio(), LARGEST_LOG_RATIO))
        if self.logger.cross_fitted:
            cap = np.full(layout.rows, ratio_cap(log))
            cap[layout.starts] /= 1 if log.membership.chances is None else np.maximum(log.membership.chances, 1e-9)
            ratios = np.minimum(ratios, cap)

        def weighted(pooling: Pooling | None) -> RowWeights:
            return pooled_weights(layout, ratios, log.start_ratios, problem.weights.frequencies, pooling)

        def moved(weights: RowWeights) -> BiasCheck:
            terms = layout.total((row_coefficients(problem, weights.acts) - score.coefficients) * score.errors)
            return BiasCheck(1.0, -float(terms.sum()), terms.mean() - terms)

        weights, pooled, less_pooled = weighted(self._poolings[0] if layout.longest > 1 else None), False, None
        score = doubly_robust_score(problem, self.q.values, weights.acts)
        if layout.longest > 1:
            _, move, influence = moved(whole := weighted(None))
            if pooled := bool(abs(move) <= REFUTED * np.linalg.norm(influence) + 1e-9 * abs(score.value)):
                less_pooled = moved(weighted(self._poolings[1]))
            else:
                weights, score = whole, doubly_robust_score(problem, self.q.values, whole.acts)
        if not self.logger.is_logged:
            # Weights that were fitted to these rows must meet a Q that saw them too, or each row counts twice. The part
            # of a weight that stands for pairs which the log lacks needs the held-out error.
            strata = self.logger.learning and self.logger.learning.strata
            for_unseen = score.coefficients * (1 - strata.chance_seen if strata else 0.0)
            value = mean_score(problem, self.q.in_sample(), score.coefficients - for_unseen)
            score = score._replace(
                value=value + float(for_unseen @ problem.td_errors(self.q.values.q, self.q.values.v))
            )
        return Fit(score, ratios, weights, pooled, less_pooled)


def ratio_cap(log: Log) -> float:
    """Return √n (Ionides 2008), or the number of actions if that is more.

    A held-out probability near 0 is more often the learner's error than the logger's.
    """
    return max(log.layout.rows**0.5, 2.0 * len(log.action_labels) if log.discrete else 0)


def _problem(log: Log, gamma: float, logger: Propensities) -> Problem:
    """Return the problem with weights on every episode, member or not."""
    return Problem.of(log.having(behavior=logger.likelihoods), gamma)
