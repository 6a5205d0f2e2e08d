"""Where the behavior probabilities come from: the log, or a model fitted to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from reweigh.arrays import Floats
from reweigh.behavior.base import BehaviorModel
from reweigh.episodes import Log
from reweigh.errors import InputError, NoEstimate


@dataclass(frozen=True)
class Propensities:
    """Each logged action's log-probability.

    `make` gives a new, unfitted model. A fit `in_sample` moves with the episodes, and the interval must say how:
    `influence` turns an estimate's derivative by `logprob` into each episode's effect through the fit.
    Without it the model is refitted on resamples.
    """

    name: str
    history: int
    logprob: Floats
    make: Callable[[], BehaviorModel] | None = None
    in_sample: bool = False
    influence: Callable[[Floats], Floats] | None = None
    reason: str = ""


def logged(log: Log, reason: str = "") -> Propensities:
    if log.behavior_logprob is None:
        raise InputError(
            "The behavior 'logged' needs a behavior_prob or behavior_logprob column, and the log has none. "
            "Name it with --column behavior_prob=NAME, or use --behavior auto to fit one."
        )
    return Propensities("logged", 0, log.behavior_logprob, reason=reason)


def fitted(name: str, history: int, make: Callable[[], BehaviorModel], log: Log) -> Propensities:
    """Regression importance sampling: fit on the episodes that are to be weighted."""
    model = make().fit(log)
    return from_model(name, history, make, log, model, checked_logprob(name, model, log))


def from_model(
    name: str, history: int, make: Callable[[], BehaviorModel], log: Log, model: object, logprob: Floats
) -> Propensities:
    influence = getattr(model, "influence", None)
    return Propensities(name, history, logprob, make, True, influence and partial(influence, log))


def checked_logprob(name: str, model: BehaviorModel, log: Log) -> Floats:
    logprob = np.asarray(model.logprob(log), dtype=float)
    if logprob.shape != (log.layout.rows,):
        raise InputError(f"The behavior model '{name}' must give one number a row, but gave shape {logprob.shape}.")
    if not np.isfinite(logprob.sum()):
        raise NoEstimate(
            f"The behavior model '{name}' gives probability 0, or no number, to an action that was logged. "
            "Use a model that rules no action out, such as logistic."
        )
    return logprob
