"""The result tables, from the files of estimates, true values and fitted networks."""

from typing import Any

import pandas as pd
import pyarrow.compute as pc

from reweigh.study.store import Stored

KEYS = ["domain", "method", "target", "episodes"]
_FIRST = ["domain", "seed", "episodes", "estimator", "behavior", "history", "fit_on", "value", "truth"]
_CURVE = ["seed", "episodes", "fit", "update", "training_loss", "validation_loss"]


def methods_table(files: list[Stored]) -> pd.DataFrame:
    rows = [{"domain": file.metadata["domain"]} | file.metadata["settings"]["columns"] for file in files]
    methods = pd.DataFrame(rows).drop_duplicates(["domain", "method"])
    return methods.astype({"degree": "Int64", "hidden_layers": "Int64", "clip": float})


def truths_table(files: list[Stored]) -> pd.DataFrame:
    frames = [file.read().to_pandas().assign(domain=file.metadata["domain"]) for file in files]
    columns = {"domain": str, "target": str, "truth": float, "truth_error": float, "kl": float}
    return pd.concat(frames) if frames else pd.DataFrame(columns=list(columns)).astype(columns)


def estimates_table(files: list[Stored], methods: pd.DataFrame, truths: pd.DataFrame) -> pd.DataFrame:
    frame: pd.DataFrame = pd.concat(file.read().to_pandas() for file in files).merge(methods, on=["domain", "method"])
    frame = frame.merge(truths, "left", on=["domain", "target"]).sort_values([*KEYS, "seed"], ignore_index=True)
    return frame[_FIRST + [name for name in frame if name not in _FIRST]]


def summary_table(estimates: pd.DataFrame, methods: pd.DataFrame) -> pd.DataFrame:
    """Trials with no estimate are counted in `declined`, and in nothing else."""
    error = estimates["value"] - estimates["truth"]
    covered = (estimates["lower"] <= estimates["truth"]) & (estimates["truth"] <= estimates["upper"])
    width = estimates["upper"] - estimates["lower"]
    groups = estimates.assign(
        error=error,
        squared=error**2,
        width=width,
        covered=covered.astype(float).where((width + error).notna()),
    ).groupby(KEYS)
    summary = groups.agg(
        mse=("squared", "mean"),
        standard_error=("squared", "sem"),
        trials=("value", "count"),
        declined=("value", "size"),
        bias=("error", "mean"),
        coverage=("covered", "mean"),
        width=("width", "mean"),
        ess=("ess", "mean"),
        truth=("truth", "first"),
        truth_error=("truth_error", "first"),
        kl=("kl", "first"),
    )
    summary["declined"] -= summary["trials"]
    summary.insert(5, "variance", groups["error"].var(ddof=0))
    summary = summary.reset_index().merge(methods, on=["domain", "method"])
    first = [name for name in _FIRST[:-2] if name != "seed"] + ["mse", "standard_error", "trials"]
    return summary[first + [name for name in summary if name not in first]]


def curves_table(files: list[Stored], truths: pd.DataFrame) -> pd.DataFrame:
    """Return each network's losses, and its `is` estimate of each target, along its training."""
    frames, columns = [], ["domain", *_CURVE, "target", "value"]
    for file in files:
        rows = file.read().filter(pc.field("parameter") == "curve").to_pandas()
        wide = rows.pivot(index=["seed", "episodes", "fit", "row"], columns="output", values="value")
        long = wide.reset_index().melt(_CURVE, [name for name in wide if name.startswith("is:")], "target")
        frames.append(long.assign(domain=file.metadata["domain"], target=long["target"].str.removeprefix("is:")))
    if not frames:
        return pd.DataFrame(columns=[*columns, "truth"])
    curves: pd.DataFrame = (
        pd.concat(frames)[columns].astype({"update": int}).drop_duplicates(columns[:5] + columns[-2:-1])
    )
    return curves.merge(truths[["domain", "target", "truth"]], "left", on=["domain", "target"])


def files_table(files: dict[str, list[Any]]) -> pd.DataFrame:
    columns = ["domain", "stage", "content", "method", "first_seed", "last_seed", "path"]
    frame = pd.DataFrame([[*row, path] for path, row in files.items()], columns=columns)
    return frame.astype({"first_seed": "Int64", "last_seed": "Int64"})
