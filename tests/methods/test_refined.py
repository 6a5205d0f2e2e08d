"""The behavior `refined`, and `ris` by name."""

from dataclasses import replace

import numpy as np
import pytest
from support import random_frame, recipe, sample_of

import reweigh
from reweigh.domains.graphs import graph
from reweigh.domains.lds import LinearSystem
from reweigh.episodes.parts import Sampling
from reweigh.inference.assessment import linearised
from reweigh.values.base import Values


@pytest.mark.parametrize("domain", [graph(4, 0.6, 0.8, 0.0, 0.0, False), LinearSystem(200_000, horizon=5)])
def test_it_beats_the_logged_probabilities_and_covers(domain):
    """No behavior fit removes the world's own noise, so these domains have little."""
    truth, found = domain.truth(np.random.default_rng(0))["target"].value, {"logged": [], "refined": []}
    for seed in range(40):
        log = domain.generate(200, np.random.default_rng(seed))
        for behavior, results in found.items():
            results.append(reweigh.evaluate(log, "is", behavior))
    logged, refined = (np.mean([(each.value - truth) ** 2 for each in results]) for results in found.values())
    assert refined < 0.7 * logged
    assert sum(each.lower < truth < each.upper for each in found["refined"]) >= 34


def test_the_fit_is_likelier_than_the_truth_and_its_weights_average_one():
    log = reweigh.read_log(random_frame(0, 300))
    sample = sample_of(recipe("is", "refined"), log)
    assert sample.propensities.logprob.sum() > log.behavior_logprob.sum()
    assert np.exp(sample.weights.log_final).mean() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("estimator", ["is", "wpdis"])
def test_influence_is_the_derivative_through_both_fits(estimator, monkeypatch):
    # The value model only picks a direction, so it is held fixed.
    monkeypatch.setattr(
        "reweigh.methods.refined.default_values", lambda problem: Values(*np.zeros((2, problem.log.layout.rows)))
    )
    log, method = reweigh.read_log(random_frame(1, 60)), recipe(estimator, "refined")
    sample, tilt = sample_of(method, log), np.random.default_rng(0).normal(size=60)
    influence = linearised(method.estimate(sample), sample.propensities)
    up, down = (
        method.estimate(sample_of(method, replace(log, sampling=Sampling(weights=1 + h * tilt)))).value
        for h in (1e-3, -1e-3)
    )
    assert influence @ tilt == pytest.approx((up - down) / 2e-3, rel=0.01)


def test_a_target_outside_the_loggers_support_is_declined():
    frame = random_frame(2, 400).query("action < 2 and step == 0").assign(behavior_prob=0.5)
    with pytest.raises(reweigh.NoEstimate, match="further than chance"):
        reweigh.evaluate(frame, "is", "refined")


def test_ris_fits_the_family_that_suits_the_log():
    table, measured = random_frame(3), LinearSystem(horizon=3).generate(50, np.random.default_rng(0))
    features = table.assign(state=np.random.default_rng(0).normal(size=len(table)))
    for log, behavior in (table, "counts"), (features, "logistic"), (measured, "gaussian"):
        ris = reweigh.evaluate(log, "ris")
        assert (ris.behavior, ris.value) == (behavior, reweigh.evaluate(log, "is", behavior).value)
    with pytest.raises(reweigh.InputError, match="does not apply"):
        reweigh.evaluate(table, "ris", "logged")
