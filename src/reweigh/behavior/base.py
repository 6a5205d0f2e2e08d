"""What a behavior model offers. Only `BehaviorModel` is required, and each further protocol adds one ability."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from reweigh.episodes.arrays import Bools, Floats
from reweigh.episodes.columns import Column
from reweigh.episodes.log import Log
from reweigh.learners.features import Encoder, Feature


@runtime_checkable
class BehaviorModel(Protocol):
    """A conditional distribution of actions. The constructor takes `history`, and only stores settings."""

    def fit(self, log: Log) -> Self: ...

    def logprob(self, log: Log) -> Floats:
        """The log-probability or log density of each row's action."""


class Claims(NamedTuple):
    """Events that a model gives these probabilities, and whether each happened."""

    probability: Floats
    happened: Bools


def top_claims(probs: Floats, log: Log) -> Claims:
    """Return, for each row, the claim that the action which the model finds likeliest is the one taken."""
    return Claims(probs.max(axis=1), probs.argmax(axis=1) == log.action[0].values)


def gaussian_claims(z: Floats) -> Claims:
    """Return, for each standardised residual, the claims that it lies in the central 25%, 55% and 95%."""
    levels = np.array([0.25, 0.55, 0.95])
    bounds = np.array([NormalDist().inv_cdf(0.5 + level / 2) for level in levels])
    return Claims(np.tile(levels, z.size), (np.abs(z).reshape(-1, 1) < bounds).ravel())


class Matrix(NamedTuple):
    """A named parameter, as it is stored: `values[i, j]` belongs to `inputs[i]` and `outputs[j]`."""

    values: Floats
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()


@runtime_checkable
class Differentiable(Protocol):
    """A model whose interval needs no bootstrap."""

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """Return how Σ gradient × logprob moves with the log of each episode's frequency weight in the fit."""


@runtime_checkable
class Calibrated(Protocol):
    """A model whose calibration can be measured."""

    def claims(self, log: Log) -> Claims: ...


@runtime_checkable
class Parametric(Protocol):
    """A model that the study stores by its parameters, and not by each row's probability."""

    def parameters(self, log: Log) -> dict[str, Matrix]: ...

    def restore(self, parameters: dict[str, Floats]) -> Self: ...


@runtime_checkable
class Tabular(Protocol):
    """A model that the study stores as a table of the contexts and actions that occur."""

    def table(self, log: Log) -> tuple[Column, Column, Floats]:
        """Return the context, the action and the probability of each pair."""

    def logprob_from(self, log: Log, probabilities: Floats) -> Floats: ...


def follows(model: object, protocol: Any) -> bool:
    """Return whether the model's class has the protocol's methods. Python caches that, unlike `isinstance` of one."""
    return issubclass(type(model), protocol)


def encoder_matrix(encoder: Encoder, log: Log) -> Matrix:
    values = np.array(encoder.features, dtype=float).reshape(-1, len(Feature._fields))
    return Matrix(values, encoder.names(log), Feature._fields)


def restore_encoder(parameters: dict[str, Floats]) -> Encoder:
    rows = parameters["feature"].tolist() if "feature" in parameters else []
    return Encoder([Feature(int(a), int(b), int(c), int(d), centre, scale) for a, b, c, d, centre, scale in rows])
