"""Fitting one behavior model to one seed's batches, at one sample size."""

from typing import Any

import numpy as np

from reweigh.behavior.base import Matrix
from reweigh.plugins import load
from reweigh.resampling import Prefixes, join
from reweigh.study.datasets import EPISODES_PER_VALIDATION
from reweigh.study.fits import fit_rows, matrix_rows
from reweigh.weights import Weights


def fit(settings: dict[str, Any], batches: dict[str, Prefixes], size: int, seed: int) -> Any:
    """Return the fit's rows. A network's include its losses and its `is` estimates along its training."""
    training = log = batches["logged"].first(size)
    if settings["fit_on"] != "same":
        second = batches["second"].first(size)
        training = second if settings["fit_on"] == "independent" else join(log, second)
    model = load(settings["behavior"])(**settings["behavior_settings"])
    constants = {"seed": seed, "episodes": log.episodes, "fit": settings["name"]}
    if settings["behavior_name"] != "mlp":
        return fit_rows(settings["behavior_name"], model.fit(training), log, **constants)

    validation = None
    if "validation" in batches:
        validation = batches["validation"].first(max(round(size / EPISODES_PER_VALIDATION), 1))
    returns, estimates = log.returns(settings["arguments"].get("gamma", 1.0)), []

    def record(update: int, partly_fitted: Any) -> None:
        logprob = partly_fitted.logprob(log)
        finals = (Weights(log.layout, target.logprob, logprob).log_final for target in log.targets)
        estimates.append([np.exp(np.minimum(final, 300)) @ returns / len(returns) for final in finals])

    model.fit(training, validation, record)
    names = ["update", "training_loss", "validation_loss", *(f"is:{target.name}" for target in log.targets)]
    curve = Matrix(np.hstack([model.network.curve, estimates]), (), names)
    return matrix_rows(model.parameters(log) | {"curve": curve}, **constants)
