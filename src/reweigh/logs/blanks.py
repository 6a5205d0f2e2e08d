"""Blank cells: in a state they are information, and in an outcome they are either 0 or unobserved."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reweigh.episodes.arrays import Bools, Floats
from reweigh.episodes.log import Log
from reweigh.errors import InputError
from reweigh.logs.ordering import Order
from reweigh.tables import numerals
from reweigh.tables.arrow import Arrow, is_text, to_numpy
from reweigh.tables.sheet import Field

MEANINGS = ("zero", "missing")
# A log that has this share of zeros, or of each sign, among its outcomes does not leave zeros blank.
_EVIDENT = 0.1


def present(column: Field, words: str = "") -> Field:
    """Return the column without the cells that are empty, NaN or match `words`. Its `blank` says which they were."""
    cells: Arrow = column.cells
    if isinstance(cells, np.ndarray):
        with np.errstate(all="ignore"):
            if cells.dtype.kind == "f" and np.isnan(cells.sum()):
                column = column.without(np.isnan(cells))
        if not (words and column.value_labels and len(column)):
            return column
        cells = column.named().cells
    elif pa.types.is_temporal(cells.type):
        return column
    text = pc.utf8_trim_whitespace(cells if is_text(cells) else cells.cast("large_string"))
    empty = to_numpy(pc.binary_length(text)) == 0
    return column.without(empty | numerals.matches(text, words) if words else empty)


def outcomes(column: Field, order: Order, cut_short: Bools | None, meaning: str | None) -> tuple[Floats, Bools | None]:
    """Return the rewards, and which of them were not observed, both in the source's order.

    `meaning` is the user's word on what a blank is. Without it, a log that cannot tell is refused.
    """
    if meaning not in (None, *MEANINGS):
        raise InputError(f"blank_reward is 'zero' or 'missing', not {meaning!r}.")
    written = column.blank is None and not isinstance(column.cells, np.ndarray) and is_text(column.cells)
    if written and (values := numerals.plainly_written(column)) is not None:
        column = replace(column, cells=values)
    column = present(column, numerals.UNKNOWN)
    if column.blank is None:
        return numerals.floats(column), None
    reward, missing = np.zeros(len(column.blank)), column.blank.copy()
    whole = Field(column.name, reward, column.origin)
    if missing.all():
        raise whole.error(0, "the cell is blank, and so is every other reward. Name the column that has them.")
    reward[~missing] = known = numerals.floats(column)
    if meaning == "zero":
        return reward, None
    last, lost = np.zeros((2, len(reward)), bool)
    last[order.lasts] = True
    lost[order.lasts] = cut_short is not None and cut_short & (order.layout.lengths > 1)
    if missing[~last].all():
        # The outcome comes at the end.
        missing &= last
    unclear = missing & ~lost & (~last | _could_be_zeros(known, int(np.count_nonzero(missing & ~lost))))
    if meaning is None and unclear.any():
        raise whole.error(
            int(unclear.argmax()),
            "the cell is blank, and the log cannot tell what that means. If nothing was earned there, add "
            "--blank-reward zero. If the outcome was not observed, add --blank-reward missing.",
        )
    # An unobserved outcome gets no weight. A typical value in its place leaves the rewards' range and spread alone.
    reward[missing] = np.quantile(known, 0.5, method="lower")
    return reward, missing if missing.any() else None


def _could_be_zeros(known: Floats, blanks: int) -> bool:
    """Revenue is often left blank where there was none. A change in weight, or a column of 0 and 1, is not."""
    two_sided = min((known < 0).mean(), (known > 0).mean()) >= _EVIDENT and blanks < len(known)
    return not (two_sided or (known == 0).mean() >= _EVIDENT)


def censored_at_first(log: Log, missing: Bools) -> Log:
    """Return the log with each episode censored at its first unobserved reward. `missing` is by row."""
    layout = log.layout
    kept = np.flatnonzero(layout.cumulative(1.0 * missing) - missing == 0)
    lengths = np.bincount(layout.episode[kept])
    log = log.having(unobserved=layout.total(1.0 * missing) > 0)
    if len(kept) == layout.rows:
        return log
    cut = lengths < layout.lengths
    return log.select(slice(None), kept, lengths).having(
        truncated=cut if log.truncated is None else log.truncated | cut
    )
