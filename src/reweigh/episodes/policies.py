"""A target policy, as it acts in the logged states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reweigh.episodes.arrays import Floats, Ints, Rows, read_only
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import Cells
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.errors import NoEstimate

# How far rounded probabilities may sum above 1, and below 1 where no action is missing.
_ROUNDING_EXCESS, _ROUNDING_LACK = 0.05, 0.02
# A value is an atom if it has this many rows more than three times those of each neighbouring value.
_PILE, _NEIGHBOURS = 5, 3

# Given states and the log's action columns, it draws a row for each state: an action's code, or its numbers.
Act = Callable[[Sequence[Column], Sequence[Column], np.random.Generator], Floats]


def atoms(values: Floats) -> Floats:
    """Return the values at which a measurement piles up, in ascending order."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(counts) <= 4 * _NEIGHBOURS:
        return distinct[:0]
    around = np.lib.stride_tricks.sliding_window_view(np.pad(counts, _NEIGHBOURS), 2 * _NEIGHBOURS + 1)
    return np.asarray(distinct[counts >= _PILE + 3 * np.delete(around, _NEIGHBOURS, axis=1).max(axis=1)])


def piled_bound(values: Floats, side: int) -> float:
    """Return the value at which the values pile up on this side, or infinity."""
    extreme = values.max() if side > 0 else values.min()
    return (
        float(extreme) if np.count_nonzero(values == extreme) >= _PILE and extreme in atoms(values) else side * np.inf
    )


def gaussian_logprob(action: Floats, mean: Floats, std: Floats) -> Floats:
    """Log density of a diagonal Gaussian. Arguments broadcast to (rows, dimensions)."""
    z = (action - mean) / std
    ones = np.ones(z.shape[1])
    log_scale = np.log(std) + 0.5 * np.log(2 * np.pi)
    return np.asarray(-(0.5 * z * z + log_scale) @ ones)


@dataclass(frozen=True)
class ActionTable:
    """A discrete policy: row i's distribution over the action's labels is `probs[index[i]]`."""

    probs: Floats
    index: Ints

    def __post_init__(self) -> None:
        object.__setattr__(self, "probs", read_only(self.probs))
        object.__setattr__(self, "index", read_only(self.index))

    def take(self, rows: Rows) -> Self:
        return replace(self, index=self.index[rows])


@dataclass(frozen=True)
class Normal:
    """A Gaussian policy. Both arrays are (rows, dimensions).

    Its actions are clipped to `bounds`, a row of least values and a row of greatest ones. A `point` policy takes the
    mean itself, and its `std` is the width of the kernel that weights logged actions.
    """

    mean: Floats
    std: Floats
    bounds: Floats | None = None
    point: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", read_only(self.mean))
        object.__setattr__(self, "std", read_only(self.std))

    def take(self, rows: Rows) -> Self:
        return replace(self, mean=self.mean[rows], std=self.std[rows])

    def at(self, noise: Floats) -> Floats:
        """Return the actions for this standard normal noise."""
        actions = self.mean if self.point else self.mean + noise * self.std
        return actions if self.bounds is None else np.clip(actions, *self.bounds)

    def logprob(self, actions: Floats) -> Floats:
        """Return the log density, in which a dimension that lies on a bound has the probability of that bound."""
        if self.bounds is None:
            return gaussian_logprob(actions, self.mean, self.std)
        from scipy.special import log_ndtr

        z = (actions - self.mean) / self.std
        inside = -0.5 * z * z - np.log(self.std * np.sqrt(2 * np.pi))
        sides = [actions <= self.bounds[0], actions >= self.bounds[1]]
        if self.point:
            # A bound is taken exactly, so it needs no kernel, and is no neighbour of the actions inside.
            wanted = [self.mean <= self.bounds[0], self.mean >= self.bounds[1]]
            low, high = (self.bounds[:, None] - self.mean) / self.std
            inside -= np.log(np.maximum(np.exp(log_ndtr(high)) - np.exp(log_ndtr(low)), 1e-300))
            matches = np.where((sides[0] & wanted[0]) | (sides[1] & wanted[1]), 0.0, -np.inf)
            return np.asarray(np.where(np.logical_or.reduce([*sides, *wanted]), matches, inside).sum(axis=1))
        return np.asarray(np.select(sides, [log_ndtr(z), log_ndtr(-z)], inside).sum(axis=1))


@dataclass(frozen=True)
class Target:
    """A policy to evaluate: its probability of each logged action, and its whole distribution if known.

    What it `depends_on` beside the log's state is part of the state while it is evaluated. One that was given as
    a function or a model can `act` in any state.
    """

    name: str
    likelihoods: Likelihoods
    distribution: ActionTable | Normal | None = None
    depends_on: tuple[Column, ...] = ()
    act: Act | None = None

    @property
    def logprob(self) -> Floats:
        return self.likelihoods.logs

    def require_unclipped(self, behavior: str) -> None:
        if isinstance(self.distribution, Normal) and self.distribution.bounds is not None:
            raise NoEstimate(
                f"The actions pile up at a bound, which '{behavior}' cannot model. Use the behavior 'auto'."
            )

    def whole_distribution(self) -> ActionTable | Normal:
        if self.distribution is None:
            raise NoEstimate(
                "A model must know what the target does, and target_prob gives only the logged action's probability. "
                "Give the target as a function, or its action or all its probabilities as columns."
            )
        return self.distribution

    def take(self, rows: Rows) -> Self:
        distribution = None if self.distribution is None else self.distribution.take(rows)
        depends_on = tuple(column.take(rows) for column in self.depends_on)
        return replace(self, likelihoods=self.likelihoods.take(rows), distribution=distribution, depends_on=depends_on)


def probability_by_pair(table: Cells, logprob: Floats) -> Floats | None:
    """The policy as a table over the logged pairs, or None where it is not a function of them."""
    by_pair = logprob[table.pair_row]
    differing = np.flatnonzero(by_pair[table.pairs.codes] != logprob)
    probs = np.exp(by_pair)
    if not np.allclose(np.exp(logprob[differing]), probs[table.pairs.codes[differing]], rtol=1e-4, atol=1e-9):
        return None
    return np.asarray(probs)


def target_table(table: Cells, target: Target) -> Floats | None:
    """The target's probability of each logged pair, or None where it depends on more than the context."""
    probs = probability_by_pair(table, target.logprob)
    if probs is None:
        return None
    mass = table.pair_context.total(probs)
    if mass.max() > 1 + _ROUNDING_EXCESS:
        return None
    # Where a context shows every action, a sum near 1 is off by rounding alone.
    complete = (table.pair_context.total() == table.actions) & (mass > 1 - _ROUNDING_LACK)
    return probs / np.where(complete | (mass > 1), mass, 1.0)[table.pair_context.codes]
