"""Importance weights, with their scale kept apart as a logarithm.

W_t = ρ_0 ⋯ ρ_t with ρ_t = π(a_t|s_t) / b(a_t|s_t). An episode that has ended keeps its last weight.
"""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, Rows, accumulated, ratio
from reweigh.episodes.layout import Block, Layout
from reweigh.episodes.likelihoods import Likelihoods

# A plain ratio is taken to be at most e to this power, which keeps products and squares finite.
LARGEST_LOG_RATIO = 30.0
_LOWEST = float(np.finfo(float).min)
# Weights within this factor of 1 can be squared and summed as they are.
_ORDINARY = 1e100
# Standard errors by which the mean weight may fall short of 1 by chance.
_CHANCE = 3


class Overlap(NamedTuple):
    """How well the weights cover the target: their mean and effective size at each step, and how much it matters."""

    mean: Floats
    sizes: Floats
    importance: Floats
    episodes: float

    @property
    def ess(self) -> float:
        return float(1 / (self.importance @ (1 / np.maximum(self.sizes, 1))))

    @property
    def shortfall(self) -> float:
        """How far the mean lies below 1, beyond three standard errors."""
        mean, variance = np.minimum(self.mean, 1), np.maximum(1 / np.maximum(self.sizes, 1) - 1 / self.episodes, 0)
        return float(self.importance @ np.maximum(1 - mean - _CHANCE * mean * np.sqrt(variance), 0))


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

    def add(self, other: "StepTotals") -> None:
        """Add the totals of other episodes, which may have fewer steps, in place."""
        own = StepTotals(*(column[: len(other.scale)] for column in self))
        scale = np.maximum(own.scale, other.scale)
        ours, theirs = np.exp(own.scale - scale), np.exp(other.scale - scale)
        own.scale[:] = scale
        own.weight[:] = own.weight * ours + other.weight * theirs
        own.squared[:] = own.squared * ours**2 + other.squared * theirs**2
        own.weighted[:] = own.weighted * ours + other.weighted * theirs
        own.size[:] += other.size

    def mean_weight(self, episodes: float) -> Floats:
        return np.asarray(np.exp(np.minimum(self.scale, 600)) * self.weight / episodes)

    def overlap(self, episodes: float, gamma: float) -> Overlap:
        discount = gamma ** np.arange(len(self.size))
        importance = discount * self.size if (discount * self.size).any() else discount
        return Overlap(self.mean_weight(episodes), self.ess, importance / importance.sum(), episodes)


