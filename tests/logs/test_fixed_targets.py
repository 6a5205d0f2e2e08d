"""Targets that name one action, and the actions on offer."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

import reweigh
from reweigh import read_log
from reweigh.errors import InputError

LOG = pd.DataFrame(
    {"state": [1, 3, 3, 1], "lactate": [1.0, 3.0, 2.5, np.nan], "action": [0, 1, 0, 1], "reward": 1.0}
).assign(advice=[0, 1, 1, 0])


def above_two(states):
    return (states["state"] > 2).astype(int)


class Agent:
    def predict(self, observations):
        return (observations[:, 0] > 2) * 1, None


@pytest.mark.parametrize(
    "form",
    [
        "action:advice",
        "rule:state > 2",
        "rule:10\N{NO-BREAK SPACE}*\N{NO-BREAK SPACE}state\N{THIN SPACE}>\N{THIN SPACE}20",
        "rule:case when coalesce(LACTATE, 0) > 2 then 1 else 0 end",
        f"function:{__name__}:above_two",
        above_two,
        Agent(),
    ],
    ids=["column", "rule", "pasted rule", "case", "import path", "function", "object"],
)
def test_every_form_of_one_rule(form):
    assert np.exp(read_log(LOG, target=form).targets[0].logprob).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("column:advice", "action:advice.*probability:advice"),
        ("always:treat", "log's actions are '0', '1'"),
        ("rule:lactate > 2", "row 3.*no action"),
        ("rule:lactat > 2", "Did you mean 'lactate'"),
        ("rule:reward > 0", "not known before acting"),
        ("rule:1; select 2", "beyond one value"),
        ("rule:(select 1)", "beyond one value"),
        ("rule:1 from range(3)", "beyond one value"),
        ("rule:lag(state) over ()", "beyond one value"),
        ("rule:random() > 0.5", "more than the row"),
        ("rule:avg(state) > 1", "more than the row"),
        ("rule:state >", "Write one expression"),
        ("rule:state > 2k", "'k' is left over"),
    ],
)
def test_refused(form, message):
    with pytest.raises(InputError, match=message):
        read_log(LOG, target=form)


def test_a_rule_finds_a_header_however_it_is_spelt():
    log = read_log(LOG.rename(columns={"advice": "Next Advice"}), target="rule:next_advice * NEXT_ADVICE")
    assert np.exp(log.targets[0].logprob).tolist() == [1, 1, 0, 0]


def test_a_rule_touches_no_file(tmp_path):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    for rule in (f"(from '{tmp_path}/secret.csv')", f"1; copy (select 1) to '{tmp_path}/out.csv'"):
        with pytest.raises(InputError):
            read_log(LOG, target=f"rule:{rule}")
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


@pytest.mark.parametrize("method", [("auto", "auto"), ("wis", "counts"), ("dm", "auto")], ids=str)
@pytest.mark.parametrize("form", ["rule:risk > 0", "action:advice"])
def test_what_a_target_acts_on_joins_the_state(method, form):
    """The logger favours the advised action, and following the advice pays 1, and 2 more where the risk is high."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=4000)
    high = 1 * (risk > 0)
    action = 1 * (rng.random(4000) < 0.6 + 0.3 * high)
    frame = pd.DataFrame({"risk": risk, "advice": high, "action": action, "reward": (action == high) + 2.0 * high})
    assert reweigh.evaluate(frame, *method, target=form).value == pytest.approx(2, abs=0.08)


def test_what_is_out_of_stock_is_neither_a_choice_nor_a_gap():
    """Item 1 is there half of the time, and pays 1. The target would take it nine times in ten."""
    rng = np.random.default_rng(0)
    there = rng.random(4000) < 0.5
    action = 1 * (there & (rng.random(4000) < 0.5))
    frame = pd.DataFrame({"action": action, "reward": action, "available_1": there, "available_balance": 3.5})
    result = reweigh.evaluate(frame.assign(target_prob_0=0.1, target_prob_1=0.9))
    assert result.value == pytest.approx(0.9 * there.mean(), abs=0.01) and not result.missing_share
    with pytest.raises(InputError, match="none of the actions"):
        read_log(frame, target="always:1")
    with pytest.raises(InputError, match="marked as not available"):
        read_log(frame.assign(available_1=False), target="always:0")


@pytest.mark.parametrize("form", [None, "rule:state / 2", LinearRegression().fit([[0], [2]], [0, 1])], ids=str)
def test_a_dose(form):
    """The reward is −(a − s)², so half of s earns −1/4."""
    state, noise, error = np.random.default_rng(0).normal(size=(3, 4000))
    frame = pd.DataFrame({"state": state, "action": noise, "reward": error / 4 - (noise - state) ** 2})
    result = reweigh.evaluate(frame.assign(target_action=state / 2), target=form)
    # The target earns −s²/4, of variance 1/8, and the noise adds 1/16.
    assert result.value == pytest.approx(-0.25, abs=4 * (3 / 16 / 4000) ** 0.5)
    assert result.upper - result.lower < 0.1


@pytest.mark.parametrize("estimator", ["auto", "wis", "dm"])
def test_clipped_actions(estimator):
    """The reward is the action, and a standard normal clipped below at 0 averages its density there."""
    state, noise = np.random.default_rng(0).normal(size=(2, 5000))
    action = np.maximum(0.5 + 0.3 * state + 1.2 * noise, 0)
    frame = pd.DataFrame({"state": state, "action": action, "reward": action, "target_mean": 0.0, "target_std": 1.0})
    assert reweigh.evaluate(frame, estimator).value == pytest.approx(norm.pdf(0), abs=0.03)
    with pytest.raises(reweigh.NoEstimate, match="pile up"):
        reweigh.evaluate(frame, "wis", "gaussian")
