"""A checked log in memory: flat arrays with one entry a step, sorted by episode and step."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reweigh.episodes.arrays import Bools, Floats, Groups, Ints, Rows, factorize, read_only
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import Contexts
from reweigh.episodes.layout import Layout
from reweigh.episodes.lengths import Lengths
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.policies import Target
from reweigh.episodes.weights import Weights

_BY_EPISODE = ("truncated", "frequencies", "clusters", "sample_weights", "unobserved", "members", "chances")


@dataclass(frozen=True)
class Subgroups:
    """The condition and the column that subgroups were asked by, whether each reads the action, and whether the
    models see that column already.
    """

    among: str | None = None
    among_acts: bool = False
    by: str | None = None
    by_acts: bool = False
    by_in_state: bool = True


@dataclass(frozen=True)
class Splitting:
    """How cross-fitting splits the episodes: the seed of their shuffle, the number of folds, and how often."""

    seed: int = 0
    folds: int = 5
    repeats: int = 1


@dataclass(frozen=True, eq=False)
class Log:
    """Logged episodes. A log never changes, and its arrays are read-only.

    `action` is one column with labels (discrete) or one column of numbers for each dimension (continuous).
    `truncated` says of each episode whether it was cut short, where the log tells.
    `frequencies` are frequency weights: how many identical episodes each one stands for, where duplicates were merged.
    Only the methods that declare so heed them. All heed `sample_weights`, and that episodes of one of the `clusters`
    are not independent. `unobserved` marks the episodes whose outcome is blank.
    `observation` is each row's weight for censoring: 0 on a censored episode's last row, and elsewhere 1 over the
    chance of staying under observation. It averages 1 whatever the row's state and action.
    `horizon` is the one that was asked for, and `reading` says how the source's columns were read.
    `members` marks the episodes whose value is asked for. Where that depends on their first action, `chances` are each
    episode's of being one. `groups` has a label for each episode, and `source_rows` each row's place in the source.
    A log that `is_batch` is one of several parts of a larger one, whose estimates will be averaged. Its
    `whole_lengths` are those of all the larger one's episodes, so that every batch has the same horizon.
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
    clusters: Ints | None = None
    sample_weights: Floats | None = None
    unobserved: Bools | None = None
    observation: Floats | None = None
    horizon: float | None = None
    reading: str = ""
    members: Bools | None = None
    chances: Floats | None = None
    groups: Column | None = None
    subgroups: Subgroups = field(default_factory=Subgroups)
    source_rows: Ints | range | None = None
    splitting: Splitting = field(default_factory=Splitting)
    is_batch: bool = False
    whole_lengths: Lengths | None = None

    def __post_init__(self) -> None:
        for name in ("reward", "observation", *_BY_EPISODE):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, read_only(getattr(self, name)))

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.layout, self.state, self.action)

    def having(self, **fields: Any) -> "Log":
        """Return the same states and actions with other fields, such as other targets. They share their contexts."""
        assert not fields.keys() & {"layout", "state", "action"}
        other = replace(self, **fields)
        vars(other).update({"contexts": self.contexts} | ({} if "reward" in fields else {"_returns": self._returns}))
        return other

    @property
    def places(self) -> Ints:
        """Each episode's place in the log as it was given, which may be the order of time."""
        return np.arange(self.layout.episodes) if self.moved_from is None else self.moved_from

    @cached_property
    def episode_weights(self) -> Floats | None:
        """The frequencies, or the sample weights scaled to average 1."""
        return self.frequencies if self.sample_weights is None else self.sample_weights / self.sample_weights.mean()

    def weights(self, target: Likelihoods, behavior: Likelihoods, clip: float | None = None) -> Weights:
        merged = self.frequencies is not None
        return Weights(self.layout, target, behavior, self.episode_weights, clip, self.observation, merged=merged)

    def weights_among(self, target: Likelihoods, behavior: Likelihoods, clip: float | None = None) -> Weights:
        """Return the weights of the episodes that stand for the `members`."""
        weights = self.weights(target, behavior, clip)
        return weights if self.members is None else weights.counting(weights.frequencies * self.start_ratios)

    @cached_property
    def start_weights(self) -> Floats:
        """Each episode's weight in a mean over the members."""
        own = np.ones(self.layout.episodes) if self.episode_weights is None else self.episode_weights
        return own if self.members is None else own * self.members * (own.sum() / max(own @ self.members, 1e-300))

    @cached_property
    def start_ratios(self) -> Floats:
        """How much commoner each episode's first state is among the members than in the log."""
        chances = self.members if self.chances is None else self.chances
        if chances is None:
            return np.ones(self.layout.episodes)
        return np.asarray(chances / max(np.average(chances, weights=self.episode_weights), 1e-300))

    def row_weights(self, *, outcomes: bool = False) -> Floats:
        """Return each row's weight in a fit: of the actions, or of the `outcomes`, which censoring hides."""
        weights = self.episode_weights
        by_row = np.broadcast_to(1.0, self.layout.rows) if weights is None else self.layout.spread(weights)
        return by_row * self.observation if outcomes and self.observation is not None else by_row

    @cached_property
    def lengths(self) -> Lengths:
        """The lengths of the episodes, in all batches."""
        return self.whole_lengths or Lengths.of(self.layout.lengths, self.truncated)

    @property
    def longest(self) -> int:
        """The greatest length of an episode, in any batch."""
        return (self.whole_lengths or self.layout).longest

    @property
    def cut_early(self) -> Bools:
        short = self.layout.lengths < self.longest
        return np.zeros(len(short), bool) if self.truncated is None else self.truncated & short

    @property
    def censored(self) -> Bools:
        return self.cut_early if self.unobserved is None else self.cut_early | self.unobserved

    @cached_property
    def units(self) -> Groups:
        """The episodes, grouped into those that are independent of the rest."""
        return (
            Groups(np.arange(self.layout.episodes), self.layout.episodes)
            if self.clusters is None
            else factorize(self.clusters)
        )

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
        if gamma not in self._returns:
            self._returns[gamma] = self.layout.discounted(self.reward, gamma)
        return self._returns[gamma].copy()

    @cached_property
    def _returns(self) -> dict[float, Floats]:
        return {}

    def returns_ahead(self, gamma: float) -> Floats:
        """Each row's discounted return from its step on. Rows that stay observed stand for those that leave."""
        carry = (
            np.full(self.layout.rows, gamma)
            if self.observation is None
            else gamma * self.layout.following(self.observation)
        )
        return self.layout.fold_backward(self.reward, carry)

    def take(self, episodes: Ints | slice) -> "Log":
        """The chosen episodes. A slice must have step 1, and shares this log's memory."""
        rows: Rows
        if isinstance(episodes, slice):
            rows = slice(self.layout.starts[episodes][0], self.layout.lasts[episodes][-1] + 1)
        else:
            rows = self.layout.rows_of(episodes)
        return self.select(episodes, rows, self.layout.lengths[episodes])

    def select(self, episodes: Ints | slice, rows: Rows, lengths: Ints) -> "Log":
        """Return these rows as episodes of these lengths, each a part of one of `episodes`."""
        by_episode = {name: values[episodes] for name in _BY_EPISODE if (values := getattr(self, name)) is not None}
        source: Any = self.source_rows
        if source is not None:
            source = source.start + rows if isinstance(source, range) and not isinstance(rows, slice) else source[rows]
        return replace(
            self,
            source_rows=source,
            groups=self.groups and self.groups.take(episodes),
            layout=Layout(lengths),
            state=tuple(column.take(rows) for column in self.state),
            action=tuple(column.take(rows) for column in self.action),
            reward=self.reward[rows],
            targets=tuple(target.take(rows) for target in self.targets),
            behavior=self.behavior and self.behavior.take(rows),
            observation=None if self.observation is None else self.observation[rows],
            moved_from=None if isinstance(episodes, slice) and self.moved_from is None else self.places[episodes],
            **by_episode,
        )
