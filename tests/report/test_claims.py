"""The report's verdicts come from the data."""

import numpy as np
import pandas as pd
import pytest

from reweigh.report.claims import paper_claims


def verdict_on(ris_errors, ois_errors):
    common = {"domain": "gridworld", "episodes": 100, "estimator": "is", "history": 0, "target": "target", "truth": 0.0}
    lines = [("is-counts", "counts", "same", ris_errors), ("is-logged", "logged", "", ois_errors)]
    estimates = pd.concat(
        pd.DataFrame({"method": method, "behavior": behavior, "fit_on": fit_on, "value": errors}).reset_index(
            names="seed"
        )
        for method, behavior, fit_on, errors in lines
    )
    (claim,) = paper_claims(estimates.assign(**common, value_model="", clip=np.nan, kl=np.nan, logged_return=1.0))
    return claim


@pytest.mark.parametrize(("factor", "verdict"), [(0.9, "holds"), (1.1, "does not hold")])
def test_pairing_decides_a_small_difference(factor, verdict):
    errors = np.random.default_rng(0).normal(size=50)
    claim = verdict_on(factor * errors, errors)
    assert (claim.ratio, claim.verdict) == (pytest.approx(factor**2), verdict)


def test_equal_errors_and_few_seeds_are_undecided():
    errors = np.random.default_rng(0).normal(size=50)
    assert verdict_on(errors[::-1], errors).verdict == "undecided"
    assert verdict_on(0.1 * errors[:3], errors[:3]).verdict == "undecided"
