"""Which batch each episode goes to.

A model learns little of a label, such as a customer's, that has a few rows in each of many batches. So the episodes of
one label stay together, as far as that leaves the batches even.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from reweigh.episodes.arrays import Ints, factorize
from reweigh.tables.arrow import Arrow, to_arrow
from reweigh.tables.parquet_files import ParquetSource
from reweigh.tables.spill import POSITION, Hashes, Spill, Track, hashed, spilling

# A label is spread over as many batches as leaves it so many rows in each, or this share of a small batch.
_LABEL_ROWS, _LABEL_SHARE = 1000, 0.01


class Labels(NamedTuple):
    """The labels that these columns form. `repeated` are the sorted hashes of some, and `rows` theirs in the log."""

    columns: list[str]
    repeated: Hashes
    rows: Ints


@dataclass(frozen=True)
class Partitioning:
    """`key` names the episodes' column, and `rows` is a batch's size. Without `together`, batches are random.

    Passes over the batches share the temporary file that is `held`, if there is one.
    """

    source: ParquetSource
    key: str | None
    rows: int
    together: Labels | None = None
    held: Spill | None = None

    @property
    def count(self) -> int:
        return -(-self.source.rows // self.rows)

    @property
    def _label_rows(self) -> float:
        return min(_LABEL_ROWS, _LABEL_SHARE * self.rows)

    @property
    def columns(self) -> list[str]:
        """Those that decide a row's batch."""
        return list(dict.fromkeys([self.key or POSITION, *(self.together.columns if self.together else ())]))

    def episodes(self, table: Arrow) -> Hashes:
        return hashed(table[self.key or POSITION])

    def batches(self, table: Arrow) -> Hashes:
        label, spread = self._placed(table)
        return np.asarray((label % np.uint64(self.count) + self.episodes(table) % spread) % np.uint64(self.count))

    def _placed(self, table: Arrow) -> tuple[Any, Any]:
        """Return each row's label, and the number of batches that it is spread over."""
        if self.together is None:
            return np.uint64(0), np.uint64(self.count)
        columns, repeated, rows = self.together
        label = _label(table, columns)
        at = np.minimum(repeated.searchsorted(label), len(repeated) - 1)
        spreads = np.clip(rows // self._label_rows, 1, self.count).astype(np.uint64)
        return label, np.where(repeated[at] == label, spreads[at], np.uint64(1))

    @contextmanager
    def holding(self, columns: Sequence[str], wanted: range, track: Track) -> Iterator["Partitioning"]:
        """Write these columns of the wanted batches to a temporary file, unless one is held already."""
        if self.held is not None or not wanted:
            yield self
            return
        with spilling(wanted) as spill:
            spill.partition(self.source, list(dict.fromkeys(filter(None, [*columns, self.key]))), self.batches, track)
            yield replace(self, held=spill)

    def tables(self, columns: Sequence[str], wanted: range, track: Track, doing: str) -> Iterator[tuple[int, Arrow]]:
        """Yield the numbers and rows of those batches that have any."""
        with self.holding(columns, wanted, track) as own:
            yield from ((at, table) for at in track(wanted, doing) if own.held and len(table := own.held.read(at)))

    def in_any_parts(self, columns: Sequence[str], track: Track, doing: str) -> Generator[Arrow, None, None]:
        """Yield all rows, in parts of whole episodes. Where each row is one, that needs no temporary file."""
        if self.key is not None:
            yield from (
                table for _, table in replace(self, together=None).tables(columns, range(self.count), track, doing)
            )
            return
        for at, chunk in zip(
            track(range(self.count), doing), self.source.chunks(list(columns), self.rows), strict=False
        ):
            yield chunk.append_column(POSITION, to_arrow(at * self.rows + np.arange(len(chunk)))).combine_chunks()

    def by_label(self, columns: list[str], track: Track) -> tuple["Partitioning", dict[str, float]]:
        """Return the partitioning that suits these state columns. For each that it leaves spread though many of its
        values repeat, also return how many other rows of a batch share a typical row's value.
        """
        sample = dict(self.tables(columns, range(1), track, "Sampling the states")).get(0)
        if sample is None:
            return self, {}
        each = sorted((self._labels(sample, [name]) for name in columns), key=lambda found: -len(found.repeated))
        each += [self._labels(sample, columns)] if len(columns) > 1 else []
        many = [found for found in each if len(found.repeated) > self.rows / self._label_rows]
        together = next((found for found in many if self._are_steady(sample, found.columns, track)), None)
        left = [found.columns for found in many if found is not together]
        spread = {name: factorize(hashed(sample[name])) for name in columns if [name] in left}
        typical = {name: float(np.median(found.total()[found.codes])) - 1 for name, found in spread.items()}
        return replace(self, together=together), typical

    def _labels(self, sample: Arrow, columns: list[str]) -> Labels:
        label = _label(sample, columns)
        distinct, codes, rows = np.unique(label, return_inverse=True, return_counts=True)
        repeated = np.bincount(codes[factorize(self.episodes(sample)).first()], minlength=len(distinct)) > 1
        return Labels(columns, distinct[repeated], rows[repeated] * self.count)

    def _are_steady(self, sample: Arrow, columns: list[str], track: Track) -> bool:
        """Return whether no episode changes its label. One that did would be torn apart."""

        def steady(table: Arrow) -> bool:
            label, episodes = _label(table, columns), factorize(self.episodes(table))
            return np.array_equal(label, label[episodes.first()][episodes.codes])

        everything = self.in_any_parts(columns, track, "Checking the states")
        return self.key is None or (steady(sample) and all(map(steady, everything)))


def _label(table: Arrow, columns: list[str]) -> Hashes:
    return reduce(lambda label, more: hashed(label) + more, (hashed(table[name]) for name in columns))
