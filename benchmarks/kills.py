"""Kill a small study at random moments, and check that the same command then gives identical results."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from faults import CONFIG, interrupt, start
from support import estimates, run_study

KILLS = 20
WAYS = ("alone", "group", "ctrl-c")


def measure() -> list[list[str]]:
    rng, recovered, interrupted = np.random.default_rng(0), 0, 0
    with tempfile.TemporaryDirectory() as name:
        whole, began = Path(name), time.perf_counter()
        run_study(whole, config=CONFIG)
        seconds = time.perf_counter() - began
        for index in range(KILLS):
            folder = whole / str(index)
            folder.mkdir()
            (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
            process = start(folder)
            time.sleep(rng.uniform(0.1, 0.9) * seconds)
            interrupted += process.poll() is None
            interrupt(process, WAYS[index % len(WAYS)])
            run_study(folder)
            pd.testing.assert_frame_equal(estimates(folder), estimates(whole), check_exact=True)
            recovered += (folder / "results" / "report.html").exists()
    return [
        ["Signals sent", "That met a running study", "Identical results after"],
        [str(KILLS), str(interrupted), str(recovered)],
    ]


if __name__ == "__main__":
    print(*measure(), sep="\n")
