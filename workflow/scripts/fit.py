"""Fit behavior models to a block of seeds."""

from reweigh.study.fitting import fit
from reweigh.study.jobs import run

run(fit)
