"""One column of a log's states or actions."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from reweigh.episodes.arrays import Floats, Rows, read_only


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or with `labels` integer positions in that array. Some labels may never occur."""

    name: str
    values: NDArray[Any]
    labels: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", read_only(self.values))

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])

    def decoded(self, rows: Rows = slice(None)) -> NDArray[Any]:
        return self.values[rows] if self.labels is None else self.labels[self.values[rows]]


def numbered(name: str, matrix: Floats) -> tuple[Column, ...]:
    return tuple(Column(f"{name}_{index}", values) for index, values in enumerate(matrix.T))


def natural_order(name: str) -> str:
    """Return a key that sorts state_2 before state_10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
