"""The `benchmark` preset against the authors' code, side by side, as docs/performance.md describes."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from measuring import Table, run
from studies import snakemake

SEEDS = 100
GOALS = {"gridworld": 30, "singlepath": 200, "lds": 1500}
# Their trials are independent processes of equal cost, so a few are timed.
THEIR_TRIALS = {"gridworld": 5, "singlepath": 5, "lds": 1}
PROGRAMS = {
    "gridworld": "./main --outfile /dev/null --policy-number 2 --behavior-number 1 --iter 10 --iter-trajs 1000",
    "singlepath": "singlepath.py --num_iters 10000 --eval_freq 1000",
    # It estimates after episodes 1, 1,112, … 10,000.
    "lds": "policy_eval_experiment.py --num_samples 10000 --eval_freq 1111",
}
REFITS = [["--estimate", "--hold-out"], ["--estimate", "--all-data"]]
WEIGHTINGS = [[], ["--weighted"], ["--per-decision"]]


def commands(domain: str, python: str, seed: int) -> list[list[str]]:
    """Return one trial: each method at ten sample sizes, up to 10,000 episodes."""
    weightings = WEIGHTINGS + [["--use-cv"], ["--use-cv", "--weighted"]] * (domain == "gridworld")
    methods = [first + second for first, second in product(weightings, [[], ["--estimate"]])] + REFITS
    methods = [[]] if domain == "singlepath" else methods
    own = [python] * (domain != "gridworld") + PROGRAMS[domain].split()
    return [[*own, "--seed", str(seed), *method] for method in methods]


def measure(checkout: Path, python: str) -> Table:
    table = [["Domain", "Our CPU s for 100 trials", "Their CPU s a trial", "Ratio", "Goal"]]
    for domain, goal in GOALS.items():
        theirs = [
            sum(run(command, checkout / domain).cpu for command in commands(domain, python, seed))
            for seed in range(THEIR_TRIALS[domain])
        ]
        with tempfile.TemporaryDirectory() as folder:
            ours = snakemake(Path(folder), "results/summary.parquet", "--config", "preset=benchmark", f"only={domain}")
        spread = f" ({min(theirs):.3g} to {max(theirs):.3g})" * (len(theirs) > 1)
        ratio = np.mean(theirs) * SEEDS / ours.cpu
        table.append([domain, f"{ours.cpu:.1f}", f"{np.mean(theirs):.3g}{spread}", f"{ratio:,.0f}×", f"{goal:,}×"])
    return table
