"""The further questions, on logs whose answers follow from their definitions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from support import random_frame, run_study

import reweigh
from reweigh.cli import main

BOTH = ["always:1", "always:0"]


def cohort(seed=0, count=4000):
    """Y(0) is N(5 + x, 1), and treatment adds 1 + x. x is 0 or 1, and the 1s are treated four times as often."""
    rng = np.random.default_rng(seed)
    x, site = rng.integers(2, size=(2, count))
    action = (rng.random(count) < 0.2 + 0.6 * x) * 1
    reward = 5 + x + action * (1 + x) + rng.normal(size=count)
    return pd.DataFrame({"state": x, "site": np.array(["a", "b"])[site], "action": action, "reward": reward})


def holds(interval, truth, width):
    return interval[1] < truth < interval[2] and interval[2] - interval[1] < width


@pytest.mark.parametrize("estimator", ["auto", "wis", "wdr", "dm"])
def test_differences_ratios_and_subgroups(estimator):
    whole = reweigh.evaluate(cohort(), estimator, target=BOTH, reference="always:0", by="state", confidence=0.999)
    assert holds(whole.versus_reference, 1.5, 0.5) and holds(whole.ratio_to_reference, 7 / 5.5, 0.1)
    assert holds(whole.groups["0"], 6, 0.6) and holds(whole.groups["1"], 8, 0.6)
    assert holds(whole.group_gains["1"], 2, 0.7) and whole.targets[1].ratio_to_reference == (1, 1, 1)
    # Four fifths of the treated have x = 1.
    treated = reweigh.evaluate(
        cohort(), estimator, target=BOTH, reference="always 0", among="action = 1", confidence=0.999
    )
    assert holds(treated.versus_reference, 1.8, 0.6)
    assert treated.logger.value == pytest.approx(cohort().query("action == 1")["reward"].mean())


def test_the_effect_on_the_treated_needs_overlap_only_among_them():
    log = cohort()
    log = pd.concat([log, log.assign(state=2, action=0), log.assign(state=3, action=0)], ignore_index=True)
    assert "always 1" in reweigh.evaluate(log, target=BOTH).declined
    assert holds(
        reweigh.evaluate(log, target=BOTH, reference="always:0", among="action = 1").versus_reference, 1.8, 0.5
    )


def test_a_condition_on_the_action_and_on_a_column_outside_the_state():
    log = cohort(1, 8000).assign(reward=lambda f: f["reward"] + 3 * (f["site"] == "b"))
    result = reweigh.evaluate(log, target="always:0", among="action = 1 and site = 'b'", confidence=0.999)
    assert holds((result.value, result.lower, result.upper), 8.8, 0.8)


def test_groups_outside_the_state_leave_the_whole_value_alone_and_blanks_are_a_group():
    log = cohort().assign(site=lambda f: f["site"].mask(f.index % 5 == 0).mask(f.index == 1, "rare"))
    plain, grouped = (reweigh.evaluate(log, target="always:1", by=by) for by in (None, "site"))
    assert grouped.value == plain.value and list(grouped.groups) == ["a", "b", "(blank)"]
    assert "1 is left out" in grouped.warnings[0] and "rare" not in grouped.warnings[0]


def test_confidence_scales_the_interval_and_minimize_turns_the_ranking():
    wide, narrow = (reweigh.evaluate(cohort(), "wis", target=BOTH, confidence=c, minimize=True) for c in (0.99, 0.8))
    assert (wide.upper - wide.lower) / (narrow.upper - narrow.lower) == pytest.approx(
        norm.ppf(0.995) / norm.ppf(0.9), rel=0.02
    )
    assert wide.target == "always 0" and [target.could_be_best for target in wide.targets] == [True, False]


@pytest.mark.parametrize("minimize", [False, True])
def test_the_distribution_of_a_normal_return(minimize):
    result = reweigh.evaluate(
        cohort(),
        target="always:1",
        among="state = 1",
        quantiles=[0.1, 0.5],
        cvar=0.2,
        minimize=minimize,
        confidence=0.999,
    )
    assert holds(result.quantiles[0.1], 8 + norm.ppf(0.1), 0.4) and holds(result.quantiles[0.5], 8, 0.4)
    assert holds(result.cvar, 8 + (2 * minimize - 1) * norm.pdf(norm.ppf(0.2)) / 0.2, 0.4)
    band = result.distribution
    assert np.all((band.lower <= norm.cdf(band.returns, 8)) & (norm.cdf(band.returns, 8) <= band.upper))


def test_the_sensitivity_bounds_are_the_closed_form_for_normal_errors():
    """For each arm the bound is (Λ − 1/Λ) φ(Φ⁻¹(Λ / (Λ + 1))) times the share that did not take it."""
    result = reweigh.evaluate(cohort(2, 40_000), target=BOTH, reference="always:0")
    odds = np.array([*result.sensitivity.odds, result.robustness])
    shift = (odds - 1 / odds) * norm.pdf(norm.ppf(odds / (odds + 1)))
    assert [*result.sensitivity.lower, 0] == pytest.approx(result.versus_reference.lower - shift, abs=0.06)
    # The odds are 1/4 and 4, each 4 times from their middle.
    assert result.feature_strengths == {"state": pytest.approx(4, rel=0.1)}


def test_the_set_that_could_be_best_allows_for_many_equal_targets():
    kept = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        log = pd.DataFrame(
            {"action": rng.integers(12, size=1200), "reward": rng.normal(size=1200), "behavior_prob": 1 / 12}
        )
        result = reweigh.evaluate(log, "wis", "logged", target=[f"always:{arm}" for arm in range(12)])
        kept += [
            (target.could_be_best, target.versus_best is None or target.versus_best.upper > 0)
            for target in result.targets
        ]
    allowing, pairwise = np.mean(kept, axis=0)
    assert 0.92 < allowing < 0.98 and pairwise < 0.9


def test_episodes_needed_is_the_textbook_formula():
    """With a fair coin, the gain's influence is ±(Y − its mean), whose variance is 1."""
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"action": rng.integers(2, size=20_000), "reward": rng.normal(2, 1, 20_000)})
    needed = reweigh.evaluate(log, target="always:1", detect=0.05).episodes_needed
    assert needed == pytest.approx(((norm.ppf(0.975) + norm.ppf(0.8)) / 0.1) ** 2, rel=0.05)