class Weights:
    """The weights of one target against one behavior. `clip` caps every W_t.

    `frequencies` are the episodes' own weights: counts, if equal ones were `merged`.
    Each ρ is multiplied by the row's `observation`, if there is censoring.
    """

    def __init__(
        self,
        layout: Layout,
        target: Likelihoods,
        behavior: Likelihoods,
        frequencies: Floats | None = None,
        clip: float | None = None,
        observation: Floats | None = None,
        *,
        merged: bool = False,
    ) -> None:
        self.layout, self.target, self.behavior, self.clip = layout, target, behavior, clip
        self.frequencies = np.ones(layout.episodes) if frequencies is None else frequencies
        self.episodes = float(self.frequencies.sum())
        self._given_frequencies = frequencies
        self._merged = merged
        self._squares = self.frequencies if frequencies is None or self._merged else frequencies**2
        self.observation = observation
        self._totals: StepTotals | None = None
        self._totals_of: Floats | None = None

    def counting(self, frequencies: Floats) -> "Weights":
        return Weights(
            self.layout, self.target, self.behavior, frequencies, self.clip, self.observation, merged=self._merged
        )

    def unclipped(self) -> "Weights":
        return (
            self
            if self.clip is None
            else Weights(
                self.layout,
                self.target,
                self.behavior,
                self._given_frequencies,
                None,
                self.observation,
                merged=self._merged,
            )
        )

    def log_ratio(self, rows: Rows = slice(None)) -> Floats:
        """Return log ρ_t for these rows."""
        logs = self.target.log_ratio(self.behavior, rows)
        return logs if self.observation is None else logs + Likelihoods(self.observation, plain=True).logs_of(rows)

    def log_weights(self) -> Floats:
        """Return log W_t for every row."""
        return self.clipped(self.layout.cumulative(self.log_ratio()))

    @cached_property
    def log_final_unclipped(self) -> Floats:
        # A model need not explain episodes that it was not given.
        with np.errstate(invalid="ignore"):
            logs = self.layout.total_of(self.log_ratio)
        return logs if self._given_frequencies is None else np.where(self.frequencies > 0, logs, -np.inf)

    @cached_property
    def log_final(self) -> Floats:
        """log W_last for every episode."""
        return self.clipped(self.log_final_unclipped.copy())

    @cached_property
    def scaled_final(self) -> tuple[float, Floats]:
        """The largest log W_last, and every W_last divided by that one."""
        scale = max(float(self.log_final.max()), _LOWEST)
        return scale, np.exp(self.log_final - scale)

    @cached_property
    def final_totals(self) -> StepTotals:
        scale, scaled = self.scaled_final
        return StepTotals(
            *np.array([scale, self.frequencies @ scaled, self._squares @ (scaled * scaled), 0, 0])[:, None]
        )

    def step_totals(self, terms: Floats | None = None) -> StepTotals:
        """One pass over the rows, shared by all that ask for the same terms or for none.

        Merged episodes get no interval, so their `squared` and `size` are left out.
        """
        if self._totals is not None and (terms is None or terms is self._totals_of):
            return self._totals
        totals = StepTotals(np.full(self.layout.longest, _LOWEST), *np.zeros((4, self.layout.longest)))
        log_final = np.full(self.layout.episodes, -np.inf)
        for block in self.blocks:
            (scale, scaled, log_final[block.episodes]) = self.block_weights(block)
            frequencies = self.frequencies[block.episodes]
            nothing: Floats = np.zeros(block.steps)
            weight, squared, weighted, size = frequencies @ scaled, nothing, nothing, nothing
            if not self._merged:
                squared = self._squares[block.episodes] @ (scaled * scaled)
            if terms is not None:
                matrix = block.take(terms)
                weighted = frequencies @ np.multiply(scaled, matrix, out=scaled)
                size = nothing if self._merged else frequencies @ np.abs(matrix, out=scaled)
            totals.add(StepTotals(scale, weight, squared, weighted, size))
        vars(self).setdefault("log_final", log_final)
        if not self.layout.rectangular:
            totals.add(self._ended_totals())
        self._totals, self._totals_of = totals, terms
        return totals

    @cached_property
    def blocks(self) -> list[Block]:
        return (
            self.layout.blocks_of(np.flatnonzero(self.frequencies))
            if self._given_frequencies is not None
            else self.layout.blocks
        )

    @cached_property
    def _ends(self) -> Ints:
        """The step at which each episode's block ends. Up to there, padding carries its last weight on."""
        ends = np.full(self.layout.episodes, self.layout.longest)
        for block in self.blocks:
            ends[block.episodes] = block.steps
        return ends

    def block_logs(self, block: Block) -> Floats:
        """Return a block's unclipped log W_t, with a row for each episode."""
        with np.errstate(invalid="ignore"):
            logs = self.target.block_logs(block) - self.behavior.block_logs(block)
            if self.observation is not None:
                logs += Likelihoods(self.observation, plain=True).block_logs(block)
        return accumulated(np.add, block.padded(logs, 0.0))

    def block_weights(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """Return a log scale for each step, a block's W_t divided by that scale, and each episode's log W_last."""
        with suppress(FloatingPointError), np.errstate(all="ignore", over="raise", under="raise"):
            # Products are faster than sums of logarithms, for as long as they stay in the range of numbers.
            weights = self.target.block_ratios(self.behavior, block)
            if self.observation is not None:
                weights *= block.padded(block.windows(self.observation), 1.0)
            accumulated(np.multiply, weights)
            if self.clip is not None:
                np.minimum(weights, self.clip, out=weights)
            sums = np.ones(len(weights)) @ weights
            if (np.abs(np.log(sums[sums != 0])) < np.log(_ORDINARY)).all():
                return np.where(sums > 0, 0.0, _LOWEST), weights, np.log(weights[:, -1])
        logs = self.clipped(self.block_logs(block))
        scale = np.maximum(logs.max(axis=0), _LOWEST)
        return scale, np.exp(logs - scale), logs[:, -1]

    def clipped(self, logs: Floats) -> Floats:
        """Cap these log weights, in place."""
        return logs if self.clip is None else np.minimum(logs, np.log(self.clip), out=logs)

    def _ended_totals(self) -> StepTotals:
        """The totals over the episodes whose block ended before each step."""
        steps = self.layout.longest
        by_end = Groups(self._ends, steps + 1)
        largest = np.full(steps + 1, _LOWEST)
        np.maximum.at(largest, by_end.codes, self.log_final)
        scaled = np.exp(self.log_final - largest[by_end.codes])
        with np.errstate(divide="ignore", over="ignore"):
            log_weight = np.logaddexp.accumulate(np.log(by_end.total(self.frequencies * scaled)) + largest)[:steps]
            log_squares = np.log(by_end.total(self._squares * scaled**2)) + largest + largest
            scale = np.maximum(log_weight, _LOWEST)
            squared = np.exp(np.logaddexp.accumulate(log_squares)[:steps] - scale - scale)
        return StepTotals(scale, np.exp(log_weight - scale), squared, *np.zeros((2, steps)))

    def after_end(self, by_step: Floats, scale: Floats) -> Floats:
        """Return each episode's Σ W_last x_t / exp(scale_t), over the steps after its block's end."""
        result = np.zeros(self.layout.episodes)
        if self.layout.rectangular or not by_step.any():
            return result
        for sign in (1.0, -1.0):
            with np.errstate(divide="ignore"):
                logs = np.append(np.log(np.maximum(sign * by_step, 0)) - scale, -np.inf)
            result += sign * np.exp(self.log_final + np.logaddexp.accumulate(logs[::-1])[::-1][self._ends])
        return result

    def below_clip(self, logs: Floats) -> Floats | float:
        """Return the derivative of `clipped`."""
        return 1.0 if self.clip is None else (logs < np.log(self.clip)).astype(float)
