"""Dynamic programming on a sparse Markov chain estimated from a log."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reweigh.arrays import Floats, Ints
from reweigh.errors import NoEstimate

# Work and memory that one solution may take: moves × steps, and nodes × steps.
MOST_UPDATES = 2e9
MOST_STORED = 5e7


class TooLarge(NoEstimate):
    def __init__(self, nodes: int, steps: int) -> None:
        super().__init__(
            f"A tabular model of {nodes:,} states over {steps:,} steps is too large to solve. "
            "Use wpdis, or wdr with the value model 'features'."
        )


class Chain:
    """Moves from `source` to `destination` with the given probabilities. The rest of the mass ends."""

    def __init__(self, source: Ints, destination: Ints, probability: Floats, nodes: int, gamma: float) -> None:
        self.moves: Any = csr_array((gamma * probability, (source, destination)), shape=(nodes, nodes))
        self.nodes = nodes

    def values(self, reward: Floats, steps: int, *, each_step: bool = False) -> Floats:
        """The return over `steps` steps, as one row; or V_0 to V_steps, as a row each."""
        if each_step:
            later = np.cumsum(self._sequence(self.moves, reward, steps), axis=0)
            return np.vstack([later[::-1], np.zeros(self.nodes)])
        return self._sum(self.moves, reward, steps)

    def occupancy(self, start: Floats, steps: int, *, each_step: bool = False) -> Floats:
        """Discounted visits to each node: in all, as one row; or at each step, as a row each."""
        forward = self.moves.T.tocsr()
        return self._sequence(forward, start, steps) if each_step else self._sum(forward, start, steps)

    def _sequence(self, matrix: Any, term: Floats, steps: int) -> Floats:
        if steps * self.nodes > MOST_STORED or steps * matrix.nnz > MOST_UPDATES:
            raise TooLarge(self.nodes, steps)
        terms = np.empty((steps, self.nodes))
        for step in range(steps):
            terms[step] = term
            term = matrix @ term
        return terms

    def _sum(self, matrix: Any, term: Floats, steps: int) -> Floats:
        total = np.zeros(self.nodes)
        negligible = 1e-14 * np.abs(term).max()
        for step in range(steps):
            total += term
            term = matrix @ term
            if np.abs(term).max() <= negligible:
                break
            if step * (matrix.nnz + self.nodes) > MOST_UPDATES:
                raise TooLarge(self.nodes, steps)
        return total[None]
