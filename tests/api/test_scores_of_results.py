"""A result's scores, its three kinds of doubt, and its answers where there is overlap."""

import json

import numpy as np
import pandas as pd
import pytest
from support import random_frame

import reweigh
from reweigh.estimators.base import Estimate
from reweigh.estimators.uncertainty import BiasCheck, IdentificationBounds
from reweigh.report.terminal import print_result

TARGETS = {"treat": "always:1", "wait": "always:0"}


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=3000), rng.integers(2, size=3000)
    return pd.DataFrame(
        {"state_x": x, "action": action, "reward": x + action + rng.normal(size=3000), "behavior_prob": 0.5}
    )


def weighted_rewards(frame, action):
    return 2 * (frame["action"] == action) * frame["reward"]


def bounded(sample):
    """Importance sampling, which claims no overlap for treating where x > 1, nor for waiting where x < −1."""
    log = sample.log
    terms, x = np.exp(sample.weights.log_final) * sample.returns, log.state[0].values
    outside = x > 1 if sample.target.name == "treat" else x < -1
    return Estimate(
        terms.mean(),
        lambda: (terms - terms.mean()) / len(terms),
        bias_checks={"halves": BiasCheck(2.0, 0.01, np.zeros(len(terms)))},
        identification=IdentificationBounds(outside.mean(), 0.5, 0.7, outside),
    )


def test_the_scores_of_importance_sampling_are_the_weighted_returns(cohort):
    scores = reweigh.evaluate(cohort, "is", "logged", target=TARGETS).scores()
    assert list(scores.index) == list(range(3000))
    for name, action in (("treat", 1), ("wait", 0)):
        assert scores[name].to_numpy() == pytest.approx(weighted_rewards(cohort, action).to_numpy())


def test_rows_follow_the_source_though_the_estimator_sorts_them():
    frame = random_frame(0, episodes=200).sample(frac=1, random_state=0).reset_index(drop=True)
    scores = reweigh.evaluate(frame, "is", "logged").scores()
    episodes = frame.assign(ratio=frame["target_prob"] / frame["behavior_prob"]).groupby("episode", sort=False)
    assert list(scores.index) == list(frame.drop_duplicates("episode").index)
    assert scores.iloc[:, 0].to_numpy() == pytest.approx(
        (episodes["ratio"].prod() * episodes["reward"].sum()).to_numpy()
    )


@pytest.mark.parametrize("method", [("auto", "auto"), ("wis", "logistic"), ("wdr", "logged")])
def test_a_columns_mean_is_the_value_with_weights_clusters_and_a_condition(cohort, method):
    rng = np.random.default_rng(1)
    frame = cohort.assign(cluster=rng.geometric(0.01, 3000), sample_weight=rng.uniform(1, 5, 3000))
    result = reweigh.evaluate(frame, *method, target=TARGETS, among="state_x > 0")
    scores = result.scores()
    assert list(scores.index) == list(frame.drop_duplicates("cluster").index)
    assert scores.mean().to_dict() == pytest.approx({each.target: each.value for each in result.targets})


def test_there_are_no_scores_of_a_streamed_log_or_without_influence(cohort, tmp_path):
    cohort.to_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(reweigh.InputError, match="streamed"):
        reweigh.evaluate(path, "is", "logged", target="always:1", batch_rows=1000).scores()
    with pytest.raises(reweigh.NoEstimate, match="no scores"):
        reweigh.evaluate(cohort, lambda sample: (0, -1, 1), "logged", target="always:1").scores()


def test_the_three_kinds_of_doubt_are_given_apart_and_the_interval_allows_for_all(cohort):
    result, terms = (
        reweigh.evaluate(cohort, bounded, "logged", target={"treat": "always:1"}),
        weighted_rewards(cohort, 1),
    )
    assert result.standard_error == pytest.approx(terms.std(ddof=0) / np.sqrt(3000))
    assert result.bias_bound == pytest.approx((0.02, 0)) and result.identification_bounds == (0.5, 0.7)
    margin = 1.96 * terms.sem()
    assert (result.lower, result.upper) == pytest.approx(
        terms.mean() + np.array([-margin - 0.52, margin + 0.7]), abs=0.003
    )
    assert result.extrapolated["value"][1:] == pytest.approx((result.lower + 0.5, result.upper - 0.7))


@pytest.mark.parametrize("batch_rows", [None, 1000])
def test_the_part_with_overlap_has_its_own_answer(cohort, tmp_path, batch_rows, capsys):
    cohort.to_parquet(path := tmp_path / "log.parquet")
    options = {"target": TARGETS, "reference": "wait", "batch_rows": batch_rows, "report": tmp_path / "page.html"}
    result = reweigh.evaluate(path, bounded, "logged", **options)
    found, own, both = result.with_overlap, cohort[cohort["state_x"] <= 1], cohort[cohort["state_x"].abs() <= 1]
    assert (found.share, found.share_with_reference) == pytest.approx((len(own) / 3000, len(both) / 3000))
    assert found.value.value == pytest.approx(weighted_rewards(own, 1).mean())
    assert found.versus_logger.value == pytest.approx((weighted_rewards(own, 1) - own["reward"]).mean())
    apart = weighted_rewards(both, 1) - weighted_rewards(both, 0)
    assert found.versus_reference.value == pytest.approx(apart.mean())
    assert found.versus_reference.upper - apart.mean() == pytest.approx(1.96 * apart.sem(), rel=0.1)
    print_result(result)
    for shown in (capsys.readouterr().out, (tmp_path / "page.html").read_text()):
        assert "Where there is overlap" in shown and f"In {1 - len(own) / 3000:.1%} of the episodes" in shown
    assert reweigh.Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result


def test_a_result_from_an_earlier_release_opens(cohort):
    plain = reweigh.evaluate(cohort, "wis", "logged", target="always:1").to_dict()
    added = {
        "standard_error",
        "bias_bound",
        "identification_bounds",
        "with_overlap",
        "description",
        "interval_method",
        "design",
    }
    earlier, target = (
        {name: x for name, x in each.items() if name not in added} for each in (plain, *plain["targets"])
    )
    result = reweigh.Result.from_dict(earlier | {"targets": [target]})
    assert result.value == plain["value"] and result.standard_error is None
    with pytest.raises(reweigh.InputError, match="no scores"):
        result.scores()
