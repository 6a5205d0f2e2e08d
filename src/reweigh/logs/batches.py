"""A parquet log as batches of whole episodes, each a `Log` like any other."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from reweigh.episodes.log import Log
from reweigh.logs import sampling, survey
from reweigh.logs.forms import Targets
from reweigh.logs.headers import AVAILABLE, BEHAVIOR, ROLES, ColumnMap, checked_mapping
from reweigh.logs.loading import Loaded, load
from reweigh.logs.partitioning import Partitioning
from reweigh.logs.read import read_sheet
from reweigh.logs.survey import Survey, WholeLog, person_hashes
from reweigh.logs.target_forms import named_targets
from reweigh.tables.arrow import Arrow, to_numpy
from reweigh.tables.episode_rows import SOURCE_ROW
from reweigh.tables.parquet_files import ParquetSource
from reweigh.tables.sheet import Origin, Sheet
from reweigh.tables.spill import POSITION, Track

# Episodes, or their clusters, are hashed into this many groups, which are the independent units of an interval.
# Its width is then uncertain by about a hundredth.
BUCKETS = 4096
# A batch has this many rows, or fewer if they are wide.
BATCH_ROWS, _BATCH_CELLS = 1_000_000, 12_000_000
_HEAD_ROWS = 100


@dataclass(frozen=True)
class Batches:
    """`columns` are those in use. `people` may name a cluster, each if it has at least so many values. `codes` are the
    state's columns whose values may repeat, each with whether they are surely labels and no quantity.

    `probabilities` hold the logger's. `survey_roles` maps the roles to the columns that the survey reads, and `whole`
    is what it found.
    """

    partitioning: Partitioning
    options: dict[str, Any]
    columns: list[str]
    people: dict[str, int]
    codes: dict[str, bool]
    probabilities: list[str]
    survey_roles: dict[str, list[str]]
    whole: WholeLog | None = None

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
        mapping = checked_mapping(column)
        loaded, used = _glance(source, mapping, list(named_targets(target).values()), among, by)
        named = {role: parts[0].name for role, parts in loaded.fields.items() if parts}
        if loaded.sheet.headers[-1] == SOURCE_ROW or named.get("episode", source.headers[0]) not in source.headers:
            return None
        if "episode" not in named and named.keys() & {"terminated", "truncated", "step"}:
            return None
        columns = [name for name in source.headers if name in used or AVAILABLE.fullmatch(name)]
        people = {field.name: sampling.fewest_people(key) for key, field in loaded.people}
        people = {named["cluster"]: 1} if "cluster" in named else people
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
        logged = [loaded.fields[role][0].header for role in BEHAVIOR if role in named]
        roles: dict[str, list[str]] = {role: [] for role in ROLES}
        for role in loaded.fields.keys() & survey.ROLES:
            headers = list(dict.fromkeys(part.header for part in loaded.fields[role]))
            roles[role] = headers if set(headers) <= set(source.headers) else mapping[role]
        return Batches(Partitioning(source, named.get("episode"), rows), options, columns, people, codes, logged, roles)

    def records_every_probability(self) -> bool:
        """Return whether every row has the logger's probability, so that none must be estimated."""
        source = self.partitioning.source
        chunks = source.chunks([name for name in self.probabilities if name in source.headers], self.partitioning.rows)
        return bool(self.probabilities) and not any(
            to_numpy(cells.is_null(nan_is_null=True)).any() for chunk in chunks for cells in chunk.columns
        )

    @contextmanager
    def held(self, track: Track) -> Iterator["Batches"]:
        """Partition all the rows once, for several passes over the batches."""
        with self.partitioning.holding(self.columns, range(self.partitioning.count), track) as partitioning:
            yield replace(self, partitioning=partitioning)

    def surveyed(self, track: Track) -> "Batches":
        """Return the batches with what a first pass over a few columns finds of the whole log."""
        source, found = self.partitioning.source, None
        # Any target that reads no column will do.
        asked = self.survey_roles, ["always:0"], None, None
        used = _glance(source, *asked)[1] | self.people.keys()
        columns = [name for name in source.headers if name in used]
        with closing(self.partitioning.in_any_parts(columns, track, "Surveying the episodes")) as tables:
            for table in tables:
                fields, people = load(self._sheet(table), *asked).fields, {name: table[name] for name in self.people}
                own = Survey.of(fields, people, with_actions=found is None or found.actions is not None)
                found = own if found is None else found.plus(own)
        assert found is not None
        return replace(self, whole=found.whole(self.people, self.options["blank_reward"]))

    def read(self, wanted: range, track: Track, doing: str = "Scoring the batches") -> Generator[Log, None, None]:
        """Yield those of the wanted batches that have rows. Their `clusters` are their episodes' buckets."""
        for _, table in self.partitioning.tables(self.columns, wanted, track, doing):
            yield self._log(table)

    def _sheet(self, table: Arrow) -> Sheet:
        positions, source = to_numpy(table[POSITION]), self.partitioning.source
        origin = Origin(source.origin.name, lambda row: source.origin.locate(int(positions[row])))
        return Sheet(origin, source.headers, lambda wanted: [table[source.headers[at]] for at in wanted])

    def _log(self, table: Arrow) -> Log:
        assert self.whole is not None, "The survey comes first."
        log, people = read_sheet(self._sheet(table), **self.options, whole=self.whole), self.whole.people
        rows = np.asarray(log.source.rows) if isinstance(log.source.rows, np.ndarray) else np.arange(len(table))
        needed = dict.fromkeys(filter(None, [*self.partitioning.columns, people]))
        firsts = table.select(list(needed)).take(rows[log.layout.starts])
        units = self.partitioning.episodes(firsts)
        if people is not None:
            # A person's episodes lie in many batches, and must share a bucket even if this one shows no two of them.
            person, named = person_hashes(firsts[people])
            units = np.where(named, person, units)
        # The low bits chose the batch.
        buckets = ((units >> np.uint64(40)) % np.uint64(BUCKETS)).astype(np.int64)
        source = replace(log.source, rows=to_numpy(table[POSITION])[rows])
        return replace(log, sampling=replace(log.sampling, clusters=buckets), source=source)


def _glance(
    source: ParquetSource,
    mapping: Mapping[str, Sequence[str]],
    targets: Sequence[object],
    among: str | None,
    by: str | None,
) -> tuple[Loaded, set[str]]:
    """Return the source's first rows as they are loaded, and the columns that were read for that."""
    used: set[str] = set()

    def read(positions: list[int]) -> list[Any]:
        names = [source.headers[at] for at in positions]
        used.update(names)
        head = next(source.chunks(names, _HEAD_ROWS))
        return [head[name] for name in names]

    return load(Sheet(source.origin, source.headers, read), mapping, targets, among, by), used
