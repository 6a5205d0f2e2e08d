"""Train a robot's policies."""

from reweigh.study.jobs import run
from reweigh.study.simulating import train

run(train)
