"""./run finds or fetches its interpreter, or says what to do."""

import os
import shutil
import subprocess

import pytest
from support import ROOT

# It stands for uv, and makes an environment whose programs only say how they were called.
UV = """
mkdir -p .venv/bin
for name in pip python snakemake; do printf '#!/bin/sh\\necho %s "$@"' $name >.venv/bin/$name; done
chmod +x .venv/bin/*
echo uv "$@"
"""


@pytest.mark.parametrize(("uv", "status"), [(UV, 0), ("exit 1", 1)], ids=["fetched", "offline"])
def test_with_only_a_later_python(tmp_path, uv, status):
    for name in ("run", "pyproject.toml", "envs/constraints.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    later = "echo Python 3.13.0"
    for name, script in {"python3.11": "exit 127", "python3": later, "python": later, "uv": uv}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    run = subprocess.run([tmp_path / "run", "study"], env=path, capture_output=True, text=True)
    assert run.returncode == status
    assert ("--python 3.11" in run.stdout and "snakemake --cores all" in run.stdout) == (status == 0)
    assert ("PYTHON=python3 ./run study" in run.stderr) == (status == 1)
