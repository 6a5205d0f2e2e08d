"""`auto` on logs whose state is a label with few rows, and whose logger's probabilities are not recorded.

usage: python benchmarks/many_states.py [--rows 100000] [--seeds 25] [--batch-rows N] [--steps N] [--rows-a-state N ...]
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import reweigh

LOGGERS = ("treats the sicker", "greedy", "proportional, with a long tail of states", "unrelated to rewards")


def make_log(
    logger: str, rows: int, states: int, rng: np.random.Generator, steps: int = 1
) -> tuple[pd.DataFrame, float]:
    """Return a log, and its target's true value. An episode keeps its state."""
    shares, chances, target = np.ones(states), rng.beta(2, 5, (states, 5)), np.full((states, 5), 0.2)
    if logger == LOGGERS[0]:
        risk = rng.normal(size=(states, 1))
        chances, behavior, target = expit([0, 0.5] - risk), expit(risk * [-1, 1]), np.tile([0.0, 1.0], (states, 1))
    elif logger == LOGGERS[1]:
        behavior = 0.06 + 0.7 * np.eye(5)[chances.argmax(axis=1)]
    elif logger == LOGGERS[2]:
        shares, behavior = 1 / (np.arange(states) + 30), chances**2 + 0.02
        target = rng.dirichlet(np.ones(5), states)
    else:
        behavior = rng.dirichlet(np.full(5, 3), states)
    shares, edges = shares / shares.sum(), behavior.cumsum(axis=1) / behavior.sum(axis=1, keepdims=True)
    state = np.repeat(rng.choice(states, rows // steps, p=shares), steps)
    action = (rng.random((rows, 1)) > edges[state, :-1]).sum(axis=1)
    columns = {"state": rng.permutation(states)[state], "action": action}
    columns["reward"] = 1.0 * (rng.random(rows) < chances[state, action])
    columns |= {f"target_prob_{index}": probs[state] for index, probs in enumerate(target.T)}
    columns |= {"episode": np.arange(rows) // steps} if steps > 1 else {}
    return pd.DataFrame(columns), steps * float(shares @ (target * chances).sum(axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=25)
    parser.add_argument("--batch-rows", type=int)
    parser.add_argument("--steps", type=int, default=1)
    parser.add_argument("--rows-a-state", type=int, nargs="+", default=[60, 20, 6])
    options = parser.parse_args()
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for logger, each, seed in product(LOGGERS, options.rows_a_state, range(options.seeds)):
            frame, truth = make_log(
                logger, options.rows, options.rows // each, np.random.default_rng([each, seed]), options.steps
            )
            frame.to_parquet(path := Path(folder) / "log.parquet")
            result = reweigh.evaluate(path, batch_rows=options.batch_rows)
            assert result.lower is not None and result.upper is not None
            found.append(
                [logger, each, result.value - truth, result.lower <= truth <= result.upper, result.upper - result.lower]
            )
    table = pd.DataFrame(found, columns=["logger", "rows a state", "bias", "covered", "width"])
    print(table.groupby(["logger", "rows a state"]).mean().round(4), f"\ncovered {table['covered'].mean():.1%}")


if __name__ == "__main__":
    main()
