"""The study's parquet files. Each carries its format version, settings and seeds, and checksums on its pages.

Arrays cross to and from Arrow by their buffers: PyArrow's own conversions would import pandas in every job.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from reweigh.errors import InputError

FORMAT = 1
_KEY = b"reweigh"


class Coded(NamedTuple):
    """A column whose row i is `labels[codes[i]]`."""

    codes: NDArray[Any]
    labels: Sequence[Any] | NDArray[Any]


Columns = Mapping[str, NDArray[Any] | Coded]


def to_arrow(column: NDArray[Any] | Coded) -> Any:
    if isinstance(column, Coded):
        labels = np.asarray(column.labels)
        if labels.dtype.kind in "iufb":
            return to_arrow(labels[column.codes])
        encoded = [str(label).encode(errors="backslashreplace") for label in column.labels]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
        return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).take(to_arrow(column.codes))
    data = np.packbits(column, bitorder="little") if column.dtype == bool else np.ascontiguousarray(column)
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, pa.py_buffer(data)])


def to_numpy(column: Any) -> NDArray[Any]:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_boolean(array.type):
        return np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), count=len(array), bitorder="little").view(
            bool
        )
    return np.from_dlpack(array)


def texts(values: Sequence[str]) -> Coded:
    labels = {label: code for code, label in enumerate(dict.fromkeys(values))}
    return Coded(np.array([labels[value] for value in values]), list(labels))


def _table(columns: Columns) -> Any:
    arrays = [to_arrow(column) for column in columns.values()]
    fields = (pa.field(name, array.type, nullable=False) for name, array in zip(columns, arrays, strict=True))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def write(path: Path, groups: Iterator[Columns], metadata: dict[str, Any]) -> None:
    """One row group for each item. `metadata` is read after the last, so that it may describe them."""
    tables = map(_table, groups)
    table = next(tables)
    with pq.ParquetWriter(
        path,
        table.schema,
        # Plain numbers under LZ4 are written twice as fast as with dictionaries.
        compression="lz4",
        use_dictionary=[field.name for field in table.schema if field.type == pa.large_string()],
        write_statistics=["seed"],
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        while table is not None:
            writer.write_table(table, row_group_size=1 << 26)
            table = next(tables, None)
        writer.add_key_value_metadata({_KEY: json.dumps({"format": FORMAT} | metadata)})


def write_frame(path: Path, frame: Any, metadata: dict[str, Any]) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    described = table.schema.metadata | {_KEY: json.dumps({"format": FORMAT} | metadata)}
    pq.write_table(table.replace_schema_metadata(described), path, write_page_checksum=True)


class Stored:
    """A file of the study, open for reading."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        with self._naming_damage():
            self._file = pq.ParquetFile(path, page_checksum_verification=True)
            self.metadata: dict[str, Any] = json.loads((self._file.metadata.metadata or {})[_KEY])
        self.names: list[str] = self._file.schema_arrow.names
        if self.metadata["format"] > FORMAT:
            raise InputError(f"{path} is from a later release of Reweigh. Upgrade, or delete the file.")

    def seed(self, seed: int, columns: Sequence[str] | None = None) -> Any:
        """One seed's rows."""
        with self._naming_damage():
            first, last = self.metadata["seeds"]
            if self._file.num_row_groups > last - first + 1 == 1:
                return self.table(columns)
            if self._file.num_row_groups != last - first + 1:
                raise KeyError(seed)
            return self._file.read_row_group(seed - first, columns, use_threads=False)

    def table(self, columns: Sequence[str] | None = None) -> Any:
        with self._naming_damage():
            return self._file.read(columns, use_threads=False)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            cause = "it was rewritten by another program" if isinstance(error, KeyError) else str(error).strip()
            raise InputError(f"{self.path} is damaged ({cause}). Delete it and run the same command again.") from None


def provenance(job: Mapping[str, Any]) -> dict[str, Any]:
    """What a file records of the job that made it."""
    return {name: job[name] for name in ("domain", "seeds", "settings", "inputs", "units") if name in job}


def seeds(job: Mapping[str, Any]) -> range:
    first, last = job["seeds"]
    return range(first, last + 1)
