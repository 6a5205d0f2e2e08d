"""A parquet file, or a folder of them, as a `Sheet`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reweigh.errors import InputError
from reweigh.logs import limits
from reweigh.logs.buffers import Arrow, to_numpy
from reweigh.logs.files import source_files
from reweigh.logs.sheet import Cells, Origin, Sheet


def open_parquet(path: Path, name: str) -> Sheet:
    files = source_files(path)
    shown = {file: str(file) if path.is_dir() else name for file in files}
    counts, headers = {}, {}
    for file in files:
        with _opened(file, shown[file]) as part:
            counts[file], headers[file] = part.metadata.num_rows, part.schema_arrow.names
    limits.ROWS.check(sum(counts.values()), name)
    files = [file for file in files if counts[file]] or files[:1]
    ends = np.cumsum([counts[file] for file in files])
    # A partitioned folder keeps some columns in the names of its subfolders, as in episode=3/.
    partitions = {
        file: dict(unquote(part).split("=", 1) for part in file.relative_to(path).parts[:-1] if "=" in part)
        for file in files
    }
    names = list(headers[files[0]])
    names += dict.fromkeys(key for file in files for key in (*headers[file], *partitions[file]) if key not in names)

    def locate(row: int) -> str:
        at = int(np.searchsorted(ends, row, "right"))
        within = f"row {row - ends[at] + counts[files[at]] + 1}"
        return f"{within} of {files[at].relative_to(path)}" if path.is_dir() else within

    def pieces(file: Path, wanted: list[str]) -> Iterator[Arrow]:
        with _opened(file, shown[file]) as part:
            for column in wanted:
                if column in headers[file]:
                    yield part.read([column], use_threads=False).column(column)
                elif column in partitions[file]:
                    yield _partition(partitions[file][column], counts[file])
                else:
                    raise InputError(f"{file}: there is no column '{column}', as other files have. Add it.")

    def read(positions: list[int]) -> list[Cells]:
        wanted = [names[at] for at in positions]
        by_column = [list(parts) for parts in zip(*(pieces(file, wanted) for file in files), strict=True)]
        # Each column's pieces are released as soon as they are joined.
        columns = [_joined(by_column.pop(0), column, name) for column in wanted]
        pa.default_memory_pool().release_unused()
        return columns

    return Sheet(Origin(name, locate), names, read)


@contextmanager
def _opened(file: Path, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(str(file)) as handle:
            yield pq.ParquetFile(handle)
    except (pa.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{name}: it can't be read as parquet ({reason}). Export it again.") from None


def _partition(text: str, rows: int) -> Arrow:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return pa.chunked_array([pa.nulls(rows)])
    whole = text.isdecimal() and len(text) < 19 and str(int(text)) == text
    return pa.chunked_array([pa.repeat(int(text) if whole else text, rows)])


def _joined(parts: list[Arrow], column: str, name: str) -> Cells:
    kinds = {part.type for part in parts}
    try:
        if len(kinds) > 1 and any(map(pa.types.is_string, kinds)):
            parts = [part.cast(pa.string()) for part in parts]
        tables = [pa.table([part], names=[column]) for part in parts]
        cells = pa.concat_tables(tables, promote_options="permissive").column(0)
    except pa.ArrowException:
        shown = " and ".join(sorted(map(str, kinds)))
        raise InputError(f"{name}: its files store column '{column}' as {shown}. Use one type.") from None
    numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return to_numpy(cells) if numeric and not cells.null_count else cells
