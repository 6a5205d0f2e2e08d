"""The logs of a long column of probabilities, without a second copy of it."""

from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from reweigh.arrays import Floats

LAZY_ROWS = 2_000_000


def logarithms(probabilities: Floats) -> Floats:
    lazy = _Lazy(probabilities)
    return cast(Floats, lazy) if len(probabilities) > LAZY_ROWS else lazy.whole


def difference(first: Floats, second: Floats, rows: Any) -> Floats:
    """`first[rows] - second[rows]`, with one logarithm in place of two where it can."""
    lazy = [x for x in cast(list[object], [first, second]) if isinstance(x, _Lazy)]
    if len(lazy) < 2:
        return np.asarray(first[rows] - second[rows])
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(lazy[0].probabilities[rows] / lazy[1].probabilities[rows]))


class _Lazy(NDArrayOperatorsMixin):
    """Stands for the array of logs. Indexing computes just that part, and any other use all of it, once."""

    def __init__(self, probabilities: Floats) -> None:
        self.probabilities = probabilities

    @cached_property
    def whole(self) -> Floats:
        return self[:]

    def __getitem__(self, rows: Any) -> Floats:
        if "whole" in vars(self):
            return np.asarray(self.whole[rows])
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.probabilities[rows]))

    def __len__(self) -> int:
        return len(self.probabilities)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.whole, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*(x.whole if isinstance(x, _Lazy) else x for x in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.whole, name)
