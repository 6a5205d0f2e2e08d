"""How a fitted behavior policy is stored: by its parameters, as a table of contexts, or row by row."""

from typing import Any

import numpy as np

from reweigh.arrays import Floats, Ints
from reweigh.contexts import Cells, cells, counted, describe_contexts
from reweigh.episodes import Log
from reweigh.propensities import checked_logprob
from reweigh.study.matrices import matrix_columns, read_matrices
from reweigh.study.store import Coded, Columns, to_numpy


def _present(log: Log, table: Cells) -> Ints:
    """The pairs that occur. Pairs are numbered in sorted order, so merging episodes leaves their order alone."""
    return np.flatnonzero(counted(log, table.pairs, log.copies))


def fit_columns(name: str, model: Any, log: Log) -> Columns:
    if hasattr(model, "parameters") and hasattr(model, "restore"):
        return matrix_columns(model.parameters(log))
    if name != "counts":
        logprob = checked_logprob(name, model, log)
        return {
            "episode": log.layout.spread(np.arange(log.layout.episodes)),
            "step": log.layout.step,
            "logprob": logprob,
        }
    history = model.context[0]
    table = cells(log, history)
    if ("described", history) not in log.derived:
        log.derived["described", history] = describe_contexts(log, table.contexts.first(), history)
    present = _present(log, table)
    rows = table.pair_row[present]
    return {
        "context": Coded(table.pair_context.codes[present], log.derived["described", history]),
        "action": Coded(log.action[0].values[rows], log.action_labels),
        "prob": model.probabilities(log)[present],
    }


def restored_logprob(name: str, model: Any, log: Log, rows: Any) -> Floats:
    """The log-probability of each logged action, from one fit's rows. The model takes up its parameters."""
    if "parameter" in rows.column_names:
        return checked_logprob(name, model.restore(read_matrices(rows)), log)
    if name != "counts":
        return to_numpy(rows["logprob"])
    table = cells(log, model.context[0])
    by_pair = np.zeros(table.pairs.size)
    by_pair[_present(log, table)] = np.log(to_numpy(rows["prob"]))
    return by_pair[table.pairs.codes]
