"""The stage that gathers the listed files into the result tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reweigh.study.store import Stored, write_frame

KEYS = ["domain", "method", "target", "episodes"]
_FIRST = ["domain", "seed", "episodes", "estimator", "behavior", "history", "fit_on", "value", "truth"]
_CURVE_COLUMNS = [
    "domain",
    "seed",
    "episodes",
    "fit",
    "update",
    "training_loss",
    "validation_loss",
    "target",
    "value",
]


def _wanted_rows(file: dict[str, Any], table: Any, name: str) -> pd.DataFrame:
    """A file may also hold methods that have since been removed or changed."""
    frame: pd.DataFrame = table.to_pandas()
    wanted = pd.DataFrame(file["wanted"], columns=[name, "episodes"])
    return frame.merge(wanted if wanted["episodes"].all() else wanted[[name]])


def _methods(job: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(job["methods"]).astype({"degree": "Int64", "hidden_layers": "Int64", "clip": float})


def _truths(job: dict[str, Any]) -> pd.DataFrame:
    files = [file for file in job["files"] if file["stage"] == "truth"]
    frames = [Stored(file["path"]).table().to_pandas().assign(domain=file["domain"]) for file in files]
    columns = {"domain": str, "target": str, "truth": float, "truth_error": float, "kl": float}
    return pd.concat(frames) if frames else pd.DataFrame(columns=list(columns)).astype(columns)


def estimates_table(job: dict[str, Any]) -> pd.DataFrame:
    files = [file for file in job["files"] if file["stage"] == "estimates"]
    frame = pd.concat(_wanted_rows(file, Stored(file["path"]).table(), "method") for file in files)
    frame = frame.merge(_methods(job), on=["domain", "method"]).merge(_truths(job), "left", on=["domain", "target"])
    frame = frame.sort_values([*KEYS, "seed"], ignore_index=True)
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


def curves_table(job: dict[str, Any]) -> pd.DataFrame:
    """Each network's losses, and its `is` estimate of each target, along its training."""
    frames = []
    for file in job["files"]:
        if (file["stage"], file["content"]) != ("fits", "mlp"):
            continue
        import pyarrow.compute as pc

        table = Stored(file["path"]).table()
        rows = _wanted_rows(file, table.filter(pc.field("parameter") == "curve"), "fit")
        wide = rows.pivot(index=["seed", "episodes", "fit", "row"], columns="output", values="value")
        targets = [name for name in wide if str(name).startswith("is:")]
        long = wide.reset_index().melt(_CURVE_COLUMNS[1:-2], targets, "target")
        frames.append(long.assign(domain=file["domain"], target=long["target"].str.removeprefix("is:")))
    if not frames:
        return pd.DataFrame(columns=[*_CURVE_COLUMNS, "truth"])
    curves = pd.concat(frames)[_CURVE_COLUMNS].astype({"update": int})
    return curves.merge(_truths(job)[["domain", "target", "truth"]], "left", on=["domain", "target"])


def files_table(job: dict[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame(job["files"])
    for index, name in enumerate(("first_seed", "last_seed")):
        frame[name] = pd.array([seeds[index] if seeds else np.nan for seeds in frame["seeds"]], dtype="Int64")
    return frame[["domain", "stage", "content", "first_seed", "last_seed", "path"]]


def _log_results(job: dict[str, Any]) -> list[dict[str, Any]]:
    """What `reweigh evaluate` would say of each of the user's logs, for the report."""
    return [
        {"domain": file["domain"], "result": result}
        for file in job["files"]
        if file["stage"] == "estimates"
        for result in Stored(file["path"]).metadata["results"]
        if [result["estimator"], 0] in file["wanted"]
    ]


def aggregate(job: dict[str, Any], estimates_file: Path, *others: Path) -> None:
    """With one output, for one requested result, the rows are printed too."""
    estimates, metadata = estimates_table(job), {"settings": job["settings"]}
    write_frame(estimates_file, estimates, metadata | {"logs": _log_results(job)})
    if not others:
        print(estimates[[*KEYS, "seed", "value", "lower", "upper", "truth"]].to_string(index=False))
        return
    tables = summary_table(estimates, _methods(job)), curves_table(job), files_table(job)
    for path, table in zip(others, tables, strict=True):
        write_frame(path, table, metadata)
