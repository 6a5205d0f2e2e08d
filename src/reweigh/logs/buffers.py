"""Moving between Arrow and NumPy. PyArrow's own conversions import pandas, which takes 0.4 s."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reweigh.arrays import Bools, Ints

Arrow: TypeAlias = Any  # a pyarrow Array or ChunkedArray; PyArrow ships no types


def to_numpy(array: Arrow) -> NDArray[Any]:
    """Numbers or booleans without nulls. A single chunk of numbers is not copied."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    parts = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        for chunk in getattr(array, "chunks", [array])
        if len(chunk)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def take(array: Arrow, rows: Ints) -> Arrow:
    if isinstance(array, pa.ChunkedArray) and pa.types.is_string(array.type):
        array = array.cast(pa.large_string())  # the chunks are joined, and may pass 2 GB
    positions = np.ascontiguousarray(rows, np.int64)
    return array.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, pa.py_buffer(positions)]))


def matches(text: Arrow, pattern: str) -> Bools:
    """Which cells match a regular expression in full, in any letter case. Nulls don't."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return to_numpy(pc.and_kleene(found, pc.is_valid(found)))


def is_text(array: Arrow) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def from_objects(cells: Sequence[Any]) -> Arrow:
    """Python values as one column. Values of mixed kinds become text."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], pa.large_string())
