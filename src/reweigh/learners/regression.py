"""A cross-fitted stack of regressions on a state and an action: linear models, shrunken tables and boosted trees."""

from typing import Any, NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, Rows, ratio
from reweigh.learners.boosting import MOST_TREE_INPUTS, boosted, predictions, tree_features
from reweigh.learners.folds import FOLDS, Folds
from reweigh.learners.inputs import Inputs
from reweigh.learners.linear import FoldRidge
from reweigh.learners.sharing import shared
from reweigh.learners.stacking import MARGIN, squared_loss_weights

_PENALTIES = (0.3, 3.0, 30.0, 300.0, 3000.0)
# Squares, and products with the action, are used while there are at most this many.
_MOST_PRODUCTS = 150
# Actions get their own intercepts up to this many. Beyond, a shrunken table serves.
_MOST_INDICATORS = 32
# The linear models keep this many inputs, since their memory grows with the square of the number.
_MOST_INPUTS = 500
_BACKFITS = 3
# A table is kept if its groups differ by this many standard errors more than noise explains.
_EVIDENCE = 3.0
_CHUNK = 1 << 12


class Actions(NamedTuple):
    """The actions of some rows: as a label if they are discrete, and any quantities that describe them."""

    label: Groups | None = None
    numbers: tuple[Floats, ...] = ()

    def take(self, rows: Rows) -> "Actions":
        label = self.label and Groups(self.label.codes[rows], self.label.size)
        return Actions(label, tuple(values[rows] for values in self.numbers))


def _design(states: Inputs, actions: Actions, *, curved: bool) -> Floats:
    """Each feature is built as one run of memory."""
    x, a = states.matrix().T, Inputs(states.rows, actions.numbers).matrix().T
    if actions.label is not None and actions.label.size <= _MOST_INDICATORS:
        a = np.vstack([a, np.arange(actions.label.size)[:, None] == actions.label.codes])
    parts = [np.full((1, states.rows), 100, np.float32), x, 3 * a]
    if curved:
        smooth = np.vstack([x, a[: len(actions.numbers)]])
        first, second = np.triu_indices(len(smooth))
        chosen = slice(None) if len(first) <= _MOST_PRODUCTS / 3 else first == second
        parts += [smooth[first[chosen]] * smooth[second[chosen]] / 2] * (len(smooth) <= _MOST_PRODUCTS)
        if len(x) * len(a) <= _MOST_PRODUCTS:
            parts.append((x[:, None] * a).reshape(-1, states.rows))
    return np.vstack(parts, dtype=float).T


def _tables(states: Inputs, actions: Actions, most: int) -> list[Groups]:
    """Return the groupings that may get a table: each label, and each label with the action, up to a size."""
    if (action := actions.label) is None:
        return list(states.labels)
    small = (label for label in states.labels if label.size * action.size <= most)
    pairs = (
        Groups(label.codes.astype(np.int64) * action.size + action.codes, label.size * action.size) for label in small
    )
    return [*states.labels, action, *pairs]


def _shrinkage(groups: Groups, residuals: Floats, weight: Floats) -> float | None:
    """Return the noise's variance over that of the groups' effects, by moments, or None if no effects show."""
    count, total = groups.total(weight), groups.total(residuals * weight)
    rows = float(count.sum())
    filled, between = np.count_nonzero(count), float(ratio(total**2, count).sum())
    noise = max(float(residuals**2 @ weight) - between, 0) / max(rows - int(filled), 1)
    excess = between - filled * noise
    if rows <= filled or excess <= _EVIDENCE * noise * np.sqrt(2 * filled / (1 - filled / rows)):
        return None
    return noise * rows / excess


