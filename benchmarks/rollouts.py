"""Steps per CPU second of our robots and of the stock environments, under the same policy and loop."""

import time
from contextlib import closing

import numpy as np
from threadpoolctl import threadpool_limits

from reweigh.domains.robots.natural_gradient import DEFAULT_HIDDEN, train
from reweigh.domains.robots.physics import Robot
from reweigh.domains.robots.rollouts import rollouts
from reweigh.domains.robots.stock import StockRobot

HORIZONS = {"hopper": 1000, "half_cheetah": 50}
ROUNDS = 10
EPISODES = 10


def measure() -> dict[str, dict[str, float]]:
    """By robot: `ours` and `stock` in steps per CPU second, with resets and policy, and their `ratio`."""
    with threadpool_limits(1):
        return {name: _side_by_side(name, horizon) for name, horizon in HORIZONS.items()}


def _side_by_side(name: str, horizon: int) -> dict[str, float]:
    with closing(Robot(name, horizon)) as ours, closing(StockRobot(name, horizon)) as stock:
        (policy,) = train(ours, DEFAULT_HIDDEN, 0, np.random.default_rng(0))
        speeds: dict[str, list[float]] = {"ours": [], "stock": []}
        # Taking turns exposes both to the same load on the machine.
        for seed in range(ROUNDS):
            for label, robot in (("ours", ours), ("stock", stock)):
                start = time.process_time()
                steps = rollouts(robot, policy, EPISODES, np.random.default_rng(seed)).lengths.sum()
                speeds[label].append(steps / (time.process_time() - start))
    medians = {label: float(np.median(values)) for label, values in speeds.items()}
    return medians | {"ratio": medians["ours"] / medians["stock"]}


if __name__ == "__main__":
    for robot_name, speed in measure().items():
        print(
            f"{robot_name}: {speed['ours']:,.0f} steps per CPU second, "
            f"stock {speed['stock']:,.0f}, ratio {speed['ratio']:.2f}"
        )
