"""A parquet file, or a folder of them, as a `Sheet`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reweigh.errors import InputError
from reweigh.tables import limits
from reweigh.tables.arrow import Arrow, to_numpy
from reweigh.tables.files import locate, minari_data
from reweigh.tables.sheet import Cells, Origin, Sheet

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


def open_parquet(path: Path, name: str) -> Sheet:
    with _naming_damage(name):
        footer = pq.read_metadata(path)
    limits.ROWS.check(footer.num_rows, name)
    headers = footer.schema.to_arrow_schema().names

    def read(wanted: list[int]) -> list[Cells]:
        with _naming_damage(name), pq.ParquetFile(path) as file:
            return [_released(file.read([headers[at]], use_threads=False).column(headers[at])) for at in wanted]

    return Sheet(Origin(name, lambda row: f"row {row + 1}"), headers, read)


class ParquetSource:
    """Parquet files as one table. Subfolders of `base` such as episode=3/ give columns."""

    def __init__(self, files: list[Path], base: Path, name: str) -> None:
        import pyarrow.dataset as ds

        self.files = files
        with _naming_damage(name):
            dataset = ds.dataset(list(map(str, files)), partitioning="hive", partition_base_dir=str(base))
            parts = [(part.metadata.num_rows, part.physical_schema) for part in dataset.get_fragments()]
            schema = pa.unify_schemas([dataset.schema, *(own for _, own in parts)], promote_options="permissive")
        self._dataset, ends = dataset.replace_schema(schema), np.cumsum([rows for rows, _ in parts])
        self.headers: list[str] = schema.names
        self.rows = int(ends[-1])

        def place(row: int) -> str:
            at = int(np.searchsorted(ends, row, "right"))
            return f"row {row - (ends[at - 1] if at else 0) + 1}" + f" of {files[at].relative_to(base)}" * (
                len(files) > 1
            )

        self.origin = Origin(name, place)

    def sheet(self) -> Sheet:
        limits.ROWS.check(self.rows, self.origin.name)

        def read(wanted: list[int]) -> list[Cells]:
            with _naming_damage(self.origin.name):
                return [_released(self._dataset.to_table([self.headers[at]]).column(0)) for at in wanted]

        return Sheet(self.origin, self.headers, read)

    def width(self, columns: list[str]) -> int:
        """Return the cells in a row of these columns, with each item of a list."""
        cells = next(self.chunks(columns, 1)).to_pylist()[0].values()
        return sum(len(cell) if isinstance(cell, list | dict) else 1 for cell in cells)

    def chunks(self, columns: list[str], size: int) -> Iterator[Arrow]:
        """Yield tables of `size` rows, in order. Nothing is read ahead, so memory stays bounded."""
        waiting, settings = [], {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
        with _naming_damage(self.origin.name):
            for part in self._dataset.get_fragments():
                for batch in part.to_batches(self._dataset.schema, columns, batch_size=size, **settings):
                    waiting.append(batch)
                    if sum(map(len, waiting)) >= size:
                        table = pa.Table.from_batches(waiting)
                        waiting = table[size:].to_batches()
                        yield table[:size]
        if sum(map(len, waiting)):
            yield pa.Table.from_batches(waiting)


def parquet_source(source: object) -> ParquetSource | None:
    """Return the files of a path, a folder or a pattern such as logs/*.parquet, or None if they are not parquet."""
    if not isinstance(source, str | os.PathLike):
        return None
    name, path = os.fspath(source), locate(source, must_exist=False)
    if is_pattern(path):
        base = next(folder for folder in path.parents if not is_pattern(folder))
        matches = sorted(base.glob(str(path.relative_to(base))))
    elif path.is_file() or (path.is_dir() and not minari_data(path)):
        base, matches = path if path.is_dir() else path.parent, [path]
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


def is_pattern(path: Path) -> bool:
    return bool(set("*?[") & set(str(path))) and not os.path.lexists(path)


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
