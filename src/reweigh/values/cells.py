"""The cells of like states within which marginalised weights are pooled."""

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, cross, factorize
from reweigh.episodes.contexts import singleton_share
from reweigh.learners.boosting import tree_features
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import quantities, state_inputs
from reweigh.values.base import Problem

# The episodes that a cell should hold at a step, in a small log. With more, cells both grow and multiply.
_EPISODES_A_CELL = 8
_TRAINING_ROWS, _MOST_INPUTS = 20_000, 16


def pooling_cells(problem: Problem, v: Floats, *, drift: bool) -> Groups:
    """Return the states themselves where they fill a table. Otherwise return the leaves of a tree, which tells apart
    the states that differ in value, in their recent weights, or in any feature.
    """
    log, layout = problem.log, problem.log.layout
    if layout.longest == 1:
        return Groups(np.zeros(layout.rows, int), 1)
    steps = Groups(layout.step, layout.longest)
    if (
        not (drift or log.contexts.hardly_repeat())
        and singleton_share(cross([steps, log.contexts.states])) < 1 / _EPISODES_A_CELL
    ):
        return log.contexts.states
    from sklearn.tree import DecisionTreeRegressor

    arriving = np.where(layout.step > 0, np.roll(np.exp(np.minimum(problem.weights.log_ratio(), 2)), 1), 1.0)
    inputs = state_inputs(log, drift=drift)
    rows = Folds.of(log).training[:_TRAINING_ROWS]
    inputs = inputs.only(inputs.relevant(v, rows, _MOST_INPUTS))
    x = tree_features(inputs, v - steps.mean(v)[steps.codes])
    numbers = inputs.take(rows).matrix() / np.sqrt(max(len(inputs.numbers), 1))
    y = np.hstack(
        [
            quantities(len(rows), [x[rows, len(inputs.numbers)], arriving[rows]]).matrix(),
            numbers,
            np.zeros((len(rows), 1)),
        ]
    )
    leaves = max(min(layout.episodes // _EPISODES_A_CELL, 4 * int(layout.episodes**0.5)), 2)
    tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=_EPISODES_A_CELL, random_state=0)
    return factorize(tree.fit(x[rows], y).apply(x))
