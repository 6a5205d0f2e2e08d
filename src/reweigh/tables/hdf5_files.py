"""An HDF5 file of arrays with one entry a step, as D4RL's are, as a `Sheet`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import multimode
from typing import Any

import numpy as np
import pyarrow as pa

from reweigh.errors import InputError
from reweigh.tables import limits
from reweigh.tables.sheet import Cells, Origin, Sheet, quoted, squashed

Shape = tuple[int, ...]
# Of T + 1 such entries, the last follows the last action. In any other array the extra one could be at either end.
_OBSERVED = re.compile(r"(?!.*next)(.*/)?(state|obs)", re.IGNORECASE)


def open_hdf5(path: Path, name: str, expected: Sequence[str]) -> Sheet:
    """An array in a group is named as `infos_goal` is. One of the wrong length is refused if it is used."""
    try:
        import h5py
    except ImportError:
        raise InputError(f"{name}: reading it needs h5py. Install it with: pip install 'reweigh[hdf5]'") from None
    try:
        with h5py.File(path) as file:
            shapes = dict(_arrays(file))
    except OSError as error:
        raise InputError(f"{name}: it can't be read as HDF5 ({error}). Export it again.") from None
    if not any(shape and "/" not in key for key, shape in shapes.items()):
        raise InputError(
            f"{name}: it has no arrays such as actions and rewards. For Minari, name the dataset's folder."
        )
    rows = _steps(shapes, expected)
    limits.ROWS.check(rows, name)
    # D4RL keeps the logger's weights under metadata.
    keys = [key for key, shape in shapes.items() if shape[:1] == (rows,) or not key.startswith("metadata/")]

    def column(file: Any, key: str) -> Cells:
        shape = shapes[key]
        if shape[:1] != (rows,) and not (shape[:1] == (rows + 1,) and _OBSERVED.match(key)):
            raise InputError(
                f"{name}: the array {quoted(key)} has {f'{shape[0]:,}' if shape else 'no'} entries, and there are "
                f"{rows:,} steps. Give it one for each step, without what was observed after an episode's last action."
            )
        width = int(np.prod(shape[1:]))
        limits.STATE_COLUMNS.check(width, name)
        try:
            return _cells(file[key][:rows].reshape(rows, width))
        except (OSError, ValueError, pa.ArrowException) as error:
            cure = "Save it as a plain array of numbers or texts."
            raise InputError(f"{name}: the array {quoted(key)} can't be read ({error}). {cure}") from None

    def read(positions: list[int]) -> list[Cells]:
        with h5py.File(path) as file:
            return [column(file, keys[at]) for at in positions]

    origin = Origin(name, lambda row: f"entry {row} (counting from 0)")
    return Sheet(origin, [key.replace("/", "_") for key in keys], read)


def _arrays(group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Shape]]:
    """H5py's own visit passes over links. A broken one counts as an array without entries."""
    for key in group:
        item = group.get(key)
        if not hasattr(item, "keys"):
            yield prefix + key, getattr(item, "shape", None) or ()
        elif item not in (*above, group):
            yield from _arrays(item, f"{prefix}{key}/", (*above, group))


def _steps(shapes: Mapping[str, Shape], expected: Sequence[str]) -> int:
    """Return the rewards' length, or else the usual one among the arrays that were asked for, or among all."""
    lengths = {squashed(key.replace("/", "_")): shape[0] for key, shape in shapes.items() if shape}
    asked = [squashed(name) for names in expected for name in names.split(",")]
    named = ([lengths[key] for key in keys if key in lengths] for keys in (("reward", "rewards"), asked))
    everything = [shape[0] for key, shape in shapes.items() if shape and "/" not in key]
    return min(multimode(next(filter(None, named), everything)))


def _cells(matrix: np.ndarray) -> Cells:
    # Text comes as bytes.
    matrix = np.char.decode(matrix.astype(bytes), errors="replace") if matrix.dtype.kind in "SO" else matrix
    items = pa.array(matrix.astype(matrix.dtype.newbyteorder("="), copy=False).ravel())
    return items if matrix.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(items, matrix.shape[1])
