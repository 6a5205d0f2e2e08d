"""A parquet log as batches of whole episodes, each a random sample of them and a `Log` like any other."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from reweigh.episodes.arrays import Ints
from reweigh.episodes.log import Log
from reweigh.logs import sampling
from reweigh.logs.forms import Targets
from reweigh.logs.headers import AVAILABLE, ColumnMap, checked_mapping
from reweigh.logs.loading import load
from reweigh.logs.read import read_sheet
from reweigh.logs.target_forms import named_targets
from reweigh.tables.arrow import to_numpy
from reweigh.tables.parquet_files import ParquetSource
from reweigh.tables.sheet import Origin, Sheet
from reweigh.tables.spill import POSITION, Track, hashed, spilling

# Episodes, or their clusters, are hashed into this many groups, which are the independent units of an interval.
# Its width is then uncertain by about a hundredth.
BUCKETS = 4096
# A batch has this many rows, or fewer if they are wide.
BATCH_ROWS, _BATCH_CELLS = 1_000_000, 12_000_000
_HEAD_ROWS = 100


class Batch(NamedTuple):
    """`log.clusters` are its episodes' buckets."""

    number: int
    log: Log


@dataclass(frozen=True)
class Batches:
    """`columns` are those in use, `key` is the episodes', and `people` may name a cluster."""

    source: ParquetSource
    options: dict[str, Any]
    columns: list[str]
    key: str | None
    people: list[str]
    rows: int

    @staticmethod
    def of(
        source: ParquetSource,
        rows: int | None,
        *,
        column: ColumnMap | None,
        target: Targets,
        among: str | None,
        by: str | None,
    ) -> "Batches | None":
        """Return None if the episodes can be told only from the order of the rows, or each lies in one row."""
        used: set[str] = set()

        def read(positions: list[int]) -> list[Any]:
            names = [source.headers[at] for at in positions]
            used.update(names)
            head = next(source.chunks(names, _HEAD_ROWS))
            return [head[name] for name in names]

        sheet, mapping = Sheet(source.origin, source.headers, read), checked_mapping(column)
        loaded = load(sheet, mapping, list(named_targets(target).values()), among, by)
        named = {role: parts[0].name for role, parts in loaded.fields.items() if parts}
        if loaded.sheet is not sheet and len(loaded.sheet.headers) > len(sheet.headers):
            return None
        if "episode" not in named and named.keys() & {"terminated", "truncated", "step"}:
            return None
        columns = [name for name in source.headers if name in used or AVAILABLE.fullmatch(name)]
        people = [named["cluster"]] if "cluster" in named else [field.name for _, field in loaded.people]
        rows = rows or min(BATCH_ROWS, _BATCH_CELLS // source.width(columns))
        options = {"column": column, "target": target, "among": among, "by": by}
        return Batches(source, options, columns, named.get("episode"), people, rows)

    @property
    def count(self) -> int:
        return -(-self.source.rows // self.rows)

    def read(self, wanted: range, track: Track) -> Generator[Batch, None, None]:
        with spilling(wanted) as spill:
            spill.deal(self.source, self.columns, self.key, self.count, track)
            for number in track(wanted, "Scoring the batches"):
                if len(table := spill.read(number)):
                    yield Batch(number, self._log(table))

    def _log(self, table: Any) -> Log:
        positions, source = to_numpy(table[POSITION]), self.source
        origin = Origin(source.origin.name, lambda row: source.origin.locate(int(positions[row])))
        log = read_sheet(
            Sheet(origin, source.headers, lambda wanted: [table[source.headers[at]] for at in wanted]), **self.options
        )
        rows = np.asarray(log.source_rows) if isinstance(log.source_rows, np.ndarray) else np.arange(len(table))
        return replace(log, clusters=self._buckets(table, log, rows), source_rows=positions[rows], is_batch=True)

    def _buckets(self, table: Any, log: Log, rows: Ints) -> Ints:
        """A person's episodes lie in many batches, and must share a bucket even if this one shows no two of them."""
        firsts = rows[log.layout.starts]
        own = hashed(table[self.key or POSITION].take(firsts))
        found = []
        for name in self.people:
            person = hashed(table[name])
            named = ~to_numpy(table[name].is_null()) & (person != hashed(np.array([""], object))[0])
            distinct = len(np.unique(person[firsts]))
            steady = np.array_equal(person[rows], log.layout.spread(person[firsts]))
            if steady and (log.clusters is not None or distinct > sampling.FEW_KINDS):
                found.append((distinct, np.where(named[firsts], person[firsts], own)))
        codes = min(found, key=lambda each: each[0])[1] if found else own
        # The low bits chose the batch.
        return ((codes >> np.uint64(40)) % np.uint64(BUCKETS)).astype(np.int64)
