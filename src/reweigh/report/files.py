"""The files that an evaluation writes: its report and its weights."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reweigh.episodes.log import Log
from reweigh.episodes.resampling import fingerprints
from reweigh.errors import InputError
from reweigh.methods.details import Details
from reweigh.results import Result
from reweigh.tables.files import locate
from reweigh.tables.parquet_files import parquet_source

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


@contextmanager
def weights_writer(destination: Destination | None) -> Iterator[Callable[[Details], None]]:
    """Yield a function that adds a batch's weights. The file appears whole, or not at all."""
    if destination is None:
        yield lambda details: None
        return
    import pyarrow as pa
    from pyarrow import csv, parquet

    path, writers = Path(destination), list[Any]()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")

    def add(details: Details) -> None:
        table = pa.Table.from_pandas(details.weights(), preserve_index=False)
        with _writing(destination):
            if not writers:
                kind = parquet.ParquetWriter if path.suffix.lower() == ".parquet" else csv.CSVWriter
                writers.append(kind(str(partial), table.schema))
            writers[0].write_table(table)

    try:
        yield add
        with _writing(destination):
            writers[0].close()
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_report(result: Result, details: Details, source: object, command: str, destination: Destination) -> None:
    from reweigh.report.log_page import log_section
    from reweigh.report.page import render

    name = Path(source).name if isinstance(source, str | os.PathLike) else "a log"
    made = {"command": command, "version": version("reweigh"), "digest": _digest(source, details.kept[0].log)}
    page = render("log.html", name=name, log=log_section(result, details.checks(result.confidence)), **made)
    with _writing(destination) as path:
        path.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def _digest(source: object, log: Log) -> str:
    """Return that of the file or the files, as sha256sum gives it, or else that of the episodes as they were read."""
    if isinstance(source, str | os.PathLike):
        path, digest = locate(source, must_exist=False), hashlib.sha256()
        files = [path] if path.is_file() else getattr(parquet_source(source), "files", [])
        for name in files:
            with name.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        if files:
            return f"SHA-256 of the {'file' if len(files) == 1 else 'files, in order'}: {digest.hexdigest()}"
    episodes = fingerprints(log.layout, [log.reward, *(column.values for column in log.state + log.action)])
    return f"SHA-256 of the episodes as they were read: {hashlib.sha256(episodes.tobytes()).hexdigest()}"
