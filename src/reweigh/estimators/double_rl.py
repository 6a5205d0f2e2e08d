"""Double reinforcement learning (Kallus and Uehara 2020), corrected for whatever memory the state omits.

The estimate is V_0 + Σ_t γ^t w_t δ_t, over cross-fitted TD errors δ. Marginalised weights make it efficient if the
state is Markov, and whole products make it unbiased in any case. Their difference is split into three corrections:
its part that is linear in the ratios, for rewards and for next states, and the rest. Each is applied in proportion to
the evidence for it, and what is not applied widens the interval.
"""

from typing import Any, NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, cross, factorize, ratio
from reweigh.episodes.layout import Layout
from reweigh.episodes.marginals import Marginal
from reweigh.values.base import Problem, Values

# A correction b with standard error s is shrunk by a normal prior of variance b² − k s², if that is positive. The
# linear ones need slight evidence. The rest is as noisy as whole products are, and must be two standard errors.
_SUGGESTIVE, _CLEAR = 0.6, 4.0
# Each prior also has this share of the estimate's own variance, and this share of the others' clear effects.
_NEVER_RULED_OUT, _SHARED = 0.15, 0.25


class Score(NamedTuple):
    """`shares` are the corrections' that were applied. The squares of `unsettled` sum to the variance of the others.

    `weights` and `td_errors` are by row. The weights are discounted, and divided by the number of episodes.
    `markov` is the value before any correction, and each of the `corrections` is given by episode.
    """

    value: float
    influence: Floats
    unsettled: Floats
    shares: Floats
    weights: Floats
    td_errors: Floats
    markov: float
    markov_influence: Floats
    corrections: list[Floats]


def double_rl(problem: Problem, values: Values, rho: Floats, marginal: Marginal, cells: Groups) -> Score:
    layout, own, own_by_row = problem.log.layout, problem.weights.frequencies, problem.log.row_weights()
    errors, discount = problem.td_errors(values.q, values.v), problem.gamma**layout.step / layout.episodes
    pooled, whole = (_normalised(layout, weight * own_by_row, rho) for weight in (marginal.weight, marginal.whole))
    start = values.v[layout.starts]

    def total(weights: Floats) -> tuple[float, Floats]:
        """Return Σ γ^t w δ, and each episode's influence on it through the normalisation too."""
        centre = np.bincount(layout.step, weights * errors) / layout.episodes
        later = np.append(np.cumsum((centre * problem.gamma ** np.arange(layout.longest))[::-1])[::-1], 0.0)
        terms = layout.total(discount * weights * (errors - centre[layout.step]))
        terms -= weights[layout.lasts] * later[layout.lengths] / layout.episodes
        return float((discount * weights) @ errors), terms - own * terms.mean()

    value, influence = total(pooled)
    first = float(problem.log.start_weights @ start) / layout.episodes
    base = value + first, influence + problem.log.start_weights * (start - first) / layout.episodes
    corrections: list[Floats] = []
    if layout.longest > 1:
        # Rewards are often far less noisy than next states' values, so memory in them is tested apart.
        like = cross([cells, factorize(problem.log.action_values)]) if problem.log.discrete else cells
        surprise = problem.log.reward
        for groups in (like, Groups(layout.step, layout.longest)) * 2:
            surprise = surprise - groups.mean(surprise, problem.log.row_weights(outcomes=True))[groups.codes]
        surprise *= ratio(surprise @ errors, surprise @ surprise)
        linear = [
            layout.total(discount * marginal.memory * own_by_row * rho * part) for part in (surprise, errors - surprise)
        ]
        # Normalising hides the variance of a weight that outweighs all the others, so the rest is measured without it.
        centred = errors - (np.bincount(layout.step, pooled * errors) / layout.episodes)[layout.step]
        corrections = [*linear, layout.total(discount * (whole - pooled) * centred) - sum(linear)]

    value, influence, unsettled, shares = corrected(*base, corrections, own)
    weights = pooled + (shares[-1] if corrections else 0.0) * (whole - pooled)
    return Score(value, influence, unsettled, shares, discount * weights, errors, *base, corrections)


def corrected(
    value: float, influence: Floats, corrections: list[Floats], own: Floats | float
) -> tuple[float, Floats, Floats, Floats]:
    """Return the value and its influence after each correction's share, the `unsettled` terms, and those shares."""
    sizes, noises = np.array([(terms.sum(), terms @ terms) for terms in corrections]).reshape(-1, 2).T
    believed = np.maximum(sizes**2 - _CLEAR * noises, 0)
    suggested = np.maximum(sizes**2 - _SUGGESTIVE * noises, 0)
    prior = (
        np.append(suggested[:2], believed[2:])
        + _SHARED * (believed.sum() - believed)
        + _NEVER_RULED_OUT * (influence @ influence)
    )
    shares, unsettled = ratio(prior, prior + noises), [np.zeros(0)]
    for share, terms in zip(shares, corrections, strict=True):
        value, influence = value + share * terms.sum(), influence + share * (terms - own * terms.mean())
        unsettled.append(np.sqrt(share * (1 - share)) * terms)
    return float(value), influence, np.concatenate(unsettled), shares


def believed_share(size: float, variance: Any, evidence: float) -> float:
    """Return what is left of an effect under a normal prior of variance size² − evidence × variance, if positive."""
    prior = max(size**2 - evidence * float(variance), 0)
    return prior and prior / (prior + float(variance))


def _normalised(layout: Layout, arriving: Floats, rho: Floats) -> Floats:
    """Return the weights after each action, divided by their mean over all episodes, ended ones included."""
    weights = arriving * rho
    ended = np.maximum(layout.episodes - np.bincount(layout.step, arriving), 0)
    return np.asarray(
        weights * ratio(np.full(len(ended), layout.episodes), np.bincount(layout.step, weights) + ended)[layout.step]
    )
