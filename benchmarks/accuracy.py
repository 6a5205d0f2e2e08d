"""`auto` against the better of RIS and weighted RIS on random problems, without logged probabilities.

usage: python benchmarks/accuracy.py [--first N] [--problems N] [--trials N] [--kinds KIND ...]
Problems 0 to 99 are for development. Report figures from the later ones.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from problems import KINDS, problem
from threadpoolctl import threadpool_limits

import reweigh
from reweigh.episodes.streams import stream
from reweigh.errors import NoEstimate

BASELINE_FIT = {"continuous_states": "logistic", "continuous_actions": "gaussian"}


def measure(name: tuple[str, int], trials: int, episodes: int) -> dict[str, Any]:
    kind, number = name
    domain = problem(kind, number)
    truth = domain.truth(stream("truth", *name))["target"].value
    fit = BASELINE_FIT.get(kind, "counts")
    errors, covered = [], []
    for trial in range(trials):
        log = domain.generate(episodes, stream("log", *name, trial)).having(behavior=None)
        try:
            with threadpool_limits(1):
                found = reweigh.evaluate(log, gamma=domain.gamma)
                rivals = [reweigh.evaluate(log, each, fit, domain.gamma, interval=False) for each in ("is", "wis")]
        except NoEstimate:
            continue
        errors.append([result.value - truth for result in (found, *rivals)])
        covered.append(found.lower <= truth <= found.upper)

    mse = np.mean(np.square(errors), axis=0)
    return {
        "kind": kind,
        "number": number,
        "horizon": log.layout.longest,
        "curved_logger": bool(np.any(getattr(domain, "curve", 0))),
        "ratio": mse[0] / mse[1:].min(),
        "bias_share": np.mean(errors, axis=0)[0] ** 2 / mse[0],
        "coverage": np.mean(covered),
        "declined": trials - len(errors),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"first": 100, "problems": 10, "trials": 50, "episodes": 1000, "cores": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    options = parser.parse_args()
    names = [(kind, options.first + index) for kind in options.kinds for index in range(options.problems)]
    with ProcessPoolExecutor(options.cores) as pool:
        table = pd.DataFrame(pool.map(partial(measure, trials=options.trials, episodes=options.episodes), names))
    print(table.round(3).to_string(index=False))
    # The baseline's linear fit is wrong for a curved logger, which flatters the ratio.
    fair = table[~table["curved_logger"]]
    groups = [
        *fair.groupby("kind", sort=False),
        ("fair", fair),
        ("curved", table[table["curved_logger"]]),
        ("all", table),
    ]
    for kind, rows in groups:
        logs, coverage = np.log(rows["ratio"]), rows["coverage"]
        low, high = np.exp(logs.mean() + np.array([-2, 2]) * logs.sem())
        print(
            f"{kind} ({len(rows)}): ratio {np.exp(logs.mean()):.3f} ({low:.3f} to {high:.3f}), "
            f"worst {rows['ratio'].max():.2f}, coverage {coverage.mean():.1%} ± {coverage.sem():.1%}, "
            f"declined {rows['declined'].sum()}"
        )


if __name__ == "__main__":
    main()
