"""A log that is read in batches."""

import os
import resource
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from faults import wait_until
from support import random_frame, reweigh_command, scattered

import reweigh

LOGGED = {"behavior": "logged"}
WAITS_IN_THE_SECOND_BATCH = """
import os, time

def f(sample):
    if any(name.endswith("partial") for name in os.listdir("scratch")):
        open("waiting", "w").close()
        time.sleep(60)
    return 0
"""


@pytest.fixture(scope="module")
def frame():
    return random_frame(0, episodes=3000)


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    return scattered(frame, tmp_path_factory.mktemp("logs") / "week")


def bandit(seed, rows=6000):
    """The target always plays 1, which earns 0.5 + x. The logger plays it more where x is high."""
    rng = np.random.default_rng(seed)
    x = rng.integers(4, size=rows)
    action = (rng.random(rows) < 0.2 + 0.15 * x).astype(int)
    reward = x + 0.5 * action + rng.normal(size=rows)
    return pd.DataFrame({"state": x, "action": action, "reward": reward, "target_action": 1})


@pytest.mark.parametrize("estimator", ["is", "wis", "pdis", "wpdis"])
@pytest.mark.parametrize("more", [{}, {"gamma": 0.9, "clip": 1.5}, {"horizon": 3}, {"among": "state = 1"}])
@pytest.mark.parametrize("behavior", ["logged", "counts"])
def test_batches_give_the_whole_logs_value(frame, folder, estimator, behavior, more):
    whole = reweigh.evaluate(frame, estimator, behavior, **more)
    streamed = reweigh.evaluate(folder, estimator, behavior, batch_rows=1000, **more)
    assert (streamed.batches, streamed.episodes, streamed.steps) == (11, whole.episodes, whole.steps)
    assert streamed.value == pytest.approx(whole.value, rel=1e-11)
    assert streamed.logger.value == pytest.approx(whole.logger.value, rel=1e-11)
    assert streamed.upper - streamed.lower == pytest.approx(whole.upper - whole.lower, rel=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_any_lengths_names_and_weights(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frame = random_frame(seed, episodes=600, longest=int(rng.integers(4, 30)))
    if not seed:
        # Only one batch sums over so many steps that it must merge its buckets.
        frame = pd.concat([frame, random_frame(1, episodes=1, longest=9000).assign(episode=600, target_prob=0.3)])
    frame["sample_weight"] = rng.uniform(1, 5, 601)[frame["episode"]]
    frame["episode"] = "visit " + frame["episode"].astype(str)
    for estimator in ("pdis", "wis", "wpdis"):
        whole = reweigh.evaluate(frame, estimator=estimator, **LOGGED)
        folder = scattered(frame, tmp_path / estimator)
        streamed = reweigh.evaluate(folder, estimator=estimator, batch_rows=1000, **LOGGED)
        assert streamed.batches > 1 and streamed.value == pytest.approx(whole.value, rel=1e-10)


@pytest.mark.parametrize("history", [0, 1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_counts_are_the_whole_logs_whatever_each_batch_shows(tmp_path, seed, history):
    """Few batches have a blank, a fraction, the rare site or the rare action."""
    rng, frame = np.random.default_rng(seed), random_frame(seed, episodes=1500).drop(columns="behavior_prob")

    def rarely(usual, other):
        return np.where(rng.random(len(frame)) < 0.001, other, usual)

    frame["state_dose"] = rarely(rarely(frame.pop("state"), np.nan), 0.5)
    frame["state_site"] = rarely(rng.choice(["east", "west"], len(frame)), "abroad")
    frame["action"] = rarely(np.array(["up", "down", "wait"])[frame["action"]], "call")
    frame["sample_weight"] = rng.uniform(1, 5, 1500)[frame["episode"]]
    whole = reweigh.evaluate(frame, "pdis", "counts", history=history)
    streamed = reweigh.evaluate(scattered(frame, tmp_path / "log"), "pdis", "counts", history=history, batch_rows=1000)
    assert streamed.batches > 1 and streamed.value == pytest.approx(whole.value, rel=1e-10)


def test_a_pattern_names_some_partitions_and_they_are_columns(frame, tmp_path):
    frame.assign(site=frame["episode"] % 3).to_parquet(tmp_path / "logs", partition_cols=["site"])
    for batch_rows in (None, 1000):
        found = reweigh.evaluate(
            tmp_path / "logs" / "site=[01]" / "*.parquet", estimator="wis", by="site", batch_rows=batch_rows, **LOGGED
        )
        assert found.episodes == 2000 and len(found.groups) == 2
        for site, group in found.groups.items():
            alone = reweigh.evaluate(frame[frame["episode"] % 3 == int(site)], estimator="wis", **LOGGED)
            assert group.value == pytest.approx(alone.value, rel=1e-10)
    with pytest.raises(reweigh.InputError, match="no parquet files"):
        reweigh.evaluate(tmp_path / "logs" / "site=9*")


def test_a_subgroup_that_some_batches_lack_has_the_whole_logs_value(frame, tmp_path):
    kind = np.select([frame["episode"] < 15, frame["episode"] < 20], ["rare", "too rare"], "common")
    frame.assign(kind=kind).to_parquet(path := tmp_path / "log.parquet")
    options = {"estimator": "wis", "batch_rows": 1000, **LOGGED}
    alone = reweigh.evaluate(frame[frame["episode"] < 15], "wis", **LOGGED)
    result = reweigh.evaluate(path, by="kind", **options)
    assert list(result.groups) == ["common", "rare"] and any("1 is left out" in text for text in result.warnings)
    assert result.groups["rare"].value == pytest.approx(alone.value, rel=1e-10)
    among = reweigh.evaluate(path, among="kind = 'rare'", **options)
    assert among.episodes == 3000 and among.value == pytest.approx(alone.value, rel=1e-10)
    with pytest.raises(reweigh.InputError, match=r"0 of the episodes.*11 batches"):
        reweigh.evaluate(path, among="kind = 'none'", **options)


def test_the_default_covers_and_is_no_wider(tmp_path):
    found, widths = [], []
    for seed in range(20):
        bandit(seed).to_parquet(path := tmp_path / f"{seed}.parquet")
        found.append(reweigh.evaluate(path, batch_rows=1000))
        whole = reweigh.evaluate(path)
        widths.append((found[-1].upper - found[-1].lower) / (whole.upper - whole.lower))
    assert {each.batches for each in found} == {6}
    # Fewer than 16 has a chance of 0.3% at a true coverage of 95%.
    assert sum(each.lower <= 2 <= each.upper for each in found) >= 16
    assert 0.9 < np.median(widths) < 1.1


def test_a_persons_episodes_count_as_one_though_they_lie_in_several_batches(tmp_path):
    rng = np.random.default_rng(0)
    person = rng.integers(150, size=6000)
    frame = bandit(0).assign(user_id=person, behavior_prob=lambda rows: 0.5)
    frame["reward"] += 5 * rng.normal(size=150)[person]
    frame.to_parquet(path := tmp_path / "log.parquet")
    whole, streamed = (reweigh.evaluate(path, estimator="wis", batch_rows=rows, **LOGGED) for rows in (None, 1000))
    assert streamed.upper - streamed.lower == pytest.approx(whole.upper - whole.lower, rel=0.15)


def test_the_weights_are_saved_for_every_row_and_the_report_is_written(frame, tmp_path):
    frame.to_parquet(path := tmp_path / "log.parquet")
    options = {"estimator": "wis", **LOGGED}
    result = reweigh.evaluate(
        path, batch_rows=4000, save_weights=tmp_path / "w.csv", report=tmp_path / "r.html", **options
    )
    saved = pd.read_csv(tmp_path / "w.csv").sort_values("row")
    assert list(saved["ratio"]) == pytest.approx(list(frame["target_prob"] / frame["behavior_prob"]))
    assert "Read in 3 batches" in (tmp_path / "r.html").read_text()
    with pytest.raises(reweigh.InputError, match="save_weights"):
        result.weights()


def test_a_bad_cell_is_named_by_its_file_and_row(frame, tmp_path):
    frame[:5000].to_parquet(tmp_path / "a.parquet")
    later = frame[5000:].reset_index(drop=True)
    later.loc[41, "behavior_prob"] = 7.0
    later.to_parquet(tmp_path / "b.parquet")
    with pytest.raises(reweigh.InputError, match=r"row 42 of b\.parquet"):
        reweigh.evaluate(tmp_path, estimator="wis", batch_rows=1000, **LOGGED)


def test_a_full_disk_gets_a_clear_message(folder):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = reweigh_command("evaluate", str(folder), "--batch-rows", "1000")
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=no_room)
    assert run.returncode == 2 and "no room" in run.stderr and "TMPDIR" in run.stderr


def test_ctrl_c_leaves_no_file(folder, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / "slow.py").write_text(WAITS_IN_THE_SECOND_BATCH)
    options = ["--batch-rows", "1000", "--estimator", "slow:f", "--behavior", "logged"]
    command = reweigh_command("evaluate", str(folder), *options, "--save-weights", "scratch/weights.csv")
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: (tmp_path / "waiting").exists() or process.poll() is not None, 60)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and not list(scratch.iterdir())
