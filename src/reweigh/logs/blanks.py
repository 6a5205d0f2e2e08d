"""Blank cells: in a state they are information, and in an outcome they are either 0 or unobserved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow.compute as pc

from reweigh.episodes.arrays import Bools, Floats, Ints
from reweigh.episodes.columns import Column
from reweigh.logs.ordering import Order
from reweigh.tables import numerals
from reweigh.tables.arrow import is_text, to_numpy
from reweigh.tables.sheet import Field

if TYPE_CHECKING:
    import pandas as pd

# How programs and people write a number that is not known.
UNKNOWN = r"nan|#?n/?a|null|none|<na>|[-?.]"


class Observed(NamedTuple):
    """A column with a typical value in its `blank` cells."""

    column: Column
    blank: Bools | None = None

    def columns(self) -> tuple[Column, ...]:
        """Return the column, and whether each cell was blank."""
        if self.blank is None:
            return (self.column,)
        return self.column, Column(blank_name(self.column.name), self.blank.astype(np.int8), np.array([False, True]))


def blank_name(name: str) -> str:
    return f"{name} is blank"


def present(column: Field, words: str = "") -> Field:
    """Return the column without the cells that are empty, NaN or match `words`. Its `blank` says which they were."""
    cells = column.cells
    if isinstance(cells, np.ndarray):
        with np.errstate(all="ignore"):
            return column.without(np.isnan(cells)) if cells.dtype.kind == "f" and np.isnan(cells.sum()) else column
    text = pc.utf8_trim_whitespace(cells if is_text(cells) else cells.cast("large_string"))
    empty = to_numpy(pc.binary_length(text)) == 0
    return column.without(empty | numerals.matches(text, words) if words else empty)


def filled(column: Column, blank: Bools | None) -> Observed:
    """Return the column of the cells that are present as a column of all rows."""
    if blank is None:
        return Observed(column)
    known = column.values
    typical = np.quantile(known, 0.5, method="lower") if column.labels is None else np.bincount(known).argmax()
    values = np.full(len(blank), typical, known.dtype)
    values[~blank] = known
    return Observed(replace(column, values=values), blank)


def frame_of(state: Sequence[Observed], rows: Ints) -> "pd.DataFrame":
    """Return these rows as the user has them, blanks included."""
    import pandas as pd

    frame = pd.DataFrame({column.name: column.decoded(rows) for column, _ in state}, pd.RangeIndex(len(rows)))
    return frame.assign(**{c.name: frame[c.name].mask(blank[rows]) for c, blank in state if blank is not None})


def outcomes(column: Field, order: Order) -> tuple[Floats, Bools | None]:
    """Return the rewards in the source's order, and which episodes' outcomes were not observed."""
    if column.blank is None and (isinstance(column.cells, np.ndarray) or not is_text(column.cells)):
        column = present(column)
    elif column.blank is not None or (values := numerals.plainly_written(column)) is None:
        column = present(column, UNKNOWN)
    else:
        column = present(replace(column, cells=values))
    if column.blank is None:
        return numerals.floats(column), None
    blank, lasts, reward = column.blank, order.lasts, np.zeros(len(column.blank))
    earlier = np.ones(len(blank), bool)
    earlier[lasts] = False
    if blank.all() or not blank[earlier].all():
        single = np.zeros(len(blank), bool)
        single[lasts[order.layout.lengths == 1]] = not blank.all()
        Field(column.name, reward, column.origin).refuse_blank(blank & ~single)
    reward[~blank] = known = numerals.floats(column)
    # An unobserved outcome gets no weight. A typical value in its place leaves the rewards' range and spread alone.
    reward[lasts[blank[lasts]]] = np.quantile(known, 0.5, method="lower")
    return reward, blank[lasts] if blank[lasts].any() else None
