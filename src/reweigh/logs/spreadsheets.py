"""Delimited text and workbooks as a `Sheet`: grids of text with a header somewhere near the top."""

import csv
import glob
import gzip
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reweigh.arrays import Bools
from reweigh.errors import InputError
from reweigh.logs import limits
from reweigh.logs.buffers import Arrow, matches, take, to_numpy
from reweigh.logs.files import compression, open_text
from reweigh.logs.headers import squashed
from reweigh.logs.sheet import Cells, Origin, Sheet

# The header is looked for in this many rows.
_TOP = 100
_BATCH_ROWS = 2**17
_UNSPLIT = (
    "it can't be split into rows and columns. Look for an unclosed quote or for mixed line ends, "
    "and save the file as UTF-8 CSV."
)


def open_delimited(path: Path, name: str, expected: Sequence[str]) -> Sheet:
    batches = _delimited_batches(path, name)
    first = next(batches, None)
    if first is None:
        raise InputError(f"{name}: the file is empty. Export it again.")
    return _Grid(name, chain([first], batches), _top(first), path).sheet(expected)


def _delimited_batches(path: Path, name: str) -> Iterator[Arrow]:
    import duckdb

    settings: dict[str, Any] = {
        "autoload_known_extensions": False,
        "autoinstall_known_extensions": False,
        "threads": 1,
    }
    try:
        with duckdb.connect(config=settings) as connection:
            # Padding keeps the sniffer from skipping rows, and with no null text only padding is null.
            relation = connection.read_csv(
                glob.escape(str(path.absolute())),
                header=False,
                all_varchar=True,
                null_padding=True,
                parallel=False,
                na_values="\x01",
                comment="",
                quotechar='"',
                escapechar='"',
                hive_partitioning=False,
                compression="gzip" if compression(path) else "none",
            )
            # Older DuckDB has only the second name, and newer warns about it.
            reader = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
            yield from reader(_BATCH_ROWS)
        if _last_quote_opens_a_line(path):
            raise InputError(f"{name}: {_UNSPLIT}")
    except (duckdb.Error, OSError, EOFError, pa.ArrowException, UnicodeError) as error:
        raise _unreadable(name, error) from None


def _last_quote_opens_a_line(path: Path) -> bool:
    """DuckDB passes in silence over everything after a quote that starts a line and is never closed."""
    quotes, around_last = 0, b""
    with gzip.open(path) if compression(path) else path.open("rb") as file:
        while block := file.read(2**20) + file.readline():
            if b'"' in block and (at := (block := block.replace(b'""', b"")).rfind(b'"')) >= 0:
                quotes += block.count(b'"')
                around_last = block[block.rfind(b"\n", 0, at) + 1 : at + 2]
    # Before a separator, the quote may instead close a cell that ends with a line break.
    opening = re.fullmatch(rb' *"([^,;\t|\r\n])?.?', around_last, re.DOTALL)
    return opening is not None and around_last.count(b'"') == 1 and bool(opening[1] or quotes % 2)


def _unreadable(name: str, error: Exception) -> InputError:
    text = str(error)
    line = re.search(r"Error on Line: (\d+)", text)
    place = f"{name}, row {line[1]}" if line else name
    if isinstance(error, UnicodeError) or re.search("Invalid unicode|not utf-8 encoded|UTF-16", text):
        return InputError(f"{place}: the text is not UTF-8. Save the file as UTF-8 ('CSV UTF-8' in Excel).")
    if "Expected Number of Columns" in text:
        return InputError(f"{place}: {_uneven('more')}")
    if isinstance(error, EOFError) or "gzip" in text.partition("\n")[0].lower():
        return InputError(f"{name}: it is not a complete gzip file. Export it again.")
    return InputError(f"{place}: {_UNSPLIT}")


def _uneven(how: str) -> str:
    return (
        f"the row has {how} cells than the header. Give it one for each column, put quotes around "
        "cells that contain the separator, and close every quote."
    )


def open_workbook(path: Path, name: str, expected: Sequence[str]) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    grids = []
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for title in book.sheet_names:
            # The warning asks for an option about merged cells that older versions lack.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            columns = [pa.array(list(map(_cell_text, cells)), pa.string()) for cells in zip(*rows, strict=True)]
            if columns:
                batch = pa.record_batch(columns, names=list(map(str, range(len(columns)))))
                grids.append((title, _Grid(f"{name}, sheet '{title}'", [batch], _top(batch), None)))
    except (CalamineError, OSError) as error:
        raise InputError(f"{name}: it can't be read as a workbook ({error}). Save it again as xlsx.") from None
    if not grids:
        raise InputError(f"{name}: the workbook is empty. Export it again.")
    scores = [max(grid.scores(expected)) for _, grid in grids]
    best = [pair for pair, score in zip(grids, scores, strict=True) if score == max(scores)]
    if len(best) > 1 and max(scores) > 1:
        raise InputError(f"{name}: sheets '{best[0][0]}' and '{best[1][0]}' both have the columns. Keep only one.")
    return best[0][1].sheet(expected)


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _top(batch: Arrow) -> list[list[str]]:
    """The first rows, each with as many cells as it was written with."""
    columns = [column[:_TOP].to_pylist() for column in batch.columns]
    return [[cell.strip() for cell in row if cell is not None] for row in zip(*columns, strict=True)]


