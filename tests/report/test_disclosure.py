"""A page, a figure or a warning shows no individual's values, and a page no folder."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
from support import run_study

import reweigh
from reweigh.cli import main


def patients(people=150, rows=2000):
    """The first fifth of the people are never treated."""
    rng = np.random.default_rng(0)
    person = rng.integers(people, size=rows)
    action = np.where(person < people // 5, 0, rng.integers(2, size=rows))
    state = {"state_who": [f"secret{k}" for k in person], "state_cd4": 100.123 + 7 * person}
    return pd.DataFrame(state | {"action": action, "reward": action + rng.normal(size=rows)})


def with_figures(path):
    """Return the page's text, and that of its figures."""
    page = path.read_text()
    figures = (base64.b64decode(each).decode() for each in re.findall(r'svg\+xml;base64,([^"]+)', page))
    return re.sub(r'base64,[^"]+', "", page) + "".join(figures)


def all_shown(log, folder, *settings, **more):
    result = reweigh.evaluate(log, *settings, target="always:1", report=folder / "page.html", **more)
    return result, with_figures(folder / "page.html") + json.dumps(result.to_dict()) + result._repr_html_()


@pytest.mark.parametrize("method", [(), ("wis", "counts")])
def test_people_with_many_rows_are_not_named(tmp_path, method):
    result, shown = all_shown(patients(), tmp_path, *method)
    assert "secret" not in shown and not re.search(r"\d\d\d\.123\b", shown) and "a label of state_who" in shown
    assert result.unseen_states
    for region in result.unseen_states:
        lowest, highest = map(float, re.fullmatch(r"state_cd4 from (\d+) to (\d+)", region).groups())
        assert lowest < 100 + 7 * 30 and highest - lowest >= 100


@pytest.mark.parametrize(
    "changed",
    [
        lambda log: log.assign(state_who=log["state_who"] + "@example.org"),
        lambda log: log.rename(columns={"state_who": "state_name"}),
        lambda log: log.assign(cluster=log["state_who"]),
    ],
)
def test_nor_are_a_few_people_even_as_groups(tmp_path, changed):
    log = changed(patients(people=15))
    result, shown = all_shown(log, tmp_path, "wis", "counts", by=log.columns[0])
    assert "secret" not in shown and not result.groups and "15 are left out" in shown
    assert not re.search(r"\d\d\d\.123\b", shown)


@pytest.mark.parametrize("who", ["state_who", "state_email"])
def test_a_group_of_one_persons_many_rows_shows_nothing_of_them(tmp_path, who):
    log = patients().assign(site=lambda f: np.where(f["state_who"] == "secret3", "annex", "main"))
    _, shown = all_shown(log.rename(columns={"state_who": who}), tmp_path, by="site")
    assert "secret" not in shown and "121.123" not in shown and ("annex" not in shown or who == "state_who")


def test_a_reason_for_no_estimate_names_nobody():
    log = patients().assign(action=lambda f: f["action"] * (f["state_cd4"] > 900))
    with pytest.raises(reweigh.NoEstimate) as reason:
        reweigh.evaluate(log, target="always:1")
    assert "secret" not in str(reason.value) and ".123" not in str(reason.value)


def test_a_common_label_is_named_but_not_a_rare_one_or_a_rare_combination(tmp_path):
    cells = [("north", "f", 0)] * 3 + [("north", "m", 0), ("north", "m", 1), ("south", "f", 0), ("south", "f", 1)] * 50
    log = pd.DataFrame([*cells, ("secret", "m", 0)], columns=["state_area", "state_sex", "action"])
    result, shown = all_shown(log.assign(reward=np.arange(len(log)) % 3), tmp_path, "wis", "counts")
    assert result.unseen_states == ("state_area = north", "state_sex = m") and "secret" not in shown


def test_a_rare_action_is_not_named(tmp_path):
    log = pd.DataFrame({"action": ["1"] * 97 + ["secret note"] * 3, "reward": np.arange(100) % 3})
    _, shown = all_shown(log.assign(behavior_prob=[0.97] * 97 + [0.03] * 3), tmp_path, "wis", "logged")
    assert "took 1" in shown and "secret" not in shown


def test_no_quantile_is_one_persons_return():
    rewards = np.append(np.random.default_rng(0).normal(size=299), [1234.567, -987.654])
    log = pd.DataFrame({"action": 1, "reward": rewards, "behavior_prob": 1.0})
    result = reweigh.evaluate(log, "wis", "logged", target="always:1", quantiles=[0.001, 0.5, 0.995], cvar=0.002)
    numbers = [*np.ravel(list(result.quantiles.values())), *result.cvar, *result.distribution.returns]
    assert not np.isclose(rewards[:, None], numbers, rtol=1e-9).any()
    assert result.quantiles[0.995].upper >= 1300 and result.quantiles[0.001].lower <= -1000
    assert result.quantiles[0.5].value == pytest.approx(np.median(rewards), abs=0.03)
    assert result.distribution.value == pytest.approx([np.mean(rewards <= x) for x in result.distribution.returns])


@pytest.fixture
def private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "Ann's hidden été").mkdir()
    patients(5, 200).drop(columns="state_cd4").to_csv(folder / "log.csv", index=False)
    pd.DataFrame({"state_who": [f"secret{k}" for k in range(5)], "action": 0, "prob": 1}).to_csv(
        folder / "never.csv", index=False
    )
    return folder


@pytest.mark.parametrize("relative", [False, True])
def test_no_page_shows_a_folder(private, tmp_path, relative):
    folder = private.relative_to(tmp_path) if relative else private
    log, table, page = (folder / name for name in ("log.csv", "never.csv", "page.html"))
    assert main(["evaluate", str(log), f"--target={table}", "--report", str(page), "--estimator", "wis"]) == 0
    shown = [with_figures(page)]
    reweigh.evaluate(log, "wis", target={str(table): table}, report=page, save_weights=folder / "w.csv")
    shown.append(with_figures(page))
    domain = {"log": str(log), "target": [str(table)], "depends_on": str(table), "estimators": "wis"}
    run_study(tmp_path, config={"domains": {"mine": domain}})
    for text in [*shown, with_figures(tmp_path / "results" / "report.html")]:
        assert "log.csv" in text and "never.csv" in text and "hidden ét" not in text and tmp_path.name not in text


def test_a_division_is_no_folder(tmp_path):
    reweigh.evaluate(patients(), "wis", target="rule:state_cd4 /2/ 3 > 50", report=tmp_path / "page.html")
    assert "state_cd4 /2/ 3" in with_figures(tmp_path / "page.html")
