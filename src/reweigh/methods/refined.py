"""The logged probabilities, improved by maximum likelihood along a few directions that matter to the target's value.

The family is b_θ = b (1 + θ′x). Each x averages 0 under b whatever came before, so every b_θ is a distribution, and
θ = 0 is the truth. As with any fit to the same log, the estimate loses its part along the scores x (Henmi, Yoshida and
Eguchi 2007; Tan 2006). With ρ = π/b, the direction ρ − 1 leads toward the target. It is scaled by what is known before
the step: the weight so far, and the return to be expected.
"""

import numpy as np

from reweigh.behavior.propensities import Propensities, logged
from reweigh.episodes.arrays import Floats, ratio
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.weights import LARGEST_LOG_RATIO
from reweigh.learners.folds import FOLDS
from reweigh.values.base import Problem
from reweigh.values.default import default_values

_NEWTON_STEPS, _SETTLED = 50, 1e-10
# A prior worth this many rows keeps θ finite where every row points the same way.
_PRIOR_ROWS = 1.0


def refined(log: Log, gamma: float) -> Propensities:
    known, layout, weight = logged(log), log.layout, log.row_weights()
    x = _directions(Problem.of(log, gamma))
    x = ratio(x, np.sqrt(weight @ x**2 / weight.sum()))
    factor, curvature = _likeliest(x, weight)
    scores = x / factor[:, None]

    def influence(gradient: Floats) -> Floats:
        return layout.total(weight * (scores @ np.linalg.solve(curvature, gradient @ scores)))

    return Propensities("refined", 0, Likelihoods(known.logprob + np.log(factor)), None, True, influence)


def _directions(problem: Problem) -> Floats:
    log, layout = problem.log, problem.log.layout
    logs = np.clip(
        problem.target.likelihoods.log_ratio(problem.weights.behavior, slice(None)),
        -LARGEST_LOG_RATIO,
        LARGEST_LOG_RATIO,
    )
    rho, before = np.exp(logs), np.exp(np.minimum(layout.cumulative(logs) - logs, LARGEST_LOG_RATIO))
    discount, toward = problem.gamma**layout.step, rho - 1
    earned = layout.cumulative(discount * log.reward) - discount * log.reward
    columns = [toward, toward * before, toward * before * layout.step, toward * before * earned]
    if layout.episodes >= FOLDS:
        values = default_values(problem)
        columns.append(before * discount * (rho * values.q - values.v))
    return np.column_stack(columns)


def _likeliest(x: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return 1 + θ′x where Σ log(1 + θ′x) is greatest, and that sum's curvature. It is self-concordant, so damped
    Newton steps converge and keep every factor positive.
    """
    theta, prior = np.zeros(x.shape[1]), _PRIOR_ROWS * np.eye(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        factor = 1 + x @ theta
        scores = x / factor[:, None]
        gradient, curvature = weight @ scores - prior @ theta, (scores.T * weight) @ scores + prior
        move = np.linalg.solve(curvature, gradient)
        if gradient @ move < _SETTLED:
            break
        theta += move / (1 + np.abs(scores @ move).max())
    return factor, curvature
