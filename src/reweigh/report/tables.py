"""The study's result tables, read for the figures and the report."""

import pandas as pd

from reweigh.report.style import TITLES
from reweigh.study.store import Stored


def read_results(path: str) -> pd.DataFrame:
    """With the paper's domains first, in the paper's order."""
    frame: pd.DataFrame = Stored(path).read().to_pandas()
    rank = {domain: position for position, domain in enumerate(TITLES)}
    return frame.sort_values("domain", key=lambda names: names.map(rank).astype(float), kind="stable")
