"""The estimators that rest on a model, against exact solutions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import reweigh
from reweigh.domains.control.cartpole import cartpole

GAMMA, STEPS = 0.95, 40


def ring(steps=4):
    """Every sequence of actions once. Action 1 moves round three states, and the target takes it 80% of the time."""
    rows = []
    for episode, actions in enumerate(product((0, 1), repeat=steps)):
        states = np.cumsum((0, *actions))[:-1] % 3
        rows += [(episode, t, s, a, s**2 - a) for t, (s, a) in enumerate(zip(states, actions, strict=True))]
    frame = pd.DataFrame(rows, columns=["episode", "step", "state", "action", "reward"])
    return frame.assign(behavior_prob=0.5, target_prob_0=0.2, target_prob_1=0.8)


def ring_values(steps):
    """V with each number of steps left."""
    moves, values = 0.2 * np.eye(3) + 0.8 * np.roll(np.eye(3), 1, axis=1), [np.zeros(3)]
    for _ in range(steps):
        values.append(np.arange(3) ** 2 - 0.8 + GAMMA * moves @ values[-1])
    return np.array(values)


@pytest.mark.parametrize("estimator", ["model", "fqe", "dice"])
@pytest.mark.parametrize("horizon", [5, 60])
def test_a_table_is_solved_exactly_even_beyond_the_logged_steps(estimator, horizon):
    result = reweigh.evaluate(ring(5), estimator, gamma=GAMMA, horizon=horizon)
    assert result.value == pytest.approx(ring_values(horizon)[-1, 0])


def test_weights_do_not_reach_beyond_the_logged_steps():
    with pytest.raises(reweigh.NoEstimate, match="beyond 4 steps"):
        reweigh.evaluate(ring(), "wpdis", horizon=9)


def exact_q(problem):
    log, values = problem.log, ring_values(4)
    left, state, action = 4 - log.layout.step, log.state[0].decoded(), log.action_values
    return log.reward + GAMMA * values[left - 1, (state + action) % 3], values[left, state]


def test_magic_is_exact_with_the_true_model():
    some = ring().query("episode % 3 > 0")
    result = reweigh.evaluate(some, "magic", "logged", GAMMA, value_model=exact_q)
    assert result.value == pytest.approx(ring_values(4)[-1, 0])


def test_magic_leaves_a_wrong_model_once_the_weights_refute_it():
    many = pd.concat([ring().assign(episode=lambda f, copy=copy: f["episode"] + 16 * copy) for copy in range(3000)])

    def wrong(problem):
        return tuple(part * 2 for part in exact_q(problem))

    result = reweigh.evaluate(many, "magic", "logged", GAMMA, value_model=wrong)
    # The model is off by the whole value, and the weights are exact.
    assert result.value == pytest.approx(ring_values(4)[-1, 0], rel=0.03)
    assert result.upper - result.lower < 0.1 * ring_values(4)[-1, 0]


def test_magic_keeps_a_right_model_where_the_weights_only_add_noise():
    errors = {"magic": [], "wdr": []}
    for seed in range(20):
        noisy = ring().assign(reward=lambda f, seed=seed: f["reward"] + np.random.default_rng(seed).normal(0, 1, 64))

        def model(problem):
            q, v = exact_q(problem)
            return q - problem.log.reward + ring()["reward"].to_numpy(), v

        for name, found in errors.items():
            found.append(
                reweigh.evaluate(noisy, name, "logged", GAMMA, value_model=model).value - ring_values(4)[-1, 0]
            )
    assert np.mean(np.square(errors["magic"])) < 0.5 * np.mean(np.square(errors["wdr"]))


def drifting(seed, discrete, episodes=200, spread=1.0, delay=False):
    """x′ = 0.9 x + 0.1 a + noise, with the reward x. The logger's actions are random."""
    rng = np.random.default_rng(seed)
    shape = episodes, STEPS
    actions = rng.choice([-1, 1], shape) if discrete else rng.normal(0, spread, shape)
    pushes = np.pad(actions, ((0, 0), (1, 0))) if delay else actions
    states = np.zeros(shape)
    states[:, 0] = rng.normal(0, 0.3, episodes)
    for step in range(1, STEPS):
        states[:, step] = 0.9 * states[:, step - 1] + 0.1 * pushes[:, step - 1] + rng.normal(0, 0.05, episodes)
    episode, step = np.indices(shape)
    columns = {"episode": episode, "step": step, "state_x": states, "action": actions, "reward": states}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def drift_value(push, steps=STEPS, delay=0):
    """The value where actions average `push`, for then E x_t = push (1 − 0.9^t)."""
    step = np.arange(steps)
    return push * GAMMA**step @ (1 - 0.9 ** np.maximum(step - delay, 0))


def steady(push):
    return lambda states: np.full(len(states), push)


def mostly_up(states):
    return pd.DataFrame({-1: 0.3, 1: 0.7}, states.index)


