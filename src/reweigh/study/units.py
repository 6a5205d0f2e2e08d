"""What each stored result is, and the key that it is filed under.

A key is a digest of all that the result depends on: settings, code, library versions and its inputs' keys.
A changed result therefore has a new name, and can never be mistaken for the old one.
"""

import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from reweigh.errors import InputError
from reweigh.logs.files import source_files
from reweigh.study import schema
from reweigh.study.config import DomainPlan
from reweigh.study.grid import Line
from reweigh.study.sources import code, file_digest, text_digest

TRAINER = "reweigh.domains.robots.domain:train_policies"
_TRAINING_ONLY = ("hidden", "iterations", "kl")


class Unit(NamedTuple):
    """`sources` are the files that it depends on, with their digests."""

    key: str
    spec: dict[str, Any]
    sources: dict[str, str]


def unit(spec: dict[str, Any], entries: list[str], *parents: Unit) -> Unit:
    codes = [code(entry) for entry in entries]
    key = text_digest(json.dumps([spec, [each.digest for each in codes], [p.key for p in parents]], sort_keys=True))
    return Unit(key, spec, {name: digest for each in codes for name, digest in each.files.items()})


class DomainUnits:
    def __init__(self, domain: DomainPlan, environment: str) -> None:
        self.domain, kind, settings = domain, domain.kind, domain.settings
        self.gamma = settings.get("gamma", 1.0)
        self.tabular = kind.discrete is True and domain.name in schema.BUILT_IN and not kind.modules
        self.files = {str(path): file_digest(path) for path in _data_files(domain)}
        releases = [version(package) for package in kind.packages]
        self.root = unit({"name": domain.name, "uses": [*releases, *self.files.values(), environment]}, [])
        self.policies = None
        if "robot" in settings:
            training = {name: settings[name] for name in ("robot", "horizon", *_TRAINING_ONLY)}
            self.policies = unit({"domain": training}, ["reweigh.study.simulating:train", TRAINER], self.root)
        self.settings = {name: value for name, value in settings.items() if name not in _TRAINING_ONLY}
        self.data = cache(self._data)
        self.entries = [kind.path, *kind.modules]
        if "env" in settings:
            self.entries += [settings["behavior"], *settings["target"].values()]

    def _simulated(self, stage: str, spec: dict[str, Any]) -> Unit:
        found = unit(spec, [f"reweigh.study.simulating:{stage}", *self.entries], self.policies or self.root)
        return found._replace(sources=found.sources | self.files)

    def truth(self) -> Unit:
        return self._simulated("truth", {"domain": self.settings})

    def _data(self, batch: str) -> Unit:
        """`logged`, and the `second`, `validation` and `on_policy` batches that some methods need."""
        episodes = self.domain.episodes
        return self._simulated(
            "generate",
            {
                "domain": {name: value for name, value in self.settings.items() if name != "truth_episodes"},
                "batch": batch,
                "episodes": -(-episodes // 5) if batch == "validation" else episodes,
                "policy": next(iter(self.settings.get("target", ["target"]))) if batch == "on_policy" else None,
            },
        )

    def fit_batches(self, line: Line) -> list[str]:
        validated = line.method.behavior == "mlp" and self.domain.episodes > 0
        return ["logged"] + ["second"] * (line.fit_on != "same") + ["validation"] * validated

    def fit(self, line: Line) -> Unit | None:
        """None where nothing is fitted, or where `auto` fits as it chooses."""
        if line.method.behavior in (None, "logged", "auto"):
            return None
        plan, counts = line.method.plan(), line.method.behavior == "counts"
        spec = {
            "name": line.fit_name,
            "behavior": plan["behavior"],
            "settings": plan["behavior_settings"]
            | ({"smoothing": 1} if counts and line.fit_on == "independent" else {}),
            "fit_on": line.fit_on,
            "merged": counts and self.tabular,
            "gamma": self.gamma,
        }
        found = unit(spec, ["reweigh.study.fitting:fit", plan["behavior"]], *map(self.data, self.fit_batches(line)))
        return _with_refusals(found, line)

    def estimate(self, line: Line) -> Unit:
        method, fit, plan = line.method, self.fit(line), line.method.plan()
        spec = {
            "name": line.name,
            "plan": plan,
            "source": line.fit_name,
            "batch": "on_policy" if method.estimator == "on_policy" else "logged",
            "merged": line.mergeable and self.tabular,
            "weights_only": line.mergeable,
            "needs_domain": method.estimator == "reg",
            # A user's estimator might change the arrays that it is given, so it shares none.
            "alone": ":" in method.estimator,
            "hide_logged": line.hide_logged,
            "interval": line.interval,
            "gamma": self.gamma,
        }
        if not self.domain.episodes:
            spec["whole"] = "reweigh.study.log_results:log_rows"
        entries = ["reweigh.study.estimating:estimate", *(each.path for each in method.entries().values())]
        entries += [str(spec["whole"])] if "whole" in spec else []
        return _with_refusals(unit(spec, entries, self.data(str(spec["batch"])), *filter(None, [fit])), line)


def at_size(found: Unit, episodes: int) -> Unit:
    return Unit(f"{found.key}-{episodes}", found.spec | {"episodes": episodes}, found.sources)


def _with_refusals(found: Unit, line: Line) -> Unit:
    """What to say if the actions turn out continuous, and if discrete."""
    refusals = []
    for discrete in (False, True):
        try:
            line.method.check_actions(discrete)
            refusals.append("")
        except InputError as error:
            refusals.append(str(error))
    return found._replace(spec=found.spec | {"refusals": refusals})


def _data_files(domain: DomainPlan) -> list[Path]:
    named = list(domain.depends_on)
    if "log" in domain.settings:
        target = domain.settings["target"] or []
        tables = [target] if isinstance(target, str) else target.values() if isinstance(target, dict) else target
        named += [domain.settings["log"], *(table for table in tables if not table.startswith("column:"))]
    return [path for name in named for path in source_files(name)]
