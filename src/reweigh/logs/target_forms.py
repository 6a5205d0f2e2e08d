"""The targets that a user gives, each under a name."""

import os
from collections.abc import Mapping
from pathlib import Path

from reweigh.errors import InputError
from reweigh.tables.compression import inner_name
from reweigh.tables.sources import is_table
from reweigh.target_kinds import prefixed


def named_targets(target: object) -> dict[str, object]:
    if isinstance(target, Mapping):
        pairs = [(str(name), form) for name, form in target.items()]
    else:
        forms = target if isinstance(target, list | tuple) else [target]
        pairs = [(default_name(form), form) for form in forms]
    named: dict[str, object] = {}
    for name, form in pairs or [("target", None)]:
        if not (form is None or is_table(form) or callable(form) or hasattr(form, "fit") or hasattr(form, "predict")):
            raise InputError(
                f"target '{name}': a {type(form).__name__} is not a policy. Pass a table of state, action and prob, "
                "'always:ACTION', 'action:COLUMN', 'rule:SQL', 'probability:COLUMN', a function or a fitted model."
            )
        candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(pairs) + 2))
        named[next(candidate for candidate in candidates if candidate not in named)] = form
    return named


def default_name(form: object) -> str:
    kind, rest = prefixed(form)
    if kind:
        return f"always {rest}" if kind == "always" else rest.rpartition(":")[2] if kind == "function" else rest
    if not isinstance(form, str | os.PathLike):
        return "target"
    # Spark names the codec before the format, as in policy.snappy.parquet.
    return inner_name(Path(inner_name(Path(form)).stem)).name.removesuffix(".snappy")
