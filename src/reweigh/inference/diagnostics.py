"""The checks that come with every estimate, and the sentences that say what to do about them."""

from dataclasses import dataclass, field

from reweigh.behavior.held_out import held_out
from reweigh.behavior.propensities import Propensities
from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.log import Log
from reweigh.episodes.resampling import subsample
from reweigh.errors import InputError, NoEstimate
from reweigh.estimators.base import Sample
from reweigh.inference.assessment import Assessment
from reweigh.inference.logged import CHECKED_ROWS, FEWEST_TO_CHECK, logged_fault
from reweigh.inference.rare_labels import rare_label_warnings

# Below this many, real or effective, a t interval is rough.
_FEW_EPISODES = 30
# The smallest faults that are worth a warning: a calibration error, a gap in log-likelihood for each step, a share of
# the target's probability, and a mean weight's distance from 1.
_MISCALIBRATED, _LIKELIHOOD_GAP, _NOTABLE_SHARE, _OFF_CENTRE, _FAR_ABOVE = 0.03, 0.05, 0.005, 0.2, 3


@dataclass
class LoggerChecks:
    """What holds for every target. Likelihoods are mean logs for one step."""

    held_out_likelihood: float | None = None
    calibration_error: float | None = None
    logged_likelihood: float | None = None
    logged_agree: bool | None = None
    warnings: list[str] = field(default_factory=list)


def check_logger(log: Log, propensities: Propensities | None) -> LoggerChecks:
    checks, some = LoggerChecks(), subsample(log, CHECKED_ROWS)
    _check_episodes(log, checks)
    if propensities is not None and not propensities.is_logged:
        checks.warnings += rare_label_warnings(log)
    if propensities is None or some.layout.episodes < FEWEST_TO_CHECK:
        return checks
    if propensities.tabular and propensities.in_sample and not log.contexts.fill_a_table(propensities.history):
        alone = f"{singleton_share(log.contexts.states):.0%} of rows have a state of their own"
        checks.warnings.append(
            f"The contexts hardly repeat{'' if propensities.history else f' ({alone})'}, so counts give most logged "
            "actions probability 1 and the estimate is biased. Use the behavior auto or logistic, or less history."
        )
    try:
        if propensities.cross_fitted:
            checks.held_out_likelihood = float(propensities.logprob.mean())
        elif propensities.make is not None:
            scored = held_out(propensities.make, some)
            checks.held_out_likelihood, checks.calibration_error = (
                float(scored.logprob.mean()),
                scored.calibration_error,
            )
        if some.behavior_logprob is not None and not (log.behavior and log.behavior.has_blanks):
            checks.logged_likelihood = float(some.behavior_logprob.mean())
            fault, set_aside = logged_fault(log), propensities.replaces_logged
            checks.logged_agree = fault is None and not set_aside
            if fault is not None and not propensities.reason:
                checks.warnings.append(disagreeing(fault))
            elif set_aside:
                checks.warnings.append(
                    "The logged probabilities disagree with the logged actions, so a fit replaces them. "
                    "Check how they were recorded."
                )
    except (InputError, NoEstimate):
        checks.warnings.append(
            "The behavior model could not be checked: the log has too few episodes for its features."
        )
    if (checks.calibration_error or 0) > _MISCALIBRATED:
        checks.warnings.append(
            "The behavior model is miscalibrated: on average its held-out probabilities are off by "
            f"{checks.calibration_error:.2f}. Try another model or history, or log more episodes."
        )
    known, fit = checks.logged_likelihood, checks.held_out_likelihood
    if (
        checks.logged_agree
        and not propensities.reason
        and known is not None
        and fit is not None
        and known > fit + _LIKELIHOOD_GAP
    ):
        checks.warnings.append(
            "The logged probabilities predict the actions better than the fitted model, so the logger may have seen "
            "something that the model does not. Use the behavior logged or auto."
        )
    return checks


def disagreeing(fault: str) -> str:
    cure = "Check how they were recorded, or use the behavior auto."
    return f"The logged probabilities disagree with the logged actions: {fault}. {cure}"


def _check_episodes(log: Log, checks: LoggerChecks) -> None:
    if (count := log.units.size) < _FEW_EPISODES:
        units = "episodes" if log.clusters is None else "clusters"
        checks.warnings.append(f"With only {count} {units} the interval is rough. Log more of them.")


def check_target(sample: Sample, assessment: Assessment) -> list[str]:
    warnings = list(filter(None, [assessment.estimate.sampling.why_no_interval]))
    found, overlap = (
        assessment.support,
        assessment.estimate.weighting.overlap and assessment.estimate.weighting.overlap(sample.weights),
    )
    measured = bool(assessment.estimate.identification and assessment.estimate.identification.measures_overlap)
    # Exact probabilities make up for the actions that a state merely happens not to show.
    exact = sample.propensities is not None and sample.propensities.is_logged and not assessment.rests_on_model
    # So do the models of an estimator that measures what is missing for itself.
    exact = exact or measured
    if assessment.missing >= _NOTABLE_SHARE or (found.unseen >= _NOTABLE_SHARE and not exact):
        where = f" (most of all in: {'; '.join(found.states)})" if found.states else ""
        if assessment.rests_on_model and measured:
            cause = "The target reaches states, or takes actions there, that lie far from every logged one."
        elif found.unseen >= _NOTABLE_SHARE or found.missing >= assessment.missing / 2:
            cause = f"The target puts {found.unseen:.2%} of its probability on actions never logged{where}."
        else:
            cause = "In some states the target does what the logger never does."
        allowance = f" The interval allows for {assessment.missing:.1%} of its episodes going otherwise."
        cure = "Log those cases, or move the target toward the logger."
        allowed = assessment.uncertain is not None and assessment.missing >= _NOTABLE_SHARE / 10
        warnings.append(f"{cause}{allowance * allowed} {cure}")
    if (
        sample.log.horizon != sample.log.layout.longest
        and assessment.estimate.extent.running >= _NOTABLE_SHARE + 2 / sample.log.episodes
    ):
        warnings.append(
            f"The value covers the first {sample.log.layout.longest:,} steps, as many as the longest episode has. "
            f"About {assessment.estimate.extent.running:.0%} of the target's episodes would get that far, "
            "and may earn more."
        )
    if overlap and overlap.ess < min(_FEW_EPISODES, sample.log.episodes / 3):
        warnings.append(
            f"The estimate rests on about {overlap.ess:.0f} effective episodes of {sample.log.episodes:,}, and may be "
            "further off than its interval says. Log more episodes, or move the target toward the logger."
        )
    if overlap:
        mean = float(sample.weights.unclipped().final_totals.mean_weight(sample.log.episodes)[0])
        if mean > _FAR_ABOVE:
            warnings.append(
                f"The weights average {mean:.3g} and should average 1, so the behavior probabilities are likely wrong "
                "and the estimate biased. Try another behavior model, or record the logger's probabilities."
            )
        elif abs(mean - 1) > _OFF_CENTRE and not assessment.estimate.weighting.normalised:
            warnings.append(
                f"The weights average {mean:.3g} and should average 1. Use a normalised estimator, or auto."
            )
    if sample.weights.clip is not None:
        warnings.append("Clipping adds a bias that the interval may not cover. Compare with no clip.")
    return warnings
