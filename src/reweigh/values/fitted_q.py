"""Fitted Q evaluation, cross-fitted by episode, with any regression."""

from typing import Protocol

import numpy as np

from reweigh.episodes.arrays import Floats, Ints
from reweigh.values.base import Problem

# Multi-step targets carry rewards back over many steps at once, so few rounds are needed.
ROUNDS = 4
TRAINING_ROWS = 60_000
# A larger ratio would make the regression of V alone too noisy.
_LARGEST_RATIO = 3


class FoldRegression(Protocol):
    """One regression for each fold, on the other folds. Arrays have a row for each step and a column for each fold."""

    def fit(self, targets: Floats) -> None:
        """`targets` may have a single column, for all folds."""

    def training_values(self) -> tuple[Floats, Floats]:
        """Return Q and V. Only the rows outside a column's fold matter."""


def training_part(problem: Problem, order: Ints, count: int) -> Problem:
    """Return the first episodes in this order, at least one for each of `count` folds."""
    enough = int(np.searchsorted(np.cumsum(problem.log.layout.lengths[order]), TRAINING_ROWS, "right"))
    return problem.take(order[: max(count, enough)])


def retrace(problem: Problem, q: Floats, v: Floats, *, only_v: bool) -> Floats:
    """Return G_t = R_t + γ [V_{t+1} + min(1, ρ_{t+1}) (G_{t+1} − Q_{t+1})] (Munos and others 2016).

    That is a target for Q. With `only_v`, it is weighted by ρ_t into a target for V.
    """
    layout, gamma = problem.log.layout, problem.gamma
    rho = np.exp(
        np.minimum(problem.weights.target.log_ratio(problem.weights.behavior, slice(None)), np.log(_LARGEST_RATIO))
    )
    trace = np.minimum(rho, 1) * (1.0 if problem.log.observation is None else problem.log.observation)
    returns = layout.fold_backward(
        problem.log.reward + gamma * layout.following(v - trace * q), gamma * layout.following(trace)
    )
    return v + rho * (returns - v) if only_v else returns


def fit_q(problem: Problem, regression: FoldRegression) -> None:
    """Regress the logger's returns, and then Retrace's, each from the fit before.

    The step is among the features of Q, so an episode's end at the time limit is learned as the clock's doing.
    """
    # Without the target's whole distribution Q cannot be averaged over actions, so only V is fitted.
    only_v = problem.target.distribution is None
    regression.fit(problem.log.returns_ahead(problem.gamma)[:, None])
    for _ in range(min(ROUNDS, problem.log.layout.longest + only_v) - 1):
        q, v = regression.training_values()
        regression.fit(np.column_stack([retrace(problem, *both, only_v=only_v) for both in zip(q.T, v.T, strict=True)]))
