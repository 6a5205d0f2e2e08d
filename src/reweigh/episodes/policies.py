"""A target policy, as it acts in the logged states."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reweigh.episodes.arrays import Floats, Ints, Rows, read_only
from reweigh.episodes.contexts import Cells
from reweigh.episodes.likelihoods import Likelihoods

# How far rounded probabilities may sum above 1, and below 1 where no action is missing.
_ROUNDING_EXCESS, _ROUNDING_LACK = 0.05, 0.02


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
    """A Gaussian policy. Both arrays are (rows, dimensions)."""

    mean: Floats
    std: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", read_only(self.mean))
        object.__setattr__(self, "std", read_only(self.std))

    def take(self, rows: Rows) -> Self:
        return replace(self, mean=self.mean[rows], std=self.std[rows])


@dataclass(frozen=True)
class Target:
    """A policy to evaluate: its probability of each logged action, and its whole distribution if known."""

    name: str
    likelihoods: Likelihoods
    distribution: ActionTable | Normal | None = None

    @property
    def logprob(self) -> Floats:
        return self.likelihoods.logs

    def take(self, rows: Rows) -> Self:
        distribution = None if self.distribution is None else self.distribution.take(rows)
        return replace(self, likelihoods=self.likelihoods.take(rows), distribution=distribution)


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
