"""The files that an evaluation writes: its report and its weights."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from reweigh.episodes.log import Log
from reweigh.episodes.resampling import fingerprints
from reweigh.errors import InputError
from reweigh.methods.details import Details
from reweigh.results import Result
from reweigh.tables.files import locate

Destination = str | os.PathLike[str]
_WEIGHTS = (".csv", ".parquet")
_WEIGHT_COLUMNS = ["target", "row", "step", "propensity"]


def check_destinations(report: Destination | None, weights: Destination | None) -> None:
    """Before the work is done, and so that a slip of the hand cannot overwrite a log."""
    for given, example in (report, "report.html"), (weights, "weights.csv"):
        if given is not None and (Path(given).is_dir() or not Path(given).parent.is_dir()):
            raise InputError(f"{given}: this needs a file name in a folder that exists, such as {example}.")
    if report is not None and _holds_something(report) and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} exists and is no web page, so the report will not replace it. Name an .html file.")
    if weights is not None and Path(weights).suffix.lower() not in _WEIGHTS:
        raise InputError(f"{weights}: weights are saved as {' or '.join(_WEIGHTS)}. Name such a file.")
    if weights is not None and _holds_something(weights) and not _holds_weights(Path(weights)):
        raise InputError(f"{weights} exists and holds something else, so the weights will not replace it.")


def _holds_something(path: Destination) -> bool:
    return Path(path).is_file() and bool(Path(path).stat().st_size)


def _holds_weights(path: Path) -> bool:
    import pandas as pd
    import pyarrow.parquet as pq

    try:
        names = pq.read_schema(path).names if path.suffix.lower() == ".parquet" else list(pd.read_csv(path, nrows=0))
    except (OSError, ValueError):
        return False
    return bool(names[: len(_WEIGHT_COLUMNS)] == _WEIGHT_COLUMNS)


@contextmanager
def _writing(path: Destination) -> Iterator[Path]:
    try:
        yield Path(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_weights(details: Details, destination: Destination) -> None:
    frame = details.weights()
    with _writing(destination) as path:
        (frame.to_parquet if path.suffix.lower() == ".parquet" else frame.to_csv)(path, index=False)


def write_report(result: Result, details: Details, source: object, command: str, destination: Destination) -> None:
    from reweigh.report.log_page import log_section
    from reweigh.report.page import render

    name = Path(source).name if isinstance(source, str | os.PathLike) else "a log"
    made = {"command": command, "version": version("reweigh"), "digest": _digest(source, details.kept[0].log)}
    page = render("log.html", name=name, log=log_section(result, details.checks(result.confidence)), **made)
    with _writing(destination) as path:
        path.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def _digest(source: object, log: Log) -> str:
    """Return that of the file, as sha256sum gives it, or else that of the episodes as they were read."""
    if isinstance(source, str | os.PathLike) and locate(source).is_file():
        with locate(source).open("rb") as file:
            return f"SHA-256 of the file: {hashlib.file_digest(file, 'sha256').hexdigest()}"
    episodes = fingerprints(log.layout, [log.reward, *(column.values for column in log.state + log.action)])
    return f"SHA-256 of the episodes as they were read: {hashlib.sha256(episodes.tobytes()).hexdigest()}"
