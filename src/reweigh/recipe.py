"""A method's plan, loaded and run. The command, the Python function and the study all estimate through this."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from reweigh.behavior.base import BehaviorModel
from reweigh.checks.support import Support, outlasting_share, support
from reweigh.contexts import hardly_repeats
from reweigh.episodes import Log, Target
from reweigh.errors import NoEstimate
from reweigh.estimators.baselines import mean_return
from reweigh.estimators.sample import Sample
from reweigh.intervals import Progress, Uncertain, bootstrap, linearised, quietly, widened
from reweigh.plugins import load
from reweigh.propensities import Propensities, fitted, logged
from reweigh.weights import Estimate

# Past this share of the target's episodes missing from the log, an interval would span most possible returns.
MOST_MISSING = 0.5


class Assessment(NamedTuple):
    """An estimate with its uncertainty. `logger` is the mean logged return, paired with it."""

    estimate: Estimate
    uncertain: Uncertain
    logger: Uncertain
    support: Support
    missing: float


def _loaded(thing: Any) -> Any:
    return load(thing) if isinstance(thing, str) else thing


class Recipe:
    def __init__(self, plan: dict[str, Any], gamma: float) -> None:
        self.gamma = gamma
        self.estimator: Callable[[Sample], Estimate | float] = _loaded(plan["estimator"])
        self.value_model = _loaded(plan.get("value_model"))
        self.behavior = _loaded(plan.get("behavior"))
        self.behavior_name: str | None = plan["behavior_name"]
        self.settings: dict[str, Any] = plan["behavior_settings"]
        self.clip: float | None = plan["clip"]
        self.automatic = str(plan["estimator"]).startswith("reweigh.auto.")
        # A named estimator with a named behavior gives its formula's value, however poor the overlap.
        self.may_decline = self.automatic or self.behavior_name == "auto"

    def make(self) -> BehaviorModel:
        model: BehaviorModel = self.behavior(**self.settings)
        return model

    def propensities(self, log: Log) -> Propensities | None:
        if self.behavior_name is None:
            return None
        if self.behavior_name == "logged":
            return logged(log)
        if self.behavior_name == "auto":
            chosen: Propensities = self.behavior(log, **self.settings)
            return chosen
        if self.automatic and self.behavior_name == "counts" and hardly_repeats(log, self.settings["history"]):
            raise NoEstimate("The contexts hardly repeat, so counts cannot model the logger. Use the behavior 'auto'.")
        return fitted(self.behavior_name, self.settings["history"], self.make, log)

    def sample(self, log: Log, target: Target, propensities: Propensities | None) -> Sample:
        return Sample(log, target, self.gamma, propensities, self.value_model, self.clip)

    def estimate(self, sample: Sample) -> Estimate:
        if sample.log.episodes < 2 and (self.automatic or self.value_model is not None):
            raise NoEstimate("One episode says nothing of how episodes vary. Log more of them.")
        result = self.estimator(sample)
        estimate = result if isinstance(result, Estimate) else Estimate(float(result))
        if not np.isfinite(estimate.value):
            raise NoEstimate("The estimator's value is not a finite number. Use a normalised estimator, such as wpdis.")
        return estimate

    def assess(self, sample: Sample, progress: Progress = quietly) -> Assessment:
        estimate = self.estimate(sample)
        found = support(sample) if sample.propensities is not None else Support(0.0, 0.0)
        missing = estimate.missing
        if missing is None:
            missing = max(found.missing, estimate.overlap().shortfall if estimate.overlap else 0.0)
        if missing > MOST_MISSING and self.may_decline:
            raise NoEstimate(_too_little_overlap(missing, found))

        logger = mean_return(sample)
        deviations = linearised(estimate, sample.propensities)
        if deviations is None:
            deviations, logger_deviations = bootstrap(*self._replicate(sample), progress)
        else:
            assert logger.influence is not None
            logger_deviations = logger.influence()
        source = sample.propensities
        if source is not None and source.make is not None and not source.in_sample and estimate.sensitivity is not None:
            # A flexible or smoothed fit leaves a bias of the order of the standard error, which no influence shows.
            estimate = replace(estimate, unseen_variance=estimate.unseen_variance + float(deviations @ deviations))
        if max(np.abs(deviations).max(), np.abs(sample.returns).max()) > 1e150:
            raise NoEstimate("The returns are too large for their variance to be a number. Rescale the rewards.")
        beyond = outlasting_share(sample) if estimate.overlap else 0.0
        uncertain = widened(estimate, deviations, sample.returns, min(missing + beyond, 1.0))
        return Assessment(estimate, uncertain, Uncertain(logger.value, logger_deviations), found, missing)

    def _replicate(self, sample: Sample) -> tuple[Log, Callable[[Log], list[float]]]:
        source = sample.propensities
        carried = replace(sample.log, targets=(sample.target,), behavior_logprob=source.logprob if source else None)

        def statistics(resample: Log) -> list[float]:
            propensities = source and logged(resample)
            if source is not None and source.in_sample and source.make is not None:
                propensities = fitted(source.name, source.history, source.make, resample)
            again = replace(sample, log=resample, target=resample.targets[0], propensities=propensities)
            return [self.estimate(again).value, mean_return(again).value]

        return carried, statistics


def _too_little_overlap(missing: float, found: Support) -> str:
    if found.missing < missing / 2 and not found.states:
        cause = "the two policies drift too far apart over an episode for any logged one to stand for the target"
    else:
        where = f" (most of all in state {'; '.join(found.states)})" if found.states else ""
        cause = f"it puts {found.unseen:.0%} of its probability on actions that the log never shows there{where}"
    return (
        f"About {missing:.0%} of the target's episodes are unlike any in the log: {cause}. "
        "Log episodes from a policy closer to the target, or evaluate a target closer to the logger."
    )
