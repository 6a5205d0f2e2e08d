"""What a log knows beside its steps: how it was sampled, what was censored, who is asked about, and its source."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from reweigh.episodes.arrays import Bools, Floats, Ints, Rows, read_only
from reweigh.episodes.columns import Column
from reweigh.episodes.lengths import Lengths


class _ReadOnly:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, read_only(value))


def _taken(values: Any, chosen: Rows) -> Any:
    return None if values is None else values[chosen]


@dataclass(frozen=True, eq=False)
class Sampling(_ReadOnly):
    """How the episodes were sampled. Each array has an entry for each episode.

    `frequencies` say how many identical episodes each one stands for, where duplicates were merged. Only the methods
    that declare so heed them. All heed the sample `weights`, and that the episodes of one of the `clusters` are not
    independent.
    """

    frequencies: Floats | None = None
    weights: Floats | None = None
    clusters: Ints | None = None

    def take(self, episodes: Rows) -> "Sampling":
        """Return the part for these episodes."""
        return Sampling(*(_taken(each, episodes) for each in (self.frequencies, self.weights, self.clusters)))


@dataclass(frozen=True, eq=False)
class Censoring(_ReadOnly):
    """What was not followed to its end.

    `truncated` marks the episodes that were cut short, where the log tells, and `unobserved` those whose outcome is
    blank. `weights` has an entry for each row: 0 on a censored episode's last row, and elsewhere 1 over the chance of
    staying under observation. It averages 1 whatever the row's state and action. The `learners` fitted that chance.
    """

    truncated: Bools | None = None
    unobserved: Bools | None = None
    weights: Floats | None = None
    learners: tuple[str, ...] = ()

    def take(self, episodes: Rows, rows: Rows) -> "Censoring":
        """Return the part for these rows of these episodes."""
        return Censoring(
            _taken(self.truncated, episodes),
            _taken(self.unobserved, episodes),
            _taken(self.weights, rows),
            self.learners,
        )

    def cutting(self, cut: Bools) -> "Censoring":
        """Return the part with these episodes marked as truncated too."""
        return replace(self, truncated=cut if self.truncated is None else self.truncated | cut)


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


@dataclass(frozen=True, eq=False)
class Membership(_ReadOnly):
    """Which episodes a question is about, and how it was `asked`. Each array has an entry for each episode.

    `members` marks the episodes whose value is asked for. Where that depends on their first action, `chances` are each
    episode's chance of being a member. `groups` has each episode's label.
    """

    members: Bools | None = None
    chances: Floats | None = None
    groups: Column | None = None
    asked: Subgroups = field(default_factory=Subgroups)

    def take(self, episodes: Rows) -> "Membership":
        """Return the part for these episodes."""
        groups = self.groups and self.groups.take(episodes)
        return Membership(_taken(self.members, episodes), _taken(self.chances, episodes), groups, self.asked)


@dataclass(frozen=True, eq=False)
class LogSource(_ReadOnly):
    """Where the rows came from.

    `rows` has each row's place in the source, and `moved_from` each episode's, if they were put in another order.
    `reading` says how the source's columns were read. A log that `is_batch` is one of several parts of a larger one,
    whose estimates will be averaged. Its `whole_lengths` are those of all the larger one's episodes, so that every
    batch has the same horizon.
    """

    rows: Ints | range | None = None
    moved_from: Ints | None = None
    reading: str = ""
    is_batch: bool = False
    whole_lengths: Lengths | None = None

    def take(self, episodes: Rows, rows: Rows) -> "LogSource":
        """Return the part for these rows of these episodes."""
        if isinstance(self.rows, range) and not isinstance(rows, slice):
            places = self.rows.start + rows
        else:
            places = _taken(self.rows, rows)
        if self.moved_from is not None:
            return replace(self, rows=places, moved_from=self.moved_from[episodes])
        return replace(self, rows=places, moved_from=None if isinstance(episodes, slice) else episodes)
