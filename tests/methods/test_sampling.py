"""Sample weights, clusters, censoring and the horizon."""

import json

import numpy as np
import pandas as pd
import pytest
from support import random_frame

import reweigh

EXACT = [(name, "counts") for name in ("is", "wis", "pdis", "wpdis", "mis", "dm")] + [("wis", "logistic")]


def weighted_and_repeated(frame, seed):
    copies = np.random.default_rng(seed).integers(1, 5, frame["episode"].max() + 1)[frame["episode"]]
    parts = [frame[copies > copy].assign(episode=lambda f, copy=copy: 4 * f["episode"] + copy) for copy in range(4)]
    return frame.assign(sample_weight=copies * 0.37), pd.concat(parts)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("estimator", "behavior"), EXACT)
def test_a_weight_counts_as_so_many_copies(seed, estimator, behavior):
    logs = weighted_and_repeated(random_frame(seed, episodes=120), seed)
    weighted, repeated = (reweigh.evaluate(log, estimator, behavior).value for log in logs)
    assert weighted == pytest.approx(repeated, rel=1e-3 if behavior == "logistic" else 1e-9)


def test_weights_reach_a_gaussian_fit():
    state, noise = np.random.default_rng(0).normal(size=(2, 300))
    columns = {"episode": range(300), "state": state, "action": state + noise, "reward": noise**2}
    logs = weighted_and_repeated(pd.DataFrame(columns).assign(target_mean=state, target_std=0.8), 0)
    assert len({round(reweigh.evaluate(log, "is", "gaussian").value, 9) for log in logs}) == 1


