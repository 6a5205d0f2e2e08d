"""A small study through the shipped profile, on a real one-node cluster."""

import os
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
import yaml
from faults import wait_until
from support import ROOT, SHARDED, estimates, random_frame, reweigh_command, run_study, scattered, sharded_result

INSTALLED = all(
    shutil.which(tool, path=os.environ["PATH"] + ":/usr/sbin") for tool in ("slurmctld", "slurmd", "munged")
)
pytestmark = pytest.mark.skipif(
    not INSTALLED and not os.environ.get("REWEIGH_NEEDS_SLURM"), reason="SLURM is absent: install slurm-wlm and munge"
)
SCRIPT = ROOT / ".ci" / "local-slurm.sh"
# The first job to get here waits, so that it is still running when it is cancelled.
PLUGIN = """
import os, pathlib, time

def mean(sample):
    if "SLURM_JOB_ID" in os.environ and not os.path.lexists("running"):
        os.symlink(os.environ["SLURM_JOB_ID"], "running")
        time.sleep(100)
    if "SLURM_JOB_ID" in os.environ:
        pathlib.Path("namespace").write_text(os.readlink("/proc/self/ns/pid"))
    return sample.returns.mean()
"""
LINES = [
    {"estimator": ["is", "wpdis"], "behavior": ["logged", "counts"]},
    {"estimator": "mine:mean", "behavior": "logged"},
]
CONFIG = {"seeds": 4, "block_size": 2, "domains": {"singlepath": {"episodes": [20, 100], "estimators": LINES}}}


@pytest.fixture
def cluster():
    exports = subprocess.run([SCRIPT, "up"], stdout=subprocess.PIPE, text=True, check=True).stdout
    settings = dict(word.split("=", 1) for word in shlex.split(exports)[1:])
    environment = os.environ | settings | {"PATH": settings["PATH"].replace("$PATH", os.environ["PATH"])}
    yield environment
    subprocess.run([SCRIPT, "down"], env=environment, check=True)


def test_the_cluster_gives_the_local_numbers_though_a_job_is_cancelled(tmp_path, cluster):
    local, remote = tmp_path / "local", tmp_path / "remote"
    for folder in (local, remote):
        folder.mkdir()
        (folder / "mine.py").write_text(PLUGIN)
        (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    run_study(local, "results/summary.parquet")

    command = reweigh_command("study", "--profile", "profiles/slurm")
    with (tmp_path / "output").open("w") as output:
        process = subprocess.Popen(command, cwd=remote, env=cluster, stdout=output, stderr=output)
        try:
            wait_until(lambda: (remote / "running").is_symlink() or process.poll() is not None, 240)
            assert process.poll() is None, (tmp_path / "output").read_text()
            subprocess.run(["scancel", str((remote / "running").readlink())], env=cluster, check=True)
            assert process.wait(300) == 0, (tmp_path / "output").read_text()
        finally:
            process.kill()
    states = subprocess.check_output(["squeue", "-h", "-t", "all", "-o", "%T"], env=cluster, text=True).split()
    assert states.count("CANCELLED") == 1 and states.count("COMPLETED") == 6
    assert (remote / "results" / "report.html").exists()
    # Only root can give the node processes of its own, as another machine has.
    assert os.geteuid() != 0 or (remote / "namespace").read_text() != os.readlink("/proc/self/ns/pid")  # noqa: PTH115
    pd.testing.assert_frame_equal(estimates(remote), estimates(local), check_exact=True)


def test_four_shards_give_the_one_process_value_and_interval(tmp_path, cluster):
    folder = scattered(random_frame(0, episodes=3000), tmp_path / "week")
    config = {"domains": {"mine": SHARDED["domains"]["mine"] | {"estimators": ["auto"]}}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    command = reweigh_command("study", "--profile", "profiles/slurm", "results/estimates.parquet")
    run = subprocess.run(command, cwd=tmp_path, env=cluster, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr[-4000:]
    states = subprocess.check_output(["squeue", "-h", "-t", "all", "-o", "%T"], env=cluster, text=True).split()
    assert states.count("COMPLETED") >= 4
    (row,) = estimates(tmp_path).itertuples()
    assert (row.value, row.lower, row.upper) == pytest.approx(sharded_result(folder, row), rel=1e-10)
