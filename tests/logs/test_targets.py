"""The forms of a target policy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from reweigh.errors import InputError
from reweigh.logs import read_log

LOG = pd.DataFrame({"state": [2, 1, 2, 1], "action": ["go", "go", "stop", "stop"], "reward": 1.0})
TABLE = pd.DataFrame({"state": [1, 1, 2, 2], "action": ["go", "stop", "go", "wait"], "prob": [0.25, 0.75, 0.6, 0.4]})
BY_ROW = np.array([[0.6, 0, 0.4], [0.25, 0.75, 0]] * 2)
DOSES = pd.DataFrame({"state": [0.5, 1.5, 2.5], "action_0": [1, 2, 3], "action_1": [0, 0, 1], "reward": 0})


def by_row(target):
    return target.distribution.probs[target.distribution.index]


def check(log):
    assert log.action_labels.tolist() == ["go", "stop", "wait"]
    assert np.exp(log.targets[0].logprob) == pytest.approx([0.6, 0.25, 0, 0.75])
    assert by_row(log.targets[0]) == pytest.approx(BY_ROW)


def wide(**changes):
    columns = {
        "Target_Prob_wait": BY_ROW[:, 2],
        "target_prob_go": BY_ROW[:, 0],
        "target prob STOP": BY_ROW[:, 1],
    }
    return LOG.assign(**columns | changes)


def test_a_table_stays_one_row_a_state(tmp_path):
    TABLE.assign(state=["1.0", "1", "2", "2.0"]).to_csv(tmp_path / "careful.csv", index=False)
    log = read_log(LOG, target=tmp_path / "careful.csv")
    check(log)
    assert (log.targets[0].name, log.targets[0].distribution.probs.shape) == ("careful", (2, 3))


def test_labels_match_across_types():
    check(read_log(LOG.astype({"state": str}), target=TABLE.astype({"state": float})))
    tenths = (LOG["state"] / 10).astype("float32")
    check(read_log(LOG.assign(state=tenths), target=TABLE.assign(state=TABLE["state"] / 10)))
    log = read_log(LOG.assign(action=[1.0, 2.0, 2.0, 1.0], **{"target_prob_1.0": 0.25, "target_prob_2": 0.75}))
    assert np.exp(log.targets[0].logprob) == pytest.approx([0.25, 0.75, 0.75, 0.25])


def test_a_table_under_the_logs_own_names():
    source = LOG.rename(columns={"state": "room", "action": "move"}).assign(lit=[True, False] * 2)
    table = TABLE.rename(columns={"state": "room", "action": "move"})
    column = {"state": ["lit", "room"], "action": "move"}
    check(read_log(source, column=column, target=table))
    check(read_log(source, column=column, target=table.assign(lit=[False, False, True, True])))
    with pytest.raises(InputError, match="state True, 2 is not in"):
        read_log(source, column=column, target=table.assign(lit=[True, True, False, False]))


def test_a_column_for_each_action():
    check(read_log(wide()))
    check(read_log(wide(target_prob=[0.6, 0.25, 0, 0.75])))


def test_letter_case_counts_where_it_must():
    log = read_log(LOG.assign(action=list("aAAa"), target_prob_a=0.25, target_prob_A=0.75))
    assert np.exp(log.targets[0].logprob) == pytest.approx([0.25, 0.75, 0.75, 0.25])


def test_shuffled_rows_give_the_same_distribution():
    source = wide(episode=0, step=range(4))
    assert read_log(source[::-1]).targets[0].distribution.probs.tolist() == BY_ROW.tolist()


def test_a_function_is_asked_once_a_state():
    def policy(states):
        assert states.to_dict("list") == {"state": [1, 2]}
        return pd.DataFrame({"wait": [0, 0.4], "go": [0.25, 0.6], "stop": [0.75, 0]})

    check(read_log(LOG, target=policy))


@pytest.mark.parametrize(
    ("actions", "probs", "labels", "expected"),
    [
        (["b", "a", "a", "b"], [0.25, 0.75], ["a", "b"], [0.75, 0.25, 0.25, 0.75]),
        ([0, 2, 2, 0], [0.5, 0.3, 0.2], [0, 1, 2], [0.5, 0.2, 0.2, 0.5]),
        ([10, 30, 30, 10], [0.25, 0.75], [10, 30], [0.25, 0.75, 0.75, 0.25]),
    ],
)
def test_the_columns_of_a_bare_array(actions, probs, labels, expected):
    log = read_log(LOG.assign(action=actions), target=lambda states: np.tile(probs, (len(states), 1)))
    assert log.action_labels.tolist() == labels
    assert np.exp(log.targets[0].logprob) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [True, False])
def test_a_classifier(named):
    source = LOG.assign(x=[0.1, 0.5, 0.9, 0.2])
    features = source[["x", "state"]] if named else source[["state", "x"]].to_numpy()
    model = LogisticRegression().fit(features, ["stop", "go", "wait", "go"])
    log = read_log(source, column={"state": "state,x"}, target=model)
    assert by_row(log.targets[0]) == pytest.approx(model.predict_proba(features))
    with pytest.raises(InputError, match="it was fitted on"):
        read_log(source, target=model)


def test_gaussians():
    mean = np.array([[0.5, 1], [1.5, 1], [2.5, 1]])
    expected = norm.logpdf([[1, 0], [2, 0], [3, 1]], mean, 0.1).sum(axis=1)
    columns = read_log(DOSES.assign(target_mean_0=mean[:, 0], target_mean_1=1, target_std=0.1))
    function = read_log(DOSES, target=lambda states: (states.assign(one=1), 0.1))
    for log in columns, function:
        assert not log.discrete
        assert log.targets[0].logprob == pytest.approx(expected)
        assert log.targets[0].distribution.std.tolist() == [[0.1, 0.1]] * 3


def test_several_targets_share_the_action_labels():
    source = LOG.assign(target_prob=0.5, target_prob_new=0.25)
    log = read_log(source, target=[TABLE, None, "column:target_prob_new", lambda states: [[1, 0]] * 2])
    check(log)
    assert [target.name for target in log.targets] == ["target", "target_2", "target_prob_new", "target_3"]
    assert np.exp([target.logprob[0] for target in log.targets]) == pytest.approx([0.6, 0.5, 0.25, 1])
    assert by_row(log.targets[3]).tolist() == [[1, 0, 0]] * 4
    assert read_log(source, target={"mine": TABLE}).targets[0].name == "mine"


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(1, 1000), min_size=2, max_size=9), st.integers(2, 6))
def test_rounded_probabilities_are_renormalised(weights, digits):
    rounded = (np.array(weights) / sum(weights)).round(digits)
    table = pd.DataFrame({"action": range(len(weights)), "prob": rounded})
    log = read_log(LOG.assign(action=0), target=table)
    assert by_row(log.targets[0])[0] == pytest.approx(rounded / rounded.sum())


REFUSED = {
    "absent state": (LOG, TABLE[:2], r"column 'state', row 0 .*state 2 is not in"),
    "repeated pair": (LOG, pd.concat([TABLE, TABLE[1:2]]), "row 4 .*'stop' is listed twice for state 1"),
    "short sum": (LOG, TABLE.assign(prob=[0.2, 0.7, 0.6, 0.4]), "state 1 sum to 0.9"),
    "negative": (LOG, TABLE.assign(prob=[-0.25, 1.25, 0.6, 0.4]), r"'prob', row 0 .*outside \[0, 1\]"),
    "no prob": (LOG, TABLE.rename(columns={"prob": "probs"}), "Did you mean 'probs'"),
    "no state": (LOG, TABLE[:2].rename(columns={"state": "stat"}), "Did you mean 'stat'"),
    "stateless log": (LOG.drop(columns="state"), TABLE, "the log has no state"),
    "wide sum": (wide(target_prob_go=0.6), None, "row 1 .*sum to 1.35"),
    "no column": (LOG.assign(target_prob_go=1.0), None, "row 2 .*no column 'target_prob_stop'"),
    "disagreement": (wide(target_prob=[0.6, 0.3, 0, 0.75]), None, "row 1 .*0.3 here, but 0.25"),
    "no std": (DOSES.assign(target_mean=1), None, "no column 'target_std'"),
    "one mean": (DOSES.assign(target_mean=1, target_std=1), None, "one target_mean column for each"),
    "zero std": (DOSES.assign(target_mean_0=1, target_mean_1=1, target_std=0), None, "not above 0"),
    "both kinds": (LOG, [TABLE, lambda states: (0, 1)], "Evaluate them separately"),
    "unknown column": (LOG, "column:rewards", "Did you mean 'reward'"),
    "scores": (LOG, lambda states: [[2, -1]] * 2, r"outside \[0, 1\]"),
    "actions": (LOG, lambda states: [0, 1, 1], "returned shape"),
    "too wide": (LOG, lambda states: [[0.5, 0.25, 0.25]] * 2, "actions as its columns"),
    "no mean": (DOSES, lambda states: (np.nan, 1), "mean is not finite"),
    "unfitted": (LOG, DummyClassifier(), "has been fitted"),
    "number": (LOG, 0.5, "not a policy"),
}


@pytest.mark.parametrize(("source", "target", "words"), REFUSED.values(), ids=REFUSED)
def test_refused_targets(source, target, words):
    with pytest.raises(InputError, match=words):
        read_log(source, target=target)
