"""Every feature of `reweigh evaluate`, from the shell, on logs of many shapes and sizes.

usage: python benchmarks/wide.py [ROWS ...] [-- WORD]    Only cases whose name holds WORD are run.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Table, run

from reweigh.domains.tabular import softmax
from reweigh.episodes.sampler import Sampler

SIZES = (100, 100_000, 1_000_000, 10_000_000)
COMMAND = [sys.executable, "-c", "import sys, reweigh.cli; sys.exit(reweigh.cli.main())", "evaluate"]
MARKOV = ("model", "fqe", "dice")
NAMED = "--estimator wpdis --behavior"
# A shape of log, its format, the arguments, and the most rows at which it is run.
CASES = [
    *(("tabular", kind, f"{NAMED} logged", 1e7) for kind in ("parquet", "csv")),
    ("tabular", "jsonl", f"{NAMED} logged", 1e6),
    ("tabular", "xlsx", f"{NAMED} logged", 1e5),
    ("tabular", "parquet", f"{NAMED} counts", 1e7),
    ("tabular", "parquet", f"{NAMED} counts --history 10", 1e7),
    ("tabular", "parquet", f"{NAMED} counts --report report.html", 1e7),
    *(("tabular", "parquet", f"--estimator {name} --behavior counts", 1e7) for name in ("wdr", "mis", "magic")),
    ("tabular", "parquet", f"{NAMED} refined", 1e7),
    *((shape, "parquet", f"--estimator {name}", 1e6) for shape in ("tabular", "features") for name in MARKOV),
    ("tabular", "parquet", f"{NAMED} counts --by state --quantiles 0.5 --cvar 0.1", 1e6),
    *(("features", "parquet", f"{NAMED} {name}", 1e7) for name in ("logistic", "trees", "mlp")),
    ("features", "parquet", f"{NAMED} logistic --history 10", 1e6),
    *(("continuous", "parquet", f"{NAMED} {name}", 1e7) for name in ("gaussian --degree 2", "mlp")),
    ("continuous", "parquet", "--estimator wdr --behavior gaussian --value-model trees", 1e6),
    ("1,000 actions", "parquet", f"{NAMED} logistic", 1e6),
]
SHAPES = ("tabular", "features", "continuous", "many states", "unequal", "1,000 actions", "200 features")
AUTO_CASES = [(shape, "parquet", "", 1e6) for shape in SHAPES]


def make_log(shape: str, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    episode = np.arange(rows) // 10
    if shape == "unequal":
        episode = np.maximum(np.arange(rows) - rows // 3, 0) // 2
    columns: dict[str, object] = {"episode": episode}
    if shape in ("features", "continuous", "200 features"):
        state = rng.standard_normal((200 if shape == "200 features" else 8, rows), np.float32)
        columns |= {f"state_{index}": values for index, values in enumerate(state)}
        score = 0.5 * state[0].astype(float)
    else:
        state = rng.integers(max(rows // 10, 2) if shape == "many states" else 20, size=rows)
        columns["state"], score = state, np.sin(state)
    if shape == "continuous":
        action = rng.normal(score, 1.0)
        columns |= {"target_mean": score + 0.1, "target_std": 1.0}
    elif shape == "1,000 actions":
        table = softmax(0.3 * rng.standard_normal((20, 1000)))
        action = Sampler(table).draw(state, rng)
        columns |= {"behavior_prob": table[state, action], "target_prob": 0.001}
    else:
        chance = 1 / (1 + np.exp(-score))
        target = chance + (0.0001 if shape == "unequal" else 0.03)
        action = (rng.random(rows) < chance).astype(int)
        columns |= {"target_prob_0": 1 - np.minimum(target, 1), "target_prob_1": np.minimum(target, 1)}
        columns |= {"behavior_prob": np.where(action, chance, 1 - chance)} if shape == "tabular" else {}
    return pd.DataFrame(columns).assign(action=action, reward=rng.normal(score + np.tanh(action), 1.0))


def save_log(shape: str, rows: int, path: Path) -> None:
    frame = make_log(shape, rows)
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        {".parquet": frame.to_parquet, ".csv": frame.to_csv, ".xlsx": frame.to_excel}[path.suffix](path, index=False)


def shell(folder: Path, shape: str, kind: str, arguments: str, rows: int) -> str:
    path = folder / f"{shape}-{rows}.{kind}"
    if not path.exists():
        # A child's peak memory starts from its parent's, so this process never holds a large log.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(save_log, shape, rows, path).result()
    usage = run([*COMMAND, path, *arguments.split()], folder, statuses=(0, 3))
    return f"{usage.cpu:.1f} s, {usage.megabytes:,.0f} MB" + " (declines)" * usage.output.startswith("reweigh: no")


def rows_of_table(
    sizes: Sequence[int] = SIZES, word: str = "", cases: Sequence[tuple[str, str, str, float]] = (*CASES, *AUTO_CASES)
) -> Iterator[list[str]]:
    yield ["Log", "Arguments", *(f"{size:,} rows" for size in sizes)]
    with tempfile.TemporaryDirectory() as folder:
        for shape, kind, arguments, most in cases:
            name = [f"{shape}, {kind}", f"`{arguments.replace(NAMED, '--behavior')}`" if arguments else "none (`auto`)"]
            if word in " ".join(name):
                yield name + [shell(Path(folder), shape, kind, arguments, n) if n <= most else "" for n in sizes]


def measure() -> Table:
    return list(rows_of_table(cases=CASES))


def measure_auto() -> Table:
    return list(rows_of_table((10_000, 1_000_000), cases=AUTO_CASES))


if __name__ == "__main__":
    given, _, only = " ".join(sys.argv[1:]).partition("--")
    for row in rows_of_table([int(float(size)) for size in given.split()] or SIZES, only.strip()):
        print(" | ".join(row), flush=True)
