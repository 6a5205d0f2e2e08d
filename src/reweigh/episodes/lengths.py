"""How long a log's episodes are, which says where its horizon lies and whether it has a time limit."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Bools, Ints


class Lengths(NamedTuple):
    """`episodes[k]` is the number of episodes of k steps. Of them, `cut[k]` were cut short, where the log tells."""

    episodes: Ints
    cut: Ints | None

    @staticmethod
    def of(lengths: Ints, truncated: Bools | None) -> "Lengths":
        episodes = np.bincount(lengths)
        return Lengths(
            episodes, None if truncated is None else np.bincount(lengths[truncated], minlength=len(episodes))
        )

    @property
    def longest(self) -> int:
        return len(self.episodes) - 1

    @property
    def all_equal(self) -> bool:
        return not self.episodes[:-1].any()

    @property
    def pile_up(self) -> bool:
        """Whether many episodes have the greatest length, as at a limit. Without one, lengths thin out."""
        return bool(self.all_equal or self.episodes[-1] >= max(4, self.episodes[-2]))

    def plus(self, other: "Lengths") -> "Lengths":
        size = max(self.longest, other.longest) + 1

        def total(*counts: Ints | None) -> Ints:
            return np.asarray(
                np.sum([np.pad(each, (0, size - len(each))) for each in counts if each is not None], axis=0)
            )

        told = self.cut is not None or other.cut is not None
        return Lengths(total(self.episodes, other.episodes), total(self.cut, other.cut) if told else None)

    def within(self, steps: int) -> "Lengths":
        """Return the lengths once longer episodes are cut after so many steps."""
        if steps >= self.longest:
            return self
        longer = self.episodes[steps + 1 :].sum() * (np.arange(steps + 1) == steps)
        return Lengths(
            self.episodes[: steps + 1] + longer, longer if self.cut is None else self.cut[: steps + 1] + longer
        )
