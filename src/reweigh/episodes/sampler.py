"""Draws from many categorical distributions at once."""

import numpy as np

from reweigh.episodes.arrays import Floats, Ints


class Sampler:
    """Each row of `probs` is one distribution."""

    def __init__(self, probs: Floats) -> None:
        row, self.outcome = np.nonzero(probs)
        cumulative = np.cumsum(probs, axis=1)
        self.certain = len(row) == len(probs) and bool(probs.any(axis=1).all())
        self.edges = row + cumulative[row, self.outcome] / cumulative[row, -1]

    def draw(self, rows: Ints, rng: np.random.Generator) -> Ints:
        if self.certain:
            return self.outcome[rows]
        return self.at(rows, rng.random(len(rows)))

    def at(self, rows: Ints, quantiles: Floats) -> Ints:
        # The margin keeps the sum below the next row's first edge when it is rounded.
        return self.outcome[np.searchsorted(self.edges, rows + quantiles * (1 - 1e-10), "right")]
