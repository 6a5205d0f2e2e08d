"""Each reading of a log's columns that a learner may need: as quantities, as labels, and as summaries of the past."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reweigh.episodes.arrays import Floats, Groups, Ints, Rows, factorize, ratio
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import Contexts, once_per_log
from reweigh.episodes.log import Log

# A number may be a label if each of its values has this many rows on average.
_ROWS_A_LABEL = 4
# Far outliers would dominate a linear fit, and be extrapolated wildly from the other folds.
_FURTHEST = 8
# The past enters through the last action, and the count of each action so far, for up to this many actions.
_MOST_COUNTED = 8
# Earlier states enter too, up to this many columns.
_MOST_LAGGED = 32
_GLANCE = 4096


@dataclass(frozen=True)
class Inputs:
    """Standardised quantities and groupings of the same rows. A whole number may stand among both."""

    rows: int
    numbers: tuple[Floats, ...] = ()
    labels: tuple[Groups, ...] = ()

    def __add__(self, other: "Inputs") -> "Inputs":
        return Inputs(self.rows, self.numbers + other.numbers, self.labels + other.labels)

    def take(self, rows: Rows) -> "Inputs":
        labels = tuple(Groups(label.codes[rows], label.size) for label in self.labels)
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Inputs(count, tuple(values[rows] for values in self.numbers), labels)

    def relevant(self, y: NDArray[Any], rows: Ints, count: int) -> list[int]:
        """Return the places of the quantities that, or whose squares, correlate most with y on these rows."""
        if len(self.numbers) <= count:
            return list(range(len(self.numbers)))
        x, centred = self.take(rows).matrix(), (y[rows] - y[rows].mean(axis=0)).reshape(len(rows), -1)
        strength = sum(ratio(((z.T @ centred) ** 2).sum(axis=1), z.var(axis=0)) for z in (x, x * x))
        return sorted(np.argsort(-np.asarray(strength))[:count].tolist())

    def only(self, places: Sequence[int]) -> "Inputs":
        return replace(self, numbers=tuple(self.numbers[place] for place in places))

    def matrix(self) -> Floats:
        return np.array(self.numbers, np.float32).reshape(len(self.numbers), self.rows).T


def quantities(rows: int, columns: Iterable[NDArray[Any]]) -> Inputs:
    """Return those of the columns that vary, standardised."""
    return Inputs(rows, tuple(standardised(values, values) for values in columns if values.min() < values.max()))


def standardised(values: NDArray[Any], like: NDArray[Any]) -> Floats:
    scaled = (values - like.mean(dtype=float)) / (like.std(dtype=float) or 1.0)
    return np.asarray(np.clip(scaled, -_FURTHEST, _FURTHEST), np.float32)


def readings(rows: int, columns: Iterable[Column]) -> Inputs:
    """Return every reading of these columns."""
    inputs = Inputs(rows)
    for column in columns:
        numeric = column.labels is None or column.labels.dtype.kind in "iufb"
        repeats = column.labels is not None or len(np.unique(column.values[:_GLANCE])) < 0.9 * min(rows, _GLANCE)
        groups = factorize(column.values) if repeats else None
        if numeric or (groups is not None and groups.size == 2):
            inputs += quantities(rows, [column.decoded() if numeric else column.values])
        whole = column.labels is not None or (repeats and (column.values % 1 == 0).all())
        # Two values say no more as labels than as a quantity.
        if (
            groups is not None
            and whole
            and 2 < groups.size <= rows / (2 if column.labels is not None else _ROWS_A_LABEL)
        ):
            inputs += Inputs(rows, labels=(groups,))
    return inputs


def state_inputs(log: Log, *, drift: bool = False) -> Inputs:
    """Return the state and the step, and with `drift` each episode's place in the log."""
    inputs = _state_readings(log.contexts)
    return inputs + quantities(inputs.rows, [log.layout.spread(log.places)]) if drift else inputs


@once_per_log
def _state_readings(contexts: Contexts) -> Inputs:
    rows = contexts.layout.rows
    inputs = readings(rows, (*contexts.state, Column("step", contexts.layout.step)))
    together = len(contexts.state) > 1 and not contexts.hardly_repeat()
    return inputs + Inputs(rows, labels=(contexts.states,)) if together else inputs


def history_inputs(log: Log, lags: int) -> Inputs:
    """Return the states, actions and rewards of the last steps, and sums of all the earlier actions and rewards."""
    layout = log.layout
    if log.discrete:
        kinds = np.flatnonzero(np.bincount(log.action_values))
        taken = (
            [(log.action_values == kind) * 1.0 for kind in kinds[len(kinds) == 2 :]]
            if len(kinds) <= _MOST_COUNTED
            else []
        )
    else:
        taken = [column.values - column.values.mean() for column in log.action]
    outcomes = [*taken, log.reward - log.reward.mean()]
    columns = [layout.cumulative(values) - values for values in outcomes] if lags else []
    states = readings(layout.rows, log.state).numbers if lags and len(log.state) <= _MOST_LAGGED else ()
    for lag in range(1, min(lags, layout.longest - 1) + 1):
        earlier = [*outcomes, *(states if lag == 1 or lags > 2 else ())]
        columns += [np.where(layout.step >= lag, np.roll(values, lag), 0.0) for values in earlier]
        columns.append(layout.step >= lag)
    return quantities(layout.rows, columns)
