"""Gradient-boosted trees, cross-fitted. They are tried on one fold first, and go on only if they help there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reweigh.episodes.arrays import Bools, Floats, Ints
from reweigh.learners.folds import FOLDS, Folds
from reweigh.learners.inputs import Inputs
from reweigh.learners.lightgbm_library import load_lightgbm

# Labels with more values than this are left to the tables, whose prediction is among the trees' features.
_MOST_LEVELS = 32
# Trees split on this many quantities at most. The others reach them through the linear model's prediction.
MOST_TREE_INPUTS = 24
_MOST_ROUNDS, _PATIENCE = 200, 5
# The most work for one fit, in trees times rows. Each class has trees of its own.
_MOST_TREE_ROWS = 2e7


def tree_features(inputs: Inputs, *more: Floats) -> Floats:
    """Return the quantities, any further columns, and the codes of small labels."""
    small = (label for label in inputs.labels if label.size <= _MOST_LEVELS)
    columns = [*inputs.numbers, *more, *(label.codes for label in small)]
    return np.array(columns, np.float32).reshape(len(columns), inputs.rows).T


def boosted(
    inputs: Inputs,
    more: Sequence[Floats],
    y: NDArray[Any],
    folds: Folds,
    start: Floats | None,
    helps: Callable[[Ints, Floats], bool],
    classes: int = 0,
) -> list[Any]:
    """Return a model for each fold, or none. `helps` judges the first one's predictions for its held-out rows.

    The trees add to `start`: a prediction, or with `classes` a matrix of logits. It has a row for each training row.
    """
    trial = folds.trial()
    if 2 * len(trial.training) < len(folds.training) and not _boosted(inputs, more, y, trial, start, helps, classes, 1):
        return []
    return _boosted(inputs, more, y, folds, start, helps, classes, FOLDS)


def _boosted(
    inputs: Inputs,
    more: Sequence[Floats],
    y: NDArray[Any],
    folds: Folds,
    start: Floats | None,
    helps: Callable[[Ints, Floats], bool],
    classes: int,
    count: int,
) -> list[Any]:
    lightgbm = load_lightgbm()
    rows = folds.training[: max(int(_MOST_TREE_ROWS / _MOST_ROUNDS / max(classes, 1)), 5000)]
    x, fold = tree_features(inputs.take(rows), *(column[rows] for column in more)), folds.fold[rows]
    if not x.shape[1] or np.bincount(fold, minlength=FOLDS).min() < 4:
        return []
    start = None if start is None else start[: len(rows)]
    settings = {
        **(
            {"objective": "multiclass", "num_class": classes}
            if classes > 2
            else {"objective": "binary" if classes else "l2"}
        ),
        "learning_rate": 0.25,
        "num_leaves": int(np.clip(2 * len(rows) ** 0.25, 4, 31)),
        "min_data_in_leaf": int(np.clip(len(rows) ** 0.5 / 4, 5, 50)),
        "lambda_l2": 1.0,
        # A sharp boundary is found only to within a bin, so the bins are as fine as the features' number allows.
        "max_bin": int(np.clip(4096 // x.shape[1], 63, 2047)),
        "max_cat_to_onehot": 8,
        "min_data_per_group": 10,
        "cat_smooth": 5,
        "cat_l2": 1,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    labelled = list(range(len(inputs.numbers) + len(more), x.shape[1]))
    whole = lightgbm.Dataset(
        x, y[rows], weight=folds.weight[rows], init_score=start, params=settings, categorical_feature=labelled
    ).construct()

    def part(chosen: Bools) -> Any:
        return whole.subset(np.flatnonzero(chosen).tolist())

    stopping = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    first = lightgbm.train(settings, part(fold != 0), _MOST_ROUNDS, [part(fold == 0)], callbacks=stopping)
    added = first.predict(x[fold == 0], raw_score=True, num_threads=1)
    if not helps(rows[fold == 0], added if start is None else added + start[fold == 0]):
        return []
    return [first, *(lightgbm.train(settings, part(fold != index), first.best_iteration) for index in range(1, count))]


def predictions(models: Sequence[Any], x: Floats, fold: Ints) -> Floats:
    """Return what each row's own fold's model adds."""
    parts = [
        model.predict(x[fold == index], raw_score=True, num_threads=1)
        for index, model in enumerate(models)
        if (fold == index).any()
    ]
    result = np.empty((len(x), *parts[0].shape[1:]))
    result[np.argsort(fold, kind="stable")] = np.concatenate(parts)
    return result
