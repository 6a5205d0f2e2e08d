"""Importance weights in log space, and the two weighted averages that every estimator is made of.

W_t = ρ_0 ⋯ ρ_t with ρ_t = π(a_t|s_t) / b(a_t|s_t). An episode that has ended keeps its last weight.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from reweigh.arrays import Floats, Groups, ratio
from reweigh.errors import NoEstimate
from reweigh.layout import Chunk, Layout

_LOWEST = np.finfo(float).min


class Overlap(NamedTuple):
    """How well the weights cover the target, over the steps that matter to an estimate.

    `shortfall` is how far their mean lies below 1, beyond three standard errors.
    """

    ess: float
    shortfall: float


@dataclass(frozen=True)
class Estimate:
    """A value, with the derivatives from which its interval follows. They are computed on demand.

    `influence` is the derivative by the log of each episode's multiplicity, with the behavior policy held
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
        self._log_copies = None
        if copies is not None:
            with np.errstate(divide="ignore"):
                self._log_copies = np.log(copies)
            # A model need not explain episodes that it was not given.
            self.behavior_logprob = np.where(layout.spread(copies > 0), behavior_logprob, 0.0)
        self._totals: StepTotals | None = None
        self._totals_of: Floats | None = None

    def log_ratio(self, rows: slice = slice(None)) -> Floats:
        return self.target_logprob[rows] - self.behavior_logprob[rows]

    def log_weights(self) -> Floats:
        """log W_t for every row, before clipping."""
        return np.concatenate([part.cumulative(self.log_ratio(rows)) for _, rows, part in self.layout.chunks])

    @cached_property
    def _log_final_unclipped(self) -> Floats:
        return np.concatenate([part.total(self.log_ratio(rows)) for _, rows, part in self.layout.chunks])

    @cached_property
    def log_final(self) -> Floats:
        """log W_last for every episode, times its copies."""
        logs = self._log_final_unclipped
        logs = logs if self.log_clip is None else np.minimum(logs, self.log_clip)
        return logs if self._log_copies is None else logs + self._log_copies

    @cached_property
    def scaled_final(self) -> Floats:
        """W_last times copies, as a share of the largest."""
        return np.asarray(np.exp(self.log_final - max(self.log_final.max(), _LOWEST)))

    @cached_property
    def final_totals(self) -> StepTotals:
        scaled = self.scaled_final
        squared = scaled @ (scaled / np.maximum(self.copies, 1))
        return StepTotals(*np.array([[max(self.log_final.max(), _LOWEST)], [scaled.sum()], [squared], [0], [0]]))

    def average_of_episodes(self, terms: Floats, *, normalise: bool) -> Estimate:
        """Σ W_last x over episodes, divided by their number or by Σ W_last."""
        totals = self.final_totals
        weights = self.scaled_final * self._factor(totals.scale, totals.weight, normalise)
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

        def gradients() -> Iterator[tuple[Chunk, Floats]]:
            """The derivative by each row's log W_t."""
            after_end = self._weighted_after_end(centre * factor, totals.scale)
            for chunk in self.layout.chunks:
                part, steps = chunk.layout, slice(chunk.layout.longest)
                logs = self._chunk_logs(chunk)
                gradient = np.exp(part.with_step(np.subtract, logs, totals.scale[steps], logs), out=logs)
                gradient *= part.with_step(np.subtract, terms[chunk.rows], centre[steps])
                part.with_step(np.multiply, gradient, factor[steps], gradient)
                gradient[part.lasts] -= after_end[chunk.episodes]
                yield chunk, gradient

        def influence() -> Floats:
            return self._centred(np.concatenate([chunk.layout.total(rows) for chunk, rows in gradients()]))

        def sensitivity() -> Floats:
            result = np.empty(self.layout.rows)
            for (_, rows, part), gradient in gradients():
                if self.log_clip is not None:
                    gradient *= self._unclipped(part.cumulative(self.log_ratio(rows)))
                result[rows] = part.cumulative(gradient, backward=True)
            return result

        overlap = partial(totals.overlap, self.episodes, gamma)
        return Estimate(float(totals.weighted @ factor), influence, sensitivity, normalise, overlap)

    def step_totals(self, terms: Floats | None = None) -> StepTotals:
        """One pass over the rows, shared by all that ask for the same terms or for none."""
        if self._totals is not None and (terms is None or terms is self._totals_of):
            return self._totals
        totals = self._ended_totals()
        for chunk in self.layout.chunks:
            part = chunk.layout
            scale, weight, squared, weighted, size = (column[: part.longest] for column in totals)
            logs = self._chunk_logs(chunk)
            largest = np.maximum(scale, part.by_step(np.maximum, logs, _LOWEST))
            shrink = np.exp(scale - largest)
            scale[:] = largest
            scaled = np.exp(part.with_step(np.subtract, logs, scale, logs), out=logs)
            squares = scaled * scaled
            if self._log_copies is not None:
                squares /= part.spread(np.maximum(self.copies[chunk.episodes], 1))
            weight[:] = weight * shrink + part.by_step(np.add, scaled)
            squared[:] = squared * shrink**2 + part.by_step(np.add, squares)
            if terms is not None:
                scaled *= terms[chunk.rows]
                weighted[:] = weighted * shrink + part.by_step(np.add, scaled)
                size += part.by_step(np.add, np.abs(terms[chunk.rows], out=scaled))
        self._totals, self._totals_of = totals, terms
        return totals

    def _chunk_logs(self, chunk: Chunk) -> Floats:
        logs = chunk.layout.cumulative(self.log_ratio(chunk.rows))
        if self.log_clip is not None:
            np.minimum(logs, self.log_clip, out=logs)
        if self._log_copies is not None:
            logs += chunk.layout.spread(self._log_copies[chunk.episodes])
        return logs

    def _ended_totals(self) -> StepTotals:
        """The totals over the episodes that ended before each step."""
        steps = self.layout.longest
        if self.layout.rectangular:
            return StepTotals(np.full(steps, _LOWEST), *np.zeros((4, steps)))
        by_length = Groups(self.layout.lengths, steps + 1)
        largest = np.full(steps + 1, _LOWEST)
        np.maximum.at(largest, by_length.codes, self.log_final)
        scaled = np.exp(self.log_final - largest[by_length.codes])
        with np.errstate(divide="ignore", over="ignore"):
            log_weight = np.logaddexp.accumulate(np.log(by_length.total(scaled)) + largest)[:steps]
            log_squares = np.log(by_length.total(ratio(scaled**2, self.copies))) + largest + largest
            scale = np.maximum(log_weight, _LOWEST)
            squared = np.exp(np.logaddexp.accumulate(log_squares)[:steps] - scale - scale)
        return StepTotals(scale, np.exp(log_weight - scale), squared, *np.zeros((2, steps)))

    def _weighted_after_end(self, by_step: Floats, scale: Floats) -> Floats:
        """For each episode, Σ W_last x_t / exp(scale_t) over the steps after its end."""
        result = np.zeros(self.layout.episodes)
        if self.layout.rectangular or not by_step.any():
            return result
        for sign in (1.0, -1.0):
            with np.errstate(divide="ignore"):
                logs = np.append(np.log(np.maximum(sign * by_step, 0)) - scale, -np.inf)
            result += sign * np.exp(self.log_final + np.logaddexp.accumulate(logs[::-1])[::-1][self.layout.lengths])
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
