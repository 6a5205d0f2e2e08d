"""A log as columns of a parquet file, in the format that users' logs have, and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from reweigh.arrays import Floats
from reweigh.episodes import ActionTable, Column, Log, Normal, Target
from reweigh.layout import Layout
from reweigh.study.store import Coded, Columns, Stored, to_arrow, to_numpy


def _names(role: str, count: int, labelled: bool) -> list[str]:
    return [role] if count == 1 and labelled else [f"{role}_{index}" for index in range(count)]


def describe(log: Log) -> dict[str, Any]:
    """What `read_seed` needs beside the columns. It is the same for all seeds of a domain."""

    def columns(role: str, found: tuple[Column, ...]) -> dict[str, Any]:
        names = _names(role, len(found), bool(found) and found[0].labels is not None)
        return {name: None if c.labels is None else c.labels.tolist() for name, c in zip(names, found, strict=True)}

    return {
        "state": columns("state", log.state),
        "action": columns("action", log.action),
        "targets": {target.name: type(target.distribution).__name__ for target in log.targets},
        "tables": {target.name: table.probs.tolist() for target in log.targets if (table := _wide_table(target))},
    }


def _wide_table(target: Target) -> ActionTable | None:
    """A table by state with many actions is stored once, and not spread over the rows."""
    table = target.distribution
    if isinstance(table, ActionTable) and table.probs.shape[1] > 50 and len(table.probs) < len(table.index):
        return table
    return None


def _prefix(index: int) -> str:
    return f"policy{index + 1}" if index else "target"


def to_columns(log: Log, seed: int) -> Columns:
    """Episodes are numbered on from the seed before, so that the whole file is one valid log too."""
    layout, described = log.layout, describe(log)
    columns: dict[str, Any] = {
        "seed": np.full(layout.rows, seed, np.int32),
        "episode": layout.spread(np.arange(layout.episodes) + seed * layout.episodes),
        "step": layout.step.astype(np.int32),
    }
    for name, column in zip([*described["state"], *described["action"]], log.state + log.action, strict=True):
        if column.labels is None or _are_positions(column.labels):
            columns[name] = column.values
        else:
            columns[name] = Coded(column.values, column.labels)
    columns["reward"] = log.reward
    if log.truncated is not None:
        columns["truncated"] = np.zeros(layout.rows, bool)
        columns["truncated"][layout.lasts] = log.truncated

    if log.behavior_logprob is not None:
        columns["behavior_logprob"] = log.behavior_logprob[:]
    for index, target in enumerate(log.targets):
        prefix, distribution = _prefix(index), target.distribution
        columns[f"{prefix}_logprob"] = target.logprob[:]
        if isinstance(distribution, Normal):
            for part, matrix in (("mean", distribution.mean), ("std", distribution.std)):
                columns |= {f"{prefix}_{part}_{i}": values for i, values in enumerate(matrix.T)}
        elif table := _wide_table(target):
            columns[f"{prefix}_table_row"] = table.index
        elif isinstance(distribution, ActionTable):
            for label, probs in zip(log.action_labels.tolist(), distribution.probs.T, strict=True):
                columns[f"{prefix}_prob_{label}"] = probs[distribution.index]
    return columns


def _are_positions(labels: Any) -> bool:
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def read_seed(file: Stored, seed: int, *, outcomes: bool = True, distributions: bool = True) -> Log:
    """Without `outcomes` only states and actions are read, which is all that a behavior fit needs."""
    described = file.metadata["log"]
    skipped = ("seed", "episode")
    wanted = [name for name in file.names if name not in skipped and (distributions or not _in_distribution(name))]
    table = file.seed(seed, wanted if outcomes else ["step", *described["state"], *described["action"]])
    layout = Layout(np.diff(np.flatnonzero(to_numpy(table["step"]) == 0), append=len(table)))
    state, action = (tuple(_columns(table, described[role])) for role in ("state", "action"))
    log = Log(layout, state, action, np.broadcast_to(0.0, layout.rows), ())
    if not outcomes:
        return log

    def matrix(prefix: str, suffixes: Any) -> Floats:
        return np.array([to_numpy(table[f"{prefix}_{suffix}"]) for suffix in suffixes]).T

    targets = []
    for index, (name, form) in enumerate(described["targets"].items()):
        prefix = _prefix(index)
        distribution: Normal | ActionTable | None = None
        if distributions and form == "Normal":
            distribution = Normal(*(matrix(f"{prefix}_{part}", range(len(action))) for part in ("mean", "std")))
        elif distributions and name in described["tables"]:
            distribution = ActionTable(np.array(described["tables"][name]), to_numpy(table[f"{prefix}_table_row"]))
        elif distributions and form == "ActionTable":
            distribution = ActionTable(matrix(f"{prefix}_prob", described["action"]["action"]), np.arange(layout.rows))
        targets.append(Target(name, to_numpy(table[f"{prefix}_logprob"]), distribution))
    return replace(
        log,
        reward=to_numpy(table["reward"]),
        targets=tuple(targets),
        behavior_logprob=to_numpy(table["behavior_logprob"]) if "behavior_logprob" in wanted else None,
        truncated=to_numpy(table["truncated"])[layout.lasts] if "truncated" in wanted else None,
    )


def _in_distribution(name: str) -> bool:
    return any(part in name for part in ("_mean_", "_std_", "_prob_"))


def _columns(table: Any, described: dict[str, Any]) -> Iterator[Column]:
    for name, listed in described.items():
        labels = None if listed is None else np.array(listed)
        if labels is None or _are_positions(labels):
            yield Column(name, to_numpy(table[name]), labels)
        else:
            import pyarrow.compute as pc

            known = to_arrow(Coded(np.arange(len(labels)), labels)).cast(table[name].type)
            yield Column(name, to_numpy(pc.index_in(table[name], known)), labels)
