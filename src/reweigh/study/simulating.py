"""The stages that run a simulator: training policies, generating episodes, and finding true values."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reweigh.behavior.base import Matrix
from reweigh.plugins import load
from reweigh.streams import stream
from reweigh.study import datasets, store
from reweigh.study.matrices import matrix_columns, read_matrices, runs, stacked
from reweigh.study.store import Coded, Columns, Stored


def build_domain(job: dict[str, Any]) -> Any:
    settings = job["settings"]["domain"]
    if "policies" in job["inputs"]:
        table = Stored(job["inputs"]["policies"]).table()
        policies = {name: read_matrices(table[rows]) for name, rows in runs(table["policy"].to_pylist())}
        settings = settings | {"policies": policies}
    return load(job["builder"])(**settings)


def train(job: dict[str, Any], output: Path) -> None:
    parts = []
    for name, arrays in load(job["builder"])(stream(job["domain"], "training"), **job["settings"]["domain"]).items():
        columns = matrix_columns({parameter: Matrix(values) for parameter, values in arrays.items()})
        parts.append({"policy": Coded(np.zeros(len(columns["value"]), int), [name]), **columns})
    store.write(output, iter([stacked(parts)]), store.provenance(job))


def generate(job: dict[str, Any], output: Path) -> None:
    domain, settings, metadata = build_domain(job), job["settings"], store.provenance(job)

    def seeds() -> Iterator[Columns]:
        for seed in store.seeds(job):
            rng = stream(job["domain"], settings["batch"], seed)
            log = domain.generate(settings["episodes"], rng, settings["policy"])
            if settings["batch"] != "logged":
                # No value model is fitted to the other batches, and the target's distribution is bulky.
                log = replace(log, targets=tuple(replace(target, distribution=None) for target in log.targets))
            metadata.setdefault("log", datasets.describe(log))
            yield datasets.to_columns(log, seed)

    store.write(output, seeds(), metadata)


def truth(job: dict[str, Any], output: Path) -> None:
    truths = build_domain(job).truth(stream(job["domain"], "truth"))
    columns = dict(zip(("truth", "truth_error", "kl"), np.array(list(truths.values())).T, strict=True))
    store.write(output, iter([{"target": store.texts(list(truths)), **columns}]), store.provenance(job))
