"""The workflow from a cold results folder, with Snakemake, imports, simulation and files all counted."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from measuring import Table, Usage, run

ROOT = Path(__file__).parent.parent


def snakemake(folder: Path, *arguments: str) -> Usage:
    return run([sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "2", *arguments], folder)


def whole_studies() -> Table:
    runs = {"`smoke`": {"preset": "smoke"}, "Default": {}}
    table = [["Study", "Wall time, s", "CPU s", "Largest job, MB", "Disk, MB", "Second run, s"]]
    for name, config in runs.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "changes.yaml").write_text(yaml.safe_dump(config))
            first, second = (snakemake(folder, "--configfile", "changes.yaml") for _ in range(2))
            assert "Nothing to be done" in second.output
            disk = sum(path.stat().st_size for path in (folder / "results").rglob("*")) / 1e6
            if not config:
                print(_agreement(folder))
        table.append(
            [name, *(f"{x:,.0f}" for x in (first.wall, first.cpu, first.megabytes, disk)), f"{second.wall:.1f}"]
        )
    return table


def _agreement(folder: Path) -> str:
    reference = pd.read_csv(ROOT / "tests" / "reference" / "mse.csv", keep_default_na=False)
    both = reference.merge(pd.read_parquet(folder / "results" / "summary.parquet"), on=list(reference)[:6])
    gaps = (both["mse_x"] - both["mse_y"]).abs() / np.hypot(both["standard_error_x"], both["standard_error_y"])
    return f"The default study covers {len(both)} reference MSEs. The largest gap is {gaps.max():.1f} standard errors."
