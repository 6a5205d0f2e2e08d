"""A JSON Lines file as a `Sheet`."""

import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from reweigh.errors import InputError
from reweigh.logs import limits
from reweigh.logs.buffers import from_objects
from reweigh.logs.files import compression, open_text
from reweigh.logs.sheet import Cells, Origin, Sheet


def open_json_lines(path: Path, name: str) -> Sheet:
    def locate(row: int) -> str:
        return f"line {next(islice(_lines(path, name), row, None), (row + 1,))[0]}"

    origin = Origin(
        name,
        locate,
        typed=False,
        blank="the value is missing or null. Fill it in, or remove the whole episode.",
    )
    try:
        with pa.input_stream(str(path), compression(path)) as stream:
            table = pyarrow.json.read_json(stream)
    except (pa.ArrowException, OSError):
        # Arrow wants one type for each key, even an unused one, and can't say which line is broken.
        return _line_by_line(path, origin)
    return Sheet(origin, table.column_names, lambda positions: [table.column(at) for at in positions])


def _line_by_line(path: Path, origin: Origin) -> Sheet:
    keys = list(dict.fromkeys(key for record in _records(path, origin.name) for key in record))
    if not keys:
        raise origin.error("the file is empty. Export it again.")

    def read(positions: list[int]) -> list[Cells]:
        columns: dict[str, list[Any]] = {keys[at]: [] for at in positions}
        for record in _records(path, origin.name):
            for key, cells in columns.items():
                cells.append(record.get(key))
        return [from_objects(cells) for cells in columns.values()]

    return Sheet(origin, keys, read)


def _records(path: Path, name: str) -> Iterator[dict[str, Any]]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            raise ValueError("a key is repeated")
        return record

    decode = json.JSONDecoder(object_pairs_hook=without_repeats).decode
    for number, line in _lines(path, name):
        limits.ROWS.check(number, name)
        try:
            record = decode(line)
            if not isinstance(record, dict):
                raise ValueError(f"it is a {type(record).__name__}")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{name}, line {number}: this is not one JSON object ({getattr(error, 'msg', error)}). "
                "Write one object a line, as to_json(orient='records', lines=True) does."
            ) from None
        yield record


def _lines(path: Path, name: str) -> Iterator[tuple[int, str]]:
    try:
        with open_text(path) as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except UnicodeDecodeError:
        raise InputError(f"{name}: the text is not UTF-8. Save the file as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: it is not a complete gzip file. Export it again.") from None
