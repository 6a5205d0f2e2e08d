"""A target's rule: one SQL expression on the columns of a row, which can do nothing else."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import numpy as np

from reweigh.errors import InputError
from reweigh.logs.blanks import Observed, frame_of
from reweigh.tables.sheet import Cells, quoted

_CLOSED = {"enable_external_access": False, "autoload_known_extensions": False, "lock_configuration": True}
_BEYOND_THE_ROW = {"SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE"}
_CLAUSES = ("modifiers", "where_clause", "group_expressions", "having", "qualify", "sample")
_CHANGING = (
    "select function_name from duckdb_functions() where stability != 'CONSISTENT' or function_type = 'aggregate'"
)


def _error(rule: str, problem: object) -> InputError:
    reason = str(problem).splitlines()[0].rstrip(".")
    return InputError(f"The rule {quoted(rule)}: {reason}. Write one expression on the log's columns, such as x > 2.")


def rule_columns(rule: str) -> list[str]:
    """Return the names that a rule reads, or refuse it."""
    with duckdb.connect(config=dict(_CLOSED)) as database:
        parsed = json.loads(database.execute("select json_serialize_sql(?)", [f"select {rule}"]).fetchall()[0][0])
        if parsed["error"]:
            raise _error(rule, parsed["error_message"])
        query, *others = (statement["node"] for statement in parsed["statements"])
        plain = len(query.get("select_list", ())) == 1 and query["from_table"]["type"] == "EMPTY"
        nodes = list(_nodes(query.get("select_list")))
        if others or not plain or any(map(query.get, _CLAUSES)) or _BEYOND_THE_ROW & {n["class"] for n in nodes}:
            raise _error(rule, "it reaches beyond one value of one row")
        # SQL would read 50k as 50, named k.
        if alias := query["select_list"][0]["alias"]:
            raise _error(rule, f"{quoted(alias)} is left over")
        called = {
            node["function_name"].lower()
            for node in nodes
            if node["class"] == "FUNCTION" and not node.get("is_operator")
        }
        if called and (changing := called & {name for (name,) in database.execute(_CHANGING).fetchall()}):
            raise _error(rule, f"{min(changing)} depends on more than the row")
    names = (".".join(node["column_names"]) for node in nodes if node["class"] == "COLUMN_REF")
    return list({name.lower(): name for name in names}.values())


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)


def rule_values(rule: str, columns: Sequence[Observed], rows: int) -> Cells:
    """Return the value of a rule on each row, given the columns that `rule_columns` names."""
    frame, names = frame_of(columns, np.arange(rows)), rule_columns(rule)
    # The rule may spell a header in its own way, and a frame needs at least one column.
    frame = (frame.set_axis(names, axis=1) if len(names) == len(columns) else frame).assign(**{" ": 0})
    try:
        with duckdb.connect(config=dict(_CLOSED)) as database:
            # Run as a query, as it was checked. DuckDB's SQLExpression cuts short a text that has Unicode spaces.
            query = database.register("log", frame).sql(f"from log select {rule}")
            assert query is not None
            values = query.to_arrow_table().column(0)
    except duckdb.Error as error:
        raise _error(rule, error) from None
    if len(values) != rows:
        raise _error(rule, "it does not give one value a row")
    return values.cast("float64") if "decimal" in str(values.type) else values
