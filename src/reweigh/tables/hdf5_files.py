"""An HDF5 file of arrays with one entry a step, as D4RL's are, as a `Sheet`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from reweigh.errors import InputError
from reweigh.tables import limits
from reweigh.tables.sheet import Cells, Origin, Sheet


def open_hdf5(path: Path, name: str) -> Sheet:
    """An array in a group is named as `infos_goal` is. Arrays of another length, such as metadata, are left out."""
    try:
        import h5py
    except ImportError:
        raise InputError(f"{name}: reading it needs h5py. Install it with: pip install 'reweigh[hdf5]'") from None
    try:
        with h5py.File(path) as file:
            found: list[str] = []
            file.visit(found.append)
            shapes = {key: file[key].shape for key in found if getattr(file[key], "shape", None)}
    except OSError as error:
        raise InputError(f"{name}: it can't be read as HDF5 ({error}). Export it again.") from None
    lengths = [shape[0] for key, shape in shapes.items() if "/" not in key]
    if not lengths:
        raise InputError(
            f"{name}: it has no arrays such as actions and rewards. For Minari, name the dataset's folder."
        )
    rows = max(set(lengths), key=lengths.count)
    limits.ROWS.check(rows, name)
    keys = [key for key, shape in shapes.items() if shape[0] == rows]

    def read(positions: list[int]) -> list[Cells]:
        for at in positions:
            limits.STATE_COLUMNS.check(int(np.prod(shapes[keys[at]][1:])), name)
        with h5py.File(path) as file:
            return [_cells(file[keys[at]][()].reshape(rows, -1)) for at in positions]

    origin = Origin(name, lambda row: f"entry {row} (counting from 0)")
    return Sheet(origin, [key.replace("/", "_") for key in keys], read)


def _cells(matrix: np.ndarray) -> Cells:
    items = pa.array(matrix.astype(matrix.dtype.newbyteorder("="), copy=False).ravel())
    return items if matrix.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(items, matrix.shape[1])
