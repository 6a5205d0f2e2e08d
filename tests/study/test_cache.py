"""Never stale and never wasteful, end to end."""

import json
import os
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from support import ROOT, estimates, random_frame, recipe, run_study, sample_of, stored_files, study_environment

import reweigh
from reweigh.domains.gridworld import gridworld
from reweigh.episodes.streams import stream

SUMMARY = "results/summary.parquet"
COUNTS = {"estimator": "is", "behavior": ["logged", "counts"]}
PLUGIN = "from helper import SCALE\n\ndef scaled(sample):\n    return SCALE * sample.returns.mean()\n"


def study(*estimators, seeds=4, block_size=2, episodes=(20, 50)):
    domain = {"episodes": list(episodes), "estimators": [COUNTS, *estimators]}
    return {"seeds": seeds, "block_size": block_size, "domains": {"singlepath": domain}}


def made_by(folder, *arguments, **options):
    """The stage and block of each file that this run wrote."""
    before = stored_files(folder)
    run_study(folder, SUMMARY, *arguments, **options)
    return sorted((path.parts[0], path.stem) for path, time in stored_files(folder).items() if before.get(path) != time)


def stages(made):
    return {stage for stage, _ in made}


def test_adding_and_removing_work(tmp_path):
    made_by(tmp_path, config=study())
    first = estimates(tmp_path)
    assert "Nothing to be done" in run_study(tmp_path, SUMMARY).stderr

    weighted = {"estimator": "wis", "behavior": "counts"}
    assert made_by(tmp_path, config=study(weighted)) == [("estimates", "seeds-0-1"), ("estimates", "seeds-2-3")]
    newest = max(stored_files(tmp_path).items(), key=lambda item: item[1])[0]
    assert set(pd.read_parquet(tmp_path / "results" / newest)["method"]) == {"wis-counts"}
    assert stages(made_by(tmp_path, config=study(weighted | {"history": 1}))) == {"fits", "estimates"}
    assert {block for _, block in made_by(tmp_path, config=study(seeds=5))} == {"seeds-4-4"}

    assert made_by(tmp_path, config=study()) == []
    pd.testing.assert_frame_equal(estimates(tmp_path), first)
    assert set(pd.read_parquet(tmp_path / SUMMARY)["trials"]) == {4}


ENVIRONMENT = """
import gymnasium

gymnasium.register("Mine-v0", "factory:make", max_episode_steps=5)

def pushing(p):
    return lambda observation: [1 - p, p]

logger, left, right = pushing(0.5), pushing(0.4), pushing(0.6)
"""
FACTORY = """
import gymnasium

def make():
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1").unwrapped, lambda reward: 1 * reward)
"""


def test_an_environments_factory_a_folder_and_the_order_of_targets(tmp_path):
    (tmp_path / "world.py").write_text(ENVIRONMENT)
    (tmp_path / "factory.py").write_text(FACTORY)
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "weights.bin").write_text("1")
    targets = {"right": "world:right", "left": "world:left"}
    domain = {"env": "world:Mine-v0", "behavior": "world:logger", "horizon": 30, "truth_episodes": 20}
    domain |= {"episodes": 30, "depends_on": "assets", "estimators": {"estimator": "wis", "behavior": "logged"}}

    def made_with(targets):
        config = {"seeds": 1, "domains": {"own": domain | {"target": targets}}}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return stages(made_by(tmp_path))

    everything, before = made_with(targets), estimates(tmp_path)
    (tmp_path / "assets" / "weights.bin").write_text("2")
    assert made_with(dict(reversed(targets.items()))) == everything == {"data", "truth", "estimates"}
    pd.testing.assert_frame_equal(estimates(tmp_path), before, check_exact=True)

    # The estimates know what their episodes were made from, even when those are gone.
    shutil.rmtree(tmp_path / "results" / "data")
    (tmp_path / "factory.py").write_text(FACTORY.replace("1 * reward", "20 * reward"))
    assert made_with(targets) == everything
    for column in ("value", "truth"):
        assert list(estimates(tmp_path)[column]) == pytest.approx(list(20 * before[column]))


def test_settings_are_never_mixed(tmp_path):
    made_by(tmp_path, config=study())
    first = estimates(tmp_path)
    made_by(tmp_path, "--config", "preset=smoke", "only=singlepath")
    assert set(estimates(tmp_path)["episodes"]) == {100, 1000}
    assert made_by(tmp_path) == []
    pd.testing.assert_frame_equal(estimates(tmp_path), first)


def test_plugins_and_timestamps(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "helper.py").write_text("SCALE = 1\n")
    made_by(tmp_path, config=study({"estimator": "mine:scaled", "behavior": "logged"}, block_size=4))
    before = estimates(tmp_path)

    (tmp_path / "mine.py").write_text(f"# A comment.\n{PLUGIN}\ndef another(sample):\n    return 0\n")
    for path in tmp_path.glob("results/data/**/*.parquet"):
        path.touch()
    assert made_by(tmp_path) == []

    (tmp_path / "helper.py").write_text("SCALE = 20\n")
    assert made_by(tmp_path) == [("estimates", "seeds-0-3")]
    scale = before["estimator"].map({"mine:scaled": 20, "is": 1})
    assert list(estimates(tmp_path)["value"]) == pytest.approx(list(before["value"] * scale))

    # An old copy that is put back keeps its old timestamp.
    (tmp_path / "helper.py").write_text("SCALE = 1\n")
    os.utime(tmp_path / "helper.py", (0, 0))
    made_by(tmp_path)
    pd.testing.assert_frame_equal(estimates(tmp_path), before)


