"""Gather the estimates into the result tables."""

from reweigh.study.aggregating import aggregate
from reweigh.study.jobs import run

run(aggregate)
