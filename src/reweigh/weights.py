"""Importance weights in log space, and the two weighted averages that every estimator is made of.

W_t = ρ_0 ⋯ ρ_t with ρ_t = π(a_t|s_t) / b(a_t|s_t). An episode that has ended keeps its last weight.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from reweigh.arrays import Floats, Groups, Ints, ratio
from reweigh.errors import NoEstimate
from reweigh.layout import Block, Layout
from reweigh.logarithms import difference

_LOWEST = float(np.finfo(float).min)


class Overlap(NamedTuple):
    """How well the weights cover the target, over the steps that matter to an estimate.

    `shortfall` is how far their mean lies below 1, beyond three standard errors.
    """

    ess: float
    shortfall: float


@dataclass(frozen=True)
class Estimate:
    """A value, with the derivatives from which its interval follows. They are computed on demand.

    `influence` is the derivative by each episode's multiplicity, with the behavior policy held
    fixed. `sensitivity` is the derivative by each row's log ρ. `normalised` says that weight which the
    sample lacks is made up from the other episodes, and not counted as return 0. `unseen_variance` is
    for what a model had to guess, and `missing` is the share of the target's episodes that the log cannot
    show, where the model knows better than the weights. `auto` says what it has `chosen`, and its `reason`.
    """

    value: float
    influence: Callable[[], Floats] | None = None
    sensitivity: Callable[[], Floats] | None = None
    normalised: bool = True
    overlap: Callable[[], Overlap] | None = None
    unseen_variance: float = 0.0
    missing: float | None = None
    chosen: str = ""
    reason: str = ""


class StepTotals(NamedTuple):
    """Σ W, Σ W², Σ W x and Σ |x| over all episodes at each step, with each W divided by exp(`scale`)."""

    scale: Floats
    weight: Floats
    squared: Floats
    weighted: Floats
    size: Floats

    @property
    def ess(self) -> Floats:
        return ratio(self.weight**2, self.squared)

    def mean_weight(self, episodes: float) -> Floats:
        return np.asarray(np.exp(np.minimum(self.scale, 600)) * self.weight / episodes)

    def overlap(self, episodes: float, gamma: float) -> Overlap:
        discount = gamma ** np.arange(len(self.size))
        importance = discount * self.size if (discount * self.size).any() else discount
        importance = importance / importance.sum()
        inverse_ess, mean = 1 / np.maximum(self.ess, 1), np.minimum(self.mean_weight(episodes), 1)
        shortfall = np.maximum(1 - mean - 3 * mean * np.sqrt(np.maximum(inverse_ess - 1 / episodes, 0)), 0)
        return Overlap(float(1 / (importance @ inverse_ess)), float(importance @ shortfall))


class Weights:
    def __init__(
        self,
        layout: Layout,
        target_logprob: Floats,
        behavior_logprob: Floats,
        copies: Floats | None = None,
        clip: float | None = None,
    ) -> None:
        self.layout = layout
        self.target_logprob = target_logprob
        self.behavior_logprob = behavior_logprob
        self.copies = np.ones(layout.episodes) if copies is None else copies
        self.episodes = float(self.copies.sum())
        self.log_clip = None if clip is None else float(np.log(clip))
        self._counted = copies is not None
        self._merged = copies is not None and copies.max() > 1
        self._totals: StepTotals | None = None
        self._totals_of: Floats | None = None

    def log_ratio(self, rows: Ints | slice = slice(None)) -> Floats:
        return difference(self.target_logprob, self.behavior_logprob, rows)

    def log_weights(self) -> Floats:
        """log W_t for every row, before clipping."""
        return self.layout.cumulative(self.log_ratio())

    @cached_property
    def _log_final_unclipped(self) -> Floats:
        target, behavior = self.layout.total(self.target_logprob), self.layout.total(self.behavior_logprob)
        # A model need not explain episodes that it was not given.
        return target - (np.where(self.copies > 0, behavior, np.inf) if self._counted else behavior)

    @cached_property
    def log_final(self) -> Floats:
        """log W_last for every episode."""
        logs = self._log_final_unclipped
        return logs if self.log_clip is None else np.minimum(logs, self.log_clip)

    @cached_property
    def _scaled_final(self) -> tuple[float, Floats]:
        scale = max(float(self.log_final.max()), _LOWEST)
        return scale, np.exp(self.log_final - scale)

    @cached_property
    def final_totals(self) -> StepTotals:
        scale, scaled = self._scaled_final
        return StepTotals(*np.array([scale, self.copies @ scaled, self.copies @ (scaled * scaled), 0, 0])[:, None])

    def average_of_episodes(self, terms: Floats, *, normalise: bool) -> Estimate:
        """Σ W_last x over episodes, divided by their number or by Σ W_last."""
        totals = self.final_totals
        weights = self.copies * self._scaled_final[1] * self._factor(totals.scale, totals.weight, normalise)
        value = float(weights @ terms)

        def gradient() -> Floats:
            return weights * (terms - value if normalise else terms)

        def sensitivity() -> Floats:
            return self.layout.spread(gradient() * self._unclipped(self._log_final_unclipped))

        overlap = partial(totals.overlap, self.episodes, 1.0)
        return Estimate(value, lambda: self._centred(gradient()), sensitivity, normalise, overlap)

    def average_of_steps(self, terms: Floats, gamma: float, *, normalise: bool) -> Estimate:
        """Σ_t γ^t Σ W_t x_t, with the inner sum divided by the number of episodes or by Σ W_t."""
        totals = self.step_totals(terms)
        factor = self._factor(totals.scale, totals.weight, normalise) * gamma ** np.arange(len(totals.scale))
        centre = totals.weighted / totals.weight if normalise else np.zeros(len(factor))

        def gradients() -> Iterator[tuple[Block, Floats]]:
            """The derivative by each cell's log W_t."""
            after_end = self._weighted_after_end(centre * factor, totals.scale)
            for block in self._blocks:
                gradient = self._clipped(self._block_logs(block))
                gradient -= totals.scale[: block.steps]
                np.exp(gradient, out=gradient)
                gradient *= block.take(terms) - centre[: block.steps]
                gradient *= factor[: block.steps]
                gradient[:, -1] -= after_end[block.episodes]
                yield block, gradient

        def influence() -> Floats:
            result = np.zeros(self.layout.episodes)
            for block, gradient in gradients():
                result[block.episodes] = gradient @ np.ones(block.steps)
            return self._centred(result)

        def sensitivity() -> Floats:
            result = np.zeros(self.layout.rows)
            for block, gradient in gradients():
                if self.log_clip is not None:
                    gradient *= self._unclipped(self._block_logs(block))
                block.put(result, gradient[:, ::-1].cumsum(axis=1)[:, ::-1])
            return result

        overlap = partial(totals.overlap, self.episodes, gamma)
        return Estimate(float(totals.weighted @ factor), influence, sensitivity, normalise, overlap)

    def step_totals(self, terms: Floats | None = None) -> StepTotals:
        """One pass over the rows, shared by all that ask for the same terms or for none.

        Merged episodes get no interval, so their `squared` and `size` are left out.
        """
        if self._totals is not None and (terms is None or terms is self._totals_of):
            return self._totals
        totals = self._ended_totals()
        for block in self._blocks:
            scale, weight, squared, weighted, size = (column[: block.steps] for column in totals)
            copies, scaled = self.copies[block.episodes], self._clipped(self._block_logs(block))
            largest = np.maximum(scale, scaled.max(axis=0))
            shrink = np.exp(scale - largest)
            scale[:] = largest
            scaled -= scale
            np.exp(scaled, out=scaled)
            weight[:] = weight * shrink + copies @ scaled
            matrix = scaled * 0 if terms is None else block.take(terms)
            if not self._merged:
                squared[:] = squared * shrink**2 + np.einsum("ij,ij->j", scaled, scaled)
                size += copies @ np.abs(matrix)
            weighted[:] = weighted * shrink + copies @ np.multiply(scaled, matrix, out=scaled)
        self._totals, self._totals_of = totals, terms
        return totals

    @cached_property
    def _blocks(self) -> list[Block]:
        return self.layout.blocks_of(np.flatnonzero(self.copies)) if self._counted else self.layout.blocks

    @cached_property
    def _ends(self) -> Ints:
        """The step at which each episode's block ends. Up to there, padding carries its last weight on."""
        ends = np.full(self.layout.episodes, self.layout.longest)
        for block in self._blocks:
            ends[block.episodes] = block.steps
        return ends

    def _block_logs(self, block: Block) -> Floats:
        logs = block.shaped(self.log_ratio(block.rows))
        return logs if block.steps == 1 else logs.cumsum(axis=1, out=logs)

    def _clipped(self, logs: Floats) -> Floats:
        return logs if self.log_clip is None else np.minimum(logs, self.log_clip, out=logs)

    def _ended_totals(self) -> StepTotals:
        """The totals over the episodes whose block ended before each step."""
        steps = self.layout.longest
        if self.layout.rectangular:
            return StepTotals(np.full(steps, _LOWEST), *np.zeros((4, steps)))
        by_end = Groups(self._ends, steps + 1)
        largest = np.full(steps + 1, _LOWEST)
        np.maximum.at(largest, by_end.codes, self.log_final)
        scaled = np.exp(self.log_final - largest[by_end.codes])
        with np.errstate(divide="ignore", over="ignore"):
            log_weight = np.logaddexp.accumulate(np.log(by_end.total(self.copies * scaled)) + largest)[:steps]
            log_squares = np.log(by_end.total(scaled**2)) + largest + largest
            scale = np.maximum(log_weight, _LOWEST)
            squared = np.exp(np.logaddexp.accumulate(log_squares)[:steps] - scale - scale)
        return StepTotals(scale, np.exp(log_weight - scale), squared, *np.zeros((2, steps)))

    def _weighted_after_end(self, by_step: Floats, scale: Floats) -> Floats:
        """For each episode, Σ W_last x_t / exp(scale_t) over the steps after its block's end."""
        result = np.zeros(self.layout.episodes)
        if self.layout.rectangular or not by_step.any():
            return result
        for sign in (1.0, -1.0):
            with np.errstate(divide="ignore"):
                logs = np.append(np.log(np.maximum(sign * by_step, 0)) - scale, -np.inf)
            result += sign * np.exp(self.log_final + np.logaddexp.accumulate(logs[::-1])[::-1][self._ends])
        return result

    def _factor(self, scale: Floats, total: Floats, normalise: bool) -> Floats:
        """What turns scaled weights into the coefficients of an average."""
        if normalise:
            if not total.all():
                raise NoEstimate(
                    "Every episode has weight 0: each takes an action that the target never takes, so there is "
                    "nothing to normalise. Log episodes from a policy closer to the target."
                )
            return 1 / total
        if scale.max() > 300:
            raise NoEstimate(
                f"An importance weight is about 1e{scale.max() / np.log(10):.0f}, so their plain mean is "
                "meaningless. Check the probabilities, or use a normalised estimator (wis, wpdis, wdr)."
            )
        return np.asarray(np.exp(scale) / self.episodes)

    def _centred(self, gradient: Floats) -> Floats:
        return np.asarray(gradient - self.copies * (gradient.sum() / self.episodes))

    def _unclipped(self, logs: Floats) -> Floats | float:
        return 1.0 if self.log_clip is None else (logs < self.log_clip).astype(float)
