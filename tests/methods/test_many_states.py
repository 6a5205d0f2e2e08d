"""A state that is a label with many values, read whole and in batches."""

import numpy as np
import pyarrow as pa
import pytest
from support import many_states, scattered

import reweigh
from reweigh.tables.spill import hashed

COUNTS = {"estimator": "is", "behavior": "counts"}


def width(found):
    return found.upper - found.lower


def standard_error(frame):
    """That of the mean over rows of each state's mean reward under action 0, from the rewards and the counts."""
    taken = frame[frame["action"] == 0]
    cells, shares = taken.groupby("state")["reward"], frame["state"].value_counts(normalize=True)
    noise = (taken["reward"] - cells.transform("mean")).var()
    return np.sqrt(noise * (shares**2 / cells.size()).sum() + frame["state"].map(cells.mean()).var() / len(frame))


def test_the_default_is_the_mean_of_a_table_that_is_nearly_full():
    frame, _ = many_states(0, states=2000, rows=140_000)
    table = frame[frame["action"] == 0].groupby("state")["reward"].mean()
    result = reweigh.evaluate(frame)
    assert result.value == pytest.approx(frame["state"].map(table).mean(), abs=standard_error(frame) / 2)


@pytest.mark.parametrize("rows_a_state", [20, 6])
def test_the_default_covers_though_the_worst_pairs_are_never_logged(rows_a_state):
    frame, truth = many_states(0, states=60_000 // rows_a_state, rows=60_000)
    result = reweigh.evaluate(frame)
    assert result.lower <= truth <= result.upper
    assert width(result) < frame["reward"].mean() - truth


@pytest.mark.parametrize("options", [{}, COUNTS], ids=["auto", "counts"])
@pytest.mark.parametrize("steps", [1, 2])
def test_batches_learn_a_label_as_the_whole_log_does(tmp_path, steps, options):
    frame, truth = many_states(0, states=500, rows=60_000, steps=steps)
    frame["state"] = frame["state"].astype(float if steps == 1 else str)
    whole = reweigh.evaluate(frame, **options)
    streamed = reweigh.evaluate(scattered(frame, tmp_path / "log"), batch_rows=15_000, **options)
    assert (streamed.batches, streamed.episodes) == (4, whole.episodes)
    assert streamed.value == pytest.approx(whole.value, abs=steps * standard_error(frame))
    assert streamed.lower <= truth <= streamed.upper
    # In batches, auto also allows for its learners' bias.
    assert width(streamed) / width(whole) < (1.15 if options else 2)


def test_a_quantile_sees_the_labels_of_every_batch(tmp_path):
    frame, _ = many_states(0, states=500, rows=60_000)
    frame["reward"] += 20 * np.sin(frame["state"])
    taken = frame[frame["action"] == 0]
    weights = taken["state"].map(frame["state"].value_counts() / taken["state"].value_counts())
    found = reweigh.evaluate(scattered(frame, tmp_path / "log"), batch_rows=15_000, quantiles=0.5, **COUNTS)
    # One batch has a quarter of the labels, and would be off by about 0.04.
    assert np.average(taken["reward"] <= found.quantiles[0.5].value, weights=weights) == pytest.approx(0.5, abs=0.003)


def test_a_group_of_a_few_labels_keeps_the_variance_between_its_batches(tmp_path):
    frame, _ = many_states(0, states=500, rows=60_000)
    frame["kind"] = np.where(frame["state"] < 3, "few", "other")
    frame["reward"] += 20 * frame["state"].clip(upper=3)
    whole = reweigh.evaluate(frame, by="kind", **COUNTS).groups
    found = reweigh.evaluate(scattered(frame, tmp_path / "log"), batch_rows=15_000, by="kind", **COUNTS).groups
    assert found["few"].value == pytest.approx(whole["few"].value, abs=standard_error(frame[frame["kind"] == "few"]))
    assert width(found["few"]) == pytest.approx(width(whole["few"]), rel=0.15)


@pytest.mark.parametrize("episode", range(4))
def test_one_episode_that_changes_its_label_stays_whole(tmp_path, episode):
    frame, _ = many_states(0, states=500, rows=20_000, steps=2)
    frame.loc[2 * episode, "state"] += 1
    streamed = reweigh.evaluate(scattered(frame, tmp_path / "log"), batch_rows=5000, **COUNTS)
    assert (streamed.episodes, streamed.steps) == (10_000, 20_000)


def test_the_default_declines_batches_too_thin_for_a_changing_label(tmp_path):
    frame, _ = many_states(0, states=2000, rows=20_000)
    frame.assign(episode=np.arange(20_000) // 2).to_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(reweigh.NoEstimate, match="each value of 'state' too rarely"):
        reweigh.evaluate(path, batch_rows=2000)


@pytest.mark.parametrize("kind", [int, float])
def test_a_number_that_never_repeats_is_no_label(tmp_path, kind):
    frame, _ = many_states(0, states=1, rows=4000)
    frame.assign(state=np.arange(4000).astype(kind)).to_parquet(path := tmp_path / "log.parquet")
    assert reweigh.evaluate(path, batch_rows=2000).batches == 2


def test_batches_grow_for_a_changing_label(tmp_path, monkeypatch):
    monkeypatch.setattr("reweigh.logs.batches.BATCH_ROWS", 5000)
    monkeypatch.setattr("reweigh.methods.sizing._AUTO_ROWS", 10_000)
    frame, _ = many_states(0, states=1000, rows=110_000)
    frame.assign(episode=np.arange(110_000) // 2).to_parquet(path := tmp_path / "log.parquet")
    # Thirty rows of each label make a batch of 30,000.
    assert reweigh.evaluate(path).batches in (3, 4)


def test_a_blank_leaves_the_hashes_of_other_cells_alone():
    assert hashed(pa.array([3, None]))[0] == hashed(pa.array([3, 4]))[0]
