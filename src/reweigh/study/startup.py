"""What the Snakefile asks of the library: check the config, take the folder's lock, and write the job files."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from reweigh.errors import InputError
from reweigh.study import costs
from reweigh.study.config import Study, load_study
from reweigh.study.job_files import PLAN, job_file
from reweigh.study.jobs import PARTIAL, Job, file_trouble, remove
from reweigh.study.planning import RESULTS, DomainJobs, held_by
from reweigh.study.sources import code, file_digest

_SHOWN_VERSIONS = (
    "reweigh",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "gymnasium",
    "pybullet",
    "snakemake",
)


def prepare(root: Path, overrides: Mapping[str, Any], conda: bool = False) -> None:
    """Exits with status 2 and one message if the study cannot start."""
    sys.path.append(str(Path.cwd()))
    try:
        study = load_study(root, overrides)
        _lock()
        jobs = plan(study, root, file_digest(root / "envs" / "environment.yaml") if conda else "")
        for partial in RESULTS.rglob(f".*{PARTIAL}"):
            remove(partial)
        for output, job in jobs.items():
            _write_if_changed(job_file(output), json.dumps(job, indent=1))
    except (InputError, OSError) as error:
        message = file_trouble(Path(error.filename or PLAN), error) if isinstance(error, OSError) else error
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)


@cache
def _lock() -> IO[str]:
    """The system frees this lock when the process ends, however it ends. The cache keeps the file open."""
    PLAN.mkdir(parents=True, exist_ok=True)
    file = (PLAN / "lock").open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"Another run is using {RESULTS.resolve()}. Wait for it, or stop it.") from None
    return file


def plan(study: Study, root: Path, environment: str) -> dict[str, Job]:
    """Every file's job. Files with fixed names are remade whenever their job file changes."""
    jobs: dict[str, Job] = {}
    for domain in study.domains:
        jobs |= DomainJobs(domain, environment).jobs
    listed = [
        {
            "path": path,
            "domain": job["domain"],
            "stage": Path(path).parts[1],
            "content": Path(path).stem.rpartition("-")[0],
            "seeds": job.get("seeds"),
            "wanted": [[unit["name"], unit["episodes"]] for unit in job.get("units", {}).values()],
        }
        for path, job in jobs.items()
    ]
    read = [file["path"] for file in listed if file["stage"] in ("estimates", "truth") or file["content"] == "mlp"]
    rows = sum(len(file["wanted"]) * (file["seeds"][1] - file["seeds"][0] + 1) for file in listed if file["wanted"])
    aggregate = _final("reweigh.study.aggregating", costs.resources(600 + rows / 250, rows / 20_000), read) | {
        "files": listed,
        "methods": [{"domain": domain.name} | line.columns() for domain in study.domains for line in domain.lines],
        "settings": study.config,
    }
    if study.single:
        # The time makes it print its rows on every request.
        return jobs | {
            "results/one.parquet": aggregate | {"at": time.time()},
            "all": {"inputs": ["results/one.parquet"]},
        }

    tables = [f"results/{name}.parquet" for name in ("estimates", "summary", "curves", "files")]
    for table in map(Path, tables):
        if table.exists():
            held_by(table)
    drawing = costs.resources(900 + rows / 500, 60)
    templates = sorted((Path(__file__).parent.parent / "report" / "templates").iterdir())
    report = _final("reweigh.report.study_page", drawing, [*tables, "results/figures"]) | {
        "templates": [file_digest(path) for path in templates],
        "settings": study.config,
        "versions": {name: each.version for name in _SHOWN_VERSIONS for each in metadata.distributions(name=name)},
        "commit": _commit(root),
    }
    return jobs | {
        tables[0]: aggregate,
        "results/figures": _final("reweigh.report.figures", drawing, tables),
        "results/report.html": report,
        "all": {"inputs": ["results/report.html", *jobs]},
    }


def _final(module: str, resources: dict[str, int], inputs: list[str]) -> Job:
    return {"code": code(module).digest, "sources": code(module).files, "inputs": inputs, **resources}


def _commit(root: Path) -> str:
    if (root / ".git").exists():
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or "unknown"
    origins = (each.read_text("direct_url.json") for each in metadata.distributions(name="reweigh"))
    return str(json.loads(next(origins, None) or "{}").get("vcs_info", {}).get("commit_id", "unknown"))


def _write_if_changed(path: Path, text: str) -> None:
    if path.exists() and path.read_bytes() == text.encode():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    partial.write_text(text)
    partial.replace(path)
