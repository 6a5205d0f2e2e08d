"""The simulated domains as Gymnasium environments, stepping through the same dynamics as the study.

Importing this module registers them: `gymnasium.make("reweigh.domains.environments:Gridworld-v0")`.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from reweigh.domains.lds import BOUND, LinearSystem
from reweigh.episodes.arrays import Floats
from reweigh.plugins import load


class TabularEnv(gymnasium.Env[Any, Any]):
    def __init__(self, domain: str) -> None:
        self.domain = load(domain)()
        self.observation_space = Discrete(int(self.domain.shown.max()) + 1)
        self.action_space = Discrete(self.domain.behavior.shape[1])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.steps = self.domain.reset(1, self.np_random), 0
        return self.domain.shown[self.state[0]], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.state, reward, ended = self.domain.step(self.state, np.array([action]), self.np_random, self.np_random)
        self.steps += 1
        truncated = self.steps >= self.domain.horizon and not ended[0]
        return self.domain.shown[self.state[0]], float(reward[0]), bool(ended[0]), truncated, {}


class LinearSystemEnv(gymnasium.Env[Floats, Floats]):
    def __init__(self) -> None:
        self.domain = LinearSystem()
        self.observation_space = Box(-BOUND, BOUND, (4,), np.float64)
        self.action_space = Box(-np.inf, np.inf, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self.state: Floats = np.zeros((4, 1))
        self.steps = 0
        return self.state[:, 0].copy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self.state, reward = self.domain.step(self.state, np.reshape(action, (2, 1)), self.np_random)
        self.steps += 1
        return self.state[:, 0].copy(), float(reward[0]), False, self.steps >= self.domain.horizon, {}


gymnasium.register("Gridworld-v0", f"{__name__}:TabularEnv", kwargs={"domain": "reweigh.domains.gridworld:gridworld"})
gymnasium.register(
    "SinglePath-v0", f"{__name__}:TabularEnv", kwargs={"domain": "reweigh.domains.singlepath:singlepath"}
)
gymnasium.register("LDS-v0", f"{__name__}:LinearSystemEnv")
