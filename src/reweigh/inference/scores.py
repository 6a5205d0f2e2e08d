"""A quantity's score: its value and each independent unit's influence on it, with the three kinds of doubt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from reweigh.episodes.arrays import Floats, Groups
from reweigh.estimators.uncertainty import BiasCheck, RareEvents
from reweigh.inference.intervals import ensemble_variance, margin

# A deterministic problem has no error but rounding, which is at most this share of its value.
_ROUNDING = 1e-11


def estimated_bias(check: BiasCheck) -> float:
    """Return the larger of two readings of a check's move.

    A bias that falls as 1/n is the move itself. A slower one is `factor` times the move, which would magnify its noise,
    so the move's square is then first reduced by what noise alone would give.
    """
    beyond_noise = max(check.move**2 - float(check.influence @ check.influence), 0.0)
    return float(np.sign(check.move) * max(abs(check.move), check.factor * np.sqrt(beyond_noise)))


@dataclass(frozen=True)
class Score:
    """One quantity. With n units, the score of unit i is `value` + n × `influence`[i].

    The units are episodes, clusters, buckets of them or resamples. Two quantities of one log have the same units, so
    their difference is paired. `identification` is how far below and above the value the truth may lie because of
    what the log cannot show, and `bounds` are those that no value can pass. `SamplingError` explains the rest.
    """

    value: float
    influence: Floats
    extra_variance: float = 0.0
    rare_events: RareEvents | None = None
    members: Floats = field(default_factory=lambda: np.zeros(0))
    bias_checks: Mapping[str, BiasCheck] = field(default_factory=dict)
    identification: tuple[float, float] = (0.0, 0.0)
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def times(self, factor: float) -> "Score":
        below, above = self.identification[:: -1 if factor < 0 else 1]
        return Score(
            factor * self.value,
            factor * self.influence,
            factor**2 * self.extra_variance,
            self.rare_events and self.rare_events.times(factor),
            factor * self.members,
            {
                name: BiasCheck(check.factor, factor * check.move, factor * check.influence)
                for name, check in self.bias_checks.items()
            },
            (abs(factor) * below, abs(factor) * above),
        )

    def plus(self, other: "Score") -> "Score":
        """Return the sum. A bias check that one side lacks counts as 0 there."""
        ours, theirs, checks = self.rare_events, other.rare_events, dict(self.bias_checks)
        for name, check in other.bias_checks.items():
            own = checks.get(name)
            scale = check.factor / own.factor if own and own.factor else None
            if own and scale is not None:
                check = BiasCheck(own.factor, own.move + scale * check.move, own.influence + scale * check.influence)
            checks[name] = check
        paired = len(self.members) == len(other.members)
        return Score(
            self.value + other.value,
            self.influence + other.influence,
            self.extra_variance + other.extra_variance,
            ours.minus(theirs.times(-1)) if ours and theirs else ours or theirs,
            self.members + other.members if paired else np.concatenate([self.members, other.members]),
            checks,
            (self.identification[0] + other.identification[0], self.identification[1] + other.identification[1]),
        )

    def minus(self, other: "Score") -> "Score":
        return self.plus(other.times(-1))

    def summed_by(self, units: Groups) -> "Score":
        """Return the same quantity with larger units, such as clusters in the place of episodes."""
        checks = {name: each._replace(influence=units.total(each.influence)) for name, each in self.bias_checks.items()}
        return replace(self, influence=units.total(self.influence), bias_checks=checks)

    def variance(self) -> float:
        return self.extra_variance + float(self.influence @ self.influence + self.members @ self.members)

    def bias_bound(self) -> tuple[float, float]:
        """Return how far below and above the value the truth may lie because of the learners' bias."""
        biases = [estimated_bias(check) for check in self.bias_checks.values()]
        return float(sum(max(bias, 0) for bias in biases)), float(sum(max(-bias, 0) for bias in biases))

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return the bounds that allow for sampling error, the learners' bias and what the log cannot show."""
        variance = self.extra_variance + ensemble_variance(self.members, confidence)
        weight, errors = (self.rare_events.typical_weight, self.rare_events.errors) if self.rare_events else (0, (0, 0))
        down, up = (
            margin(sign * self.influence, variance, sign * weight * error, confidence)
            + bias
            + unidentified
            + _ROUNDING * abs(self.value)
            for sign, error, bias, unidentified in zip(
                (-1, 1), errors, self.bias_bound(), self.identification, strict=True
            )
        )
        lower, upper = max(self.value - down, self.bounds[0]), min(self.value + up, self.bounds[1])
        return float(min(lower, self.value)), float(max(upper, self.value))
