"""No output of an evaluation replaces an input or the other output, and a failed write loses nothing."""

import resource
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import random_frame, reweigh_command

import reweigh


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = random_frame(0)
    for name in ("logs", "elsewhere"):
        Path(name).mkdir()
    log.to_parquet("logs/a.parquet")
    log.to_csv("log.html", index=False)
    log.to_csv("log.csv", index=False)
    Path("table.html").write_text("state,action,prob\n0,0,1\n1,0,1\n2,0,1\n")
    Path("policy.py").write_text("def act(states): ...\n")
    links = {"alias": "logs", "link.html": "log.html", "module.html": "policy.py", "logs/more": "../elsewhere"}
    for link, place in links.items():
        Path(link).symlink_to(place)
    Path("hard.html").hardlink_to("log.html")


@pytest.mark.parametrize(
    ("log", "options", "words"),
    [
        *(("log.html", {"report": name}, "is an input") for name in ("logs/../log.html", "link.html", "hard.html")),
        ("link.html", {"report": "log.html"}, "is an input"),
        ("log.csv", {"target": {"a": Path("table.html")}, "report": "table.html"}, "is an input"),
        ("log.csv", {"target": "function:policy:act", "report": "module.html"}, "no web page"),
        ("logs", {"save_weights": "alias/weights.parquet"}, "lies in the folder"),
        ("logs", {"save_weights": "elsewhere/weights.parquet"}, "lies in the folder"),
        ("alias/*.parquet", {"report": "logs/page.html"}, "lies in the folder"),
        ("log.csv", {"report": "w.csv", "save_weights": "logs/../w.csv"}, "both be written"),
    ],
)
def test_a_destination_is_refused(log, options, words):
    before = contents()
    with pytest.raises(reweigh.InputError, match=words):
        reweigh.evaluate(log, "wis", **options)
    assert contents() == before


def test_weights_replace_only_weights_and_keep_their_permissions():
    reweigh.evaluate("log.csv", "wis", save_weights="w.csv")
    Path("w.csv").chmod(0o600)
    reweigh.evaluate("log.csv", "wis", save_weights="w.csv")
    assert Path("w.csv").stat().st_mode & 0o777 == 0o600
    pd.read_csv("w.csv").assign(note="mine").to_csv("w.csv", index=False)
    with pytest.raises(reweigh.InputError, match="holds something else"):
        reweigh.evaluate("log.csv", "wis", save_weights="w.csv")


@pytest.mark.parametrize("output", [("--report", "page.html"), ("--save-weights", "w.csv")])
def test_a_full_disk_leaves_the_earlier_file_whole(output):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    reweigh.evaluate("log.csv", "wis", report="page.html", save_weights="w.csv")
    before, command = contents(), reweigh_command("evaluate", "log.csv", "--estimator", "wis", *output)
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_disk)
    assert run.returncode == 2 and "cannot be written" in run.stderr and contents() == before
