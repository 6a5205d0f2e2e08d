"""Importance sampling of single rewards (Precup, Sutton and Singh 2000)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from reweigh.episodes.arrays import Floats, accumulated
from reweigh.episodes.layout import Block
from reweigh.episodes.weights import Overlap, Weights
from reweigh.estimators.base import Estimate, Sample, Weighting, centred, normalised, normaliser


def ordinary(sample: Sample) -> Estimate:
    """`pdis`: the mean of Σ_t γ^t W_t R_t."""
    return average_of_steps(sample.weights, sample.log.reward, sample.gamma, normalise=False)


def weighted(sample: Sample) -> Estimate:
    """`wpdis`: `pdis` with W_t divided by its mean over episodes at each t."""
    return normalised(
        sample.log, sample.weights, partial(average_of_steps, sample.weights, sample.log.reward, sample.gamma)
    )


def average_of_steps(weights: Weights, terms: Floats, gamma: float, *, normalise: bool) -> Estimate:
    """Return Σ_t γ^t Σ W_t x_t, with the inner sum over episodes divided by their number or by Σ W_t."""
    layout, totals = weights.layout, weights.step_totals(terms)
    factor = normaliser(weights, totals, normalise=normalise) * gamma ** np.arange(len(totals.scale))
    centre = totals.weighted / totals.weight if normalise else np.zeros(len(factor))

    def gradients() -> Iterator[tuple[Block, Floats, Floats, Floats]]:
        """Yield the derivative by each cell's log W_t: a matrix, its factor at each step, and less for the last."""
        after_end = weights.after_end(centre * factor, totals.scale)
        for block in weights.blocks:
            scale, gradient, _ = weights.block_weights(block)
            gradient *= block.take(terms) - centre[: block.steps] if normalise else block.take(terms)
            own = factor[: block.steps] * np.exp(scale - totals.scale[: block.steps])
            yield block, gradient, own, after_end[block.episodes]

    def influence() -> Floats:
        result = np.zeros(layout.episodes)
        for block, gradient, by_step, after_end in gradients():
            result[block.episodes] = gradient @ by_step - after_end
        return centred(weights, result * weights.frequencies)

    def sensitivity() -> Floats:
        result = np.zeros(layout.rows)
        for block, gradient, by_step, after_end in gradients():
            gradient *= by_step
            gradient[:, -1] -= after_end
            gradient *= weights.frequencies[block.episodes, None]
            if weights.clip is not None:
                gradient *= weights.below_clip(weights.block_logs(block))
            block.put(result, accumulated(np.add, gradient[:, ::-1])[:, ::-1])
        return result

    def overlap(any_weights: Weights) -> Overlap:
        same = any_weights.counting(weights.frequencies) if any_weights.episodes != weights.episodes else any_weights
        return (totals if same.clip == weights.clip else same.step_totals(terms)).overlap(weights.episodes, gamma)

    return Estimate(float(totals.weighted @ factor), influence, sensitivity, weighting=Weighting(normalise, overlap))
