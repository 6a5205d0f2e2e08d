"""A column of dates, times or numbers, as ranks."""

import warnings

import numpy as np

from reweigh.episodes.arrays import Ints, factorize
from reweigh.tables import numerals
from reweigh.tables.sheet import Field

_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b"
_CURE = "Write times as 2026-04-05 16:45, or go without with --column time="


def time_ranks(column: Field) -> Ints:
    """Return numbers in the order of the times. A time without a zone is taken to be in UTC."""
    if isinstance(column.cells, np.ndarray):
        return factorize(numerals.floats(column) if column.cells.dtype.kind == "f" else column.cells).codes
    codes, spellings = numerals.encode(column)
    if numerals.is_numeral(numerals.tidied(spellings), ".,").all():
        return factorize(numerals.unchecked(column)).codes
    import pandas as pd

    text = pd.Series(spellings.to_pylist())
    times = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
    if times[0].isna().any():
        first, second = (text.str.extract(_DAY_AND_MONTH).astype(float) > 12).to_numpy().T
        if first.any() and second.any():
            column.refuse(second[codes], f"has the month first, and other rows have the day first. {_CURE}")
        orders = [True] if first.any() else [False] if second.any() else [False, True]
        with warnings.catch_warnings(action="ignore"):
            mixed = (pd.to_datetime(text, format="mixed", dayfirst=day, utc=True, errors="coerce") for day in orders)
            times = [times[0].fillna(each) for each in mixed]
    column.refuse(times[0].isna().to_numpy()[codes], f"is not a date, a time or a number. {_CURE}")
    ranks = [each.rank(method="dense", na_option="top").to_numpy(np.int64) for each in times]
    problem = "may have the day or the month first, and the rows' order depends on which."
    column.refuse(((ranks[0] != ranks[-1]) & (times[0] != times[-1]).to_numpy())[codes], f"{problem} {_CURE}")
    return np.asarray(ranks[0][codes])
