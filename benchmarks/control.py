"""The default estimate on long control tasks: 150 episodes, γ = 0.99, no logged probabilities and five targets each.

python benchmarks/control.py [--seeds 20] [--estimator auto] [--columns] [TASK ...]
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from control_tasks import TASKS
from scipy.stats import sem, spearmanr

import reweigh


def trial(domain, seed, estimator, as_columns):
    """Return each target's value and bounds, and the CPU time."""
    frame = domain.frame(150, np.random.default_rng(seed)).drop(columns="behavior_logprob")
    targets = domain.policies()
    if as_columns:
        frame = frame.assign(**{f"by_{name}": act(frame.filter(like="state")) for name, act in targets.items()})
        targets = {name: f"action:by_{name}" for name in targets}
    found, start = dict.fromkeys(targets, (np.nan,) * 3), time.process_time()
    try:
        result = reweigh.evaluate(frame, estimator, gamma=domain.gamma, horizon=domain.horizon, target=targets)
        found |= {each.target: (each.value, each.lower, each.upper) for each in result.targets}
    except reweigh.NoEstimate:
        pass
    return np.array(list(found.values()), float), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--estimator", default="auto")
    parser.add_argument("--columns", action="store_true", help="give the targets as columns, so that they are imitated")
    options = parser.parse_args()
    print("| Task | Error / spread | Rank correlation | Covered | Declined | Width / spread | CPU s |")
    for name in options.tasks:
        truths = replace(TASKS[name], truth_episodes=20_000).truth(np.random.default_rng(0))
        truth = np.array([each.value for each in truths.values()])
        trials = [trial(TASKS[name], seed, options.estimator, options.columns) for seed in range(1, options.seeds + 1)]
        found, seconds = zip(*trials, strict=True)
        value, lower, upper = np.moveaxis(found, 2, 0)
        errors = np.nanmean(np.abs(value - truth), axis=1) / np.ptp(truth)
        ranks = [spearmanr(row, truth, nan_policy="omit").statistic for row in value]
        covered = "no interval" if np.isnan(lower).all() else f"{np.mean((lower <= truth) & (truth <= upper)):.0%}"
        print(
            f"| `{name}` | {np.nanmean(errors):.3f} ± {sem(errors, nan_policy='omit'):.3f} | {np.nanmean(ranks):.2f} "
            f"| {covered} | {np.isnan(value).mean():.0%} "
            f"| {np.nanmedian(upper - lower) / np.ptp(truth):.2f} | {np.mean(seconds):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
