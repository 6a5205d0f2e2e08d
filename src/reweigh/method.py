"""One way to estimate: the independent choices, checked against the catalog."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

from reweigh import catalog
from reweigh.catalog import Entry
from reweigh.errors import InputError, suggestion

STOPPING = ("converged", "validation")
_RANGES = {"history": (0, catalog.MOST_HISTORY), "degree": (1, catalog.MOST_DEGREE), "hidden_layers": (0, 3)}
_DEFAULTS = {"history": 0, "degree": 1, "hidden_layers": 1, "stopping": "converged"}


def entry(role: str, name: Any, known: Mapping[str, Entry]) -> Entry:
    """A built-in name, a user's `module:name`, or in Python the object itself."""
    if not isinstance(name, str) or ":" in name:
        return Entry(name if isinstance(name, str) else "", catalog.OWN_SETTINGS[role])
    if name not in known:
        raise InputError(f"There is no {role.replace('_', ' ')} '{name}'. {suggestion(name, known)}")
    return known[name]


@dataclass(frozen=True)
class Method:
    """A setting that does not apply is None."""

    estimator: Any = "auto"
    behavior: Any = None
    history: int | None = None
    degree: int | None = None
    hidden_layers: int | None = None
    stopping: str | None = None
    value_model: Any = None
    clip: float | None = None

    def entries(self) -> dict[str, Entry]:
        tables = {
            "estimator": catalog.ESTIMATORS | catalog.STUDY_ESTIMATORS,
            "behavior": catalog.BEHAVIORS,
            "value_model": catalog.VALUE_MODELS,
        }
        chosen = {role: getattr(self, role) for role in tables}
        return {role: entry(role, name, tables[role]) for role, name in chosen.items() if name is not None}

    def completed(self) -> tuple[Self, list[str]]:
        """With defaults filled in and settings that do not apply removed; and the names of those."""
        self._check_ranges()
        takes = self.entries()["estimator"].settings
        parts = {role: "auto" for role in ("behavior", "value_model") if role in takes and getattr(self, role) is None}
        method = replace(self, **parts)  # type: ignore[arg-type]
        if "behavior" in takes:
            takes |= method.entries()["behavior"].settings
        unused = [name for name, value in vars(self).items() if value is not None and name not in takes | {"estimator"}]
        changes: dict[str, Any] = dict.fromkeys(unused)
        if method.behavior != "auto":
            changes |= {
                name: value for name, value in _DEFAULTS.items() if name in takes and getattr(self, name) is None
            }
        # No history is what a source without a fit has anyway.
        return replace(method, **changes), [name for name in unused if (name, self.history) != ("history", 0)]

    def check_actions(self, discrete: bool) -> None:
        if refusal := self.refusal(discrete, self.entries()):
            raise InputError(refusal)

    def refusal(self, discrete: bool, roles: Container[str]) -> str:
        """Why the parts in these roles do not suit this kind of action. Empty if they do."""
        kind = "discrete" if discrete else "continuous"
        for role, found in self.entries().items():
            if role in roles and found.actions not in (None, kind):
                table = {"behavior": catalog.BEHAVIORS, "value_model": catalog.VALUE_MODELS}.get(
                    role, catalog.ESTIMATORS
                )
                fitting = ", ".join(name for name, other in table.items() if other.actions in (None, kind))
                return (
                    f"The {role.replace('_', ' ')} '{getattr(self, role)}' is for {found.actions} actions, and these "
                    f"are {kind}. Choose from: {fitting}."
                )
        return ""

    def plan(self) -> dict[str, Any]:
        """Import paths and arguments, in plain types. This is all that the computation needs."""
        entries = self.entries()
        plan = {role: found.path or getattr(self, role) for role, found in entries.items()}
        settings = entries["behavior"].settings if "behavior" in entries else frozenset()
        plan["behavior_name"] = self.behavior if isinstance(self.behavior, str | None) else type(self.behavior).__name__
        plan["behavior_settings"] = {name: getattr(self, name) for name in sorted(settings)}
        return plan | {"clip": self.clip}

    def _check_ranges(self) -> None:
        for name, (lowest, highest) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and lowest <= int(value) <= highest):
                raise InputError(f"{name} must be a whole number from {lowest} to {highest:,}, not {value!r}.")
        if self.stopping not in (None, *STOPPING):
            raise InputError(f"There is no stopping rule '{self.stopping}'. {suggestion(self.stopping, STOPPING)}")
        if self.clip is not None and not (isinstance(self.clip, Real) and 1 <= self.clip < math.inf):
            raise InputError(
                f"clip is the largest weight allowed, so it must be a number of at least 1, not {self.clip!r}."
            )
