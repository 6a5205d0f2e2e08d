"""A parquet log as batches of whole episodes, each a `Log` like any other."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reweigh.episodes.arrays import Ints
from reweigh.episodes.log import Log
from reweigh.logs import sampling
from reweigh.logs.dealing import Dealing
from reweigh.logs.forms import Targets
from reweigh.logs.headers import AVAILABLE, ColumnMap, checked_mapping
from reweigh.logs.loading import load
from reweigh.logs.read import read_sheet
from reweigh.logs.target_forms import named_targets
from reweigh.tables.arrow import to_numpy
from reweigh.tables.episode_rows import SOURCE_ROW
from reweigh.tables.parquet_files import ParquetSource
from reweigh.tables.sheet import Origin, Sheet
from reweigh.tables.spill import POSITION, Hashes, Track, hashed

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
    """`columns` are those in use, and `people` may name a cluster. `codes` are the state's columns whose values may
    repeat, each with whether they are surely labels and no quantity.
    """

    dealing: Dealing
    options: dict[str, Any]
    columns: list[str]
    people: list[str]
    codes: dict[str, bool]
    has_probabilities: bool

    @staticmethod
    def of(
        source: ParquetSource,
        rows: int | None,
        *,
        column: ColumnMap | None,
        target: Targets,
        among: str | None,
        by: str | None,
        blank_reward: str | None,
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
        if loaded.sheet.headers[-1] == SOURCE_ROW or named.get("episode", source.headers[0]) not in source.headers:
            return None
        if "episode" not in named and named.keys() & {"terminated", "truncated", "step"}:
            return None
        columns = [name for name in source.headers if name in used or AVAILABLE.fullmatch(name)]
        people = [named["cluster"]] if "cluster" in named else [field.name for _, field in loaded.people]
        rows = rows or min(BATCH_ROWS, _BATCH_CELLS // source.width(columns))
        options, state = (
            {"column": column, "target": target, "among": among, "by": by, "blank_reward": blank_reward},
            loaded.fields.get("state", ()),
        )
        kinds = {part.name: source.schema.field(part.name).type for part in state if part.name in source.headers}
        kinds = {
            name: kind for name, kind in kinds.items() if not (pa.types.is_decimal(kind) or pa.types.is_temporal(kind))
        }
        # Whole numbers with blanks among them are often stored as floats.
        codes = {
            name: not pa.types.is_floating(kind) and (loaded.lone_state or not pa.types.is_integer(kind))
            for name, kind in kinds.items()
            if loaded.lone_state or not pa.types.is_floating(kind)
        }
        logged = bool(named.keys() & {"behavior_prob", "behavior_logprob"})
        return Batches(Dealing(source, named.get("episode"), rows), options, columns, people, codes, logged)

    def read(self, wanted: range, track: Track, doing: str = "Scoring the batches") -> Generator[Batch, None, None]:
        for number, table in self.dealing.tables(self.columns, wanted, track, doing):
            yield Batch(number, self._log(table))

    def _log(self, table: Any) -> Log:
        positions, source = to_numpy(table[POSITION]), self.dealing.source
        origin = Origin(source.origin.name, lambda row: source.origin.locate(int(positions[row])))
        log = read_sheet(
            Sheet(origin, source.headers, lambda wanted: [table[source.headers[at]] for at in wanted]), **self.options
        )
        rows = np.asarray(log.source_rows) if isinstance(log.source_rows, np.ndarray) else np.arange(len(table))
        firsts = table.select(self.dealing.columns).take(rows[log.layout.starts])
        buckets = self._buckets(table, log, rows, self.dealing.episodes(firsts))
        return replace(
            log, clusters=buckets, lots=self.dealing.lots(firsts), source_rows=positions[rows], is_batch=True
        )

    def _buckets(self, table: Any, log: Log, rows: Ints, own: Hashes) -> Ints:
        """A person's episodes lie in many batches, and must share a bucket even if this one shows no two of them."""
        firsts = rows[log.layout.starts]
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
