"""The report on a log: in the tutorial, in a browser, in a notebook and on a terminal."""

import hashlib
import os
import pty
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import ROOT, doc_blocks, random_frame

import reweigh
from reweigh.cli import main

HOSTILE = "<script>alert(1)</script> $\\frac{$ _a name that is much too long for a phone's screen to hold on one line"


def test_the_tutorial_prints_what_it_shows_and_its_decision_is_right(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for command, shown in zip(
        doc_blocks("docs/tutorial.md", "sh"), doc_blocks("docs/tutorial.md", "text"), strict=True
    ):
        assert main(shlex.split(command.replace("\\\n", ""))[1:]) == 0
        printed = [line.split() for line in capsys.readouterr().out.splitlines()]
        assert all(line.split() in printed for line in shown.splitlines())
    page = (tmp_path / "coupons.html").read_text()
    assert hashlib.sha256((ROOT / "examples" / "coupons.csv").read_bytes()).hexdigest() in page
    assert "--by region" in page and "It is better than the logger" in page

    # A coupon adds 10 for a lapsed customer, and costs 6 otherwise.
    log = pd.read_csv("examples/coupons.csv")
    lapsed = log["days_away"] > 30
    assert 2.4 < ((lapsed - log["coupon"]) * np.where(lapsed, 10, -6)).mean() < 3.5


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    log, path = (
        random_frame(0, 400, actions=2).drop(columns="behavior_prob"),
        tmp_path_factory.mktemp("page") / "a.html",
    )
    log = log.assign(
        group=np.where(log["episode"] % 2, HOSTILE, "b"), state=log["state"].map({0: HOSTILE, 1: "x", 2: "y"})
    )
    targets = {HOSTILE: None, "never": "always:0"}
    reweigh.evaluate(log, target=targets, reference="never", by="group", quantiles=0.5, cvar=0.2, report=path)
    return path


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("REWEIGH_NEEDS_BROWSER")), reason="needs chromium")
def test_in_a_browser_it_fits_loads_nothing_runs_nothing_and_prints(page_file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: request.url.startswith(("data:", "file:")) or events.append(request.url))
        page.on("dialog", events.append)
        page.goto(page_file.as_uri())
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".answer").bounding_box()["y"] < 300
            assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.width > 300)")
        assert page.locator("figure").count() == 11 and page.locator("script").count() == 0
        assert HOSTILE in page.locator(".answer").inner_text()
        assert page.pdf().count(b"/Type /Page\n") >= 3 and not events


def test_a_panel_that_says_nothing_is_left_out():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"action": rng.integers(2, size=200), "reward": rng.normal(size=200), "behavior_prob": 0.5})
    figures = reweigh.evaluate(log, "wis", "logged", target="always:1").figures()
    assert list(figures) == ["values", "comparison", "estimators"] and isinstance(figures["values"], Figure)


def test_the_love_plot_shows_the_standardised_differences():
    """Of 100 with x = 1, 80 are treated, and of 100 without, 20. x has the mean 0.5 and the spread 0.5."""
    log = pd.DataFrame(
        {"state_0": np.repeat([1, 1, 0, 0], [80, 20, 20, 80]), "action": np.repeat([1, 0, 1, 0], [80, 20, 20, 80])}
    )
    result = reweigh.evaluate(log.assign(reward=np.arange(200) % 7), "wis", "counts", target="always:1")
    before, after = result.figures()["balance"].axes[0].lines[:2]
    assert (before.get_xdata()[0], after.get_xdata()[0]) == pytest.approx((0.6, 0))


def test_a_notebook_shows_a_table():
    shown = reweigh.evaluate(random_frame(0), "wis", target={HOSTILE: None})._repr_html_()
    assert "<table>" in shown and "&lt;script&gt;" in shown and "<script" not in shown


@pytest.mark.parametrize(("seconds", "shown"), [(3, True), (0, False)])
def test_slow_work_shows_progress_on_a_terminal(seconds, shown):
    code = (
        "import time; from reweigh.report.progress import terminal_progress\n"
        f"with terminal_progress() as track: [time.sleep({seconds} / 2) for _ in track(range(2), 'Estimating')]"
    )
    reading, writing = pty.openpty()
    subprocess.run([sys.executable, "-c", code], stderr=writing, env=os.environ | {"TERM": "xterm"}, check=True)
    os.write(writing, b"end")
    assert (b"Estimating" in os.read(reading, 1 << 16)) == shown
