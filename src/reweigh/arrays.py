"""Array types, and grouping by integer codes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class Groups(NamedTuple):
    """`codes[i]` numbers item i's group, from 0 to `size` - 1 with no gaps."""

    codes: Ints
    size: int

    def total(self, values: NDArray[Any] | None = None) -> Floats:
        """Each group's sum of `values`, or its number of items."""
        return np.bincount(self.codes, values, self.size).astype(float, copy=False)

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.total(values) / self.total()

    def first(self) -> Ints:
        """The position of each group's first item."""
        first = np.empty(self.size, np.intp)
        first[self.codes[::-1]] = np.arange(len(self.codes) - 1, -1, -1)
        return first


def factorize(values: NDArray[Any]) -> Groups:
    """Group equal numbers, in ascending order. Small integers take linear time, and may not be copied."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0:
        span = int(values.max()) + 1
        if span <= 8 * len(values) + 1024:
            present = np.zeros(span, bool)
            present[values] = True
            if present.all():
                return Groups(values, span)
            return Groups((np.cumsum(present) - 1)[values], int(present.sum()))
    distinct, codes = np.unique(values, return_inverse=True)
    return Groups(codes, len(distinct))


def cross(parts: Iterable[Groups]) -> Groups:
    """Group the items that share a group in every part."""
    remaining = iter(parts)
    joint = next(remaining)
    for part in remaining:
        if joint.size == len(joint.codes):
            break
        joint = factorize(joint.codes.astype(np.int64, copy=False) * part.size + part.codes)
    return joint


def ratio(numerator: NDArray[Any], denominator: NDArray[Any] | int, otherwise: Floats | float = 0.0) -> Floats:
    """`numerator / denominator`, and `otherwise` for an empty group."""
    result = np.empty(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)))
    result[...] = otherwise
    np.divide(numerator, denominator, out=result, where=denominator != 0)
    return result
