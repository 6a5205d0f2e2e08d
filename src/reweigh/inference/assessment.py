"""An estimate with what the log cannot show of it, and with its uncertainty."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.horizon import shows_logger_value
from reweigh.errors import NoEstimate
from reweigh.estimators.base import Estimate, Sample, Unseen
from reweigh.estimators.baselines import mean_return
from reweigh.inference.intervals import Uncertain, linearised, widened
from reweigh.inference.overlap import Support, outlasting_share, support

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
    uncertain: Uncertain | None = None
    logger: Uncertain | None = None


def with_overlap(sample: Sample, estimate: Estimate, *, may_decline: bool) -> Assessment:
    """Return the estimate with the share of the target's episodes that the log lacks. Clipping hides none."""
    found = Support(0.0, 0.0)
    if sample.propensities is not None and sample.log.chances is None:
        found = support(sample)
    missing = estimate.missing
    if missing is None:
        missing = max(
            found.missing, estimate.overlap(sample.weights.unclipped()).shortfall if estimate.overlap else 0.0
        )
    modelled = estimate.rests_on_model and estimate.missing is not None
    if missing > (_MOST_DOUBT if modelled else MOST_MISSING) and may_decline:
        raise NoEstimate(_too_little_overlap(missing, found, modelled))
    guessed = estimate.guess.share if estimate.guess and estimate.missing is not None else 0.0
    return Assessment(estimate, estimate.rests_on_model, found, max(missing, guessed))


def with_interval(sample: Sample, assessment: Assessment, resampled: Callable[[], Floats]) -> Assessment:
    """`resampled` gives the bootstrap's rows for the estimate and the mean return, where influence cannot be had."""
    found = _with_both(sample, assessment, resampled)
    return found if shows_logger_value(sample.log, sample.gamma) else found._replace(logger=None)


def _with_both(sample: Sample, assessment: Assessment, resampled: Callable[[], Floats]) -> Assessment:
    estimate, logger, source = assessment.estimate, mean_return(sample), sample.propensities
    assert logger.influence is not None
    units = sample.log.units
    if estimate.why_no_interval:
        return assessment._replace(logger=Uncertain(logger.value, units.total(logger.influence())))
    if estimate.interval is not None:
        below, above = estimate.value - estimate.interval[0], estimate.interval[1] - estimate.value
        own = Uncertain(estimate.value, np.zeros(units.size), below=below, above=above, bounds=estimate.interval)
        return assessment._replace(uncertain=own, logger=Uncertain(logger.value, units.total(logger.influence())))
    influence = linearised(estimate, source)
    influence, logger_influence = (
        resampled() if influence is None else map(units.total, (influence, logger.influence()))
    )
    if estimate.unseen is not None:
        parts = [units.total(part) for part in estimate.unseen.unsettled.reshape(-1, len(units.codes))]
        estimate = replace(estimate, unseen=estimate.unseen._replace(unsettled=np.concatenate([[], *parts])))
    if source is not None and source.cross_fitted and estimate.overlap is not None:
        # A named estimator does nothing about a held-out fit's error, which is of the order of its standard error.
        estimate = replace(estimate, unseen_variance=estimate.unseen_variance + float(influence @ influence))
    if max(np.abs(influence).max(), np.abs(sample.returns).max()) > _LARGEST:
        raise NoEstimate("The returns are too large for their variance to be a number. Rescale the rewards.")
    unknown = assessment.missing
    if estimate.overlap is not None:
        # The weight that a clip removes is as unknown as that which the log lacks.
        clipped = estimate.overlap(sample.weights).shortfall if sample.weights.clip else 0.0
        unknown = max(unknown, clipped) + outlasting_share(sample)
    unseen = estimate.unseen and Unseen(
        np.zeros(0),
        sample.gamma**sample.log.layout.step * sample.log.layout.spread(sample.log.start_weights) / sample.log.episodes,
        (0, 0),
        0,
    )
    uncertain = widened(estimate, influence, sample, min(unknown, 1.0))
    if sample.log.is_batch and estimate.normalised and source is not None and source.influence and estimate.influence:
        uncertain = replace(uncertain, through_fit=influence - units.total(estimate.influence()))
    return assessment._replace(uncertain=uncertain, logger=Uncertain(logger.value, logger_influence, unseen=unseen))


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
