"""Running one job: `python script.py JOB.json OUTPUT...`. Outputs appear whole, and up to date, or not at all."""

import errno
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reweigh.errors import InputError, NoEstimate

Job = dict[str, Any]
PARENT = "REWEIGH_PARENT"
PARTIAL = ".partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run(stage: Callable[..., None]) -> None:
    job_file, *outputs = map(Path, sys.argv[1:])
    sys.path.append(str(Path.cwd()))
    if parent := os.environ.get(PARENT):
        threading.Thread(target=_end_with, args=(int(parent),), daemon=True).start()
    partials = [output.with_name(f".{output.name}.{os.getpid()}{PARTIAL}") for output in outputs]
    try:
        planned, text = job_file.stat().st_mtime, job_file.read_bytes()
        job = json.loads(text)
        stage(job, *partials)
        _check_unchanged(job["sources"], planned)
        if job_file.read_bytes() != text:
            raise InputError("Another run changed the plan while this job ran. Run the same command again.")
        for partial, output in zip(partials, outputs, strict=True):
            partial.replace(output)
    except (InputError, NoEstimate) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        sys.exit(f"Error: {file_trouble(outputs[0], error)}")
    finally:
        for partial in partials:
            remove(partial)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def file_trouble(path: Path, error: OSError) -> str:
    return (
        f"{path}: {os.strerror(error.errno or 0)}. "
        f"{'Free some disk space' if error.errno in _NO_ROOM else 'Check the file and its permissions'}, "
        "and run the same command again. Finished work is kept."
    )


def _check_unchanged(sources: dict[str, str], planned: float) -> None:
    """A result of edited code or data must not be filed under the digest of the old."""
    for name, digest in sources.items():
        path = Path(name)
        if path.stat().st_ctime >= planned:
            from reweigh.study.sources import file_digest

            if file_digest(path) != digest:
                raise InputError(f"{name} changed while the study ran. Run the same command again.")


def _end_with(parent: int) -> None:
    """A job would outlive a killed Snakemake, and compete with the next run."""
    while True:
        time.sleep(0.25)
        try:
            os.kill(parent, 0)
        except ProcessLookupError:
            os._exit(1)
