"""Logs larger than memory: `python benchmarks/scale.py [ROWS ...]`. 200 million rows need 10 GB of temporary files."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import Table, run
from wide import COMMAND

STEPS, STATES, ACTIONS, FILE_ROWS = 10, 20, 4, 2_000_000
METHODS = {
    "`wpdis`, logged": ["--estimator", "wpdis", "--behavior", "logged"],
    "`wpdis`, counts": ["--estimator", "wpdis", "--behavior", "counts", "--batch-rows", "1000000"],
    "none (`auto`)": [],
}
_rng = np.random.default_rng(0)
BEHAVIOR = _rng.dirichlet(np.full(ACTIONS, 10), STATES)
TARGET = 0.7 * BEHAVIOR + 0.3 * _rng.dirichlet(np.ones(ACTIONS), STATES)
REWARD = _rng.normal(size=(STATES, ACTIONS))
NEXT = _rng.integers(STATES, size=(STATES, ACTIONS, 2))


def true_value() -> float:
    value = np.zeros(STATES)
    for _ in range(STEPS):
        value = (TARGET * (REWARD + value[NEXT].mean(axis=2))).sum(axis=1)
    return float(value.mean())


def save_log(rows: int, folder: Path) -> None:
    """Each step of an episode falls on another day, so every episode lies in ten partitions."""
    for first in range(0, rows // STEPS, FILE_ROWS):
        rng, count = np.random.default_rng([rows, first]), min(FILE_ROWS, rows // STEPS - first)
        episode, state = first + np.arange(count), rng.integers(STATES, size=count)
        for step in range(STEPS):
            action = (rng.random(count)[:, None] > BEHAVIOR.cumsum(axis=1)[state, :-1]).sum(axis=1)
            columns = {"episode": episode, "step": np.full(count, step), "state": state, "action": action}
            columns["reward"] = rng.normal(REWARD[state, action])
            columns |= {"behavior_prob": BEHAVIOR[state, action], "target_prob": TARGET[state, action]}
            (day := folder / f"day={step}").mkdir(exist_ok=True)
            pq.write_table(pa.table(columns).take(rng.permutation(count)), day / f"{first}.parquet")
            state = NEXT[state, action, rng.integers(2, size=count)]


def rows_of_table(sizes: Sequence[int]) -> Iterator[list[str]]:
    yield [
        "Rows",
        "Estimator",
        "Batches",
        "CPU s",
        "Peak memory, MB",
        f"95% interval (the truth is {true_value():.4f})",
    ]
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1) as pool:
                pool.submit(save_log, rows, Path(folder)).result()
            for name, arguments in METHODS.items():
                usage = run([*COMMAND, folder, "--json", *arguments])
                result = json.loads(usage.output)
                figures = (f"{each:,.0f}" for each in (result["batches"], usage.cpu, usage.megabytes))
                yield [f"{rows:,}", name, *figures, f"{result['lower']:.4f} to {result['upper']:.4f}"]


def measure() -> Table:
    return list(rows_of_table((20_000_000, 200_000_000)))


if __name__ == "__main__":
    for row in rows_of_table([int(float(size)) for size in sys.argv[1:]] or (20_000_000, 200_000_000)):
        print(" | ".join(row), flush=True)
