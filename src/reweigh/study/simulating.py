"""A domain's simulator, from a job's settings."""

from dataclasses import replace
from typing import Any

from reweigh.episodes.log import Log
from reweigh.plugins import load
from reweigh.study.jobs import Job
from reweigh.study.matrices import read_matrices, runs


def build_domain(job: Job) -> Any:
    arguments = dict(job.settings["arguments"])
    for file in job.open("policies"):
        arguments["policies"] = {name: read_matrices(rows) for name, rows in runs(file.read(), "policy").items()}
    return load(job.settings["builder"])(**arguments)


def with_acts(stored: Log, original: Log) -> Log:
    """Return stored episodes with targets that can act, as those of a log fresh from the domain can."""
    acts = {target.name: target.act for target in original.targets}
    return stored.having(targets=tuple(replace(target, act=acts.get(target.name)) for target in stored.targets))
