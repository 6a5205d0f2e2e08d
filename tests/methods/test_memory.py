"""The memory limit is the least of the machine's, the container's and the job's."""

import os
import re

import psutil
import pytest
from support import run_study, study_environment

from reweigh.methods.memory import memory_limit

UNLIMITED_V1 = 9223372036854771712


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/pod/box", {"pod/memory.max": 1000, "pod/box/memory.max": "max", "other/memory.max": 5}),
        ("0::/pod/box", {"pod/memory.max": 2000, "pod/box/memory.max": 1000}),
        ("5:cpu:/a\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": 1000}),
        ("4:memory:/j/s", {"memory/j/memory.limit_in_bytes": 1000, "memory/j/s/memory.limit_in_bytes": UNLIMITED_V1}),
    ],
)
def test_a_control_group_and_its_parents(tmp_path, memberships, files):
    contents = {"proc/self/cgroup": memberships} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory_limit(tmp_path) == 1000


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": "300"}, 300 * 2**20),
        ({"MEM_PER_CPU": "100", "CPUS_ON_NODE": "4"}, 400 * 2**20),
        ({"MEM_PER_NODE": "0"}, psutil.virtual_memory().total),
        ({}, psutil.virtual_memory().total),
    ],
)
def test_a_slurm_job(tmp_path, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory_limit(tmp_path) == expected


def test_the_study_keeps_within_the_job(tmp_path):
    line = {"estimator": "mean_return", "resources": {"mem_mb": 5000}}
    config = {"seeds": 1, "domains": {"singlepath": {"episodes": 10, "estimators": line}}}
    said = run_study(tmp_path, "--dry-run", config=config, env=study_environment() | {"SLURM_MEM_PER_NODE": "1000"})
    assert max(map(int, re.findall(r"mem_mb=(\d+)", said.stdout))) == int(0.7 * 1000 * 2**20 / 1e6)