@dataclass
class _Grid:
    """`text_file` is the delimited file that the cells came from, whose empty lines they leave out."""

    name: str
    batches: Iterable[Arrow]
    top: list[list[str]]
    text_file: Path | None

    def scores(self, expected: Sequence[str]) -> list[int]:
        """How many of the expected names each of the top rows holds."""
        keys = {squashed(name).rstrip("0123456789*") for names in expected for name in names.split(",")} - {""}
        return [len(keys & {squashed(cell).rstrip("0123456789") for cell in row}) for row in self.top]

    def sheet(self, expected: Sequence[str]) -> Sheet:
        scores = self.scores(expected)
        filled = [sum(map(bool, row)) for row in self.top]
        if not max(filled):
            raise InputError(f"{self.name}: the file is empty. Export it again.")
        first_full = next(at for at, count in enumerate(filled) if 2 * count > max(filled))
        header = next((at for at, score in enumerate(scores) if score >= 2), first_full)
        # A row of group names, such as "State" and "Action", may stand right above the real header.
        while header + 1 < len(scores) and scores[header + 1] > scores[header] > 0:
            header += 1
        for record, row in enumerate(self.top[:header]):
            numbers = sum(bool(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", cell)) for cell in row)
            if filled[record] >= filled[header] and numbers >= 2:
                raise self.error(record, "this looks like data, but stands above the header. Move the header up.")
        names = self.top[header]
        if self.text_file is not None and len(names) == 1:
            raise InputError(f"{self.name}: {_UNSPLIT} Separate cells with commas, semicolons or tabs.")
        skipped = list(range(header + 1))

        def locate(row: int) -> str:
            rows_before = np.array(skipped) - np.arange(len(skipped))
            return f"row {self.row_number(row + int(np.searchsorted(rows_before, row, 'right')))}"

        origin = Origin(self.name, locate, typed=False)
        return Sheet(origin, names, lambda positions: self.read(positions, names, skipped))

    def read(self, positions: list[int], names: list[str], skipped: list[int]) -> list[Cells]:
        """The rows below the header that hold anything. The others are added to `skipped`."""
        columns: list[list[Arrow]] = [[] for _ in positions]
        start, above = 0, len(skipped)
        for whole in self.batches:
            batch, first = whole.slice(max(above - start, 0)), max(above, start)
            start += len(whole)
            limits.ROWS.check(start - above, self.name)
            empty = _empty_rows(batch, positions[0])
            if self.text_file is not None:
                self.refuse_uneven_rows(batch, names, empty, first)
            skipped += (np.flatnonzero(empty) + first).tolist()
            kept = batch.select(positions)
            kept = take(kept, np.flatnonzero(~empty)) if empty.any() else kept
            for chunks, cells in zip(columns, kept.columns, strict=True):
                chunks.append(cells)
        return [pa.chunked_array(chunks) for chunks in columns]

    def refuse_uneven_rows(self, batch: Arrow, names: list[str], empty: Bools, first: int) -> None:
        """A cell too few or too many shifts the others into the wrong columns."""
        padded = to_numpy(pc.is_null(batch.column(len(names) - 1)))
        # An unclosed quote swallows the rest of the file, and leaves only padding in its place.
        if len(batch) and padded[-1] and empty[-1] and not batch.column(0)[-1].as_py():
            raise self.error(first + len(batch) - 1, _UNSPLIT)
        short = padded & ~empty
        long = np.zeros(len(batch), bool)
        for column in batch.columns[len(names) :]:
            # Where every line ends with a separator, a shifted row's extra cell is the empty one.
            long |= _filled(column) if names[-1] else to_numpy(pc.is_valid(column)) & ~empty
        if (uneven := np.flatnonzero(short | long)).size:
            raise self.error(first + int(uneven[0]), _uneven("fewer" if short[uneven[0]] else "more"))

    def error(self, record: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {self.row_number(record)}: {problem}")

    def row_number(self, record: int) -> int:
        """As a spreadsheet numbers it. Only a message needs this, so the file is simply read again."""
        if self.text_file is None:
            return record + 1
        try:
            with open_text(self.text_file) as file:
                lines = (re.sub("[;\t|]", ",", line) if '"' in line else line[:1] for line in file)
                numbers = (at for at, cells in enumerate(csv.reader(lines, skipinitialspace=True), 1) if cells)
                return next(islice(numbers, record, None), record + 1)
        except (csv.Error, UnicodeError, EOFError):
            return record + 1


def _filled(cells: Arrow) -> Bools:
    return matches(cells, r"(?s).*[^\s\pZ].*")


def _empty_rows(batch: Arrow, used: int) -> Bools:
    """One column in use rules out nearly every row cheaply; the rest are checked in all columns."""
    lengths = pc.binary_length(pc.utf8_trim_whitespace(batch.column(used)))
    suspects = np.flatnonzero(~to_numpy(pc.and_kleene(lengths.cast(pa.bool_()), pc.is_valid(lengths))))
    for column in batch.columns:
        if suspects.size:
            suspects = suspects[~_filled(take(column, suspects))]
    empty = np.zeros(len(batch), bool)
    empty[suspects] = True
    return empty
