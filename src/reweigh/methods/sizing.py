"""Whether a log is streamed, or read whole."""

from typing import Any

from reweigh.logs.batches import Batches
from reweigh.methods.plan import Plan
from reweigh.tables.parquet_files import parquet_source

# What keeps within 2 GB when it is read whole: this many batches for auto, and these for a sum of weights.
_AUTO_BATCHES, _SUM_BATCHES = 2, 12
# Fewer rows are read whole, however wide they are.
_FEW_ROWS = 100_000
_BYTES_A_CELL = 50


def batches_of(
    log: object, reading: dict[str, Any], plan: Plan, rows: int | None, horizon: float | None
) -> Batches | None:
    """Return a parquet log's batches, if it is to be streamed. A named model sees all rows for as long as they fit."""
    source = parquet_source(log)
    if source is None or source.rows <= (rows or _FEW_ROWS):
        return None
    batches = Batches.of(source, rows, **reading)
    # Rows without episodes are one run if there is a horizon, and a run cannot be dealt out.
    if batches is None or (batches.key is None and horizon not in (None, 1)):
        return None
    if rows or plan.automatic or plan.sums_exactly:
        return batches if batches.count > (1 if rows else _AUTO_BATCHES if plan.automatic else _SUM_BATCHES) else None
    from psutil import virtual_memory

    needed = _BYTES_A_CELL * batches.source.rows * batches.source.width(batches.columns)
    return batches if needed > virtual_memory().total / 2 else None
