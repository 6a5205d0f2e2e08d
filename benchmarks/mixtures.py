"""Random problems that mix the ways in which a log can be hard."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from reweigh.domains.tabular import softmax
from reweigh.episodes.arrays import Floats
from reweigh.episodes.sampler import Sampler
from reweigh.episodes.streams import stream


@dataclass(frozen=True)
class Mixture:
    """Each person has a label. Unless the state is a `table` of those, they also have two measurements."""

    number: int
    horizon: int
    episodes: int
    actions: int
    labels: int
    table: bool
    logger: str
    outcome: str
    order: str
    memory: bool
    contraindicated: bool
    recorded: bool

    @classmethod
    def random(cls, number: int) -> "Mixture":
        rng = stream("mixture", number)
        horizon, small = int(rng.choice([1, 1, 3, 8])), rng.random() < 0.25
        return cls(
            number,
            horizon,
            episodes=int(rng.choice([20, 60])) if small and horizon > 1 else 3000 // horizon,
            actions=int(rng.choice([2, 3, 5])),
            labels=4 if small else int(rng.choice([4, 30, 250])),
            table=rng.random() < 0.5,
            logger=str(rng.choice(["softmax", "sharp", "greedy", "like the target"])),
            outcome=str(rng.choice(["normal", "normal", "rare", "skewed"])),
            order=str(rng.choice(["random", "random", "drift", "sorted"])),
            memory=horizon > 1 and rng.random() < 0.5,
            contraindicated=rng.random() < 0.15,
            recorded=rng.random() < 0.2,
        )

    def log(self) -> pd.DataFrame:
        frame, _ = self._run(self.episodes, stream("log", self.number), follow_target=False)
        if self.order == "sorted":
            frame["episode"] = frame.groupby("episode")["reward"].sum().argsort().argsort()[frame["episode"]].to_numpy()
        dropped = ["state_first", "state_second"] * self.table + ["behavior_prob"] * (not self.recorded)
        return frame.drop(columns=dropped).sort_values(["episode", "step"])

    def truth(self) -> float:
        return self._run(300_000 // self.horizon, stream("truth", self.number), follow_target=True)[1]

    def _run(self, episodes: int, rng: np.random.Generator, *, follow_target: bool) -> tuple[pd.DataFrame, float]:
        fixed, rows = stream("parameters", self.number), np.arange(episodes)
        paying, liking, wanting = fixed.normal(size=(3, self.labels, self.actions))
        slopes, push = fixed.normal(size=(3, 3, self.actions)), fixed.normal(size=self.actions)
        leads_to = fixed.integers(self.labels, size=(self.labels, self.actions))
        label, measured = rng.integers(self.labels, size=episodes), rng.normal(size=(episodes, 2))
        season, used, steps, value = (self.order == "drift") * (2 * rows / episodes - 1), np.zeros(episodes), [], 0.0
        for step in range(self.horizon):
            x = np.column_stack([measured, measured.prod(axis=1)]) * (not self.table)
            gains = 0.5 * paying[label] + 0.3 * x @ slopes[0]
            target = softmax((0.3 + 1.2 / self.horizon) * (wanting[label] + np.tanh(x) @ slopes[1]))
            logger = self._logger(gains + 0.4 * liking[label] + 0.2 * x @ slopes[2] + season[:, None] * push, target)
            if self.contraindicated:
                logger[(label % 4 == 0) if self.table else (measured[:, 0] > 1), 0] = 0
                logger /= logger.sum(axis=1, keepdims=True)
            action = Sampler(target if follow_target else logger).draw(rows, rng)
            mean, reward = self._rewards(gains[rows, action] + 0.6 * season - self.memory * 0.25 * used, rng)
            state = {"state_label": label, "state_first": measured[:, 0], "state_second": measured[:, 1]}
            done = {"action": action, "reward": reward, "behavior_prob": logger[rows, action]}
            probs = {f"target_prob_{index}": each for index, each in enumerate(target.T)}
            steps.append(pd.DataFrame({"episode": rows, "step": step} | state | done | probs))
            measured = 0.6 * measured + 0.3 * push[action, None] + 0.7 * rng.normal(size=measured.shape)
            if self.table:
                label = np.where(rng.random(episodes) < 0.6, leads_to[label, action], rng.permutation(label))
            used, value = used + (action == 0), value + mean.mean()
        return pd.concat(steps), value

    def _logger(self, scores: Floats, target: Floats) -> Floats:
        if self.logger == "greedy":
            return np.asarray(0.7 * np.eye(self.actions)[scores.argmax(axis=1)] + 0.3 / self.actions)
        if self.logger == "like the target":
            return 0.8 * target + 0.2 * softmax(scores)
        return softmax(scores * (2.0 if self.logger == "sharp" else 0.7))

    def _rewards(self, gain: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if self.outcome == "rare":
            return (chance := expit(gain - 4)), 1.0 * (rng.random(len(gain)) < chance)
        if self.outcome == "skewed":
            return np.exp(gain / 2), np.exp(gain / 2) * rng.lognormal(-(1.3**2) / 2, 1.3, len(gain))
        return gain, gain + 0.5 * rng.normal(size=len(gain))
