"""Find a domain's true values."""

from reweigh.study.jobs import run
from reweigh.study.simulating import truth

run(truth)
