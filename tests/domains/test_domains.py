import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from reweigh.domains.gridworld import gridworld, gridworld_on_policy
from reweigh.domains.lds import K, LinearSystem
from reweigh.domains.pitfalls import aliased, habits, hidden_context
from reweigh.domains.robots.domain import RobotDomain, train_policies
from reweigh.domains.sepsis import icu_sepsis
from reweigh.domains.singlepath import singlepath

TABULAR = [gridworld, singlepath, aliased, habits, hidden_context, icu_sepsis]


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    ("make", "value"), [(gridworld, 86.09030012286829), (gridworld_on_policy, 96.88145918137027), (singlepath, 2)]
)
def test_exact_values(make, value):
    assert make().truth(rng())["target"].value == pytest.approx(value, rel=1e-12)


def test_the_linear_systems_value():
    truth = LinearSystem(200_000).truth(rng())["target"]
    assert truth.standard_error == pytest.approx(83.9 / 200_000**0.5, rel=0.02)
    assert truth.value == pytest.approx(-358.93, abs=4 * np.hypot(83.9 / 200_000**0.5, 0.06))


def test_the_clinicians_value_and_a_better_target_within_their_support():
    domain = icu_sepsis()
    assert domain.value(domain.behavior) == pytest.approx(0.7818, abs=1e-4)
    assert domain.value(domain.target) > 0.79
    assert not domain.target[domain.behavior == 0].any()


@pytest.mark.parametrize("make", TABULAR)
@pytest.mark.parametrize("policy", [None, "target"])
def test_simulation_agrees_with_dynamic_programming(make, policy):
    domain = make()
    returns = domain.generate(5000, rng(), policy).returns(1.0)
    exact = domain.value(domain.target if policy else domain.behavior)
    assert returns.mean() == pytest.approx(exact, abs=4 * returns.std() / 5000**0.5)


@pytest.mark.parametrize("make", [gridworld, aliased, LinearSystem])
def test_a_smaller_sample_is_a_prefix(make):
    small, large = make().generate(30, rng()), make().generate(100, rng()).take(slice(30))
    np.testing.assert_allclose(small.reward, large.reward, rtol=1e-9)
    np.testing.assert_allclose(small.behavior_logprob, large.behavior_logprob, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*(Box|infinity)")
@pytest.mark.parametrize("name", ["Gridworld", "SinglePath", "LDS"])
def test_gymnasium_accepts_it(name):
    check_env(gymnasium.make(f"reweigh.domains.environments:{name}-v0").unwrapped, skip_render_check=True)


def test_the_gridworld_environment():
    env = gymnasium.make("reweigh.domains.environments:Gridworld-v0")
    env.reset(seed=0)
    steps = [env.step(action)[:3] for action in (1, 0, 2, 2, 2, 0, 0)]
    states, rewards, ended = zip(*steps, strict=True)
    assert (states, rewards) == ((0, 1, 5, 9, 13, 14, 15), (-1, -1, -10, -1, 1, -1, 100))
    assert ended == (False,) * 6 + (True,)


def test_the_linear_systems_log_follows_its_definition():
    log = LinearSystem().generate(500, rng())
    x, u = np.column_stack([column.values for column in log.state]), log.action_matrix
    assert (u - np.hstack([np.ones_like(x), x, x * x]) @ K).std() == pytest.approx(0.6, rel=0.02)
    moving = np.flatnonzero(log.layout.step < 19)
    np.testing.assert_allclose(log.reward[moving], -np.linalg.norm(x[moving + 1] - [5, 0, 5, 0], axis=1))
    noise = x[moving + 1] - (x + np.hstack([u / 2, u]))[moving]
    assert noise[np.abs(x[moving + 1]) < 9].std() == pytest.approx(0.05, rel=0.05)


def test_a_robots_truth_agrees_with_running_the_target():
    pytest.importorskip("pybullet")
    policies = train_policies(rng(), "hopper", 12, [], [1, 2], [0.5])
    domain = RobotDomain("hopper", 12, policies, truth_episodes=400)
    truth, returns = domain.truth(rng(1))["kl_0.5"], domain.generate(300, rng(2), "kl_0.5").returns(1.0)
    assert truth.kl == pytest.approx(0.5)
    assert truth.value == pytest.approx(returns.mean(), abs=4 * returns.std() * (1 / 400 + 1 / 300) ** 0.5)
