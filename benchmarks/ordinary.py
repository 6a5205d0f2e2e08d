"""`auto` on random mixtures of what makes ordinary logs hard. None of them played a part in its design.

usage: python benchmarks/ordinary.py [--first N] [--problems N] [--trials N]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import reweigh
from reweigh.domains.tabular import softmax
from reweigh.episodes.arrays import Floats
from reweigh.episodes.sampler import Sampler
from reweigh.episodes.streams import stream

ROWS = 4000


@dataclass(frozen=True)
class World:
    """People have a branch code, an age in years and a level that moves. Logger and reward depend on all three."""

    number: int
    horizon: int
    actions: int
    branches: int
    logger: str
    outcome: str
    memory: bool
    drift: bool
    recorded: bool

    @classmethod
    def random(cls, number: int) -> "World":
        rng = stream("world", number)
        horizon = int(rng.choice([1, 1, 4, 12]))
        return cls(
            number,
            horizon,
            actions=int(rng.choice([2, 3, 6])),
            branches=int(rng.choice([1, 12, 150])),
            logger=str(rng.choice(["softmax", "greedy"])),
            outcome=str(rng.choice(["normal", "normal", "rare", "skewed"])),
            memory=horizon > 1 and rng.random() < 0.5,
            drift=rng.random() < 0.3,
            recorded=rng.random() < 0.3,
        )

    def run(self, episodes: int, rng: np.random.Generator, *, follow_target: bool) -> tuple[pd.DataFrame, float]:
        """Return the log, and its mean return without the rewards' noise."""
        fixed = stream("parameters", self.number)
        liking, paying, wanting = fixed.normal(size=(3, 4, self.actions))
        effect, push = fixed.normal(size=self.branches), fixed.normal(size=self.actions)
        branch, age = rng.integers(self.branches, size=episodes), rng.integers(18, 90, size=episodes)
        level, used, rows = rng.normal(size=episodes), np.zeros(episodes), np.arange(episodes)
        season, steps, value = self.drift * (2 * rows / episodes - 1), [], 0.0
        for step in range(self.horizon):
            x = np.column_stack([effect[branch], (age - 54) / 21, level, np.ones(episodes)])
            scores = 0.4 * x @ liking + 0.7 * season[:, None] * push
            greedy = 0.6 * np.eye(self.actions)[scores.argmax(axis=1)] + 0.4 / self.actions
            logger = softmax(scores) if self.logger == "softmax" else greedy
            target = softmax((0.4 + 0.6 / self.horizon) * np.tanh(x) @ wanting * 0.7)
            action = Sampler(target if follow_target else logger).draw(rows, rng)
            gain = 0.4 * (x @ paying)[rows, action] + 0.4 * np.sin(2 * level) + 0.4 * (age > 60) + 0.4 * season
            mean, reward = self._rewards(gain - self.memory * 0.1 * used, rng)
            seen = {"episode": rows, "step": step, "state_branch": branch, "state_age": age, "state_level": level}
            done = {"action": action, "reward": reward, "behavior_prob": logger[rows, action]}
            steps.append(pd.DataFrame(seen | done | {f"target_prob_{a}": p for a, p in enumerate(target.T)}))
            level = 0.7 * level + 0.4 * push[action] + 0.5 * rng.normal(size=episodes)
            used, value = used + (action == 0), value + mean.mean()
        return pd.concat(steps).sort_values(["episode", "step"]), value

    def _rewards(self, gain: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if self.outcome == "rare":
            chance = 1 / (1 + np.exp(4.5 - gain))
            return chance, 1.0 * (rng.random(len(gain)) < chance)
        if self.outcome == "skewed":
            return np.exp(gain / 2), np.exp(gain / 2) * rng.lognormal(-(1.3**2) / 2, 1.3, len(gain))
        return gain, gain + 0.5 * rng.normal(size=len(gain))


def measure(number: int, trials: int) -> dict[str, object]:
    """Compare `auto` with `wdr` that is told the true probabilities, whether or not the log records them."""
    world = World.random(number)
    _, truth = world.run(400_000, stream("truth", number), follow_target=True)
    found = []
    for trial in range(trials):
        log, _ = world.run(ROWS // world.horizon, stream("log", number, trial), follow_target=False)
        try:
            with threadpool_limits(1):
                ours = reweigh.evaluate(log if world.recorded else log.drop(columns="behavior_prob"))
                told = reweigh.evaluate(log, "wdr", "logged", interval=False)
        except reweigh.NoEstimate:
            continue
        assert ours.lower is not None and ours.upper is not None
        found.append(
            (ours.value - truth, told.value - truth, ours.lower <= truth <= ours.upper, ours.upper - ours.lower)
        )
    error, rival, covered, width = np.array(found).reshape(-1, 4).T
    return asdict(world) | {
        "declined": trials - len(found),
        "coverage": covered.mean(),
        "mse_ratio": np.mean(error**2) / np.mean(rival**2),
        "width_ratio": np.median(width) / (3.92 * np.sqrt(np.mean(error**2))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"first": 0, "problems": 30, "trials": 30, "cores": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    numbers = range(options.first, options.first + options.problems)
    with ProcessPoolExecutor(options.cores) as pool:
        table = pd.DataFrame(pool.map(partial(measure, trials=options.trials), numbers))
    print(table.round(2).to_string(index=False))
    print(
        f"coverage {table['coverage'].mean():.1%} ± {table['coverage'].sem():.1%}, declined {table['declined'].sum()}"
    )
    for name in ("mse_ratio", "width_ratio"):
        logs = np.log(table[name])
        print("{} {:.2f} ({:.2f} to {:.2f})".format(name, *np.exp(logs.mean() + np.array([0, -2, 2]) * logs.sem())))


if __name__ == "__main__":
    main()
