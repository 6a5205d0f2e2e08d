"""An estimate with what the log cannot show of it, and with its uncertainty."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats
from reweigh.episodes.horizon import shows_logger_value
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Sample
from reweigh.estimators.baselines import mean_return
from reweigh.estimators.uncertainty import RareEvents
from reweigh.inference.overlap import Support, outlasting_share, support
from reweigh.inference.scores import Score

# Past this share of the target's episodes missing from the log, an interval would span most possible returns.
MOST_MISSING = 0.5
# A model's doubt comes in degrees, so more of it still leaves the value of some use.
_MOST_DOUBT = 0.8
# Past this size a number's square overflows.
_LARGEST = 1e150


class Assessment(NamedTuple):
    """`logger` is the mean logged return, paired with the estimate. Both are None where no interval was asked for.

    `uncertain` is also None if the estimate has no interval, and `logger` if the horizon lies beyond the logged steps.
    """

    estimate: Estimate
    rests_on_model: bool
    support: Support = Support(0.0, 0.0)
    missing: float = 0.0
    uncertain: Score | None = None
    logger: Score | None = None


def with_overlap(sample: Sample, estimate: Estimate, *, may_decline: bool) -> Assessment:
    """Return the estimate with the share of the target's episodes that the log lacks. Clipping hides none."""
    found = Support(0.0, 0.0)
    if sample.propensities is not None and sample.log.chances is None:
        found = support(sample)
    own, overlap, by_model = estimate.identification, estimate.weighting.overlap, estimate.provenance.rests_on_model
    measured = own is not None and own.measures_overlap
    if own is not None and measured:
        missing = own.share
    else:
        missing = max(found.missing, overlap(sample.weights.unclipped()).shortfall if overlap else 0.0)
    if missing > (_MOST_DOUBT if by_model and measured else MOST_MISSING) and may_decline:
        raise NoEstimate(_too_little_overlap(missing, found, by_model and measured))
    return Assessment(estimate, by_model, found, missing)


def with_interval(sample: Sample, assessment: Assessment, resampled: Callable[[], Floats]) -> Assessment:
    """`resampled` gives the bootstrap's rows for the estimate and the mean return, where influence cannot be had."""
    found = _with_both(sample, assessment, resampled)
    return found if shows_logger_value(sample.log, sample.gamma) else found._replace(logger=None)


def _with_both(sample: Sample, assessment: Assessment, resampled: Callable[[], Floats]) -> Assessment:
    estimate, logger, source = assessment.estimate, mean_return(sample), sample.propensities
    assert logger.influence is not None
    units = sample.log.units
    sampling, overlap = estimate.sampling, estimate.weighting.overlap
    plain = Score(logger.value, units.total(logger.influence()))
    if sampling.why_no_interval:
        return assessment._replace(logger=plain)
    if sampling.interval is not None:
        sides = estimate.value - sampling.interval[0], sampling.interval[1] - estimate.value
        own = Score(estimate.value, np.zeros(units.size), identification=sides, bounds=sampling.interval)
        return assessment._replace(uncertain=own, logger=plain)
    influence = linearised(estimate, source)
    influence, logger_influence = resampled() if influence is None else (units.total(influence), plain.influence)
    extra = sampling.extra_variance
    if source is not None and source.cross_fitted and overlap is not None:
        extra += float(influence @ influence)
    if max(np.abs(influence).max(), np.abs(sample.returns).max()) > _LARGEST:
        raise NoEstimate("The returns are too large for their variance to be a number. Rescale the rewards.")
    unknown, value, variance = assessment.missing, estimate.value, float(sample.returns.var())
    if overlap is not None:
        clipped = overlap(sample.weights).shortfall if sample.weights.clip else 0.0
        unknown = min(max(unknown, clipped) + outlasting_share(sample), 1)
        extra += 3 * variance / overlap(sample.weights).ess ** 3
    assumed, lowest, highest = 0.0, float(sample.returns.min()), float(sample.returns.max())
    if estimate.weighting.normalised:
        assumed, lowest, highest = (
            value,
            min(lowest, value - 2 * variance**0.5),
            max(highest, value + 2 * variance**0.5),
        )
    sides = unknown * max(assumed - lowest, 0), unknown * max(highest - assumed, 0)
    if estimate.identification is not None:
        sides = estimate.identification.below, estimate.identification.above
    checks = {name: each._replace(influence=units.total(each.influence)) for name, each in estimate.bias_checks.items()}
    score = Score(
        value, influence, extra, sampling.rare_events, sampling.members, checks, sides, estimate.extent.bounds
    )
    layout = sample.log.layout
    rare = sampling.rare_events and RareEvents(
        sample.gamma**layout.step * layout.spread(sample.log.start_weights) / sample.log.episodes, (0, 0)
    )
    return assessment._replace(uncertain=score, logger=Score(logger.value, logger_influence, rare_events=rare))


def linearised(estimate: Estimate, propensities: Propensities | None) -> Floats | None:
    """Each episode's influence, through the behavior fit too. None where only refitting can tell."""
    if estimate.influence is None:
        return None
    if propensities is None or not propensities.in_sample or estimate.sensitivity is None:
        return estimate.influence()
    if propensities.influence is None:
        return None
    return estimate.influence() - propensities.influence(estimate.sensitivity())


def _too_little_overlap(missing: float, found: Support, modelled: bool) -> str:
    if modelled:
        cause = "it reaches states, or takes actions there, that lie far from every logged one"
    elif found.missing < missing / 2 and not found.states:
        cause = "the two policies drift too far apart over an episode for any logged one to stand for the target"
    else:
        where = f" (most of all in: {'; '.join(found.states)})" if found.states else ""
        cause = f"it puts {found.unseen:.0%} of its probability on actions that the log never shows there{where}"
    return (
        f"About {missing:.0%} of the target's episodes are unlike any in the log: {cause}. "
        "Log episodes from a policy closer to the target, or evaluate a target closer to the logger."
    )
