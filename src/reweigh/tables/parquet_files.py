"""A parquet file, or a folder of them, as a `Sheet`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reweigh.errors import InputError
from reweigh.tables import limits
from reweigh.tables.arrow import Arrow, to_numpy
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


def open_folder(path: Path, name: str) -> Sheet:
    """Subfolders such as episode=3/ give columns."""
    import pyarrow.dataset as ds

    # Spark and Dask keep their bookkeeping under names that begin with a dot or an underscore.
    found = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in PARQUET_SUFFIXES and file.is_file())
    files = [str(file) for file in found if not any(part[0] in "._" for part in file.relative_to(path).parts)]
    if not files:
        raise InputError(f"{path}: the folder holds no parquet files and no Minari dataset. Name a file.")
    with _naming_damage(name):
        dataset = ds.dataset(files, partitioning="hive", partition_base_dir=str(path))
        parts = list(dataset.get_fragments())
        ends = np.cumsum([part.metadata.num_rows for part in parts])
        schemas = [dataset.schema, *(part.physical_schema for part in parts)]
        dataset = dataset.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
    limits.ROWS.check(ends[-1], name)

    def locate(row: int) -> str:
        at = int(np.searchsorted(ends, row, "right"))
        return f"row {row - (ends[at - 1] if at else 0) + 1} of {Path(parts[at].path).relative_to(path)}"

    def read(wanted: list[int]) -> list[Cells]:
        with _naming_damage(name):
            return [_released(dataset.to_table([dataset.schema.names[at]]).column(0)) for at in wanted]

    return Sheet(Origin(name, locate), dataset.schema.names, read)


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
