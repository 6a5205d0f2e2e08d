"""A user's log, scored in shards."""

import pytest
from support import SHARDED, estimates, many_states, random_frame, run_study, scattered, sharded_result


def test_shards_give_the_one_process_result(tmp_path):
    folder = scattered(random_frame(0, episodes=3000), tmp_path / "week")
    run_study(tmp_path, config=SHARDED)
    assert len(list((tmp_path / "results" / "shards").rglob("shard-*.parquet"))) == 12
    assert not (tmp_path / "results" / "data").exists()
    for row in estimates(tmp_path).itertuples():
        assert (row.value, row.lower, row.upper) == pytest.approx(sharded_result(folder, row), rel=1e-10)
    assert "Read in 11 batches" in (tmp_path / "results" / "report.html").read_text()


def test_shards_partition_a_label_alike(tmp_path):
    folder = scattered(many_states(0, states=200, rows=6000, steps=2)[0], tmp_path / "week")
    lines = {"estimators": [{"estimator": "pdis", "behavior": "counts"}], "shards": 2}
    run_study(tmp_path, "results/estimates.parquet", config={"domains": {"mine": SHARDED["domains"]["mine"] | lines}})
    (row,) = estimates(tmp_path).itertuples()
    assert (row.value, row.lower, row.upper) == pytest.approx(sharded_result(folder, row), rel=1e-10)
