"""Whatever a tiny or degenerate log holds, the answer is a finite estimate or a stated refusal."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reweigh

METHODS = [("auto", "auto"), ("wis", "auto"), ("wdr", "auto"), ("dr", "fit"), ("pdis", "fit"), ("mean_return", "auto")]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    lengths=st.lists(st.integers(1, 4), min_size=1, max_size=12),
    state=st.sampled_from(["none", "one", "labels", "numbers"]),
    action=st.sampled_from(["one", "labels", "whole table", "numbers"]),
    reward=st.sampled_from([0.0, 1.0, 1e-12, 1e9]),
    logged=st.booleans(),
    method=st.sampled_from(METHODS),
    gamma=st.sampled_from([0.0, 0.9, 1.0]),
)
def test_an_estimate_or_a_reason(lengths, state, action, reward, logged, method, gamma):
    rng, rows = np.random.default_rng(len(lengths)), sum(lengths)
    states = {"none": {}, "one": {"state": 0}, "labels": {"state": rng.integers(3, size=rows)}}
    actions = {
        "one": {"action": "a", "target_prob": 1.0},
        "labels": {"action": rng.integers(2, size=rows), "target_prob": 0.5},
        "whole table": {"action": rng.integers(2, size=rows), "target_prob_0": 0.3, "target_prob_1": 0.7},
        "numbers": {"action": rng.normal(size=rows), "target_mean": 0.0, "target_std": 1.0},
    }
    frame = pd.DataFrame(
        {"episode": np.repeat(range(len(lengths)), lengths), "reward": reward * rng.integers(2, size=rows)}
    )
    frame = frame.assign(**states.get(state, {"state": rng.normal(size=rows)}), **actions[action])
    frame = frame.assign(behavior_prob=0.5) if logged else frame
    estimator, behavior = method
    fit = "gaussian" if action == "numbers" else "counts"
    try:
        result = reweigh.evaluate(frame, estimator, fit if behavior == "fit" else behavior, gamma)
    except reweigh.NoEstimate as reason:
        assert len(str(reason)) > 40
        return
    json.dumps(result.to_dict(), allow_nan=False)
    assert (result.lower is None) if len(lengths) == 1 else (result.lower <= result.value <= result.upper)


def test_too_many_features_are_refused():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 100))).add_prefix("state_")
    frame = frame.assign(episode=0, action=rng.normal(size=200), reward=0.0, target_mean=0.0, target_std=1.0)
    with pytest.raises(reweigh.InputError, match="5,000 features"):
        reweigh.evaluate(frame, "is", "gaussian", history=100)
