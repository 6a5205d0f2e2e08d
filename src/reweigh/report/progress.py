"""Progress on a terminal, for work that takes more than a moment."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from reweigh.methods.progress import Progress, quietly

_PATIENCE_SECONDS = 2.0


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield quietly
        return
    from rich import progress
    from rich.console import Console

    columns = progress.SpinnerColumn(), "{task.description}", progress.BarColumn(), progress.TimeElapsedColumn()
    display = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    display.add_task("Evaluating", total=None)

    def track(items: Sequence[int], description: str) -> Iterator[int]:
        task = display.add_task(description, total=len(items), visible=len(items) > 1)
        try:
            for item in items:
                yield item
                display.advance(task)
        finally:
            display.remove_task(task)

    later = threading.Timer(_PATIENCE_SECONDS, display.start)
    later.start()
    try:
        yield track
    finally:
        later.cancel()
        later.join()
        display.stop()
