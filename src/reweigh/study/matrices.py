"""Named matrices as rows of (parameter, input, output, value): fitted models and trained policies."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from reweigh.arrays import Floats
from reweigh.behavior.base import Matrix
from reweigh.study.store import Coded, Columns, to_numpy


def matrix_columns(matrices: Mapping[str, Matrix]) -> Columns:
    """Row and column are given by number, and by name where they have one."""
    parts: list[Columns] = []
    for name, (values, inputs, outputs) in matrices.items():
        row, column = (index.ravel().astype(np.int32) for index in np.indices(values.shape))
        parts.append(
            {
                "parameter": Coded(np.zeros(values.size, int), [name]),
                "row": row,
                "column": column,
                "input": Coded(row, inputs or [""] * values.shape[0]),
                "output": Coded(column, outputs or [""] * values.shape[1]),
                "value": values.astype(float).ravel(),
            }
        )
    return stacked(parts)


def read_matrices(table: Any) -> dict[str, Floats]:
    values, columns = to_numpy(table["value"]), to_numpy(table["column"])
    return {
        name: values[rows].reshape(-1, columns[rows][-1] + 1) for name, rows in runs(table["parameter"].to_pylist())
    }


def runs(keys: Sequence[Any]) -> list[tuple[Any, slice]]:
    found, start = [], 0
    for key, members in groupby(keys):
        stop = start + len(list(members))
        found.append((key, slice(start, stop)))
        start = stop
    return found


def stacked(parts: Sequence[Columns]) -> Columns:
    """The parts' rows, one after another. A list of labels that several share is kept once."""
    result: dict[str, Any] = {}
    for name, first in parts[0].items():
        pieces: list[Any] = [part[name] for part in parts]
        if not isinstance(first, Coded):
            result[name] = np.concatenate(pieces)
            continue
        labels: list[Any] = []
        offsets: dict[int, int] = {}
        for piece in pieces:
            if id(piece.labels) not in offsets:
                offsets[id(piece.labels)] = len(labels)
                labels.extend(piece.labels)
        result[name] = Coded(np.concatenate([piece.codes + offsets[id(piece.labels)] for piece in pieces]), labels)
    return result
