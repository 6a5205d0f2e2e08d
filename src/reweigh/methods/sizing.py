"""Whether a log is streamed, or read whole."""

from os import PathLike
from typing import Any

from reweigh.logs.batches import Batches
from reweigh.methods.plan import Plan
from reweigh.tables.files import locate
from reweigh.tables.parquet_files import parquet_source

# What keeps within 2 GB when it is read whole: this many batches for auto, and these for a sum of weights.
_AUTO_BATCHES, _SUM_BATCHES = 2, 12
# Planning the batches costs more than reading a file of this size.
_SMALL_BYTES = 2_000_000
_BYTES_A_CELL = 50


def batches_of(
    log: object, reading: dict[str, Any], plan: Plan, rows: int | None, horizon: float | None
) -> Batches | None:
    """Return a parquet log's batches, if it is to be streamed. A named model sees all rows for as long as they fit."""
    if not isinstance(log, str | PathLike):
        return None
    path = locate(log, must_exist=False)
    if not rows and path.is_file() and path.stat().st_size < _SMALL_BYTES:
        return None
    source = parquet_source(log)
    batches = Batches.of(source, rows, **reading) if source and source.rows else None
    # Rows without episodes are one run if there is a horizon, and a run cannot be dealt out.
    if batches is None or (batches.key is None and horizon not in (None, 1)):
        return None
    if rows or plan.automatic or plan.sums_exactly:
        return batches if batches.count > (1 if rows else _AUTO_BATCHES if plan.automatic else _SUM_BATCHES) else None
    from psutil import virtual_memory

    needed = _BYTES_A_CELL * batches.source.rows * batches.source.width(batches.columns)
    return batches if needed > virtual_memory().total / 2 else None
