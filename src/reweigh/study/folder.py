"""The working folder: where the workflow is, what it writes there, and who else is running in it."""

import atexit
import contextlib
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

RESULTS = Path("results")
STATE = Path(".snakemake", "reweigh")
EARLIER = RESULTS / "release-0.1.0"
STAGES = ("policies", "truth", "data", "distinct", "fits", "shards", "estimates")
# All that any release writes, apart from the tables, figures and report, which every run replaces.
INTERMEDIATE = (*STAGES, "logs", ".plan")


def mark(name: str | Path) -> str:
    """Return the words by which a figure or a job's log shows that it is ours. They are untrue of a renamed copy."""
    return f"Written by Reweigh for {quote(str(name))}."


def workflow_root() -> Path:
    """The wheel carries the workflow inside the package. A checkout has it at the top."""
    package = Path(__file__).resolve().parent.parent
    return package / "packaged" if (package / "packaged").is_dir() else package.parent.parent


def snakemake_command(arguments: list[str]) -> list[str]:
    """Return the command that runs the packaged workflow in the working folder."""
    root = workflow_root()

    def located(argument: str) -> str:
        option, equals, value = argument.rpartition("=")
        shipped = value.rstrip("/") == "profiles/slurm" and not Path(value).exists()
        return f"{option}{equals}{root / value}" if shipped else argument

    return [sys.executable, "-m", "snakemake", "--snakefile", str(root / "Snakefile"), *map(located, arguments)]


def library_alone() -> Path:
    """Return a folder from which Reweigh can be imported, without the libraries that are installed beside it."""
    package = Path(__file__).resolve().parent.parent
    link = STATE / "library" / package.relative_to("/") / "reweigh"
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(package)
    return link.parent


def release_dead_locks() -> None:
    """Do what `--unlock` would, if every run that could hold Snakemake's lock was on this machine and has died."""
    import psutil

    def name(process: psutil.Process) -> str:
        return f"{os.uname().nodename} {process.pid} {process.create_time() - psutil.boot_time():.0f}"

    runs = list(STATE.glob("runs/*"))
    living = {
        name(each) for each in psutil.process_iter() if f" {each.pid} " in str(runs) and each.status() != "zombie"
    }
    here = [run for run in runs if run.name.startswith(f"{os.uname().nodename} ")]
    locks = Path(".snakemake", "locks")
    if not any(locks.glob("*")) or (runs and here == runs and not living):
        for path in [*locks.glob("*"), *(run for run in runs if run.name not in living)]:
            path.unlink(missing_ok=True)
    ours = STATE / "runs" / name(psutil.Process())
    ours.parent.mkdir(parents=True, exist_ok=True)
    ours.touch()
    atexit.register(ours.unlink, missing_ok=True)


def keep_earlier_release() -> None:
    """Copy the tables, figures and report of release 0.1.0 aside. No later run can make them again from its files."""
    if (RESULTS / ".plan").is_dir() and not EARLIER.exists():
        partial = EARLIER.with_name(f".{EARLIER.name}")
        shutil.copytree(RESULTS, partial, ignore=lambda *_: [*INTERMEDIATE, partial.name], dirs_exist_ok=True)
        partial.rename(EARLIER)
