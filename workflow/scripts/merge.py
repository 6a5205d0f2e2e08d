"""Keep each seed's distinct episodes, with the episodes that each stands for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from reweigh.episodes.resampling import merge_duplicates
from reweigh.study import datasets, store
from reweigh.study.jobs import Job, run


def merge(job: Job, output: Path) -> None:
    (file,) = job.open("episodes")
    described = {name: file.metadata[name] for name in ("batch", "log")}

    def rows(seed: int) -> Any:
        distinct, kinds = merge_duplicates(datasets.read_seed(file, seed).log)
        return datasets.to_rows(distinct.having(source=replace(distinct.source, moved_from=None)), seed, kinds)

    store.write(output, map(rows, job.seeds), lambda: job.provenance("distinct", "distinct") | described, quick=True)


run(merge)
