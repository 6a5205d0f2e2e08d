"""The stage that estimates, for a block of seeds. Methods that share weights share one pass over the data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reweigh.episodes import Log, Target
from reweigh.errors import NoEstimate
from reweigh.estimators.sample import Sample, Values
from reweigh.plugins import load
from reweigh.propensities import Propensities, from_model
from reweigh.recipe import Recipe
from reweigh.study import store
from reweigh.study.datasets import read_seed
from reweigh.study.fits import restored_logprob
from reweigh.study.fitting import check_actions
from reweigh.study.prefixes import Prefixes
from reweigh.study.simulating import build_domain
from reweigh.study.store import Columns, Stored

Row = dict[str, Any]
_BLANK: Row = dict.fromkeys(("value", "lower", "upper", "ess"), np.nan) | {"chosen": "", "note": ""}
_FIT_COLUMNS = {"parameter", "column", "value", "prob", "logprob"}


class _Block:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.files = {name: Stored(path) for name, path in job["inputs"].items()}
        self.recipes = {key: Recipe(unit["plan"], unit["gamma"]) for key, unit in job["units"].items()}
        self.distributions = not all(unit["weights_only"] for unit in job["units"].values())

    @cached_property
    def domain(self) -> Any:
        return build_domain(self.job)


class _Seed:
    def __init__(self, block: _Block, seed: int) -> None:
        self.block, self.seed = block, seed
        self.batch = cache(self._read_batch)
        self.fit_rows = cache(self._read_fits)
        # What the methods at one sample size share. Units come in order of size.
        self.shared: dict[Any, Any] = {}
        self.size = -1

    def _read_batch(self, batch: str) -> Prefixes:
        return Prefixes(read_seed(self.block.files[batch], self.seed, distributions=self.block.distributions))

    def _read_fits(self, name: str) -> Any:
        file = self.block.files[name]
        return file.seed(self.seed, [column for column in file.names if column in _FIT_COLUMNS])

    def rows(self, key: str, unit: dict[str, Any]) -> Iterator[Row]:
        if unit["episodes"] != self.size:
            self.shared, self.size = {}, unit["episodes"]
        recipe, log = (
            self.block.recipes[key],
            self.batch(unit["batch"]).first(unit["episodes"], unit["merged"]),
        )
        check_actions(unit, log)
        log = replace(log, behavior_logprob=None) if unit["hide_logged"] else log
        common = _BLANK | {"episodes": log.episodes, "method": unit["name"]}
        source = unit["source"], unit["batch"], unit["merged"]
        try:
            if source not in self.shared:
                self.shared[source] = self._propensities(unit, recipe, log)
            if "whole" in unit:
                yield from (common | row for row in load(unit["whole"])(log, recipe, unit["name"], self.shared[source]))
                return
        except NoEstimate as reason:
            yield from (common | {"target": target.name, "note": str(reason)} for target in log.targets)
            return
        for target in log.targets:
            kind = source, target.name, recipe.value_model, recipe.clip, unit["needs_domain"], unit["alone"] and key
            if kind not in self.shared:
                self.shared[kind] = self._sample(unit, recipe, log, target, self.shared[source])
            yield common | {"target": target.name} | _outcome(recipe, self.shared[kind], unit["interval"])

    def _propensities(self, unit: dict[str, Any], recipe: Recipe, log: Log) -> Propensities | None:
        if not unit["fit"]:
            return recipe.propensities(log)
        file = self.block.job["fit_files"][unit["fit"]]
        span = self.block.files[file].metadata["rows"][str(self.seed)][unit["fit"]]
        if isinstance(span, str):
            raise NoEstimate(span)
        name, model = str(recipe.behavior_name), recipe.make()
        logprob = restored_logprob(name, model, log, self.fit_rows(file)[slice(*span)])
        # A model stored row by row has no parameters to differentiate, so its interval comes from refitting.
        known = model if name == "counts" or hasattr(model, "restore") else None
        return from_model(name, recipe.settings["history"], recipe.make, log, known, logprob)

    def _sample(
        self,
        unit: dict[str, Any],
        recipe: Recipe,
        log: Log,
        target: Target,
        propensities: Propensities | None,
    ) -> Sample:
        sample = recipe.sample(log, target, propensities)
        if unit["needs_domain"]:
            return replace(sample, domain=self.block.domain)
        if not (unit["merged"] and recipe.value_model):
            return sample

        def paper_values(sample: Sample) -> Values:
            """Merged episodes have no order, so the halves are given as counts."""
            if ("values", target.name) not in self.shared:
                first_half = self.batch(unit["batch"]).copies(unit["episodes"] // 2)
                self.shared["values", target.name] = recipe.value_model(sample, first_half)
            values: Values = self.shared["values", target.name]
            return values

        return replace(sample, value_model=paper_values)


def _outcome(recipe: Recipe, sample: Sample, interval: bool) -> Row:
    try:
        if interval:
            estimate, uncertain, *_ = recipe.assess(sample)
            row = dict(zip(("lower", "upper"), uncertain.interval(), strict=True))
        else:
            estimate, row = recipe.estimate(sample), {}
    except NoEstimate as reason:
        return {"note": str(reason)}
    ess = sample.weights.final_totals.ess[0] if sample.propensities else sample.log.episodes
    return row | {"value": estimate.value, "ess": ess, "chosen": estimate.chosen}


def estimate(job: dict[str, Any], output: Path) -> None:
    block = _Block(job)
    rows: list[Row] = []
    for number in store.seeds(job):
        seed = _Seed(block, number)
        rows += [row | {"seed": number} for key, unit in job["units"].items() for row in seed.rows(key, unit)]
        # The caches refer back to their seed, which would hold its arrays until the collector ran.
        vars(seed).clear()
    columns: dict[str, Any] = {"domain": store.texts([job["domain"]] * len(rows))}
    for name in ("seed", "episodes", "method", "target", *_BLANK):
        values = [row[name] for row in rows]
        columns[name] = (
            store.texts(values) if isinstance(values[0], str) else np.array(values, float if name in _BLANK else int)
        )
    groups: list[Columns] = [columns]
    store.write(
        output,
        iter(groups),
        store.provenance(job) | {"results": [row["result"] for row in rows if "result" in row]},
    )
