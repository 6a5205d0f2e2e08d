"""Generate a block of seeds' episodes, or import a user's log."""

from reweigh.study.jobs import run
from reweigh.study.simulating import generate

run(generate)
