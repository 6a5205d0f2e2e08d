"""How well a behavior model predicts episodes that it was not fitted on."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from reweigh.arrays import Floats, Ints, factorize
from reweigh.behavior.base import BehaviorModel, Claims
from reweigh.episodes import Log
from reweigh.resampling import folds


class HeldOut(NamedTuple):
    """`calibration_error` is the mean gap between claimed and actual frequency, beyond sampling noise."""

    logprob: Floats
    calibration_error: float | None


def _halves(make: Callable[[], BehaviorModel], log: Log) -> Iterator[tuple[BehaviorModel, Log, Ints]]:
    fold = folds(log, 2)
    halves = [np.flatnonzero(fold == index) for index in range(2)]
    logs = [log.take(half) for half in halves]
    for training, scored, episodes in zip(logs, logs[::-1], halves[::-1], strict=True):
        yield make().fit(training), scored, log.layout.rows_of(episodes)


def held_out(make: Callable[[], BehaviorModel], log: Log, *, calibrate: bool = True) -> HeldOut:
    """Each row's log-probability under a fit to the other half of the episodes."""
    logprob = np.empty(log.layout.rows)
    claims: list[Claims] = []
    for model, scored, rows in _halves(make, log):
        logprob[rows] = model.logprob(scored)
        if calibrate and hasattr(model, "claims"):
            claims.append(model.claims(scored))
    if log.discrete:
        # An action that was logged once is absent from the other half. It is rare, not impossible.
        np.maximum(logprob, -np.log(log.layout.rows), out=logprob)
    return HeldOut(logprob, _calibration_error(*map(np.concatenate, zip(*claims, strict=True))) if claims else None)


def cross_fitted(make: Callable[[], BehaviorModel], log: Log) -> Floats:
    return held_out(make, log, calibrate=False).logprob


def _calibration_error(probability: Floats, happened: Floats) -> float | None:
    if not len(probability):
        return None
    bins = factorize((probability * 10).astype(int))
    gap = np.abs(bins.total(happened - probability))
    noise = np.sqrt(bins.total(probability * (1 - probability)))
    return float(np.maximum(gap - 2 * noise, 0).sum() / len(probability))
