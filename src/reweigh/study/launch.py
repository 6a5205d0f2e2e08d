"""`reweigh study`: Snakemake on the packaged workflow, into ./results."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def workflow_root() -> Path:
    """The wheel carries the workflow inside the package. A checkout has it at the top."""
    package = Path(__file__).resolve().parent.parent
    return package / "packaged" if (package / "packaged").is_dir() else package.parent.parent


def run_study(arguments: list[str]) -> NoReturn:
    root = workflow_root()

    def located(argument: str) -> str:
        option, equals, value = argument.rpartition("=")
        shipped = value.rstrip("/") == "profiles/slurm" and not Path(value).exists()
        return f"{option}{equals}{root / value}" if shipped else argument

    command = [
        sys.executable,
        "-m",
        "snakemake",
        "--snakefile",
        str(root / "Snakefile"),
        *map(located, arguments),
    ]
    os.execv(sys.executable, command)