@pytest.mark.parametrize("longest", [1, 5])
def test_weights_join_the_source_by_row(longest, tmp_path):
    log = random_frame(0, 200, longest).sample(frac=1, random_state=0).reset_index(drop=True)
    log["state"] += np.random.default_rng(0).random(len(log))
    result = reweigh.evaluate(log, save_weights=tmp_path / "weights.parquet")
    weights = pickle.loads(pickle.dumps(result)).weights()
    ratios = (log["target_prob"] / log["behavior_prob"])[log.sort_values("step").index]
    assert list(weights["row"]) == list(log.index) and np.allclose(weights["propensity"], log["behavior_prob"])
    assert np.allclose(weights["weight"], ratios.groupby(log["episode"]).cumprod().sort_index())
    pd.testing.assert_frame_equal(weights, pd.read_parquet(tmp_path / "weights.parquet"))


def test_weights_never_replace_a_log(tmp_path):
    cohort().to_csv(path := tmp_path / "log.csv")
    with pytest.raises(reweigh.InputError, match="is an input"):
        reweigh.evaluate(path, target="always:1", save_weights=path)
    for _ in range(2):
        reweigh.evaluate(path, "wis", target="always:1", save_weights=tmp_path / "weights.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 95}, "between 0 and 1"),
        ({"confidence": 0.05}, "share of intervals that cover"),
        ({"quantiles": [0.5, 50]}, "between 0 and 1"),
        ({"detect": 0}, "detect is a gain"),
        ({"reference": "alway 0"}, "Did you mean"),
        ({"among": "reward > 3"}, "is an outcome"),
        ({"among": "state + 1"}, "not true or false"),
        ({"among": "state > 7"}, "0 of the episodes"),
        ({"among": "(select 1) = 1"}, "reaches beyond"),
        ({"by": "sight"}, "sight"),
        ({"by": "number"}, "the limit is 50"),
        ({"cvar": 0.1, "interval": False}, "interval=False"),
    ],
)
def test_a_wrong_question_is_named(options, message):
    with pytest.raises(reweigh.InputError, match=message):
        reweigh.evaluate(cohort(count=200).assign(number=range(200)), target=BOTH, **options)


@pytest.mark.parametrize("seed", range(24))
def test_any_small_log_answers_every_question_or_says_why_not(seed, tmp_path):
    rng = np.random.default_rng(seed)
    log = random_frame(seed, int(rng.choice([4, 12, 60])), int(rng.choice([1, 4])), actions=int(rng.choice([2, 3])))
    log = log.assign(reward=rng.choice([log["reward"], log["reward"] > 1, 1 + 0 * log["reward"]]))
    log = log.drop(columns="behavior_prob") if seed % 2 else log
    asked = {"by": rng.choice(["state", "action"]), "among": rng.choice(["state < 2", "action < 2", "true"])}
    asked |= {"quantiles": 0.3, "cvar": 0.3, "detect": 0.1, "reference": "logger", "minimize": bool(seed % 3)}
    estimator = rng.choice(["auto", "auto", "wpdis", "dr", "model"])
    try:
        result = reweigh.evaluate(
            log, str(estimator), target=[None, "always:0"], report=tmp_path / "a.html" if seed < 6 else None, **asked
        )
    except (reweigh.NoEstimate, reweigh.InputError):
        return
    assert reweigh.Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))).groups == result.groups
    intervals = [*result.groups.values(), *result.quantiles.values(), result.cvar, result.ratio_to_reference]
    assert all(each.lower <= each.value + 1e-9 and each.value <= each.upper + 1e-9 for each in intervals if each)


def test_the_command_and_the_study_give_what_python_does(tmp_path, capsys):
    cohort().to_csv(tmp_path / "log.csv", index=False)
    asked = {
        "reference": "always:0",
        "among": "action = 1",
        "by": "site",
        "quantiles": 0.5,
        "cvar": 0.1,
        "detect": 0.1,
        "confidence": 0.9,
    }
    expected = reweigh.evaluate(tmp_path / "log.csv", target=BOTH, **asked)
    words = [word for name, value in asked.items() for word in (f"--{name}", str(value))]
    assert (
        main(["evaluate", str(tmp_path / "log.csv"), "--target", BOTH[0], "--target", BOTH[1], "--json", *words]) == 0
    )
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(expected.to_dict()))

    domain = {"log": "log.csv", "target": BOTH, "estimators": "auto", "save_weights": True} | asked
    run_study(tmp_path, config={"domains": {"mine": domain}})
    page = (tmp_path / "results" / "report.html").read_text()
    assert all(cell in page for cell in expected._repr_html_().split("<td")[1:6]) and "By site" in page
    (weights,) = tmp_path.glob("results/estimates/**/weights.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(weights), expected.weights(), check_dtype=False)
