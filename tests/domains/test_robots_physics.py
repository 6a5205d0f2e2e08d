import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

pytest.importorskip("pybullet", reason="PyBullet is not installed")

from reweigh.domains.robots import physics
from reweigh.domains.robots.environment import RobotEnv
from reweigh.domains.robots.physics import Robot
from reweigh.domains.robots.stock import StockRobot
from reweigh.errors import InputError

each_robot = pytest.mark.parametrize("name", ["hopper", "half_cheetah"])


def play(robot, seed, actions):
    """Observations, rewards and endings, carrying on after a fall so as to visit odd poses too."""
    first = robot.reset(seed)
    observations, rewards, endings = zip(*map(robot.step, actions), strict=True)
    return np.array([first, *observations]), np.array(rewards), np.array(endings)


def random_actions(robot, seed, steps):
    return np.random.default_rng(seed).normal(size=(steps, robot.action_size))


@each_robot
def test_observations_and_rewards_are_the_stock_environments(name):
    pytest.importorskip("pybullet_envs_gymnasium", reason="the stock environments are not installed")
    with closing(Robot(name, 300)) as ours, closing(StockRobot(name, 300)) as stock:
        for seed in range(5):
            actions = random_actions(ours, seed, 300)
            observations, rewards, endings = play(ours, seed, actions)
            expected = play(stock, seed, actions)
            np.testing.assert_allclose(observations, expected[0], rtol=0, atol=1e-6)
            # The stock reward rounds joint speeds to single precision.
            np.testing.assert_allclose(rewards, expected[1], rtol=0, atol=1e-5)
            np.testing.assert_array_equal(endings, expected[2])
            assert endings.any() == (name == "hopper")


@each_robot
def test_an_episode_does_not_depend_on_what_ran_before(name):
    with closing(Robot(name, 100)) as used:
        for seed in range(4):
            play(used, 100 + seed, random_actions(used, 100 + seed, 30 + 40 * seed))
            actions = random_actions(used, seed, 80)
            with closing(Robot(name, 100)) as fresh:
                for actual, expected in zip(play(used, seed, actions), play(fresh, seed, actions), strict=True):
                    np.testing.assert_array_equal(actual, expected)


def test_connects_only_directly(monkeypatch):
    modes = []
    connect = physics.pybullet.connect

    def record(mode, **options):
        modes.append(mode)
        return connect(physics.pybullet.DIRECT, **options)

    monkeypatch.setattr(physics.pybullet, "connect", record)
    Robot("hopper", 10).close()
    assert modes == [physics.pybullet.DIRECT]


def test_prints_nothing_and_leaves_the_output_working():
    program = """
import numpy as np
print("before")
from reweigh.domains.robots.physics import Robot
for name in ("hopper", "half_cheetah"):
    robot = Robot(name, 10)
    robot.reset(1)
    robot.step(np.zeros(robot.action_size))
print("after")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("before\nafter\n", "")


def test_a_closed_robot_leaves_its_successor_alone():
    first = Robot("hopper", 10)
    first.close()
    with closing(Robot("hopper", 10)) as second:
        first.close()
        with pytest.raises(physics.pybullet.error):
            first.reset(0)
        assert second.reset(0).shape == (15,)


def test_refuses_wrong_settings_and_actions():
    with pytest.raises(InputError, match="Did you mean 'hopper'"):
        Robot("hoper", 10)
    with pytest.raises(InputError, match="at least 1 step"):
        Robot("hopper", 0)
    with closing(Robot("hopper", 10)) as robot:
        for action in ([0.0, 0.0], [0.0, np.nan, 0.0]):
            with pytest.raises(InputError, match="3 finite numbers"):
                robot.step(np.array(action))


@each_robot
def test_environment_passes_gymnasiums_checks(name):
    with RobotEnv(name, 20) as environment:
        check_env(environment, skip_render_check=True)


def test_environment_truncates_at_the_horizon():
    with RobotEnv("half_cheetah", 3) as environment:
        for _ in range(2):
            environment.reset()
            assert [environment.step(np.zeros(6))[3] for _ in range(3)] == [False, False, True]