@pytest.mark.parametrize(
    "method", [("auto", "auto"), ("wdr", "counts"), ("dm", "counts"), ("wis", "trees"), ("wis", "mlp")], ids=str
)
def test_a_log_that_kept_few_of_its_failures(method):
    """Action 1 succeeds three times in ten, and action 0 never. One failure in five was kept."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=12_000)
    success = rng.random(12_000) < 0.3 * action
    frame = pd.DataFrame({"action": action, "reward": 1.0 * success, "sample_weight": np.where(success, 1, 5)})
    result = reweigh.evaluate(frame[success | (rng.random(12_000) < 0.2)], *method, target="always:1")
    assert result.value == pytest.approx(0.3, abs=0.03) and result.logger.value == pytest.approx(0.15, abs=0.015)
    assert 0.02 < result.upper - result.lower < 0.12


@pytest.mark.parametrize("name", ["cluster", "Patient ID"])
@pytest.mark.parametrize("estimator", ["is", "wpdis", "auto"])
def test_copies_of_a_person_add_no_precision(name, estimator):
    frame = random_frame(0, episodes=300, longest=1).drop(columns=["episode", "step"])
    frame["target_prob"] = frame["behavior_prob"]
    copies = pd.concat([frame] * 9).rename_axis(name).reset_index()
    once, nine = (reweigh.evaluate(log, estimator, "logged") for log in (frame, copies))
    apart = reweigh.evaluate(copies, "wis", "logged", column={"cluster": ""})
    assert nine.upper - nine.lower == pytest.approx(once.upper - once.lower, rel=0.25 if estimator == "auto" else 1e-3)
    assert apart.upper - apart.lower < 0.4 * (once.upper - once.lower)
    assert f"clustered by '{name}', into 300" in nine.reading


def cohort(seed, people=4000):
    """Half are ill throughout, and earn 0 at each of three visits where the others earn 1. The ill often leave."""
    rng = np.random.default_rng(seed)
    ill = rng.integers(2, size=people)
    lengths = np.minimum(rng.geometric(np.where(ill, 0.4, 0.05)), 3)
    person = np.repeat(np.arange(people), lengths)
    frame = pd.DataFrame({"episode": person, "state": ill[person], "action": rng.integers(2, size=len(person))})
    last = np.append(person[1:] != person[:-1], True)
    return frame.assign(reward=1.0 - frame["state"], truncated=last, target_prob_0=0.4, target_prob_1=0.6), lengths


@pytest.mark.parametrize("estimator", ["auto", "wis", "wpdis", "wdr", "dm", "mis", "mean_return"])
def test_those_who_leave_are_not_taken_to_have_ended(estimator):
    frame, lengths = cohort(0)
    frame["reward"] += 1
    result = reweigh.evaluate(frame, estimator)
    assert result.value == pytest.approx(4.5, abs=0.12) and result.logger.value == pytest.approx(4.5, abs=0.12)
    assert (result.censored, result.horizon) == (np.count_nonzero(lengths < 3), 3)


@pytest.mark.parametrize("estimator", ["auto", "wis", "dm"])
def test_blank_outcomes_are_censored(estimator):
    rng = np.random.default_rng(0)
    state, action = rng.integers(2, size=(2, 5000))
    blank = rng.random(5000) < 0.1 + 0.6 * state
    frame = pd.DataFrame({"state": state, "action": action, "reward": np.where(blank, np.nan, 2.0 * state + action)})
    result = reweigh.evaluate(frame, estimator, target="always:1")
    assert result.value == pytest.approx(2, abs=0.08) and result.censored == blank.sum()


def test_a_horizon_leaves_out_later_steps():
    frame = random_frame(0, episodes=200)
    short = reweigh.evaluate(frame, "pdis", "logged", horizon=2)
    assert short.value == pytest.approx(reweigh.evaluate(frame[frame["step"] < 2], "pdis", "logged").value)
    assert short.horizon == 2


def test_an_infinite_horizon_from_one_run():
    action = np.random.default_rng(0).integers(2, size=6000)
    frame = pd.DataFrame({"episode": 0, "action": action, "reward": action, "target_prob_0": 0.3, "target_prob_1": 0.7})
    result = reweigh.evaluate(frame, gamma=0.8, horizon=np.inf)
    assert result.value == pytest.approx(0.7 / (1 - 0.8), rel=2e-3)
    assert reweigh.evaluate(frame.drop(columns="episode"), gamma=0.8, horizon=np.inf).value == result.value
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["horizon"] == "inf"
    with pytest.raises(reweigh.InputError, match="needs a discount"):
        reweigh.evaluate(frame, horizon=np.inf)


def test_a_horizon_beyond_episodes_that_were_cut_gets_no_estimate():
    with pytest.raises(reweigh.NoEstimate, match="beyond 3 steps"):
        reweigh.evaluate(cohort(0)[0], horizon=5)


def test_censoring_is_learnt_from_what_the_target_acts_on():
    rng = np.random.default_rng(0)
    risk, action = rng.integers(2, size=(2, 5000))
    reward = np.where(rng.random(5000) < 0.7 * risk, np.nan, 2.0 * risk)
    frame = pd.DataFrame({"risk": risk, "action": action, "reward": reward})
    assert reweigh.evaluate(frame, "wis", "counts", target="rule:risk").value == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_mixture_gets_an_ordered_interval_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(seed, episodes=int(rng.choice([2, 3, 7, 30])), longest=int(rng.choice([1, 3])))
    episode, rows = frame["episode"], len(frame)
    last = episode != episode.shift(-1)
    extras = {
        "cluster": episode % rng.integers(1, 6),
        "sample_weight": rng.lognormal(0, 1, 30)[episode],
        "truncated": last & (rng.random(rows) < 0.5),
        "reward": frame["reward"].where((last & (rng.random(rows) < 0.7)) | (frame.index == rows - 1)),
        "state": frame["state"].where(rng.random(rows) < 0.7) + rng.choice([0, 1]) * rng.random(rows),
    }
    frame = frame.drop(columns="behavior_prob").assign(**{k: x for k, x in extras.items() if rng.random() < 0.6})
    for method in ("auto", "auto"), ("wdr", "logistic"), ("dm", "counts"), ("mis", "counts"):
        try:
            result = reweigh.evaluate(frame, *method, target=f"always:{frame['action'][0]}", blank_reward="missing")
        except reweigh.NoEstimate as reason:
            assert str(reason).endswith(".")
        else:
            assert np.isfinite(result.value) and (result.lower is None or result.lower <= result.value <= result.upper)