class _Mixed:
    """Ridge regression with random effects of labels, by backfitting. Each array has a row for each fold's model."""

    def __init__(self, states: Inputs, actions: Actions, y: Floats, folds: Folds, *, curved: bool) -> None:
        self.curved, self._most_cells, rows = curved, 8 * len(y), folds.training
        x = _design(states.take(rows), actions.take(rows), curved=curved)
        ridge = FoldRidge(x, folds.fold[rows], FOLDS, _PENALTIES, folds.weight[rows])
        self.coefficients, self.effects = ridge.coefficients(y[rows, None]), dict[int, Floats]()
        tables = dict(enumerate(_tables(states, actions, self._most_cells)))
        if not tables:
            return
        outside, added = (folds.fold != np.arange(FOLDS)[:, None]) * folds.weight, np.zeros((FOLDS, len(y)))
        for _ in range(_BACKFITS if len(rows) == len(y) else 1):
            residuals = y - added
            residuals -= self._linear(states, actions)
            left = residuals.mean(axis=0)
            for index, groups in tables.items():
                old = self.effects.get(index, np.zeros((FOLDS, groups.size)))
                strength = _shrinkage(groups, left + old.mean(axis=0)[groups.codes], folds.weight)
                if strength is not None:
                    counts = np.array([groups.total(used) for used in outside])
                    sums = np.array([groups.total(part) for part in residuals * outside]) + counts * old
                    self.effects[index] = ratio(sums, counts + strength)
                    change = (self.effects[index] - old).take(groups.codes, axis=1)
                    residuals -= change
                    added += change
                    left = residuals.mean(axis=0)
            tables = {index: tables[index] for index in self.effects}
            if not self.effects:
                return
            self.coefficients = ridge.coefficients((y[rows] - added[:, rows]).T)

    def _linear(self, states: Inputs, actions: Actions) -> Floats:
        chunks = (slice(start, start + _CHUNK) for start in range(0, states.rows, _CHUNK))
        return np.hstack(
            [self.coefficients.T @ _design(states.take(at), actions.take(at), curved=self.curved).T for at in chunks]
        )

    def predict(self, states: Inputs, actions: Actions, fold: Ints) -> Floats:
        result = self._linear(states, actions)[fold, np.arange(states.rows)]
        tables = _tables(states, actions, self._most_cells) if self.effects else []
        return np.asarray(result + sum(effect[fold, tables[index].codes] for index, effect in self.effects.items()))

    def pull(self, states: Inputs, actions: Actions, fold: Ints) -> Floats | int:
        tables = _tables(states, actions, self._most_cells) if self.effects else []
        return sum((each.mean(axis=0) - each)[fold, tables[index].codes] for index, each in self.effects.items())


class Regression:
    """Each row is predicted by models of the other folds, mixed by their out-of-fold squared error."""

    def __init__(self, states: Inputs, actions: Actions, y: Floats, folds: Folds) -> None:
        states = states.only(states.relevant(y, folds.training, _MOST_INPUTS))
        self._states, self._fold, self._root = states, folds.fold, np.sqrt(folds.weight)[:, None]
        self._centre, self._scale = folds.mean(y), float(y.std()) or 1.0
        y = (y - self._centre) / self._scale
        self._mixed = [_Mixed(states, actions, y, folds, curved=curved) for curved in (False, True)]
        self._trees: list[Any] = []
        self._split_on = states.only(states.relevant(y, folds.training, MOST_TREE_INPUTS))
        members = self._smooth(actions)
        self._weights = self._smooth_weights = self._stacked(members, y)
        smooth = members @ self._weights

        def helps(rows: Ints, predicted: Floats) -> bool:
            errors = y[rows] - smooth[rows]
            return folds.clearly_better(errors**2 - (errors - (predicted - smooth[rows]) / 2) ** 2, 1.0, rows)

        if (y - smooth).std() > 1e-4:
            self._trees = boosted(self._all(actions), [members[:, 1], smooth], y, folds, None, helps)
        if self._trees:
            members = self._with_trees(actions, members)
            weights = self._stacked(members, y)
            if folds.clearly_better((y - smooth) ** 2 - (y - members @ weights) ** 2, MARGIN):
                self._weights = weights
        self.flexible = len(self._weights) > len(self._smooth_weights)
        self.fitted = self._centre + self._scale * (members[:, : len(self._weights)] @ self._weights)

    def predict(self, actions: Actions) -> Floats:
        """Return each row's prediction had it taken these actions."""
        members = self._smooth(actions, needed=self._weights[1:3] + self.flexible)
        members = self._with_trees(actions, members) if self.flexible else members
        return np.asarray(self._centre + self._scale * (members @ self._weights[: members.shape[1]]))

    def pull(self, actions: Actions) -> Floats | float:
        """Return how far the tables would move each row's prediction if they were the mean of all the folds'."""
        shares = zip(self._smooth_weights[1:], self._mixed, strict=True)
        return self._scale * sum(share * model.pull(self._states, actions, self._fold) for share, model in shares)

    def _smooth(self, actions: Actions, needed: Any = (True, True)) -> Floats:
        """Return the predictions of the overall mean, of the linear model and of the curved one."""
        zero = np.zeros(len(self._fold))
        models = zip(self._mixed, needed, strict=True)
        return np.column_stack(
            [zero, *(model.predict(self._states, actions, self._fold) if use else zero for model, use in models)]
        )

    def _all(self, actions: Actions) -> Inputs:
        return self._split_on + Inputs(self._states.rows, actions.numbers, (actions.label,) if actions.label else ())

    def _with_trees(self, actions: Actions, members: Floats) -> Floats:
        smooth = members @ self._smooth_weights
        added = predictions(self._trees, tree_features(self._all(actions), members[:, 1], smooth), self._fold)
        return np.column_stack([members, added])

    def _stacked(self, members: Floats, y: Floats) -> Floats:
        residuals = (y[:, None] - members) * self._root
        return squared_loss_weights(residuals.T @ residuals)


@shared
def regress(states: Inputs, actions: Actions, y: Floats, folds: Folds) -> Regression:
    return Regression(states, actions, y, folds)
