"""A checked study, in which the rules look up their wildcards, and the settings that each stage is given."""

from dataclasses import dataclass, replace
from typing import Any

from reweigh.domains.registry import Kind, Settings
from reweigh.errors import InputError, suggestion
from reweigh.study.grid import Line, spelled


@dataclass(frozen=True)
class Domain:
    """`episodes` is the number generated for each seed, and 0 for a user's log. `blocks` read "first-last"."""

    name: str
    kind: Kind
    settings: Settings
    sources: list[str]
    episodes: int
    blocks: list[str]
    lines: list[Line]
    resources: dict[str, int]
    swept: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        """Return the `{settings}` of its paths: the numbers that the config changes, whatever else it sweeps, and the
        sample's size.
        """
        usual = {name: field.default for name, field in self.kind.settings.model_fields.items()} | self.kind.defaults
        changed = {name: x for name, x in self.settings if name != "truth_episodes" and x != usual[name]}
        swept = {name.partition(".")[0] for name in self.swept}
        parts = [f"{name}-{spelled(x)}".rstrip("-") for name, x in changed.items() if name in swept or _are_numbers(x)]
        return "/".join([*parts, f"episodes-{self.episodes or 'all'}"])

    @property
    def truth_episodes(self) -> int:
        """Return the number of Monte Carlo episodes behind the true value, or 0 where it is exact."""
        return getattr(self.settings, "truth_episodes", 0)

    @property
    def steps(self) -> float:
        """Return a typical episode's length, which grows with a horizon beyond the usual one."""
        usual = self.kind.defaults.get("horizon")
        return self.kind.steps * max(getattr(self.settings, "horizon", 1) / usual if usual else 1, 1)

    @property
    def shards(self) -> int:
        """Return the number of jobs that stream a user's log, or 0 if it is stored and read whole."""
        return getattr(self.settings, "shards", None) or int(bool(getattr(self.settings, "batch_rows", None)))

    @property
    def gamma(self) -> float:
        return getattr(self.settings, "gamma", 1.0)

    @property
    def truth_name(self) -> str:
        return f"rollouts-{self.truth_episodes}" if self.truth_episodes else "exact"

    def merges(self, line: Line, *, fitting: bool = False) -> bool:
        """Return whether this line's fit, or its estimate, reads the distinct episodes with their counts."""
        return self.kind.repeats and (line.behavior.merges if fitting else line.mergeable)

    def simulation(self, *, truth: bool = False) -> dict[str, Any]:
        """Return all that the episodes depend on. Every later stage is given it too, so each knows when it is stale."""
        arguments = self.settings.arguments() | self.kind.fixed
        return {
            "domain": self.name,
            "builder": self.kind.builder,
            "arguments": {name: value for name, value in arguments.items() if truth or name != "truth_episodes"},
            "trainer": self.kind.trainer,
            "training": self.settings.training() | self.kind.fixed,
            "sources": self.sources,
            "episodes": self.episodes,
            "single_precision": self.kind.noisy,
        }

    def fitting(self, line: Line) -> dict[str, Any]:
        """Return the settings of a fit, which are the same for all the estimators that share it."""
        method = replace(line.method, estimator="is", value_model=None, clip=None, parameters={})
        plan = method.plan(self.gamma, self.settings.splitting())
        more = line.behavior.on_independent if line.fit_on == "independent" else {}
        return self.simulation() | {
            "name": line.fit_name,
            "sizes": list(line.sizes),
            "plan": replace(plan, behavior=replace(plan.behavior, settings=plan.behavior.settings | more)).to_dict(),
            "fit_on": line.fit_on,
            "validated": line.behavior.validated,
            "outcomes": line.behavior.draws_rows or line.behavior.plugged_in,
        }

    def sharding(self) -> dict[str, int | None]:
        return {"shards": self.shards, "batch_rows": getattr(self.settings, "batch_rows", None)}

    def estimating(self, line: Line) -> dict[str, Any]:
        return self.simulation() | {
            "name": line.name,
            "sizes": list(line.sizes),
            "plan": line.method.plan(self.gamma, self.settings.splitting()).to_dict(),
            "columns": line.columns(),
            "questions": self.settings.questions(),
            **self.sharding(),
            "interval": line.interval,
            "weights_only": line.mergeable,
            "needs_transitions": line.estimator.needs_transitions,
            "asks_targets": line.estimator.rolls_out and self.settings.targets_act(),
        }


@dataclass(frozen=True)
class Study:
    domains: list[Domain]
    config: dict[str, Any]

    def domain(self, wildcards: Any) -> Domain:
        known = {f"{domain.name}/{domain.folder}": domain for domain in self.domains}
        return known[_checked(f"{wildcards.domain}/{wildcards.settings}", list(known))]

    def line(self, wildcards: Any) -> Line:
        """Return the line of `{method}`, or one of those that use `{fit}`."""
        # Of the lines that share a fit, one that states its resources speaks for all.
        lines = sorted(self.domain(wildcards).lines, key=lambda line: sorted(line.resources.items()))
        fit = wildcards.get("fit")
        known = {f"{line.fit_name if fit else line.name}/sizes-{line.sizes_name}": line for line in lines}
        return known[_checked(f"{fit or wildcards.method}/sizes-{wildcards.sizes}", list(known))]


def _are_numbers(value: object) -> bool:
    return all(isinstance(each, int | float) for each in (value if isinstance(value, list | tuple) else [value]))


def _checked(name: str, known: list[str]) -> str:
    if name not in known:
        raise InputError(f"The config has no '{name}'. {suggestion(name, known)}")
    return name