def test_our_own_code_and_library_versions(tmp_path):
    library = tmp_path / "library"
    shutil.copytree(ROOT / "src" / "reweigh", library / "reweigh")
    environment = study_environment() | {"PYTHONPATH": str(library)}

    def made_after(file, text):
        (library / file).parent.mkdir(exist_ok=True)
        with (library / file).open("a") as source:
            source.write(text)
        return stages(made_by(tmp_path, env=environment))

    made_by(tmp_path, config=study(seeds=2), env=environment)
    assert made_after("reweigh/report/style.py", "BLUE = 'b'\n") == set()
    assert (
        made_after("reweigh/methods/registry.py", "ADDED = 1\n")
        == made_after("reweigh/episodes/weights.py", "# Why.\n")
        == set()
    )
    assert made_after("reweigh/behavior/counts.py", "CHANGED = 1\n") == {"fits", "estimates"}
    newer = "Metadata-Version: 2.1\nName: numpy\nVersion: 99.0\n"
    assert made_after("numpy-99.0.dist-info/METADATA", newer) == {"data", "distinct", "truth", "fits", "estimates"}


def test_a_users_log_follows_its_content_and_equals_the_command(tmp_path):
    frame = random_frame(0, episodes=150).drop(columns="target_prob").rename(columns={"reward": "click"})
    frame["action"] = frame["action"].map({0: "wait", 1: "NA", 2: "é"})
    table = pd.DataFrame({"state": [0, 0, 1, 2], "action": ["wait", "NA", "é", "NA"], "prob": [0.5, 0.5, 1, 1]})
    methods = ["auto", {"estimator": "wpdis", "behavior": ["logged", "counts", "logistic"]}]
    domain = {
        "log": "my log.csv",
        "column": {"reward": "click"},
        "target": "t.csv",
        "gamma": 0.9,
        "estimators": methods,
    }

    def check(*targets):
        frame.to_csv(tmp_path / "my log.csv", index=False)
        table.to_csv(tmp_path / "t.csv", index=False)
        run_study(tmp_path, *targets, config={"domains": {"clinic": domain}})
        rows = estimates(tmp_path)
        assert len(rows) == 4
        for row in rows.itertuples():
            result = reweigh.evaluate(frame, row.estimator, row.behavior, 0.9, column={"reward": "click"}, target=table)
            assert (row.value, row.lower, row.upper) == pytest.approx(
                (result.value, result.lower, result.upper), rel=1e-6
            )

    check()
    assert "Effective sample size" in (tmp_path / "results" / "report.html").read_text()
    frame["click"] += 1
    check(SUMMARY)
    table["prob"] = [0.2, 0.8, 1, 1]
    check(SUMMARY)


def test_the_same_numbers_however_they_are_asked_for(tmp_path):
    lines = [
        {"estimator": ["wpdis", "wdr"], "behavior": "counts", "history": 1, "value_model": "paper"},
        {"estimator": "is", "behavior": "counts", "fit_on": ["independent", "extra"]},
        "auto",
    ]
    linear = {
        "episodes": 40,
        "truth_episodes": 100,
        "estimators": {"estimator": "wis", "behavior": "gaussian", "degree": 2},
    }
    config = {"seeds": 3, "domains": {"gridworld": {"episodes": [30, 60], "estimators": lines}, "lds": linear}}
    folders = [tmp_path / "plain", tmp_path / "with spaces, 'quotes' and é"]
    for folder, arguments in zip(
        folders, (["--cores", "1"], ["--cores", "8", "--config", "block_size=2"]), strict=True
    ):
        folder.mkdir()
        run_study(folder, SUMMARY, *arguments, config=config)
    rows = estimates(folders[0])
    pd.testing.assert_frame_equal(rows, estimates(folders[1]), check_exact=True)

    expected = rows[(rows["method"] == "wdr-counts-h1-paper") & (rows["seed"] == 1)].reset_index(drop=True)

    # The study merges equal episodes and stores its fits. Neither may show in a number.
    log = gridworld().generate(60, stream("gridworld", "logged", 1))
    method = recipe("wdr", "counts", 1, value_model="paper")
    direct = [method.estimate(sample_of(method, log.take(slice(size)))).value for size in (30, 60)]
    assert list(expected["value"]) == pytest.approx(direct, rel=1e-9)

    (data,) = folders[0].glob("results/data/lds/logged/*/*.parquet")
    stored = json.loads(pq.read_metadata(data).metadata[b"reweigh"])
    assert (stored["format"], stored["seeds"], stored["settings"]["episodes"]) == (1, [0, 2], 40)
    result = reweigh.evaluate(pd.read_parquet(data, filters=[("seed", "==", 2)]), "wis", "gaussian", degree=2)
    assert result.value == pytest.approx(rows[rows["domain"] == "lds"]["value"].iloc[2])
