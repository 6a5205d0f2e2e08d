"""A user's log in shards: each job scores some of its batches, and another joins their totals."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from reweigh.behavior.pair_counts import PairCounts
from reweigh.errors import InputError, NoEstimate
from reweigh.logs.batches import Batches
from reweigh.methods.details import Details
from reweigh.methods.plan import Plan
from reweigh.methods.progress import quietly
from reweigh.methods.recipe import Recipe
from reweigh.methods.sizing import suited
from reweigh.methods.streaming import Scored, counted, finished, score
from reweigh.results import Result
from reweigh.study import store
from reweigh.study.estimating import BLANK, Row, questions_of, result_rows
from reweigh.study.jobs import Job
from reweigh.tables.arrow import to_numpy
from reweigh.tables.parquet_files import parquet_source


def _shard(settings: Row, plan: Plan, shard: int) -> tuple[Batches, range, float | None]:
    """Return the log's batches, this shard's among them, and the horizon."""
    options, shards = settings["arguments"], settings["shards"]
    source, reading = (
        parquet_source(options["log"]),
        {name: options[name] for name in ("column", "target", "among", "by", "blank_reward")},
    )
    batches = Batches.of(source, settings["batch_rows"], **reading) if source and source.rows else None
    if batches is None:
        raise InputError(f"{options['log']}: shards need parquet, with a row for each step and no unnamed episodes.")
    dealing = replace(batches.dealing, rows=min(batches.dealing.rows, -(-batches.dealing.source.rows // shards)))
    wanted = range(shard * dealing.count // shards, (shard + 1) * dealing.count // shards)
    # Shards may run on unlike machines and must deal alike, so a batch never grows with the memory.
    batches = suited(replace(batches, dealing=dealing), plan, dealing.rows, quietly)
    return batches, wanted, options["horizon"] and float(options["horizon"])


def count_shard(job: Job, recipe: Recipe, shard: int, output: Path) -> None:
    batches, wanted, horizon = _shard(job.settings, recipe.plan, shard)
    counts = counted(batches, wanted, recipe, horizon)
    store.write(output, [pa.table(counts._asdict())], lambda: job.provenance("fits", "counts"))


def score_shard(job: Job, recipe: Recipe, shard: int, output: Path) -> None:
    settings = job.settings
    counts = (PairCounts(*map(to_numpy, file.read().columns)) for file in job.open("counts"))
    asked, checks = questions_of(settings), dict[str, Any]()

    def keep_checks(number: int, details: Details) -> None:
        if not number:
            checks.update({name: vars(each) for name, each in details.checks(asked.confidence).items()})

    described: dict[str, Any]
    try:
        batches, wanted, horizon = _shard(settings, recipe.plan, shard)
        scored = score(batches.read(wanted, quietly), recipe, settings["name"], asked, horizon, keep_checks, counts)
        described = {"declined": scored.declined, "first": scored.first and scored.first.to_dict(), "checks": checks}
    except NoEstimate as reason:
        scored, described = Scored(), {"note": str(reason)}
    arrays = [
        (json.dumps([*key, name]), values) for key, each in scored.totals.items() for name, values in each.items()
    ]
    columns = {
        "name": pa.array([name for name, _ in arrays], pa.string()),
        "shape": pa.array([values.shape for _, values in arrays], pa.list_(pa.int64())),
        "values": pa.array([values.ravel() for _, values in arrays], pa.list_(pa.float64())),
    }
    store.write(
        output,
        [pa.table(columns)],
        lambda: job.provenance("shards", "totals") | described | {"cpu_seconds": time.process_time()},
    )


def _read(file: store.Stored) -> Scored:
    first = file.metadata["first"]
    scored, rows = Scored({}, file.metadata["declined"], first and Result.from_dict(first)), file.read()
    for name, shape, values in zip(rows["name"].to_pylist(), rows["shape"].to_pylist(), rows["values"], strict=True):
        target, kind, group, part = json.loads(name)
        scored.totals.setdefault((target, kind, group), {})[part] = np.reshape(values.values.to_numpy(), shape)
    return scored


def joined_rows(files: list[store.Stored], settings: Row) -> list[Row]:
    try:
        for file in files:
            if "note" in file.metadata:
                raise NoEstimate(file.metadata["note"])
        result = finished(map(_read, files), questions_of(settings))
    except NoEstimate as reason:
        return [BLANK | {"target": "target", "episodes": 0, "note": str(reason)}]
    shared = {"episodes": result.episodes, "logged_return": result.logger.value if result.logger else np.nan}
    return [BLANK | shared | row for row in result_rows(result, files[0].metadata["checks"])]
