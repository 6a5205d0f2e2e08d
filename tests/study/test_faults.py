"""After any fault, a message names the cause, and the same plain command finishes the study."""

import resource
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from faults import CONFIG, interrupt, start, wait_until
from support import estimates, run_study, stored_files, study_environment

SUMMARY = "results/summary.parquet"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run_study(folder, SUMMARY, config=CONFIG)
    return folder


def assert_recovers(folder, finished):
    run_study(folder, SUMMARY)
    pd.testing.assert_frame_equal(estimates(folder), estimates(finished), check_exact=True)
    assert not list(folder.glob("results/**/.*.partial"))


@pytest.mark.parametrize(("how", "stage"), [("alone", "data"), ("group", "estimates"), ("ctrl-c", "fits")])
def test_an_interrupted_run(tmp_path, finished, how, stage):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    process = start(tmp_path, SUMMARY)
    wait_until(lambda: any(tmp_path.glob(f"results/{stage}/**/*.par*")))
    interrupt(process, how)
    assert not (tmp_path / SUMMARY).exists()
    assert_recovers(tmp_path, finished)


def test_a_second_run_is_refused_and_an_edit_in_mid_run_is_caught(tmp_path):
    waiting = "import pathlib, time\ndef f(sample):\n    pathlib.Path('started').touch()\n"
    waiting += "    while not pathlib.Path('go').exists():\n        time.sleep(0.01)\n    return 1\n"
    (tmp_path / "slow.py").write_text(waiting)
    config = {"seeds": 1, "domains": {"singlepath": {"episodes": 10, "estimators": "slow:f"}}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    first = start(tmp_path, SUMMARY)
    try:
        wait_until((tmp_path / "started").exists)
        second = run_study(tmp_path, SUMMARY, check=False)
        assert second.returncode != 0 and "cannot be locked" in second.stderr
        (tmp_path / "slow.py").write_text(waiting.replace("return 1", "return 22"))
    finally:
        (tmp_path / "go").touch()
    assert first.wait(60) != 0
    assert "slow.py changed while the study ran" in next(tmp_path.glob("results/logs/estimates/**/*.log")).read_text()
    run_study(tmp_path, SUMMARY)
    assert list(estimates(tmp_path)["value"]) == [22]


@pytest.mark.parametrize("damage", ["cut short", "one byte", "saved by pandas"])
def test_a_damaged_file_is_remade_or_named(tmp_path, finished, damage):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "results" / "estimates")
    (tmp_path / SUMMARY).unlink()
    file = min(tmp_path.glob("results/fits/**/*.parquet"))
    content = bytearray(file.read_bytes())
    if damage == "saved by pandas":
        pd.read_parquet(file).head(3).to_parquet(file)
    elif damage == "cut short":
        file.write_bytes(content[:-100])
    else:
        group = pq.read_metadata(file).row_group(0)
        probabilities = group.column(group.num_columns - 1)
        content[probabilities.data_page_offset + probabilities.total_compressed_size - 3] ^= 1
        file.write_bytes(content)
    if damage == "one byte":
        run = run_study(tmp_path, SUMMARY, check=False)
        assert run.returncode != 0 and f"{file.name} is damaged" in run.stderr and "Delete it" in run.stderr
        file.unlink()
    assert_recovers(tmp_path, finished)


def test_no_room_on_the_disk(tmp_path, finished):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    run = run_study(tmp_path, SUMMARY, config=CONFIG, check=False, preexec_fn=small_disk)
    assert (
        run.returncode != 0 and "Error: results/data/gridworld" in run.stderr and "Free some disk space" in run.stderr
    )
    assert_recovers(tmp_path, finished)


def test_a_failing_plugin_costs_that_method_alone(tmp_path):
    code = "calls = []\ndef f(sample):\n    calls.append(1)\n    return 1 / (3 - len(calls))\n"
    (tmp_path / "broken.py").write_text(code)
    lines = {"estimator": ["broken:f", "is", "wis"], "behavior": "counts"}
    run = run_study(
        tmp_path, config={"seeds": 4, "domains": {"aliased": {"episodes": 10, "estimators": lines}}}, check=False
    )
    assert run.returncode != 0 and 'broken.py", line 4' in run.stderr
    assert "broken.f-counts on aliased failed at seed 2: ZeroDivisionError" in "".join(run.stderr.splitlines()[-8:])
    assert {path.parts[2] for path in stored_files(tmp_path) if path.parts[0] == "estimates"} == {
        "is-counts",
        "wis-counts",
    }


def test_locks_need_no_flock_and_another_machines_are_respected(tmp_path, finished):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    (tmp_path / "sitecustomize.py").write_text("import fcntl\ndel fcntl.flock, fcntl.lockf\n")
    (tmp_path / SUMMARY).unlink()
    run_study(tmp_path, SUMMARY, env=study_environment() | {"PYTHONPATH": str(tmp_path)})

    (tmp_path / ".snakemake" / "locks").mkdir(exist_ok=True)
    (tmp_path / ".snakemake" / "locks" / "0.output.lock").write_text(f"{SUMMARY}\n")
    (tmp_path / ".snakemake" / "reweigh" / "runs" / "another-machine 1 1").touch()
    (tmp_path / SUMMARY).unlink()
    assert "--unlock" in run_study(tmp_path, SUMMARY, check=False).stderr
