"""A parquet file, or a folder of them, as a `Sheet`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reweigh.errors import InputError
from reweigh.tables import limits
from reweigh.tables.arrow import Arrow, to_numpy
from reweigh.tables.files import fixed_part, locate, minari_data, require_readable
from reweigh.tables.sheet import Cells, Origin, Sheet

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_PART_ROWS = 1 << 22


class ParquetSource:
    """Parquet files as one table. Subfolders of `base` such as episode=3/ give columns."""

    def __init__(self, files: list[Path], base: Path, name: str) -> None:
        self.files, self._base = files, base
        with _naming_damage(name):
            parts = [(footer.num_rows, footer.schema.to_arrow_schema()) for footer in map(pq.read_metadata, files)]
            self._keys, from_folders = _partitions(files, base)
            self.schema = pa.unify_schemas([*(own for _, own in parts), from_folders], promote_options="permissive")
        self._ends = np.cumsum([rows for rows, _ in parts])
        self.headers: list[str] = self.schema.names
        self.rows, self.origin = int(self._ends[-1]), Origin(name, self._place)

    def _place(self, row: int) -> str:
        at = int(np.searchsorted(self._ends, row, "right"))
        within = f"row {row - (self._ends[at - 1] if at else 0) + 1}"
        return within if self.files == [self._base] else f"{within} of {self.files[at].relative_to(self._base)}"

    def sheet(self) -> Sheet:
        limits.ROWS.check(self.rows, self.origin.name)

        def column(name: str) -> Cells:
            parts = [batch.column(0) for batch in self._batches([name], _PART_ROWS)]
            return _released(pa.chunked_array(parts, self.schema.field(name).type))

        return Sheet(self.origin, self.headers, lambda wanted: [column(self.headers[at]) for at in wanted])

    def width(self, columns: list[str]) -> int:
        """Return the cells in a row of these columns, with each item of a list."""
        cells = next(self.chunks(columns, 1)).to_pylist()[0].values()
        return sum(len(cell) if isinstance(cell, list | dict) else 1 for cell in cells)

    def chunks(self, columns: list[str], size: int) -> Iterator[Arrow]:
        """Yield tables of `size` rows, in order. Nothing is read ahead, so memory stays bounded."""
        waiting = []
        for batch in self._batches(columns, size):
            waiting.append(batch)
            if sum(map(len, waiting)) >= size:
                table = pa.Table.from_batches(waiting)
                waiting = table[size:].to_batches()
                yield table[:size]
        if sum(map(len, waiting)):
            yield pa.Table.from_batches(waiting)

    def _batches(self, columns: list[str], size: int) -> Iterator[Arrow]:
        """Arrow's dataset scanner would decode a whole file ahead of its reader."""
        schema = pa.schema([self.schema.field(name).with_nullable(True) for name in columns])
        for path, keys in zip(self.files, self._keys, strict=True):
            with _naming_damage(self.origin.name), pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                held = [name for name in columns if name in file.schema_arrow.names]
                for batch in file.iter_batches(size, columns=held, use_threads=False):
                    parts = [
                        batch[name].cast(kind)
                        if name in held
                        else pa.repeat(pa.scalar(keys.get(name)), len(batch)).cast(kind)
                        for name, kind in zip(columns, schema.types, strict=True)
                    ]
                    yield pa.RecordBatch.from_arrays(parts, schema=schema)


def _partitions(files: list[Path], base: Path) -> tuple[list[dict[str, Any]], Any]:
    """Return the values that each file's folders give, and their schema."""
    if not any("=" in folder for file in files for folder in file.relative_to(base).parts[:-1]):
        return [{} for _ in files], pa.schema([])
    import pyarrow.dataset as ds

    dataset = ds.dataset(list(map(str, files)), partitioning="hive", partition_base_dir=str(base))
    keys = [ds.get_partition_keys(part.partition_expression) for part in dataset.get_fragments()]
    return keys, dataset.partitioning.schema


def parquet_source(source: object) -> ParquetSource | None:
    """Return the files of a path, a folder or a pattern such as logs/*.parquet, or None if they are not parquet."""
    if not isinstance(source, str | os.PathLike):
        return None
    name, path = os.fspath(source), locate(source, must_exist=False)
    if (base := fixed_part(path)) != path:
        matches = sorted(base.glob(str(path.relative_to(base))))
    elif path.is_file() or (path.is_dir() and not minari_data(path)):
        require_readable(path, name)
        matches = [path]
    else:
        return None
    found = (file for match in matches for file in (sorted(match.rglob("*")) if match.is_dir() else [match]))
    files = [file for file in found if file.suffix.lower() in PARQUET_SUFFIXES and file.is_file()]
    # Spark and Dask keep their bookkeeping under names that begin with a dot or an underscore.
    files = [
        file for file in files if file == path or not any(part[0] in "._" for part in file.relative_to(base).parts)
    ]
    if not files and not path.is_file():
        raise InputError(f"{name}: it holds no parquet files and no Minari dataset. Name a file.")
    return ParquetSource(list(dict.fromkeys(files)), base, name) if files else None


def _released(cells: Arrow) -> Cells:
    """Return numbers as one array, and give the memory of their chunks back."""
    numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    joined = to_numpy(cells) if numeric and not cells.null_count else cells
    del cells
    pa.default_memory_pool().release_unused()
    return joined


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{name}: it can't be read as parquet ({reason}). Export it again.") from None
