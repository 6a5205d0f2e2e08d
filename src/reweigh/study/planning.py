"""Which jobs make the study, given the results that already exist.

Starting a process costs more than most estimates do. So one job computes all of a block's fits or estimates
that no file holds yet. Adding an estimator adds a job, and leaves the other files alone.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from reweigh.study import costs
from reweigh.study.config import DomainPlan
from reweigh.study.grid import Line
from reweigh.study.jobs import Job
from reweigh.study.sources import text_digest
from reweigh.study.units import TRAINER, DomainUnits, Unit, at_size

RESULTS = Path("results")
Wanted = dict[str, tuple[Unit, Line]]


def held_by(path: Path) -> dict[str, Any]:
    """The units in a stored file. A damaged one is reported here, before any job runs."""
    from reweigh.study.store import Stored

    units: dict[str, Any] = Stored(path).metadata.get("units", {})
    return units


class DomainJobs:
    """`jobs` maps each file that the domain needs to the job that makes it."""

    def __init__(self, domain: DomainPlan, environment: str) -> None:
        self.domain, self.units = domain, DomainUnits(domain, environment)
        self.jobs: dict[str, Job] = {}
        self._trained: dict[str, str] = {}
        if policies := self.units.policies:
            trainer = {"builder": TRAINER} | costs.simulating(domain, 3000)
            self._trained = {"policies": self._simulation("policies", "policies", policies, trainer)}
        if domain.episodes:
            episodes = domain.settings.get("truth_episodes", 0) * len(domain.settings.get("target", "t"))
            self._simulation("truth", "truth", self.units.truth(), costs.simulating(domain, episodes))
        lines = [(line, self.units.fit(line), self.units.estimate(line)) for line in domain.lines]
        for block in domain.blocks:
            self._plan_block(block, lines)

    def _folder(self, stage: str, block: range | None) -> Path:
        folder = RESULTS / stage / self.domain.name
        return folder if block is None else folder / f"seeds-{block[0]}-{block[-1]}"

    def _common(self, block: range | None) -> Job:
        seeds = {} if block is None else {"seeds": [block[0], block[-1]]}
        return {"domain": self.domain.name, "builder": self.domain.kind.path, **seeds}

    def _simulation(self, stage: str, label: str, unit: Unit, more: Job, block: range | None = None) -> str:
        path = self._folder(stage, block) / f"{label}-{unit.key[:12]}.parquet"
        if str(path) not in self.jobs:
            if path.exists():
                held_by(path)
            described = {"settings": unit.spec, "inputs": self._trained, "sources": unit.sources}
            self.jobs[str(path)] = self._common(block) | described | more
        return str(path)

    def _data(self, batch: str, block: range) -> str:
        unit = self.units.data(batch)
        more = costs.simulating(self.domain, unit.spec["episodes"] * len(block))
        return self._simulation("data", batch, unit, more, block)

    def _plan_block(self, block: range, lines: list[tuple[Line, Unit | None, Unit]]) -> None:
        fits: dict[str, Wanted] = {}
        estimates: Wanted = {}
        for line, fit, estimate in lines:
            for size in line.sizes:
                sized_fit = fit and at_size(fit, size)
                if sized_fit:
                    fits.setdefault(line.method.behavior, {})[sized_fit.key] = sized_fit, line
                sized = at_size(estimate, size)
                estimates[sized.key] = (
                    sized._replace(spec=sized.spec | {"fit": sized_fit and sized_fit.key}),
                    line,
                )

        def fit_job(members: Wanted) -> Job:
            batches = [batch for _, line in members.values() for batch in self.units.fit_batches(line)]
            behavior = next(iter(members.values()))[1].method.behavior
            inputs = {batch: self._data(batch, block) for batch in dict.fromkeys(batches)}
            return {"inputs": inputs, "settings": {"behavior": behavior}}

        fit_files: dict[str, str] = {}
        for behavior, wanted in fits.items():
            fit_files |= self._batch("fits", behavior.rpartition(":")[2], block, wanted, fit_job)

        def estimate_job(members: Wanted) -> Job:
            specs = [unit.spec for unit, _ in members.values()]
            used = {spec["fit"]: fit_files[spec["fit"]] for spec in specs if spec["fit"]}
            inputs = {batch: self._data(batch, block) for batch in dict.fromkeys(spec["batch"] for spec in specs)}
            inputs |= {path: path for path in used.values()}
            return {
                "inputs": inputs,
                "fit_files": used,
                "settings": {"domain": self.units.data("logged").spec["domain"]},
            }

        self._batch("estimates", "estimates", block, estimates, estimate_job)

    def _batch(
        self, stage: str, label: str, block: range, wanted: Wanted, describe: Callable[[Wanted], Job]
    ) -> dict[str, str]:
        """Give each unit a file: one that holds it, or one new file for all the rest."""
        folder = self._folder(stage, block)
        homes: dict[str, str] = {}
        for path in sorted(folder.glob(f"{label}-*.parquet")):
            homes = dict.fromkeys(wanted.keys() & held_by(path).keys(), str(path)) | homes
        missing = sorted(wanted.keys() - homes.keys())
        homes |= dict.fromkeys(missing, str(folder / f"{label}-{text_digest(' '.join(missing))[:12]}.parquet"))
        for home in sorted(set(homes.values())):
            # An existing file's job lists only what is still wanted of it, in case it is forced to run again.
            keys = sorted(
                (key for key in wanted if homes[key] == home), key=lambda key: wanted[key][0].spec["episodes"]
            )
            members = {key: wanted[key] for key in keys}
            work = [(line, unit.spec["episodes"]) for unit, line in members.values()]
            self.jobs[home] = {
                **self._common(block),
                **describe(members),
                **costs.computing(self.domain, len(block), work),
                "units": {key: unit.spec for key, (unit, _) in members.items()},
                "sources": {name: digest for unit, _ in members.values() for name, digest in unit.sources.items()},
            }
        return homes
