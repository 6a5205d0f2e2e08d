"""What a behavior model offers. Only `fit` and `logprob` are required. It may add:

- `influence(log, gradient)`: how Σ gradient × logprob moves with the log of each episode's multiplicity in the
  fit. This spares the interval a bootstrap.
- `claims(log)`, from which its calibration is measured.
- `parameters(log)` and `restore(parameters)`, so that the study stores these and not each row's probability.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, Protocol, Self

import numpy as np

from reweigh.arrays import Bools, Floats, Ints
from reweigh.episodes import Log
from reweigh.features import Encoder, Feature
from reweigh.streams import stream

# Iterative fits see at most this many numbers, and this many rows, drawn at random.
MOST_CELLS = 2e7
MOST_ROWS = 500_000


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
    """That the likeliest action is taken."""
    return Claims(probs.max(axis=1), probs.argmax(axis=1) == log.action[0].values)


def gaussian_claims(z: Floats) -> Claims:
    """That a standardised residual lies in the central 25%, 55% and 95%."""
    levels = np.array([0.25, 0.55, 0.95])
    bounds = np.array([NormalDist().inv_cdf(0.5 + level / 2) for level in levels])
    return Claims(np.tile(levels, z.size), (np.abs(z).reshape(-1, 1) < bounds).ravel())


class Matrix(NamedTuple):
    """A named parameter, as it is stored: `values[i, j]` belongs to `inputs[i]` and `outputs[j]`."""

    values: Floats
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()


def encoder_matrix(encoder: Encoder, log: Log) -> Matrix:
    values = np.array(encoder.features, dtype=float).reshape(-1, len(Feature._fields))
    return Matrix(values, encoder.names(log), Feature._fields)


def restore_encoder(parameters: dict[str, Floats]) -> Encoder:
    rows = parameters["feature"].tolist() if "feature" in parameters else []
    return Encoder([Feature(int(a), int(b), int(c), int(d), centre, scale) for a, b, c, d, centre, scale in rows])


def training_rows(log: Log, width: int) -> Ints:
    most = int(min(MOST_ROWS, max(MOST_CELLS / max(width, 1), 10_000)))
    if log.layout.rows <= most:
        return np.arange(log.layout.rows)
    return np.sort(stream("training rows").choice(log.layout.rows, most, replace=False, shuffle=False))
