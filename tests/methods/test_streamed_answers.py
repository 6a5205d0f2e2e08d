"""Every answer on a streamed log comes from all of its batches, which are all read alike."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import random_frame

import reweigh

WIS = {"estimator": "wis", "behavior": "logged", "target": "always:1"}


def flips(rows=12_000):
    rng = np.random.default_rng(0)
    x, action = rng.integers(4, size=rows), rng.integers(2, size=rows)
    return pd.DataFrame(
        {"state": x, "action": action, "reward": x + action + rng.normal(size=rows), "behavior_prob": 0.5}
    )


@pytest.fixture
def both(tmp_path):
    def evaluated(table, **options):
        pq.write_table(pa.table(table), path := tmp_path / "log.parquet")
        whole, streamed = (reweigh.evaluate(path, batch_rows=rows, **options) for rows in (None, 2000))
        assert whole.batches == 1 < streamed.batches
        return whole, streamed

    return evaluated


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_tail_and_the_quantiles_are_those_of_all_rows(both, sign, offset):
    frame = flips()
    frame.loc[[5, 700, 9000], ["action", "reward"]] = [1, -3000]
    frame["reward"] = sign * frame["reward"] + offset
    whole, streamed = both(frame, quantiles=[0.1, 0.5, 0.9], cvar=0.01, minimize=sign < 0, **WIS)
    returns = frame.loc[frame["action"] == 1, "reward"].to_numpy()
    worst = sign * np.sort(sign * returns)[: len(returns) // 100]
    # Calibration moves each weight by a few hundredths.
    assert streamed.cvar.value == pytest.approx(worst.mean(), abs=0.05 * abs(worst.mean() - offset))
    for level, found in streamed.quantiles.items():
        assert np.mean(returns <= found.value) == pytest.approx(level, abs=0.01)
        assert found.upper - found.lower == pytest.approx(np.ptp(whole.quantiles[level][1:]), rel=0.35)
    band = streamed.distribution
    assert band.value == pytest.approx([np.mean(returns <= point) for point in band.returns], abs=0.01)
    assert np.ptp([band.lower, band.upper], axis=0).max() == pytest.approx(
        np.ptp([whole.distribution.lower, whole.distribution.upper], axis=0).max(), rel=0.2
    )


def test_the_diagnostics_are_those_of_all_rows(both):
    frame = flips()
    frame.loc[9000, ["action", "behavior_prob"]] = [1, 0.002]
    whole, streamed = both(frame, detect=0.1, **WIS)
    weights = frame["action"] / frame["behavior_prob"]
    assert streamed.ess == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert streamed.mean_weight == pytest.approx(weights.mean())
    assert streamed.largest_weight_share == pytest.approx(500 / weights.sum())
    assert streamed.logged_likelihood == pytest.approx(np.log(frame["behavior_prob"]).mean())
    assert streamed.episodes_needed == pytest.approx(whole.episodes_needed, rel=0.1)
    checks = streamed.views.details.checks(0.95)["always 1"]
    assert sum(checks.spread["counts"]) == pytest.approx(frame["action"].sum())
    assert checks.spread["edges"][-1] == pytest.approx(np.log10(500))
    assert streamed.figures().keys() == whole.figures().keys()


def test_the_sensitivity_to_confounding_is_that_of_all_rows(both):
    frame = flips().drop(columns="behavior_prob")
    whole, streamed = both(frame, target="always:1")
    # A normal outcome's mean check loss at the quantile 2/3 is its density there. Half of the rows took action 0.
    shift = 0.5 * (2 - 1 / 2) * 0.3636
    curve = streamed.sensitivity
    assert curve.lower[0] - curve.lower[curve.odds.index(2)] == pytest.approx(shift, rel=0.07)
    assert streamed.robustness == pytest.approx(whole.robustness, rel=0.1)


@pytest.mark.parametrize("horizon", [None, 4, 2])
def test_one_long_episode_sets_every_batchs_horizon(both, horizon):
    lengths = np.r_[np.full(3000, 2), 6]
    episode, step = np.repeat(np.arange(3001), lengths), np.concatenate(list(map(np.arange, lengths)))
    ended = (step == lengths[episode] - 1) & (episode % 2 == 0)
    frame = flips(len(step)).assign(episode=episode, step=step, target_prob=0.5, terminated=ended)
    whole, streamed = both(frame, estimator="wpdis", behavior="logged", horizon=horizon)
    assert (
        (streamed.censored, streamed.horizon)
        == (whole.censored, whole.horizon)
        == (1500 * (horizon != 2), horizon or 6)
    )


def test_an_action_that_most_batches_lack_has_the_whole_logs_value(both):
    frame = flips()
    frame.loc[[5, 6], ["action", "behavior_prob"]] = [2, 2 / 12_000]
    _, streamed = both(frame, **WIS | {"target": ["always:1", "always:2"]})
    expected = {f"always {action}": frame.loc[frame["action"] == action, "reward"].mean() for action in (1, 2)}
    assert {each.target: each.value for each in streamed.targets} == pytest.approx(expected)


@pytest.mark.parametrize(
    "ids",
    [
        lambda n: pa.array([uuid.UUID(int=2**127 + k).bytes for k in n], pa.uuid()),
        lambda n: pa.array([b"visit %d" % k for k in n]),
        lambda n: pa.array([Decimal(10**30 + k) for k in n], pa.decimal128(38, 0)),
        lambda n: pa.array([2**63 + k for k in n], pa.uint64()),
        lambda n: pa.array([10**18 + k for k in n], pa.timestamp("ns", "UTC")),
        lambda n: pa.array(n, pa.date32()),
        lambda n: pa.array([k + 0.5 for k in n]),
        lambda n: pa.array(list(map(str, n))).dictionary_encode(),
    ],
)
def test_ids_may_have_any_type(both, ids):
    frame = random_frame(0, episodes=1000)
    table = pa.table(frame.drop(columns="episode")).append_column("episode", ids(frame["episode"].tolist()))
    whole, streamed = both(table, estimator="wpdis", behavior="logged")
    assert streamed.episodes == 1000 and streamed.value == pytest.approx(whole.value, rel=1e-10)


def test_a_batch_may_have_only_blank_rewards(both):
    frame = flips().assign(reward=np.nan)
    frame.loc[[5, 6], ["action", "reward"]] = [1, 300.0]
    _, streamed = both(frame, blank_reward="zero", **WIS)
    assert streamed.value == pytest.approx(600 / frame["action"].sum())


def test_blanks_that_the_whole_log_explains_are_not_refused_in_a_batch(both):
    frame = flips()
    frame["reward"] = np.where(np.arange(12_000) % 10 == 1, 0, frame["reward"].abs())
    frame.loc[:19:2, "reward"] = np.nan
    whole, streamed = both(frame, **WIS)
    assert streamed.censored == whole.censored == 10


def test_a_column_that_one_episode_changes_names_people_in_no_batch(both):
    frame = flips().assign(episode=np.arange(12_000) // 2, user_id=np.arange(12_000) // 400)
    frame.loc[1, "user_id"] = 7
    whole, streamed = both(frame, **WIS)
    assert not streamed.design.clustered and streamed.standard_error == pytest.approx(whole.standard_error, rel=0.05)


def test_leaving_out_the_figures_changes_no_answer(tmp_path):
    random_frame(0, 1500).to_parquet(path := tmp_path / "log.parquet")
    full, quick = (reweigh.evaluate(path, "wpdis", "logged", batch_rows=1000, figures=kept) for kept in (True, False))
    assert quick.to_dict() == full.to_dict()
    with pytest.raises(reweigh.InputError, match="figures=False"):
        quick.figures()
