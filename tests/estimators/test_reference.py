"""The authors' numbers, on the authors' logs."""

import json
from functools import cache

import pandas as pd
import pytest
from support import ROOT, recipe, sample_of

import reweigh
from reweigh.behavior.counts import Counts
from reweigh.behavior.gaussian import Gaussian
from reweigh.cli import main
from reweigh.domains.singlepath import singlepath
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.resampling import join
from reweigh.estimators.regression import regression
from reweigh.logs import read_log

FOLDER = ROOT / "tests" / "reference"
EXPECTED = list(pd.read_csv(FOLDER / "expected.csv", keep_default_na=False).itertuples())


def name(row):
    return f"{row.log}-{row.estimator}-{row.behavior}-{row.history}-{row.fit_on}"


@cache
def batches(log_name):
    """Read as one log, so that both batches have the same labels."""
    first = pd.read_parquet(FOLDER / f"{log_name}.parquet")
    second = pd.read_parquet(FOLDER / f"{log_name}_second_batch.parquet")
    count = first["episode"].nunique()
    both = read_log(pd.concat([first, second.assign(episode=second["episode"] + 10**6)]))
    return both.take(slice(count)), both.take(slice(count, None))


@pytest.mark.parametrize("row", [row for row in EXPECTED if row.fit_on in ("independent", "extra")], ids=name)
def test_fits_on_other_data(row):
    log, second = batches(row.log)
    model = Gaussian(degree=2) if row.behavior == "gaussian" else Counts(smoothing=row.fit_on == "independent")
    model.fit(second if row.fit_on == "independent" else join(log, second))
    assert reweigh.evaluate(
        log.having(behavior=Likelihoods(model.logprob(log))), row.estimator, "logged"
    ).value == pytest.approx(row.value, rel=1e-6)


@pytest.mark.parametrize("row", [r for r in EXPECTED if r.fit_on in ("", "same") and r.behavior], ids=name)
def test_the_command(row, capsys):
    arguments = ["--estimator", row.estimator, "--behavior", row.behavior, "--history", str(row.history)]
    arguments += ["--degree", "2"] * (row.behavior == "gaussian") + ["--value-model", "paper"] * ("dr" in row.estimator)
    assert main(["evaluate", str(FOLDER / f"{row.log}.parquet"), "--json", *arguments]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(row.value, rel=1e-6)


def test_reg():
    (row,) = (row for row in EXPECTED if not row.behavior)
    log = read_log(FOLDER / "singlepath.parquet")
    assert regression(sample_of(recipe("reg", simulator=singlepath()), log)) == pytest.approx(row.value, rel=1e-6)
