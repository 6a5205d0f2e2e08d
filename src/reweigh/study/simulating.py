"""A domain's simulator, from a job's settings."""

from typing import Any

from reweigh.plugins import load
from reweigh.study.jobs import Job
from reweigh.study.matrices import read_matrices, runs


def build_domain(job: Job) -> Any:
    arguments = dict(job.settings["arguments"])
    for file in job.open("policies"):
        arguments["policies"] = {name: read_matrices(rows) for name, rows in runs(file.read(), "policy").items()}
    return load(job.settings["builder"])(**arguments)
