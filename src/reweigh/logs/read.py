"""From a user's source and targets to a checked `Log`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from reweigh.episodes.arrays import Ints
from reweigh.episodes.columns import Column
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, Target
from reweigh.errors import InputError
from reweigh.logs import features, labels, ordering, probabilities
from reweigh.logs.forms import Source, Targets
from reweigh.logs.headers import ROLES, VECTORS, ColumnMap, Headers, assign_roles, checked_mapping
from reweigh.logs.policies import Choices, Policy, continuous_targets, discrete_targets
from reweigh.logs.target_columns import from_columns, require_target
from reweigh.logs.target_table import from_table
from reweigh.tables import limits, numerals
from reweigh.tables.sheet import Field, Sheet
from reweigh.tables.sources import is_table, open_sheet

COLUMN_PREFIX = "column:"


def read_log(source: Source, *, column: ColumnMap | None = None, target: Targets = None) -> Log:
    """Read and check a log, or raise `InputError`. docs/logs.md describes all three arguments.

    source: a path, "minari:<id>", a pandas DataFrame, a PyArrow Table or a MinariDataset.
    column: our name -> the log's name or names. An empty name says that the log has no such column.
    target: None for the log's own target columns, a table, "column:NAME", a callable, a fitted
        classifier, or a list or dict of these.

    The result may share memory with a DataFrame or Table, which is never written to.
    """
    mapping = checked_mapping(column)
    targets = _named_targets(target)
    sheet = open_sheet(source, [*ROLES, *(name for names in mapping.values() for name in names)], "the log")
    fields, lone_state = _load(sheet, {**sheet.column, **mapping}, targets)
    single = {role: parts[0] for role, parts in fields.items()}
    reward = numerals.floats(single["reward"])
    order = ordering.find_order(single, len(reward))
    truncated = ordering.cut_short(single, order)
    state = features.read_state(fields.get("state", ()), lone=lone_state)
    policies = {name: _policy(name, form, fields, state) for name, form in targets.items()}
    action, evaluated = _actions_and_targets(fields, policies, sheet.continuous)
    behavior = probabilities.logged_likelihoods(single, "behavior", discrete=action[0].labels is not None)
    log = Log(order.layout, state, action, reward, tuple(evaluated), behavior, truncated)
    return log if order.rows is None else _reordered(log, order.rows)


def _named_targets(target: object) -> dict[str, object]:
    if isinstance(target, Mapping):
        pairs = [(str(name), form) for name, form in target.items()]
    else:
        forms = target if isinstance(target, list | tuple) else [target]
        pairs = [(_default_name(form), form) for form in forms]
    named: dict[str, object] = {}
    for name, form in pairs or [("target", None)]:
        if not (form is None or is_table(form) or callable(form) or hasattr(form, "fit")):
            raise InputError(
                f"target '{name}': a {type(form).__name__} is not a policy. Pass a table of state, action "
                "and prob, 'column:NAME', a function or a fitted classifier."
            )
        candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(pairs) + 2))
        named[next(candidate for candidate in candidates if candidate not in named)] = form
    return named


def _column_name(form: object) -> str | None:
    return form.removeprefix(COLUMN_PREFIX) if isinstance(form, str) and form.startswith(COLUMN_PREFIX) else None


def _default_name(form: object) -> str:
    if isinstance(form, str | os.PathLike):
        return _column_name(form) or Path(os.fspath(form).removesuffix(".gz")).stem
    return "target"


def _load(
    sheet: Sheet, mapping: Mapping[str, Sequence[str]], targets: Mapping[str, object]
) -> tuple[dict[str, list[Field]], bool]:
    """Each role's columns, and whether one column stands for the whole state."""
    headers = Headers(sheet)
    extra = {}
    for name in (name for name in map(_column_name, targets.values()) if name is not None):
        if not (found := headers.named(name)):
            raise headers.missing(name, f"Correct it: --target {COLUMN_PREFIX}{{}}.")
        extra[COLUMN_PREFIX + name] = found
        headers.taken.update(found)
    own_target = any(form is None for form in targets.values())
    roles = assign_roles(headers, mapping, targets=own_target) | extra
    if own_target:
        require_target(headers, roles)
    limits.STATE_COLUMNS.check(len(roles.get("state", ())), sheet.origin.name)
    loaded = sheet.load({at for positions in roles.values() for at in positions})
    fields = {role: [part for at in positions for part in loaded[at]] for role, positions in roles.items()}
    for role, parts in fields.items():
        if not parts or (len(parts) > 1 and role not in VECTORS):
            name = headers.names[roles[role][0]]
            raise sheet.origin.error(f"column '{name}' holds {len(parts)} values a row. Give {role} one.")
    state = fields.get("state", [])
    lone = len(state) == 1 and not state[0].nested and headers.keys[roles["state"][0]] != "state0"
    return fields, lone


def _policy(name: str, form: object, fields: Mapping[str, list[Field]], state: Sequence[Column]) -> Policy:
    if form is None:
        return from_columns(fields)
    if _column_name(form) is not None:
        return Policy(name, None, {"target_prob": fields[str(form)][0]})
    if is_table(form):
        return from_table(form, name, state, fields.get("state", ()), fields["action"])
    from reweigh.logs.target_model import from_model  # imports pandas

    return from_model(form, name, state, fields["action"])


def _actions_and_targets(
    fields: Mapping[str, list[Field]], policies: Mapping[str, Policy], continuous: bool | None
) -> tuple[tuple[Column, ...], list[Target]]:
    parts = fields["action"]
    declared = {type(policy.distribution): policy.source for policy in policies.values()}
    if Normal in declared and Choices in declared:
        raise InputError(
            f"The action is continuous according to {declared[Normal]}, and discrete according to "
            f"{declared[Choices]}. Evaluate them separately."
        )
    if Normal in declared or Choices in declared:
        continuous = Normal in declared
    if continuous is None and (numbers := features.action_numbers(parts)) is not None:
        parts = [replace(part, cells=values) for part, values in zip(parts, numbers, strict=True)]
        fractional = [values for values in numbers if numerals.has_fractions(values)]
        continuous = bool(fractional) and (any(map(features.hardly_repeats, fractional)) or _densities(fields))
    if continuous:
        action = tuple(Column(part.name, numerals.floats(part)) for part in parts)
        return action, continuous_targets(policies, action)
    label, targets = discrete_targets(policies, labels.combined(parts), parts[0])
    return (label,), targets


def _densities(fields: Mapping[str, list[Field]]) -> bool:
    """Whether some logged action's probability is above 1."""
    for role, parts in fields.items():
        is_log = role in ("behavior_logprob", "target_logprob")
        is_plain = role in ("behavior_prob", "target_prob") or role.startswith(COLUMN_PREFIX)
        if (is_log or is_plain) and numerals.unchecked(parts[0]).max() > is_plain + probabilities.NOISE:
            return True
    return False


def _reordered(log: Log, rows: Ints) -> Log:
    targets = []
    for target in log.targets:
        moved = target.take(rows)
        table = moved.distribution
        if isinstance(table, ActionTable) and len(table.probs) == len(rows):
            # A table with a row for each step moves too, so that the order of the file leaves no trace.
            moved = replace(moved, distribution=ActionTable(table.probs[table.index], np.arange(len(rows))))
        targets.append(moved)
    return replace(
        log,
        state=tuple(column.take(rows) for column in log.state),
        action=tuple(column.take(rows) for column in log.action),
        reward=log.reward[rows],
        targets=tuple(targets),
        behavior=log.behavior and log.behavior.take(rows),
    )
