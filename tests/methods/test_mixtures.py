"""A seeded sample of the random problems on which the default is benchmarked."""

import contextlib
import runpy

import numpy as np
from scipy.stats import binom
from support import ROOT

import reweigh

PROBLEMS = 30


def test_the_default_covers_and_beats_the_loggers_own_value():
    mixture, missed, closer = runpy.run_path(str(ROOT / "benchmarks/mixtures.py"))["Mixture"], [], []
    for problem in map(mixture.random, range(1000, 1000 + PROBLEMS)):
        log, truth = problem.log(), problem.truth()
        with contextlib.suppress(reweigh.NoEstimate):
            result = reweigh.evaluate(log)
            missed.append(not result.lower <= truth <= result.upper)
            closer.append(abs(result.value - truth) < abs(log["reward"].sum() / problem.episodes - truth))
    assert len(missed) >= 0.9 * PROBLEMS and sum(missed) <= binom.ppf(0.999, PROBLEMS, 0.05)
    assert np.mean(closer) > 0.5
