"""Features for value models. Q(s, a) = V(s) + A(s, a), where A's features average 0 under the target."""

import numpy as np

from reweigh.episodes.arrays import Floats, Ints
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, Target
from reweigh.learners.radial import RadialBasis

_MOST_ACTIONS = 100


def action_contrasts(log: Log, target: Target, rows: slice, actions: Ints) -> Floats:
    """Functions of the logged action whose mean under the target is exactly 0."""
    distribution = target.distribution
    if isinstance(distribution, ActionTable):
        taken = log.action[0].values[rows, None] == actions
        return np.asarray(taken - distribution.probs[distribution.index[rows, None], actions])
    if isinstance(distribution, Normal):
        z = (log.action_matrix[rows] - distribution.mean[rows]) / distribution.std[rows]
        first, second = distribution.take(rows).moments()
        return np.hstack([z - first, (z * z - second) / np.sqrt(2)]) / 2
    return np.zeros((len(log.reward[rows]), 0))


class Basis:
    """Polynomial, step and bump features of the state; and some of them times each action contrast."""

    def __init__(self, log: Log, target: Target, inputs: Floats, width: int, attention: Floats | None = None) -> None:
        self.actions: Ints = np.arange(0)
        if log.discrete:
            counts = np.bincount(log.action[0].values)
            self.actions = np.argsort(-counts, kind="stable")[
                : min(_MOST_ACTIONS, width // 2, np.count_nonzero(counts))
            ]
            self.actions = self.actions[len(self.actions) == 2 :]
        contrasts = action_contrasts(log, target, slice(1), self.actions).shape[1]
        variables = inputs.shape[1]
        self.knots = np.unique(np.quantile(inputs[:, -1], np.linspace(0, 1, 8), method="nearest"))
        self.by_knot = len(self.knots) * variables <= width // 4
        self.products = np.triu_indices(variables if variables * (variables + 1) <= width // 2 else 0)
        self.value_radial = RadialBasis(inputs, max(width // 3, 2), attention)
        room = max(width // 2 // max(contrasts, 1), 1)
        self.advantage_linear = min(variables, room - 1)
        self.advantage_radial = RadialBasis(inputs, min(max(room - 1 - variables, 1), 50), attention)
        self.advantage_width = room

    def __call__(self, log: Log, target: Target, rows: slice, inputs: Floats) -> tuple[Floats, int]:
        """The features, and how many of the first belong to V."""
        hats = np.column_stack([np.interp(inputs[:, -1], self.knots, unit) for unit in np.eye(len(self.knots))])
        parts = [10 * hats, inputs, inputs[:, self.products[0]] * inputs[:, self.products[1]] / 3]
        if self.by_knot and len(self.knots) > 1:
            parts.append((hats[:, :, None] * inputs[:, None, :-1]).reshape(len(inputs), -1))
        parts.append(self.value_radial(inputs))
        value_width = sum(part.shape[1] for part in parts)
        contrasts = action_contrasts(log, target, rows, self.actions)
        if contrasts.size:
            constant = np.full((len(inputs), 1), 3.0)
            scales = np.hstack([constant, inputs[:, : self.advantage_linear], self.advantage_radial(inputs)])
            parts += [scales[:, : self.advantage_width] * contrast[:, None] for contrast in contrasts.T]
        return np.hstack(parts), value_width
