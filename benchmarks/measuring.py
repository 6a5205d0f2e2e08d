"""CPU time and memory, of a command with all its children or of one call."""

import os
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
Table = list[list[str]]


class Usage(NamedTuple):
    """`megabytes` is the peak of the largest process."""

    cpu: float
    wall: float
    megabytes: float
    output: str


def run(command: Sequence[str | Path], folder: Path | None = None, statuses: Sequence[int] = (0,)) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        environment = {"SLURM_CONF": os.devnull} | dict(os.environ) | ONE_THREAD
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode not in statuses:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Usage(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output.read() or errors.read())


def cpu_seconds(call: Callable[[], Any], repeats: int = 3) -> float:
    """The least of several, since noise only adds."""

    def once() -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def extra_megabytes(call: Callable[[], Any]) -> float:
    """The peak of what Python and NumPy allocate during the call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
