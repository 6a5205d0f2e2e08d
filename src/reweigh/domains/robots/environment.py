"""The robots as Gymnasium environments."""

from typing import Any

import gymnasium
import numpy as np

from reweigh.domains.robots.physics import OBSERVATION_BOUND, Robot
from reweigh.episodes.arrays import Floats


class RobotEnv(gymnasium.Env[Floats, Floats]):
    """A `Robot` that truncates its episodes at the horizon. Actions beyond ±1 are allowed, and saturate."""

    def __init__(self, name: str, horizon: int) -> None:
        self.robot = Robot(name, horizon)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (self.robot.action_size,))
        self.observation_space = gymnasium.spaces.Box(
            -OBSERVATION_BOUND, OBSERVATION_BOUND, (self.robot.observation_size,)
        )
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self.robot.reset(int(self.np_random.integers(2**63)) if seed is None else seed), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated = self.robot.step(np.asarray(action))
        self._steps += 1
        return observation, reward, terminated, not terminated and self._steps >= self.robot.horizon, {}

    def close(self) -> None:
        self.robot.close()
