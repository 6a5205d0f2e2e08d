"""Deciding whether state and action columns hold labels or numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reweigh.episodes.arrays import Ints
from reweigh.episodes.columns import Column
from reweigh.logs import blanks, labels
from reweigh.tables import limits, numerals
from reweigh.tables.arrow import Arrow, is_text, take
from reweigh.tables.numerals import matches
from reweigh.tables.sheet import Field

# More distinct values than this are a measurement, not a list of levels.
FEW_LEVELS = 32
_MISSING = r"[+-]?(nan|inf|infinity)|n/?a|null|none|<na>|#.+|[-?.]"


def read_state(parts: Sequence[Field], *, lone: bool) -> tuple[blanks.Observed, ...]:
    """`lone` is a single column that stands for the whole state, whose whole numbers are labels."""
    if parts:
        limits.STATE_COLUMNS.check(len(parts), parts[0].origin.name)
    return tuple(_observed(blanks.present(part), lone) for part in parts)


def _observed(column: Field, lone: bool) -> blanks.Observed:
    if not len(column):
        assert column.blank is not None
        return blanks.Observed(Column(column.name, np.zeros(len(column.blank))), column.blank)
    try:
        return blanks.filled(_state_column(column, lone), column.blank)
    except _HasUnknowns:
        return _observed(blanks.present(column, blanks.UNKNOWN), lone)


class _HasUnknowns(Exception):
    """A column of measurements has words such as NA."""


def _state_column(column: Field, lone: bool) -> Column:
    cells = column.cells
    categorical = not isinstance(cells, np.ndarray) and pa.types.is_dictionary(cells.type)
    if isinstance(cells, np.ndarray):
        values = cells
    elif (measured := _measurements(column)) is not None:
        values = measured
    else:
        codes, spellings = numerals.encode(column)
        spelled = labels.spelled_values(column, codes, spellings)
        if spelled is None and not categorical:
            _refuse_strays(column, codes, spellings, is_state=True, lone=lone)
        # Digits stored as text, such as postcodes, must reach a classifier as text.
        stored_as_text = column.origin.typed and (is_text(cells) or "string" in str(cells.type.value_type))
        if spelled is None or (stored_as_text and (categorical or spelled.dtype.kind != "f")):
            return labels.of_text(column, codes, spellings)
        if categorical or spelled.dtype == bool or (lone and spelled.dtype.kind != "f"):
            return labels.of_numbers(column.name, spelled, codes)
        values = spelled[codes]
    if values.dtype.kind == "f":
        values = numerals.floats(replace(column, cells=values))
    if values.dtype == bool or (lone and not numerals.has_fractions(values)):
        return labels.labelled(replace(column, cells=values))
    # Narrow integers would overflow in arithmetic on features.
    return Column(column.name, values.astype(np.result_type(values, np.int64), copy=False))


def _measurements(column: Field) -> NDArray[Any] | None:
    """Plainly written fractions, which need not be hashed to be understood."""
    cells: Arrow = column.cells
    if is_text(cells) and matches(cells[: numerals.SAMPLE], r".*\.\d*[1-9].*").any():
        return numerals.plainly_written(column)
    return None


def _refuse_strays(column: Field, codes: Ints, spellings: Arrow, *, is_state: bool, lone: bool) -> None:
    """A few words among measurements are missing values, and would turn every number into a label."""
    numeral = labels.numeral_spellings(column, spellings)
    if (
        numeral.all()
        or not numeral.any()
        or numeral[codes].mean() < 0.5 * (~matches(spellings, blanks.UNKNOWN))[codes].mean()
    ):
        return
    many = numeral.sum() > FEW_LEVELS
    fractions = matches(take(spellings, np.flatnonzero(numeral)), r".*([.,]\d*[1-9]|e-).*").any()
    if fractions and many:
        stray = ~numeral
    elif is_state and (fractions or (many and not lone)):
        stray = matches(spellings, _MISSING)
    else:
        return
    if is_state and (stray & matches(spellings, blanks.UNKNOWN)).any():
        raise _HasUnknowns
    cure = "is not a finite number, as the rest of the column is. Fill it in, or remove the whole episode."
    column.refuse(stray[codes], cure)


def action_numbers(parts: Sequence[Field]) -> list[NDArray[Any]] | None:
    """The action columns as numbers, or None if any holds names."""
    columns = []
    for part in parts:
        cells = part.cells
        if isinstance(cells, np.ndarray):
            values: NDArray[Any] | None = cells
        elif not is_text(cells):
            values = None
        elif (values := _measurements(part)) is None:
            codes, spellings = numerals.encode(part)
            if (spelled := labels.spelled_values(part, codes, spellings)) is None:
                _refuse_strays(part, codes, spellings, is_state=False, lone=False)
            else:
                values = spelled[codes]
        if values is None:
            return None
        columns.append(numerals.floats(replace(part, cells=values)) if values.dtype.kind == "f" else values)
    return columns


def hardly_repeats(values: NDArray[Any]) -> bool:
    most = min(FEW_LEVELS, len(values) // 2)
    return any(len(np.unique(part)) > most for part in (values[: numerals.SAMPLE], values))
