"""The seed, the folds and the repeats, and a user's own learners under the default estimator."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import estimates, random_frame, run_study

import reweigh
from reweigh.cli import main

ROWS = 2000
# Always treating is worth 1, though the treated earn 1.41. The efficient variance is Var(risk) + E[1 / b] = 2 + √e.
TRUTH, TOLERANCE = 1.0, 4 * ((2 + np.exp(0.5)) / ROWS) ** 0.5
LEARNERS = """
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

classifier = make_pipeline(StandardScaler(), LogisticRegression())
regressor = make_pipeline(StandardScaler(), Ridge())
"""


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=ROWS)
    action = 1 * (rng.random(ROWS) < expit(risk))
    columns = {"state_risk": risk, "state_site": rng.choice(["a", "b", "c"], ROWS), "action": action}
    return pd.DataFrame(columns | {"reward": rng.normal(risk + action), "target_action": 1})


def test_each_split_repeats_itself_and_differs_from_the_others(cohort):
    splits = [{}, {"seed": 2**70}, {"folds": np.int64(2)}, {"repeats": 3}]
    results = [reweigh.evaluate(cohort, **split) for split in splits]
    assert len({result.upper for result in results}) == len(splits)
    assert [result.value for result in results] == pytest.approx([TRUTH] * len(splits), abs=TOLERANCE)
    assert [(each.description.folds, each.description.repeats) for each in results] == [(5, 1), (5, 1), (2, 1), (5, 3)]
    assert reweigh.evaluate(cohort, seed=2**70).value == results[1].value


def test_a_named_estimators_models_follow_the_seed_and_the_folds():
    frame = random_frame(0, 200)
    assert len({reweigh.evaluate(frame, "dr", "logged", **x).value for x in ({}, {"seed": 1}, {"folds": 3})}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed must be a whole number of at least 0"),
        ({"seed": True}, "seed must be a whole number"),
        ({"folds": 1}, "folds must be a whole number from 2 to 20"),
        ({"folds": 21}, "from 2 to 20, not 21"),
        ({"folds": 2.5}, "from 2 to 20, not 2.5"),
        ({"repeats": 0}, "repeats must be a whole number from 1 to 100"),
        ({"repeats": 101}, "from 1 to 100, not 101"),
        ({"repeats": 2, "estimator": "wdr"}, "repeats applies only to the estimator auto"),
        ({"behavior": RidgeClassifier()}, "predict_proba"),
        ({"behavior": make_pipeline(StandardScaler(), SVC())}, "predict_proba"),
        ({"behavior": SVC(), "estimator": "is"}, "predict_proba"),
        ({"value_model": lambda problem: None}, "must be a scikit-learn regressor"),
        ({"value_model": LogisticRegression()}, "regressor"),
        ({"value_model": make_pipeline(make_column_transformer(("drop", ["state_site"])), Ridge())}, "unnamed columns"),
        ({"value_model": "trees"}, "does not apply"),
    ],
)
def test_a_wrong_choice_is_refused(cohort, options, message):
    with pytest.raises(reweigh.InputError, match=message):
        reweigh.evaluate(cohort, **options)


@pytest.mark.parametrize("folds", [2, 20])
def test_there_may_be_more_folds_than_episodes(folds):
    assert np.isfinite(reweigh.evaluate(random_frame(0, 12, longest=2, states=1), folds=folds, repeats=2).value)


ENCODING = make_column_transformer((OneHotEncoder(), ["state_site"]), remainder="passthrough")


@pytest.mark.parametrize(
    "learners",
    [
        {"behavior": make_pipeline(ENCODING, LogisticRegression()), "value_model": DummyRegressor()},
        {"behavior": DummyClassifier(), "value_model": make_pipeline(StandardScaler(), LinearRegression())},
        {"behavior": StackingClassifier([("plain", LogisticRegression())], cv=2)},
        {"value_model": Ridge(), "repeats": 2},
    ],
)
def test_one_right_learner_of_the_users_is_enough(cohort, learners):
    assert reweigh.evaluate(cohort, **learners).value == pytest.approx(TRUTH, abs=TOLERANCE)


def test_pipelines_serve_over_several_steps_and_with_sample_weights():
    frame = random_frame(0, 300).drop(columns=["behavior_prob", "target_prob"])
    frame = frame.assign(reward=1.0, target_action=0, sample_weight=1 + frame["episode"] % 3)
    exec(LEARNERS, defined := {})
    result = reweigh.evaluate(frame, gamma=0.0, behavior=defined["classifier"], value_model=defined["regressor"])
    assert result.value == pytest.approx(1, abs=0.05)


def test_two_blind_learners_take_the_place_of_ours_and_adjust_for_nothing(cohort):
    result = reweigh.evaluate(cohort, behavior=DummyClassifier(), value_model=DummyRegressor())
    assert result.value == pytest.approx(cohort.loc[cohort["action"] == 1, "reward"].mean(), abs=0.01)


def test_the_command_and_the_study_give_what_python_does(cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_learners.py").write_text(LEARNERS)
    cohort.to_parquet("log.parquet")
    split = {"seed": 3, "folds": 4, "repeats": 2}
    own = {"behavior": "own_learners:classifier", "value_model": "own_learners:regressor"}
    exec(LEARNERS, defined := {})
    objects = {"behavior": defined["classifier"], "value_model": defined["regressor"]}
    whole, streamed = (reweigh.evaluate("log.parquet", batch_rows=rows, **split, **objects) for rows in (None, 1000))

    words = [f"--{name.replace('_', '-')}={value}" for name, value in (split | own).items()]
    assert main(["evaluate", "log.parquet", "--json", *words]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == whole.value

    log = {"log": "log.parquet", "estimators": [{"estimator": "auto"} | own]} | split
    domains = {"whole": log, "streamed": log | {"batch_rows": 1000}, "sharded": log | {"shards": 2}}
    run_study(tmp_path, "--", "results/estimates.parquet", config={"domains": domains})
    rows = estimates(tmp_path).set_index("domain")
    for name, result in {"whole": whole, "streamed": streamed, "sharded": streamed}.items():
        assert tuple(rows.loc[name, ["value", "upper"]]) == pytest.approx((result.value, result.upper), rel=1e-6)
