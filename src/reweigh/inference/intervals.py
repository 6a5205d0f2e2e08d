"""Intervals from influence functions, or from a bootstrap over episodes that refits."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats
from reweigh.episodes.weights import Overlap
from reweigh.estimators.base import Estimate, Sample, Unseen, typical


def normal_quantile(confidence: float) -> float:
    """Return the half-width of a standard normal interval."""
    return NormalDist().inv_cdf(min(0.5 + confidence / 2, 1 - 1e-15))


@dataclass(frozen=True)
class Uncertain:
    """A value whose variance is Σ `influence`² + `extra_variance`.

    The influence values belong to episodes or to resamples, so those of two estimates on one log can be paired.
    `below` and `above` bound the bias from what the log does not show. They would be `reach` if it showed nothing.
    That, the `overlap`, the `corrections` and the influence `through_fit` serve to join the batches of a large log.
    """

    value: float
    influence: Floats
    extra_variance: float = 0.0
    below: float = 0.0
    above: float = 0.0
    unseen: Unseen | None = None
    bounds: tuple[float, float] = (-np.inf, np.inf)
    reach: tuple[float, float] = (0.0, 0.0)
    overlap: Overlap | None = None
    corrections: tuple[tuple[float, Floats], ...] = ()
    through_fit: Floats | None = None

    def minus(self, other: "Uncertain") -> "Uncertain":
        return Uncertain(
            self.value - other.value,
            self.influence - other.influence,
            self.extra_variance + other.extra_variance,
            self.below + other.above,
            self.above + other.below,
            self.unseen.minus(other.unseen) if self.unseen and other.unseen else self.unseen,
        )

    def times(self, factor: float) -> "Uncertain":
        below, above = (self.below, self.above)[:: -1 if factor < 0 else 1]
        return Uncertain(
            factor * self.value,
            factor * self.influence,
            factor**2 * self.extra_variance,
            abs(factor) * below,
            abs(factor) * above,
            self.unseen and self.unseen.times(factor),
        )

    def variance(self) -> float:
        parts = [self.influence, *((self.unseen.unsettled, self.unseen.members) if self.unseen else ())]
        return self.extra_variance + float(sum(part @ part for part in parts))

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return the bounds. With `unseen`, each side imagines half a further row, of typical weight and extreme error.

        For a rare event that is Jeffreys's interval, and in general it approximates the Bayesian bootstrap's.
        """
        variance, imagined, bias, shift = self.extra_variance, (0.0, 0.0), 0.0, 0.0
        if self.unseen is not None:
            unsettled, weights, (lowest, highest), bias, members, shift = self.unseen
            variance += _from_few(members, confidence)
            weight = float(typical(weights))
            variance, imagined = variance + float(unsettled @ unsettled), (-weight * lowest, weight * highest)
        # The second term is rounding, which is all the error that a deterministic problem has.
        down, up = (
            _margin(sign * self.influence, variance, row, confidence) + 1e-11 * abs(self.value)
            for sign, row in zip((-1, 1), imagined, strict=True)
        )
        lower = self.value + shift - down - self.below - max(bias, 0)
        upper = self.value + shift + up + self.above + max(-bias, 0)
        return float(min(max(lower, self.bounds[0]), self.value)), float(max(min(upper, self.bounds[1]), self.value))


def _from_few(members: Floats, confidence: float) -> float:
    """Return their variance, raised as Student's t raises that of so few."""
    from scipy.special import stdtrit

    if not len(members):
        return 0.0
    inflation = stdtrit(len(members) - 1, 0.5 + confidence / 2) / normal_quantile(confidence)
    return float(members @ members * inflation**2)


def _margin(influence: Floats, variance: float, imagined: float, confidence: float) -> float:
    """Return the upper margin by Student's t, with Satterthwaite's degrees of freedom: few if few episodes matter.

    A sample with a long tail on one side errs mostly by lacking that tail, so that side is lengthened by the
    first Cornish–Fisher term (Johnson 1978).
    """
    from scipy.special import stdtrit

    count, largest = len(influence), max(float(np.abs(influence).max()), imagined)
    freedom, skew = max(count - 1.0, 1.0), 0.0
    if largest > 0:
        scaled, row = influence / largest, imagined / largest
        squares = scaled * scaled
        seen = squares.sum()
        total = seen + row**2 / 2
        variance += largest**2 * (seen * count / freedom + row**2 / 2)
        freedom = min(freedom, 2 / max(squares @ squares / total**2 - 1 / count, 1e-12))
        skew = largest * (squares @ scaled + row**3 / 2) / total * (2 * normal_quantile(confidence) ** 2 + 1) / 6
    return float(imagined / 2 + stdtrit(freedom, 0.5 + confidence / 2) * np.sqrt(variance) + max(skew, 0))


def linearised(estimate: Estimate, propensities: Propensities | None) -> Floats | None:
    """Each episode's influence, through the behavior fit too. None where only refitting can tell."""
    if estimate.influence is None:
        return None
    if propensities is None or not propensities.in_sample or estimate.sensitivity is None:
        return estimate.influence()
    if propensities.influence is None:
        return None
    return estimate.influence() - propensities.influence(estimate.sensitivity())


def widened(estimate: Estimate, influence: Floats, sample: Sample, missing: float) -> Uncertain:
    """Allow for the `missing` share of the target's episodes, whose returns may lie anywhere in the logged range."""
    value, returns, variance = estimate.value, sample.returns, float(sample.returns.var())
    extra, overlap = estimate.unseen_variance, estimate.overlap(sample.weights) if estimate.overlap else None
    if overlap is not None:
        # With all weight on one or two episodes, their influence says nothing of the spread between episodes.
        extra += 3 * variance / overlap.ess**3
    assumed = value if estimate.normalised else 0.0
    lowest, highest = float(returns.min()), float(returns.max())
    if estimate.normalised:
        lowest, highest = min(lowest, value - 2 * variance**0.5), max(highest, value + 2 * variance**0.5)
    reach = max(assumed - lowest, 0), max(highest - assumed, 0)
    below, above = missing * reach[0], missing * reach[1]
    if estimate.guess is not None:
        below, above = estimate.guess.below, estimate.guess.above
    corrections = tuple((share, sample.log.units.total(terms)) for share, terms in estimate.corrections)
    return Uncertain(
        value, influence, extra, below, above, estimate.unseen, estimate.bounds, reach, overlap, corrections
    )
