"""A checked log in memory: flat arrays with one entry a step, sorted by episode and step."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reweigh.arrays import Bools, Floats, Groups, Ints, cross, factorize
from reweigh.layout import Layout

Rows = Ints | slice


def gaussian_logprob(action: Floats, mean: Floats, std: Floats) -> Floats:
    """Log density of a diagonal Gaussian. Arguments broadcast to (rows, dimensions)."""
    z = (action - mean) / std
    ones = np.ones(z.shape[1])
    log_scale = np.log(std) + 0.5 * np.log(2 * np.pi)
    return np.asarray(-(0.5 * z * z + log_scale) @ ones)


@dataclass(frozen=True)
class Column:
    """Numbers, or with `labels` integer positions in that array. Some labels may never occur."""

    name: str
    values: NDArray[Any]
    labels: NDArray[Any] | None = None

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])

    def decoded(self, rows: Rows = slice(None)) -> NDArray[Any]:
        return self.values[rows] if self.labels is None else self.labels[self.values[rows]]


@dataclass(frozen=True)
class ActionTable:
    """A discrete policy: row i's distribution over the action's labels is `probs[index[i]]`."""

    probs: Floats
    index: Ints

    def take(self, rows: Rows) -> Self:
        return replace(self, index=self.index[rows])


@dataclass(frozen=True)
class Normal:
    """A Gaussian policy. Both arrays are (rows, dimensions)."""

    mean: Floats
    std: Floats

    def take(self, rows: Rows) -> Self:
        return replace(self, mean=self.mean[rows], std=self.std[rows])


@dataclass(frozen=True)
class Target:
    """A policy to evaluate: the log-probability of each logged action, and its whole distribution if known."""

    name: str
    logprob: Floats
    distribution: ActionTable | Normal | None = None

    def take(self, rows: Rows) -> Self:
        distribution = None if self.distribution is None else self.distribution.take(rows)
        return replace(self, logprob=self.logprob[rows], distribution=distribution)


@dataclass(frozen=True)
class Log:
    """Logged episodes.

    `action` is one column with labels (discrete) or one column of numbers for each dimension (continuous).
    `truncated` says of each episode whether it was cut short, where the log tells.
    `copies` says how many identical episodes each one stands for, where duplicates were merged. Only
    the importance-sampling values and `counts` heed it, so the study merges for those alone.
    """

    layout: Layout
    state: tuple[Column, ...]
    action: tuple[Column, ...]
    reward: Floats
    targets: tuple[Target, ...]
    behavior_logprob: Floats | None = None
    truncated: Bools | None = None
    copies: Floats | None = None
    # Values derived from states and actions alone, which `dataclasses.replace` passes on.
    derived: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def discrete(self) -> bool:
        return self.action[0].labels is not None

    @property
    def action_labels(self) -> NDArray[Any]:
        labels = self.action[0].labels
        assert labels is not None
        return labels

    @cached_property
    def action_matrix(self) -> Floats:
        return np.array([column.values for column in self.action], dtype=float).T

    @property
    def action_values(self) -> NDArray[Any]:
        """Codes of discrete actions, or the matrix of continuous ones."""
        return self.action[0].values if self.discrete else self.action_matrix

    @property
    def states(self) -> Groups:
        """Rows grouped by their whole state. A log without state columns has one state."""
        if "states" not in self.derived:
            parts = (factorize(column.values) for column in self.state)
            self.derived["states"] = cross(parts) if self.state else Groups(np.zeros(self.layout.rows, int), 1)
        states: Groups = self.derived["states"]
        return states

    @property
    def episodes(self) -> int:
        return self.layout.episodes if self.copies is None else int(self.copies.sum())

    def returns(self, gamma: float) -> Floats:
        """Each episode's discounted return."""
        return self.layout.discounted(self.reward, gamma)

    def describe_state(self, row: int) -> str:
        return ", ".join(str(column.decoded(np.array([row]))[0]) for column in self.state) or "(the only state)"

    def take(self, episodes: Ints | slice) -> "Log":
        """The chosen episodes. A slice must have step 1, and shares this log's memory."""
        rows: Rows
        if isinstance(episodes, slice):
            rows = slice(self.layout.starts[episodes][0], self.layout.lasts[episodes][-1] + 1)
        else:
            rows = self.layout.rows_of(episodes)
        return Log(
            Layout(self.layout.lengths[episodes]),
            tuple(column.take(rows) for column in self.state),
            tuple(column.take(rows) for column in self.action),
            self.reward[rows],
            tuple(target.take(rows) for target in self.targets),
            None if self.behavior_logprob is None else self.behavior_logprob[rows],
            None if self.truncated is None else self.truncated[episodes],
            None if self.copies is None else self.copies[episodes],
        )
