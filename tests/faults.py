"""Interrupting a study, for the tests and for benchmarks/kills.py."""

import contextlib
import os
import signal
import subprocess
import time
from functools import partial

from support import study_command, study_environment

CONFIG = {
    "seeds": 4,
    "block_size": 2,
    "domains": {
        "gridworld": {
            "episodes": [100, 3000],
            "estimators": {"estimator": ["is", "wpdis"], "behavior": ["logged", "counts"]},
        }
    },
}


def start(folder, *arguments):
    # A process started in the background would inherit deafness to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "preexec_fn": hearing}
    return subprocess.Popen(
        study_command(*arguments), cwd=folder, env=study_environment(), start_new_session=True, **options
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def interrupt(process, how):
    """`alone` kills Snakemake and leaves its jobs. The others reach the jobs too, as a terminal's Ctrl-C does."""
    with contextlib.suppress(ProcessLookupError):
        if how == "alone":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    process.wait(120)
