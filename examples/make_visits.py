"""Writes visits.csv and reminders.csv: a made-up clinic whose staff recorded no probabilities."""

from pathlib import Path

import numpy as np
import pandas as pd

from reweigh.domains.tabular import TabularDomain

STATES, ACTIONS = np.array(["well", "lapsing", "left"]), np.array(["wait", "remind"])
transition = np.array([[[0.7, 0.25, 0.05], [0.75, 0.15, 0.1]], [[0.1, 0.6, 0.3], [0.5, 0.4, 0.1]], [[0, 0, 1]] * 2])
# A month earns 1 if it ends well, and a reminder costs 0.1.
reward = np.array([1.0, 0.0, 0.0]) - np.array([0.0, 0.1])[:, None] + np.zeros((3, 1, 1))
staff, rule = np.array([[0.7, 0.3], [0.6, 0.4], [1, 0]]), np.array([[0.9, 0.1], [0.1, 0.9], [1, 0]])
clinic = TabularDomain(transition, reward, np.array([0.8, 0.2, 0]), STATES == "left", 6, staff, rule)

log, folder = clinic.generate(400, np.random.default_rng(0)), Path(__file__).parent
visits = {
    "episode": log.layout.spread(np.arange(400)),
    "step": log.layout.step,
    "state": STATES[log.state[0].values],
    "action": ACTIONS[log.action_values],
    "reward": log.reward,
}
pd.DataFrame(visits).to_csv(folder / "visits.csv", index=False)
table = {"state": STATES[:2].repeat(2), "action": np.tile(ACTIONS, 2), "prob": rule[:2].ravel()}
pd.DataFrame(table).to_csv(folder / "reminders.csv", index=False)
print(f"The rule's true value is {clinic.value(rule):.3f}, and the staff's is {clinic.value(staff):.3f}.")
