"""How a fitted policy is stored: by its parameters, as a table of contexts, or row by row."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from reweigh.behavior.base import BehaviorModel, Matrix, Parametric, Tabular
from reweigh.behavior.propensities import Propensities, checked_logprob, from_model
from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log
from reweigh.errors import NoEstimate
from reweigh.methods.recipe import Recipe
from reweigh.study.store import decoded, table
from reweigh.tables.arrow import to_numpy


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


def fit_rows(name: str, model: BehaviorModel, log: Log, **constants: int | str) -> Any:
    if isinstance(model, Parametric):
        return matrix_rows(model.parameters(log), **constants)
    if isinstance(model, Tabular):
        context, action, prob = model.table(log)
        columns = {"context": decoded(context.values, context.labels), "action": decoded(action.values, action.labels)}
        return table(columns | {"prob": prob}, **constants)
    logprob = checked_logprob(name, model, log)
    return table({"episode": log.layout.episode, "step": log.layout.step, "logprob": logprob}, **constants)


def restored(recipe: Recipe, rows: Any, log: Log) -> Propensities:
    """Return the propensities from one fit's rows, or raise the reason that stands in their place."""
    if isinstance(rows, str):
        raise NoEstimate(rows)
    name, model = str(recipe.plan.behavior_name), recipe.make()
    if isinstance(model, Parametric):
        logprob = checked_logprob(name, model.restore(read_matrices(rows)), log)
    elif isinstance(model, Tabular):
        logprob = model.logprob_from(log, to_numpy(rows["prob"]))
    else:
        logprob = to_numpy(rows["logprob"])
    # A model stored row by row has no parameters to differentiate, so its interval comes from refitting.
    known = model if isinstance(model, Parametric | Tabular) else None
    return from_model(name, recipe.history, recipe.make, log, known, logprob)
