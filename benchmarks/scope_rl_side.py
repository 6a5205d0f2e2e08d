"""One side of the comparison with SCOPE-RL, on the same arrays: `python scope_rl_side.py ours|theirs`.

It runs in SCOPE-RL's environment too, so it imports neither library until it knows its side.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from measuring import cpu_seconds, extra_megabytes

EPISODES, STEPS, STATES, ACTIONS = 100_000, 100, 20, 4
THEIR_NAMES = {
    "is": "TrajectoryWiseImportanceSampling",
    "wis": "SelfNormalizedTIS",
    "pdis": "PerDecisionImportanceSampling",
    "wpdis": "SelfNormalizedPDIS",
}


def calls(side: str) -> dict[str, tuple[Callable[[], float], Callable[[], Any]]]:
    """For each estimator: the estimate alone, and with its interval."""
    rng = np.random.default_rng(0)
    behavior = rng.dirichlet(np.full(ACTIONS, 10), STATES)
    target = 0.9 * behavior + 0.1 * rng.dirichlet(np.ones(ACTIONS), STATES)
    state = rng.integers(STATES, size=EPISODES * STEPS)
    action = (rng.random(len(state))[:, None] > behavior.cumsum(axis=1)[state, :-1]).sum(axis=1)
    reward = rng.normal(action, 1.0)
    if side == "theirs":
        from scope_rl.ope import discrete

        given = (STEPS, action, reward, behavior[state, action], target[state])
        theirs = {name: getattr(discrete, theirs)() for name, theirs in THEIR_NAMES.items()}
        return {
            name: (partial(each.estimate_policy_value, *given), partial(each.estimate_interval, *given, random_state=0))
            for name, each in theirs.items()
        }
    import pandas as pd

    import reweigh

    episode, step = np.divmod(np.arange(len(state)), STEPS)
    frame = pd.DataFrame({"episode": episode, "step": step, "state": state, "action": action, "reward": reward})
    frame = frame.assign(behavior_prob=behavior[state, action], target_prob=target[state, action])

    def evaluate(name: str, interval: bool) -> float:
        return reweigh.evaluate(frame, name, "logged", interval=interval).value

    return {name: (partial(evaluate, name, False), partial(evaluate, name, True)) for name in THEIR_NAMES}


if __name__ == "__main__":
    found = {
        name: {
            "value": float(alone()),
            "alone": cpu_seconds(alone),
            "interval": cpu_seconds(interval, 2),
            "megabytes": extra_megabytes(interval),
        }
        for name, (alone, interval) in calls(sys.argv[1]).items()
    }
    print(json.dumps(found))
