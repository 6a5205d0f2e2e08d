"""What the rules read from the job files. A cluster node needs only this, and plans nothing itself."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

PLAN = Path("results/.plan")


def job_file(output: str) -> Path:
    return PLAN / f"{output.removeprefix('results/')}.json"


@cache
def _job(output: str) -> dict[str, Any]:
    job: dict[str, Any] = json.loads(job_file(output).read_bytes())
    return job


def inputs(pattern: str) -> Callable[[Any], list[str]]:
    """An input function for the rule with this output."""

    def find(wildcards: Any) -> list[str]:
        found = _job(pattern.format(**wildcards))["inputs"]
        return list(found.values() if isinstance(found, dict) else found)

    return find


def resource(pattern: str, name: str, most: float = float("inf")) -> Callable[[Any, int], int]:
    """A resource function. Each retry asks for twice as much."""
    return lambda wildcards, attempt: int(min(_job(pattern.format(**wildcards))[name] * 2 ** (attempt - 1), most))
