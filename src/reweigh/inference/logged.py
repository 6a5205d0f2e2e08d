"""Whether logged probabilities agree with the logged actions.

Let b be the true probabilities, whatever the logger saw, and q any other policy. Then q/b averages the probability that
q gives to the actions open to the logger, which is at most 1.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.behavior.counts import Counts
from reweigh.behavior.gaussian import Gaussian
from reweigh.behavior.held_out import cross_fitted
from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log
from reweigh.episodes.policies import probability_by_pair

# The chance that exact probabilities fail the likelihood-ratio test (Wasserman, Ramdas and Balakrishnan 2020).
_LEVEL = 1e-4
_STANDARD_ERRORS = 4.0
# Rounding the probabilities may move a mean ratio by this much, and a smooth q may spill this much off their support.
_ROUNDING, _SPILL = 0.02, 0.12
# Ratios are capped at e to this power, which keeps their squares finite.
_LARGEST_LOG = 50


def disagreement(log: Log, held_out: Floats) -> str | None:
    """Return why the log's own probabilities cannot be right, or None. `held_out` is log q, from other episodes."""
    logged = log.behavior_logprob
    assert logged is not None
    fitted = np.clip(held_out - logged, -_LARGEST_LOG, _LARGEST_LOG)
    target = np.exp(np.minimum(log.targets[0].logprob - logged, _LARGEST_LOG))
    # Each half of the episodes tests a fit to the other, so one half must reach the bound.
    if fitted.sum() - _ROUNDING**2 * len(fitted) > 2 * np.log(2 / _LEVEL):
        return "a model fitted to the log predicts its actions better than they do"
    if _excess(np.exp(fitted)) > _ROUNDING:
        return f"they are too small for how often the actions occur, by a factor of {np.exp(fitted).mean():.2f}"
    # Probabilities that are too large may be exact, of a logger that had fewer actions to pick from. That matters only
    # if the target picks others, and it is ruled out only if they reflect nothing that the log does not show.
    lacking = _excess(target) < -_ROUNDING and _excess(np.exp(fitted)) < -_SPILL * len(log.action)
    if lacking and _follows_from_the_log(log, logged):
        return f"they are too large for how often the actions occur, by a factor of {1 / np.exp(fitted).mean():.2f}"
    return None


def quick_model(log: Log) -> Floats:
    """Return held-out log-probabilities from a model that is quick to fit."""
    if not log.discrete:
        return cross_fitted(Gaussian, log)
    stateless = replace(log, state=()) if log.contexts.hardly_repeat() else log
    return cross_fitted(partial(Counts, smoothing=0.5), stateless)


def _excess(ratios: Floats) -> float:
    """Return how far the mean lies above 1, or below it, beyond chance. Each row's ratio is a martingale increment."""
    off = float(ratios.mean()) - 1
    return float(np.sign(off) * max(abs(off) - _STANDARD_ERRORS * ratios.std() / np.sqrt(len(ratios)), 0))


def _follows_from_the_log(log: Log, logged: Floats) -> bool:
    if not log.discrete:
        return bool(np.ptp(logged) == 0)
    stateless = replace(log, state=()) if log.contexts.hardly_repeat() else log
    return probability_by_pair(stateless.contexts.cells(), logged) is not None
