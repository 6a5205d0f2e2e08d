"""How a fitted policy is stored: by its parameters, as a table of contexts, or row by row."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from reweigh.arrays import Floats, Ints
from reweigh.behavior.base import Matrix
from reweigh.contexts import Cells, cells, counted, describe_contexts
from reweigh.episodes import Log
from reweigh.propensities import checked_logprob
from reweigh.study.store import decoded, table, to_numpy


def matrix_rows(matrices: Mapping[str, Matrix], **constants: int | str) -> Any:
    """Return one row for each cell, with its row and column by number, and by name where they have one."""
    parts = []
    for name, (values, inputs, outputs) in matrices.items():
        row, column = (index.ravel().astype(np.int32) for index in np.indices(values.shape))
        names = decoded(row, inputs or [""] * max(len(values), 1)), decoded(column, outputs or [""] * values.shape[1])
        columns = {"row": row, "column": column, "input": names[0], "output": names[1]}
        parts.append(table(columns | {"value": values.astype(float).ravel()}, **constants, parameter=name))
    return pa.concat_tables(parts)


def runs(rows: Any, key: str) -> dict[str, Any]:
    """Return the consecutive rows that share each value of a column."""
    found, start = {}, 0
    for name, members in groupby(rows[key].to_pylist()):
        found[name] = rows.slice(start, len(list(members)))
        start += len(found[name])
    return found


def read_matrices(rows: Any) -> dict[str, Floats]:
    parts = runs(rows, "parameter").items()
    return {name: to_numpy(part["value"]).reshape(-1, part["column"][-1].as_py() + 1) for name, part in parts}


def _present(log: Log, pairs: Cells) -> Ints:
    """The pairs that occur. Pairs are numbered in sorted order, so merging episodes leaves their order alone."""
    return np.flatnonzero(counted(log, pairs.pairs, log.copies))


def fit_rows(name: str, model: Any, log: Log, **constants: int | str) -> Any:
    if hasattr(model, "parameters") and hasattr(model, "restore"):
        return matrix_rows(model.parameters(log), **constants)
    if name != "counts":
        columns = {"episode": log.layout.spread(np.arange(log.layout.episodes)), "step": log.layout.step}
        return table(columns | {"logprob": checked_logprob(name, model, log)}, **constants)
    history = model.context[0]
    pairs = cells(log, history)
    if ("described", history) not in log.derived:
        log.derived["described", history] = describe_contexts(log, pairs.contexts.first(), history)
    present = _present(log, pairs)
    context = decoded(pairs.pair_context.codes[present], log.derived["described", history])
    action = decoded(log.action[0].values[pairs.pair_row[present]], log.action_labels)
    return table({"context": context, "action": action, "prob": model.probabilities(log)[present]}, **constants)


def restored_logprob(name: str, model: Any, log: Log, rows: Any) -> Floats:
    """Return the log-probability of each logged action, from one fit's rows. The model takes up its parameters."""
    if "parameter" in rows.column_names:
        return checked_logprob(name, model.restore(read_matrices(rows)), log)
    if name != "counts":
        return to_numpy(rows["logprob"])
    pairs = cells(log, model.context[0])
    by_pair = np.zeros(pairs.pairs.size)
    by_pair[_present(log, pairs)] = np.log(to_numpy(rows["prob"]))
    return by_pair[pairs.pairs.codes]
