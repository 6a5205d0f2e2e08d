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
from reweigh.episodes.parts import Censoring, LogSource, Membership, Sampling
from reweigh.episodes.policies import Target
from reweigh.episodes.weights import Weights
from reweigh.splitting import Splitting


@dataclass(frozen=True, eq=False)
class Log:
    """Logged episodes. A log never changes, and its arrays are read-only.

    `action` is one column with labels (discrete) or one column of numbers for each dimension (continuous).
    `behavior` has the logger's recorded probabilities, and `horizon` is the one that was asked for.
    `reweigh.episodes.parts` describes `censoring`, `sampling`, `membership` and `source`.
    """

    layout: Layout
    state: tuple[Column, ...]
    action: tuple[Column, ...]
    reward: Floats
    targets: tuple[Target, ...]
    behavior: Likelihoods | None = None
    censoring: Censoring = field(default_factory=Censoring)
    sampling: Sampling = field(default_factory=Sampling)
    membership: Membership = field(default_factory=Membership)
    source: LogSource = field(default_factory=LogSource)
    splitting: Splitting = field(default_factory=Splitting)
    horizon: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reward", read_only(self.reward))

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.layout, self.state, self.action, self.sampling.clusters)

    def having(self, **fields: Any) -> "Log":
        """Return the same states and actions with other fields, such as other targets. They share their contexts."""
        assert not fields.keys() & {"layout", "state", "action"}
        other = replace(self, **fields)
        vars(other).update({"contexts": self.contexts} | ({} if "reward" in fields else {"_returns": self._returns}))
        return other

    @property
    def places(self) -> Ints:
        """Each episode's place in the log as it was given, which may be the order of time."""
        return np.arange(self.layout.episodes) if self.source.moved_from is None else self.source.moved_from

    @cached_property
    def episode_weights(self) -> Floats | None:
        """The frequencies, or the sample weights scaled to average 1."""
        weights = self.sampling.weights
        return self.sampling.frequencies if weights is None else weights / weights.mean()

    def weights(self, target: Likelihoods, behavior: Likelihoods, clip: float | None = None) -> Weights:
        merged = self.sampling.frequencies is not None
        return Weights(self.layout, target, behavior, self.episode_weights, clip, self.censoring.weights, merged=merged)

    def weights_among(self, target: Likelihoods, behavior: Likelihoods, clip: float | None = None) -> Weights:
        """Return the weights of the episodes that stand for the members."""
        weights = self.weights(target, behavior, clip)
        return weights if self.membership.members is None else weights.counting(weights.frequencies * self.start_ratios)

    @cached_property
    def start_weights(self) -> Floats:
        """Each episode's weight in a mean over the members."""
        own = np.ones(self.layout.episodes) if self.episode_weights is None else self.episode_weights
        members = self.membership.members
        return own if members is None else own * members * (own.sum() / max(own @ members, 1e-300))

    @cached_property
    def start_ratios(self) -> Floats:
        """How much commoner each episode's first state is among the members than in the log."""
        chances = self.membership.members if self.membership.chances is None else self.membership.chances
        if chances is None:
            return np.ones(self.layout.episodes)
        return np.asarray(chances / max(np.average(chances, weights=self.episode_weights), 1e-300))

    def row_weights(self, *, outcomes: bool = False) -> Floats:
        """Return each row's weight in a fit: of the actions, or of the `outcomes`, which censoring hides."""
        weights = self.episode_weights
        by_row = np.broadcast_to(1.0, self.layout.rows) if weights is None else self.layout.spread(weights)
        return by_row * self.censoring.weights if outcomes and self.censoring.weights is not None else by_row

    @cached_property
    def lengths(self) -> Lengths:
        """The lengths of the episodes, in all batches."""
        return self.source.whole_lengths or Lengths.of(self.layout.lengths, self.censoring.truncated)

    @property
    def longest(self) -> int:
        """The greatest length of an episode, in any batch."""
        return (self.source.whole_lengths or self.layout).longest

    @property
    def cut_early(self) -> Bools:
        short = self.layout.lengths < self.longest
        return np.zeros(len(short), bool) if self.censoring.truncated is None else self.censoring.truncated & short

    @property
    def censored(self) -> Bools:
        return self.cut_early if self.censoring.unobserved is None else self.cut_early | self.censoring.unobserved

    @cached_property
    def units(self) -> Groups:
        """The episodes, grouped into those that are independent of the rest."""
        return (
            Groups(np.arange(self.layout.episodes), self.layout.episodes)
            if self.sampling.clusters is None
            else factorize(self.sampling.clusters)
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
        return self.layout.episodes if self.sampling.frequencies is None else int(self.sampling.frequencies.sum())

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
            if self.censoring.weights is None
            else gamma * self.layout.following(self.censoring.weights)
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
        return replace(
            self,
            layout=Layout(lengths),
            state=tuple(column.take(rows) for column in self.state),
            action=tuple(column.take(rows) for column in self.action),
            reward=self.reward[rows],
            targets=tuple(target.take(rows) for target in self.targets),
            behavior=self.behavior and self.behavior.take(rows),
            censoring=self.censoring.take(episodes, rows),
            sampling=self.sampling.take(episodes),
            membership=self.membership.take(episodes),
            source=self.source.take(episodes, rows),
        )
