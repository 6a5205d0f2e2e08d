"""`auto` and its value models, on problems whose value is known."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import reweigh
from reweigh.domains.graphs import graph, graph_car
from reweigh.domains.gridworld import gridworld
from reweigh.domains.lds import LinearSystem
from reweigh.domains.pitfalls import aliased, habits, hidden_context
from reweigh.domains.sepsis import icu_sepsis
from reweigh.domains.singlepath import singlepath
from reweigh.episodes.parts import Censoring


def unlogged(domain, episodes=1000):
    return replace(domain.generate(episodes, np.random.default_rng(0)), behavior=None)


def near(result, truth, tolerance):
    """The tolerances are about four standard errors of an efficient estimate."""
    return abs(result.value - truth) <= tolerance


def walk(discrete, episodes=1000, shift=0.3):
    """s′ = s + a, and the reward is s′. The target's a averages `shift`, so five steps earn 15 × shift."""
    rng = np.random.default_rng(0)
    action = rng.choice([-1, 1], (episodes, 5)) if discrete else rng.normal(size=(episodes, 5))
    arrived = rng.normal(0, 0.1, (episodes, 1)) + action.cumsum(axis=1)
    columns = {"state": arrived - action, "action": action, "reward": arrived}
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    target = {"target_prob_-1": (1 - shift) / 2, "target_prob_1": (1 + shift) / 2}
    return frame.assign(episode=frame.index // 5, **target if discrete else {"target_mean": shift, "target_std": 1.0})


@pytest.mark.parametrize("make", [gridworld, singlepath])
def test_a_deterministic_reward_model_is_solved_exactly(make):
    """Gridworld's episodes mostly end at the time limit, which a model must not take for termination."""
    domain = make()
    result = reweigh.evaluate(unlogged(domain))
    assert result.value == pytest.approx(domain.value(domain.target), abs=1e-6)
    assert result.lower <= domain.value(domain.target) <= result.upper
    assert (result.estimator, result.chosen) == ("auto", "drl")
    assert any("only on what the log shows" in line for line in result.assumptions)


def test_a_last_step_flagged_as_terminated_is_still_a_time_limit():
    log = unlogged(singlepath())
    assert reweigh.evaluate(replace(log, censoring=Censoring(~log.censoring.truncated))).value == pytest.approx(2)


def test_without_a_time_limit_the_value_covers_the_longest_episode():
    """Action 1 ends the episode. The target takes it with probability 1/8, and so lasts 8 steps on average."""
    lengths = np.random.default_rng(0).geometric(0.5, 2000)
    frame = pd.DataFrame({"episode": np.repeat(np.arange(2000), lengths), "state": 0, "reward": 1.0})
    last = frame["episode"] != frame["episode"].shift(-1)
    frame = frame.assign(action=last.astype(int), terminated=last, target_prob=np.where(last, 1 / 8, 7 / 8))
    result = reweigh.evaluate(frame)
    assert near(result, 8 * (1 - (7 / 8) ** lengths.max()), 1.0) and result.upper - result.lower < 2
    assert any(f"first {lengths.max()} steps" in warning for warning in result.warnings)


def test_aliased_states_defeat_the_direct_method_and_not_auto():
    domain = aliased()
    log, truth = unlogged(domain, 4000), domain.value(domain.target)
    assert not near(reweigh.evaluate(log, "dm"), truth, 0.35)
    assert near(reweigh.evaluate(log), truth, 0.35)


def test_habits_defeat_a_markov_fit_and_not_auto():
    domain = habits()
    log, truth = unlogged(domain, 4000), domain.value(domain.target)
    assert not near(reweigh.evaluate(log, "wis", "counts"), truth, 0.1)
    result = reweigh.evaluate(log)
    assert near(result, truth, 0.1) and result.history == 1


def test_a_hidden_context_defeats_any_fit_and_not_auto():
    domain = hidden_context()
    log, truth = domain.generate(4000, np.random.default_rng(0)), domain.value(domain.target)
    fitted, result = reweigh.evaluate(log, "wis", "counts"), reweigh.evaluate(log)
    assert not near(fitted, truth, 0.25) and any("seen something" in warning for warning in fitted.warnings)
    assert near(result, truth, 0.25) and result.behavior == "logged"


def test_true_probabilities_of_a_sparse_log_are_believed():
    domain = icu_sepsis()
    result = reweigh.evaluate(domain.generate(1000, np.random.default_rng(0)))
    assert result.logged_agree and near(result, domain.value(domain.target), 0.06)


@pytest.mark.parametrize(("discrete", "invented"), [(True, 1.0), (True, 0.25), (False, 1.0), (False, 0.1)])
def test_invented_probabilities_are_set_aside(discrete, invented):
    frame = walk(discrete).assign(behavior_prob=invented)
    result = reweigh.evaluate(frame)
    assert result.logged_agree is False and result.behavior != "logged"
    assert near(result, 4.5, 0.1)
    with pytest.raises(reweigh.NoEstimate):
        reweigh.evaluate(frame, "auto", "logged")


@pytest.mark.parametrize("continuous_state", [False, True])
@pytest.mark.parametrize("absent", [0.2, 0.7])
def test_actions_missing_from_the_log(absent, continuous_state):
    """Whether the action that was never logged pays 0 or 1, the interval must hold the value."""
    rng = np.random.default_rng(0)
    state = rng.normal(size=3000) if continuous_state else rng.integers(3, size=3000)
    rows = {"state": state, "action": rng.integers(2, size=3000), "reward": rng.integers(2, size=3000)}
    frame = pd.DataFrame(rows).assign(target_prob=(1 - absent) / 2)
    if absent > 0.5:
        with pytest.raises(reweigh.NoEstimate, match="never shows"):
            reweigh.evaluate(frame)
        return
    result = reweigh.evaluate(frame)
    assert result.lower <= 0.4 and result.upper >= 0.6
    assert result.unseen_probability == pytest.approx(absent, abs=0.01)


def test_a_continuous_target_far_from_the_logger_gets_no_estimate():
    with pytest.raises(reweigh.NoEstimate):
        reweigh.evaluate(walk(discrete=False, shift=6.0))


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize("value_model", ["features", "trees", Ridge()], ids=["features", "trees", "ridge"])
def test_fitted_q_evaluation_narrows_the_interval(discrete, value_model):
    frame = walk(discrete)
    behavior = "logistic" if discrete else "gaussian"
    plain, robust = (
        reweigh.evaluate(frame, "wis", behavior),
        reweigh.evaluate(frame, "wdr", behavior, value_model=value_model),
    )
    assert near(robust, 4.5, 0.5)
    assert robust.upper - robust.lower < plain.upper - plain.lower


@pytest.mark.parametrize("discrete", [True, False])
def test_the_direct_method_on_features(discrete):
    assert reweigh.evaluate(walk(discrete, 400), "dm").value == pytest.approx(4.5, abs=0.1)


def test_the_linear_system():
    log = unlogged(LinearSystem())
    result, paper = reweigh.evaluate(log), reweigh.evaluate(log, "wis", "gaussian", degree=2)
    assert near(result, -358.93, 11)
    assert result.upper - result.lower < 0.5 * (paper.upper - paper.lower)


@pytest.mark.parametrize("noise", ["two modes", "heavy tails", "varying scale"])
def test_a_logger_whose_noise_is_no_fixed_gaussian(noise):
    """The reward is |a|, whose mean under the target N(0, 0.4²) is 0.4 √(2/π)."""
    rng = np.random.default_rng(0)
    state, normal = rng.normal(size=(2, 6000))
    action = {
        "two modes": rng.choice([-0.7, 0.7], 6000) + 0.4 * normal,
        "heavy tails": 0.45 * rng.standard_t(3, 6000),
        "varying scale": (0.8 + 0.4 * np.tanh(2 * state)) * normal,
    }[noise]
    frame = pd.DataFrame(
        {"state": state, "action": action, "reward": abs(action), "target_mean": 0.0, "target_std": 0.4}
    )
    result, truth = reweigh.evaluate(frame), 0.4 * (2 / np.pi) ** 0.5
    assert "fitted noise" in result.behavior
    assert near(result, truth, 0.015) and result.upper - result.lower < 0.03


def test_a_target_that_would_never_end_is_valued_up_to_the_longest_episode():
    lengths = np.random.default_rng(0).geometric(0.5, 2000)
    frame = pd.DataFrame({"episode": np.repeat(np.arange(2000), lengths), "state": 0, "reward": 1.0})
    last = frame["episode"] != frame["episode"].shift(-1)
    frame = frame.assign(action=last.astype(int), terminated=last, target_prob=np.where(last, 0.0, 1.0))
    for gamma in 1.0, 0.8:
        assert near(reweigh.evaluate(frame, gamma=gamma), np.sum(gamma ** np.arange(lengths.max())), 0.1)


@pytest.mark.parametrize("horizon", [4, 300])
def test_rewards_that_depend_on_the_step(horizon):
    """Action 1 pays the step's number, and the target takes it 6 times in 10."""
    action = np.random.default_rng(0).integers(2, size=200 * horizon)
    episode, step = np.divmod(np.arange(len(action)), horizon)
    frame = pd.DataFrame(
        {"episode": episode, "action": action, "reward": action * step, "target_prob": 0.4 + 0.2 * action}
    )
    result = reweigh.evaluate(frame)
    assert result.value == pytest.approx(0.6 * sum(range(horizon)))
    assert "a table" in result.reason


@pytest.mark.parametrize("horizon", [40, 200])
def test_a_table_reaches_a_horizon_beyond_episodes_that_all_ended(horizon):
    """Leaving out the longest episodes biases the log a little, which no interval allows for."""
    domain = replace(graph_car(horizon, 0.2, 0.3), gamma=0.99)
    log = domain.generate(2000, np.random.default_rng(0))
    log = log.take(np.flatnonzero(log.layout.lengths < 30)).having(behavior=None)
    result = reweigh.evaluate(log, gamma=0.99, horizon=horizon)
    assert result.value == pytest.approx(domain.value(domain.target), rel=0.01) and result.chosen == "model"


def test_a_small_far_log_does_better_than_importance_sampling_and_covers():
    domain = graph(8, 0.2, 0.8, 0.25, 1.0, False)
    truth, logs = domain.value(domain.target), [domain.generate(64, np.random.default_rng(seed)) for seed in range(30)]
    auto, weighted = [], []
    for log in (each.having(behavior=None) for each in logs):
        with contextlib.suppress(reweigh.NoEstimate):
            weighted.append(reweigh.evaluate(log, "wpdis", "counts"))
            auto.append(reweigh.evaluate(log))
    errors = [np.mean([(each.value - truth) ** 2 for each in results]) for results in (auto, weighted)]
    assert errors[0] < errors[1] and sum(each.lower < truth < each.upper for each in auto) >= 26
