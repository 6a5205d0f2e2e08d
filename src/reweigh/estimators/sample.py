"""What an estimator is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reweigh.arrays import Floats
from reweigh.episodes import Log, Target
from reweigh.errors import InputError
from reweigh.propensities import Propensities
from reweigh.weights import Estimate, Weights


@dataclass(frozen=True)
class Values:
    """A value model's Q_t(s_t, a_t) and V_t(s_t) for every row.

    `direct` is the model's own estimate, where it has a better one than the mean of V_0.
    `copies` restricts the estimate to the episodes that the model was not fitted on.
    `noise_share` is the part of the held-out errors' variance that comes from the fit's own sampling noise.
    """

    q: Floats
    v: Floats
    direct: Callable[[], Estimate] | None = None
    copies: Floats | None = None
    noise_share: float = 0.0


@dataclass(frozen=True)
class Sample:
    """One log and one target, with a source of behavior probabilities. All else is derived on demand."""

    log: Log
    target: Target
    gamma: float
    propensities: Propensities | None = None
    value_model: "Callable[[Sample], Values] | None" = None
    clip: float | None = None
    # The study's domain, for the one estimator that is told the true transitions.
    domain: Any = None

    @cached_property
    def weights(self) -> Weights:
        return self._weights_of(self.log.copies)

    def _weights_of(self, copies: Floats | None) -> Weights:
        if self.propensities is None:
            raise InputError("This estimator needs behavior probabilities. Name a behavior model.")
        return Weights(self.log.layout, self.target.logprob, self.propensities.logprob, copies, self.clip)

    @cached_property
    def returns(self) -> Floats:
        return self.log.returns(self.gamma)

    @cached_property
    def values(self) -> Values:
        if self.value_model is None:
            raise InputError("This estimator needs a value model. Name one with value_model.")
        return self.value_model(self)

    @cached_property
    def errors(self) -> Floats:
        """The value model's one-step errors, R_t + γ V_{t+1} − Q_t."""
        return one_step_errors(self, self.values.q, self.values.v)

    @cached_property
    def held_out_weights(self) -> Weights:
        return self.weights if self.values.copies is None else self._weights_of(self.values.copies)


def one_step_errors(sample: Sample, q: Floats, v: Floats) -> Floats:
    errors = sample.log.layout.following(v)
    errors *= sample.gamma
    errors += sample.log.reward
    errors -= q
    return errors
