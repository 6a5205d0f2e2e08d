"""A seed's smaller samples, which are prefixes of its largest."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reweigh.arrays import Floats, Ints
from reweigh.episodes import Log
from reweigh.resampling import merge_duplicates


class Prefixes:
    """In a small tabular domain most episodes repeat. Merged, every prefix is one short log with other counts."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._taken: dict[bool, tuple[int, Log]] = {}

    @cached_property
    def _merged(self) -> tuple[Log, Ints]:
        return merge_duplicates(self.log)

    def first(self, episodes: int, merged: bool) -> Log:
        """0 episodes means all of them."""
        if merged not in self._taken or self._taken[merged][0] != episodes:
            if merged:
                log = replace(self._merged[0], copies=self.copies(episodes))
            else:
                log = self.log.take(slice(episodes or None))
            self._taken[merged] = episodes, log
        return self._taken[merged][1]

    def copies(self, episodes: int) -> Floats:
        """How often each distinct episode occurs among the first ones."""
        distinct, kinds = self._merged
        return np.bincount(kinds[:episodes], minlength=distinct.layout.episodes).astype(float)
