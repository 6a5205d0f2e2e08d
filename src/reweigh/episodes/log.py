"""A checked log in memory: flat arrays with one entry a step, sorted by episode and step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reweigh.episodes.arrays import Bools, Floats, Ints, Rows, read_only
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import Contexts
from reweigh.episodes.layout import Layout
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.policies import Target


@dataclass(frozen=True, eq=False)
class Log:
    """Logged episodes. A log never changes, and its arrays are read-only.

    `action` is one column with labels (discrete) or one column of numbers for each dimension (continuous).
    `truncated` says of each episode whether it was cut short, where the log tells.
    `frequencies` are frequency weights: how many identical episodes each one stands for, where duplicates were merged.
    Only the methods that declare so heed them.
    """

    layout: Layout
    state: tuple[Column, ...]
    action: tuple[Column, ...]
    reward: Floats
    targets: tuple[Target, ...]
    behavior: Likelihoods | None = None
    truncated: Bools | None = None
    frequencies: Floats | None = None
    moved_from: Ints | None = None

    def __post_init__(self) -> None:
        for name in ("reward", "truncated", "frequencies"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, read_only(getattr(self, name)))

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.layout, self.state, self.action)

    def having(self, **fields: Any) -> "Log":
        """Return the same states and actions with other fields, such as other targets. They share their contexts."""
        assert not fields.keys() & {"layout", "state", "action"}
        other = replace(self, **fields)
        vars(other)["contexts"] = self.contexts
        return other

    @property
    def places(self) -> Ints:
        """Each episode's place in the log as it was given, which may be the order of time."""
        return np.arange(self.layout.episodes) if self.moved_from is None else self.moved_from

    @property
    def behavior_logprob(self) -> Floats | None:
        return None if self.behavior is None else self.behavior.logs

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
        return read_only(np.array([column.values for column in self.action], dtype=float).T)

    @property
    def action_values(self) -> NDArray[Any]:
        """Codes of discrete actions, or the matrix of continuous ones."""
        return self.action[0].values if self.discrete else self.action_matrix

    @property
    def episodes(self) -> int:
        return self.layout.episodes if self.frequencies is None else int(self.frequencies.sum())

    def returns(self, gamma: float) -> Floats:
        """Each episode's discounted return."""
        return self.layout.discounted(self.reward, gamma)

    def returns_ahead(self, gamma: float) -> Floats:
        """Each row's discounted return from its step on."""
        return self.layout.fold_backward(self.reward, np.full(self.layout.rows, gamma))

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
            self.behavior and self.behavior.take(rows),
            None if self.truncated is None else self.truncated[episodes],
            None if self.frequencies is None else self.frequencies[episodes],
            None if isinstance(episodes, slice) and self.moved_from is None else self.places[episodes],
        )