@pytest.mark.parametrize("estimator", ["model", "fqe", "dice"])
@pytest.mark.parametrize(("discrete", "target"), [(True, mostly_up), (False, steady(0.4))])
def test_measured_states(estimator, discrete, target):
    result = reweigh.evaluate(drifting(0, discrete), estimator, gamma=GAMMA, target=target)
    assert result.value == pytest.approx(drift_value(0.4), rel=0.2)
    if estimator == "model":
        assert result.lower < drift_value(0.4) < result.upper < result.lower + drift_value(0.4)


@pytest.mark.parametrize("estimator", ["model", "fqe"])
def test_an_outcome_that_comes_at_the_end(estimator):
    log = drifting(1, False).assign(reward=lambda f: (f["state_x"] + 1) * (f["step"] == STEPS - 1))
    result = reweigh.evaluate(log, estimator, target=steady(0.3))
    assert result.value == pytest.approx(1 + 0.3 * (1 - 0.9 ** (STEPS - 1)), abs=0.1)


def test_auto_uses_the_model_and_says_so_for_a_function_and_for_columns():
    log = drifting(2, False).assign(dose=0.4)
    targets = {"asked": steady(0.4), "imitated": "action:dose"}
    result = reweigh.evaluate(log, gamma=GAMMA, horizon=80, target=targets)
    for target in result.targets:
        assert target.chosen == "model" and target.lower < drift_value(0.4, 80) < target.upper
    assert result.targets[1].versus_best == pytest.approx((0, 0, 0), abs=1e-6)
    assert "rests on a model" in result.reason and any("rests on a model" in line for line in result.assumptions)


def test_auto_keeps_the_weights_where_they_follow_the_target():
    near = lambda states: pd.DataFrame({-1: 0.47, 1: 0.53}, states.index)  # noqa: E731
    assert reweigh.evaluate(drifting(3, True), gamma=GAMMA, target=near).chosen == "drl"


def test_a_delayed_action_is_remembered():
    result = reweigh.evaluate(drifting(4, False, delay=True), gamma=GAMMA, target=steady(0.4))
    assert result.lower < drift_value(0.4, delay=1) < result.upper < 1.3 * drift_value(0.4, delay=1)


def test_the_interval_grows_as_the_target_leaves_the_log_until_there_is_no_estimate():
    """The log is the same whether or not a cliff ends the episodes at x = 1, which only the far targets reach."""
    log = drifting(5, False, spread=0.6).assign(reward=1.0)
    assert log["state_x"].max() < 1
    result = reweigh.evaluate(log, gamma=GAMMA, target={"near": steady(0.2), "far": steady(1.5), "wild": steady(5.0)})
    found, on_cliff = {target.target: target for target in result.targets}, np.sum(GAMMA ** np.arange(11))
    assert found["near"].lower > 0.95 * np.sum(GAMMA ** np.arange(STEPS))
    assert found["far"].lower < on_cliff and "far from" in found["far"].warnings[0]
    assert "far from every logged one" in result.declined["wild"]


def test_a_target_known_only_by_its_probabilities_is_refused():
    with pytest.raises(reweigh.NoEstimate, match="must know what the target does"):
        reweigh.evaluate(drifting(0, True, 20).assign(target_prob=0.6), "model")


@pytest.mark.parametrize(("estimator", "settings"), [("fqe", {}), ("dm", {}), ("dm", {"value_model": "features"})])
def test_values_stay_within_the_possible_returns(estimator, settings):
    domain = cartpole(200, 0.5)
    log = domain.frame(40, np.random.default_rng(0))
    result = reweigh.evaluate(log, estimator, gamma=0.99, target=domain.policies(), interval=False, **settings)
    assert all(0.999 < target.value < 100 for target in result.targets) and len(result.targets) == 5


def test_a_policy_object_is_asked_for_its_greedy_actions():
    class Agent:
        """As a policy of Stable-Baselines3 is: callable, random by default, and returning its memory too."""

        def __call__(self, tensor):
            raise TypeError

        def predict(self, observation, state=None, deterministic=False):
            return np.full((len(observation), 1), 0.4 if deterministic else -1.0, np.float32), None

    result = reweigh.evaluate(drifting(6, False), gamma=GAMMA, target=Agent())
    assert result.lower < drift_value(0.4) < result.upper and result.lower > 0


@pytest.mark.parametrize("seed", range(4))
def test_the_model_takes_labels_blanks_whole_numbers_and_named_actions(seed):
    rng, log = np.random.default_rng(seed), drifting(seed, True, 60)
    log = log.assign(
        action=log["action"].map({-1: "down", 1: "up"}),
        state_site=rng.choice(["a", "b", "c"], 60)[log["episode"]],
        state_age=log["step"] + rng.integers(20, 60, 60)[log["episode"]],
        state_test=np.where(rng.random(len(log)) < 0.3, np.nan, rng.normal(size=len(log))),
    )

    def up_unless_high(states):
        assert states["state_site"].isin(["a", "b", "c"]).all() and states["state_age"].dtype.kind == "i"
        return np.where(states["state_x"] > 0.3, "down", "up")

    result = reweigh.evaluate(log, "model", gamma=GAMMA, target=up_unless_high)
    assert 0.2 < result.value / np.sum(GAMMA ** np.arange(STEPS)) < 0.3
