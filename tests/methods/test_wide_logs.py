"""A log with far more columns than rows."""

import tracemalloc

import numpy as np
import pandas as pd
from scipy.special import expit

import reweigh


def test_no_fit_is_quadratic_in_the_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 9000))
    action = (rng.random(300) < expit(x[:, 0])) * 1
    frame = pd.DataFrame(x).add_prefix("state_").assign(action=action, reward=action + x[:, 0] + rng.normal(size=300))
    tracemalloc.start()
    result = reweigh.evaluate(frame, target="always:1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One matrix of the columns' products would take this much. The efficient standard error is 0.11.
    assert peak < 8 * 9000**2 and abs(result.value - 1) < 4 * 0.11
