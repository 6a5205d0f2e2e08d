"""Local features that are never negative and sum to 1."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from reweigh.episodes.arrays import Floats
from reweigh.episodes.streams import stream

_MOST_CENTRES, _ROWS_A_CENTRE, _NEIGHBOURS = 700, 15, 20
_CANDIDATES = 15_000


class Partition:
    """A point is shared among its nearest centres, which are spread over the data as k-means++ spreads them."""

    def __init__(self, x: Floats, count: int | None = None) -> None:
        from sklearn.cluster import kmeans_plusplus

        distinct = np.unique(x, axis=0)
        distinct = distinct[stream("centres").permutation(len(distinct))[:_CANDIDATES]]
        count = min(count or min(_MOST_CENTRES, len(x) // _ROWS_A_CENTRE + 1), len(distinct))
        self._centres = KDTree(kmeans_plusplus(distinct, count, random_state=0, n_local_trials=1)[0])

    def __call__(self, x: Floats) -> Any:
        count = min(_NEIGHBOURS, self._centres.n // 4 + 1)
        # The next centre's distance is the kernel's radius. It is infinite where there is none.
        distance, nearest = self._centres.query(x, count + 1)
        shares = (1 - (distance[:, :count] / distance[:, count:]) ** 2) ** 2 + 1e-9
        shares /= shares.sum(axis=1, keepdims=True)
        edges = np.arange(len(x) + 1) * count
        return csr_array((shares.ravel(), nearest[:, :count].ravel(), edges), (len(x), self._centres.n))
