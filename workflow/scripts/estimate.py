"""Estimate the targets' values on a block of seeds."""

from reweigh.study.estimating import estimate
from reweigh.study.jobs import run

run(estimate)
