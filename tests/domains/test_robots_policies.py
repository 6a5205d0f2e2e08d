from contextlib import closing

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from reweigh.domains.robots.natural_gradient import train
from reweigh.domains.robots.policies import GaussianPolicy, target_at_kl, trajectory_kl
from reweigh.domains.robots.rollouts import rollouts
from reweigh.errors import InputError
from reweigh.learners.network import Layer, initial_layers


class Walk:
    """A point that is paid for staying near 1, and whose episode ends if it strays below -1."""

    horizon, observation_size, action_size = 8, 1, 1

    def reset(self, seed):
        self.position = np.random.default_rng(seed).uniform(-0.5, 0.5, 1)
        return self.position

    def step(self, action):
        self.position = self.position + 0.5 * action
        return self.position, -abs(self.position[0] - 1), bool(self.position[0] < -1)


def random_policy(seed, sizes=(1, 5, 1), std=0.6):
    return GaussianPolicy(initial_layers(sizes, 0.5, np.random.default_rng(seed)), np.full(sizes[-1], std))


def linear_policy(slope, bias, std):
    return GaussianPolicy((Layer(np.array([[slope]]), np.array([bias])),), np.array([std]))


def mean_return(robot, policy, episodes):
    return rollouts(robot, policy, episodes, np.random.default_rng(1)).rewards.sum() / episodes


def test_mean_is_a_relu_network_of_one_or_many_states():
    hidden = Layer(np.array([[1.0, -1.0]]), np.zeros(2))
    absolute_less_five = GaussianPolicy((hidden, Layer(np.ones((2, 1)), np.array([-5.0]))), np.ones(1))
    assert absolute_less_five.mean(np.array([-2.0])).tolist() == [-3.0]
    assert absolute_less_five.mean(np.array([[-2.0], [7.0]])).tolist() == [[-3.0], [2.0]]


@pytest.mark.parametrize("sizes", [(4, 2), (4, 6, 5, 2)])
def test_policy_survives_storage(sizes):
    policy, states = random_policy(0, sizes), np.random.default_rng(0).normal(size=(9, 4))
    arrays = policy.to_arrays()
    assert all(array.ndim == 2 for array in arrays.values())
    restored = GaussianPolicy.from_arrays({name: np.asfortranarray(arrays[name]) for name in reversed(arrays)})
    np.testing.assert_array_equal(restored.mean(states), policy.mean(states))
    np.testing.assert_array_equal(restored.std, policy.std)


def test_trajectory_kl_is_the_sum_over_an_episodes_steps():
    def step_kl(state):
        behavior, target = norm(state, 0.6), norm(0.5 * state + 0.1, 0.4)
        return quad(lambda a: behavior.pdf(a) * (behavior.logpdf(a) - target.logpdf(a)), -9, 9)[0]

    states = np.array([[0.0], [1.0], [-2.0]])
    actual = trajectory_kl(linear_policy(1.0, 0.0, 0.6), linear_policy(0.5, 0.1, 0.4), states, episodes=2)
    assert actual == pytest.approx(sum(map(step_kl, states[:, 0])) / 2)


@pytest.mark.parametrize("kl", [0.0, 0.1, 0.5, 1.0])
def test_target_lies_at_the_kl_short_of_or_beyond_the_later_policy(kl):
    # Ten steps an episode with σ 0.5 make the KL 20 times the squared shift. The later policy's is 0.2.
    target = target_at_kl(linear_policy(1.0, 0.0, 0.5), linear_policy(1.0, 0.1, 0.5), np.ones((30, 1)), 3, kl)
    assert target.mean(np.zeros(1))[0] == pytest.approx(np.sqrt(kl / 20))


def test_target_between_networks_of_unlike_spread():
    behavior, states = random_policy(0), np.random.default_rng(0).normal(size=(200, 1))
    target = target_at_kl(behavior, random_policy(1, std=0.5), states, 10, 0.5)
    assert trajectory_kl(behavior, target, states, 10) == pytest.approx(0.5)


@pytest.mark.parametrize(("kl", "message"), [(0.1, "too like"), (-1.0, "at least 0")])
def test_refuses_a_target_out_of_reach(kl, message):
    with pytest.raises(InputError, match=message):
        target_at_kl(random_policy(0), random_policy(0), np.ones((5, 1)), 1, kl)


def test_rollouts_pair_each_state_with_the_policys_action_and_its_reward():
    lengths, states, actions, rewards, truncated = rollouts(
        Walk(), linear_policy(0.5, -0.1, 2.0), 400, np.random.default_rng(0)
    )
    following = (states + 0.5 * actions)[:, 0]
    np.testing.assert_allclose(rewards, -abs(following - 1))
    np.testing.assert_array_equal(truncated, following[np.cumsum(lengths) - 1] >= -1)
    assert set(lengths[truncated]) == {Walk.horizon}
    assert not truncated.all()
    noise = actions - (0.5 * states - 0.1)
    assert (noise.mean(), noise.std()) == pytest.approx((0.0, 2.0), abs=0.15)


def test_fewer_episodes_are_a_prefix_of_more():
    few, many = (rollouts(Walk(), random_policy(0), count, np.random.default_rng(0)) for count in (5, 12))
    for short, long in zip(few, many, strict=True):
        np.testing.assert_array_equal(short, long[: len(short)])


@pytest.mark.parametrize("hidden", [(), (8, 8)])
def test_training_is_repeatable_takes_steps_of_the_asked_size_and_improves(hidden):
    first, again = (train(Walk(), hidden, 10, np.random.default_rng(0), steps=300, step_kl=0.01) for _ in "ab")
    assert len(first) == 11
    states = rollouts(Walk(), first[0], 200, np.random.default_rng(0)).states
    np.testing.assert_array_equal(first[-1].mean(states), again[-1].mean(states))
    assert trajectory_kl(first[0], first[1], states, len(states)) == pytest.approx(0.01, rel=0.4)
    assert mean_return(Walk(), first[-1], 200) > mean_return(Walk(), first[0], 200) + 2


def test_hopper_learns():
    pytest.importorskip("pybullet", reason="PyBullet is not installed")
    from reweigh.domains.robots.physics import Robot

    with closing(Robot("hopper", 1000)) as robot:
        snapshots = train(robot, (16,), 8, np.random.default_rng(0), steps=600, step_kl=0.01)
        assert mean_return(robot, snapshots[-1], 30) > mean_return(robot, snapshots[0], 30) + 5
