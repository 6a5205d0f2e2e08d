"""The stage that fits one kind of behavior model, for a block of seeds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from reweigh.behavior.base import Matrix
from reweigh.episodes import Log
from reweigh.errors import InputError, NoEstimate
from reweigh.plugins import load
from reweigh.resampling import join
from reweigh.study import store
from reweigh.study.datasets import read_seed
from reweigh.study.fits import fit_columns
from reweigh.study.matrices import matrix_columns, stacked
from reweigh.study.prefixes import Prefixes
from reweigh.study.store import Coded, Columns, Stored
from reweigh.weights import Weights

VALIDATION_SHARE = 0.2


def validation_episodes(episodes: int) -> int:
    return max(round(VALIDATION_SHARE * episodes), 1)


def check_actions(unit: dict[str, Any], log: Log) -> None:
    """What kind of actions a user's log has is not known until it is read."""
    if refusal := unit["refusals"][log.discrete]:
        raise InputError(refusal)


def fit(job: dict[str, Any], output: Path) -> None:
    files = {batch: Stored(path) for batch, path in job["inputs"].items()}
    name = job["settings"]["behavior"]
    # For each seed, where each fit's rows start and stop, or why there is no fit.
    index: dict[int, dict[str, Any]] = {}

    def seeds() -> Iterator[Columns]:
        for seed in store.seeds(job):
            read = {
                batch: read_seed(file, seed, outcomes=name not in ("counts", "gaussian"))
                for batch, file in files.items()
            }
            batches = {batch: Prefixes(log) for batch, log in read.items()}
            parts, stop, index[seed] = [], 0, {}
            for key, unit in job["units"].items():
                check_actions(unit, read["logged"])
                try:
                    columns = _fit_one(name, unit, batches)
                except NoEstimate as reason:
                    index[seed][key] = str(reason)
                    continue
                count = len(list(columns.values())[-1])
                index[seed][key], stop = (stop, stop + count), stop + count
                episodes = np.full(count, unit["episodes"] or read["logged"].episodes, np.int32)
                label = Coded(np.zeros(count, int), [unit["name"]])
                parts.append({"seed": np.full(count, seed, np.int32), "episodes": episodes, "fit": label, **columns})
            if not parts:
                raise NoEstimate(
                    f"No {name} model could be fitted to seed {seed} of {job['domain']}. {index[seed][key]}"
                )
            yield stacked(parts)

    store.write(output, seeds(), store.provenance(job) | {"rows": index})


def _fit_one(name: str, unit: dict[str, Any], batches: dict[str, Prefixes]) -> Columns:
    training = log = batches["logged"].first(unit["episodes"], unit["merged"])
    if unit["fit_on"] != "same":
        second = batches["second"].first(unit["episodes"], unit["merged"])
        training = second if unit["fit_on"] == "independent" else join(log, second)
    model = load(unit["behavior"])(**unit["settings"])
    if name != "mlp":
        return fit_columns(name, model.fit(training), log)

    validation = None
    if "validation" in batches:
        validation = batches["validation"].first(validation_episodes(unit["episodes"]), False)
    returns, estimates = log.returns(unit["gamma"]), []

    def record(update: int, partly_fitted: Any) -> None:
        logprob = partly_fitted.logprob(log)
        finals = (Weights(log.layout, target.logprob, logprob).log_final for target in log.targets)
        estimates.append([np.exp(np.minimum(final, 300)) @ returns / len(returns) for final in finals])

    model.fit(training, validation, record)
    names = ["update", "training_loss", "validation_loss", *(f"is:{target.name}" for target in log.targets)]
    curve = Matrix(np.hstack([model.network.curve, estimates]), (), names)
    return matrix_columns(model.parameters(log) | {"curve": curve})
