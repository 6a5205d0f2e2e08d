"""The checks that come with every estimate, and the sentences that say what to do about them."""

from dataclasses import dataclass, field

import numpy as np

from reweigh.arrays import Floats
from reweigh.auto.habits import choose_context
from reweigh.behavior.gaussian import Gaussian
from reweigh.checks.fit import cross_fitted, held_out
from reweigh.checks.logged import disagreement
from reweigh.contexts import hardly_repeats, singleton_share
from reweigh.episodes import Log
from reweigh.errors import InputError, NoEstimate
from reweigh.estimators.sample import Sample
from reweigh.propensities import Propensities
from reweigh.recipe import Assessment
from reweigh.resampling import subsample

# Models are checked on a sample of this many rows.
CHECKED_ROWS = 50_000
_FEW_EPISODES = 30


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
    if propensities is None or some.layout.episodes < 4:
        return checks
    if propensities.name == "counts" and propensities.in_sample and hardly_repeats(log, propensities.history):
        alone = f"{singleton_share(log.states):.0%} of rows have a state of their own"
        checks.warnings.append(
            f"The contexts hardly repeat{'' if propensities.history else f' ({alone})'}, so counts give most logged "
            "actions probability 1 and the estimate is biased. Use the behavior auto or logistic, or less history."
        )
    try:
        if propensities.make is not None:
            scored = held_out(propensities.make, some)
            checks.held_out_likelihood, checks.calibration_error = (
                float(scored.logprob.mean()),
                scored.calibration_error,
            )
        if some.behavior_logprob is not None:
            checks.logged_likelihood = float(some.behavior_logprob.mean())
            fault = disagreement(some, some.behavior_logprob, _simple_model(some))
            set_aside = "set aside" in propensities.reason
            checks.logged_agree = fault is None and not set_aside
            if fault is not None and not propensities.reason:
                checks.warnings.append(
                    f"The logged probabilities disagree with the logged actions: {fault}. "
                    "Check how they were recorded, or use the behavior auto."
                )
            elif set_aside:
                checks.warnings.append(
                    "The logged probabilities disagree with the logged actions, so a fit replaces them. "
                    "Check how they were recorded."
                )
    except (InputError, NoEstimate):
        checks.warnings.append(
            "The behavior model could not be checked: the log has too few episodes for its features."
        )
    if (checks.calibration_error or 0) > 0.03:
        checks.warnings.append(
            "The behavior model is miscalibrated: on average its held-out probabilities are off by "
            f"{checks.calibration_error:.2f}. Try another model or history, or log more episodes."
        )
    known, fit = checks.logged_likelihood, checks.held_out_likelihood
    if checks.logged_agree and not propensities.reason and known is not None and fit is not None and known > fit + 0.05:
        checks.warnings.append(
            "The logged probabilities predict the actions better than the fitted model, so the logger may have seen "
            "something that the model does not. Use the behavior logged or auto."
        )
    return checks


def _simple_model(log: Log) -> Floats:
    """Held-out log-probabilities from a model that is quick to fit."""
    if not log.discrete:
        return cross_fitted(Gaussian, log)
    if not hardly_repeats(log):
        return choose_context(log, 0)[1]
    actions = log.action[0].values
    return np.asarray(np.log((np.bincount(actions)[actions] - 0.5) / log.layout.rows))


def _check_episodes(log: Log, checks: LoggerChecks) -> None:
    layout = log.layout
    if layout.episodes < _FEW_EPISODES:
        checks.warnings.append(f"With only {layout.episodes} episodes the interval is rough. Log more of them.")
    early = 0 if log.truncated is None else np.count_nonzero(log.truncated & (layout.lengths < layout.longest))
    if early:
        checks.warnings.append(
            f"{early:,} episodes were cut short before step {layout.longest:,}, and the value counts rewards only up "
            "to such cuts. For the value of whole episodes, cut all of them at one length."
        )


def check_target(sample: Sample, assessment: Assessment) -> list[str]:
    warnings = []
    found, overlap = assessment.support, assessment.estimate.overlap and assessment.estimate.overlap()
    if found.unseen >= 0.005 or assessment.missing >= 0.005:
        where = f", most of all in state {'; '.join(found.states)}" if found.states else ""
        if found.unseen >= 0.005 or found.missing >= assessment.missing / 2:
            cause = f"The target puts {found.unseen:.2%} of its probability on actions never logged{where}."
        else:
            cause = "The weights average well below 1, so the log lacks episodes that the target would often have."
        allowance = f" The interval allows for {assessment.missing:.1%} of its episodes having any logged return."
        cure = "Log those cases, or move the target toward the logger."
        warnings.append(f"{cause}{allowance * (assessment.missing >= 0.0005)} {cure}")
    if overlap and overlap.ess < min(_FEW_EPISODES, sample.log.episodes / 3):
        warnings.append(
            f"The estimate rests on about {overlap.ess:.0f} effective episodes of {sample.log.episodes:,}, and may be "
            "further off than its interval says. Log more episodes, or move the target toward the logger."
        )
    if overlap:
        mean = float(sample.weights.final_totals.mean_weight(sample.log.episodes)[0])
        if mean > 3:
            warnings.append(
                f"The weights average {mean:.3g} and should average 1, so the behavior probabilities are likely wrong "
                "and the estimate biased. Try another behavior model, or record the logger's probabilities."
            )
        elif abs(mean - 1) > 0.2 and not assessment.estimate.normalised:
            warnings.append(
                f"The weights average {mean:.3g} and should average 1. Use a normalised estimator, or auto."
            )
    source = sample.propensities
    if overlap and source is not None and source.name == "counts" and not source.in_sample:
        warnings.append(
            "Many actions occur once in their context, so the weights are partly guessed, and the interval is "
            "widened for that. Log more episodes, or record the logger's probabilities."
        )
    if sample.clip is not None:
        warnings.append("Clipping adds a bias that the interval may not cover. Compare with no clip.")
    return warnings
