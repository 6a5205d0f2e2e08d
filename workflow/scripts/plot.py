"""Draw the figures."""

from reweigh.report.figures import draw_figures
from reweigh.study.jobs import run

run(draw_figures)
