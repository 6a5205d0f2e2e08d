"""Draw the figures."""

from pathlib import Path

from reweigh.report.figures import draw_figures
from reweigh.report.tables import read_results
from reweigh.study.jobs import Job, run


def plot(job: Job, folder: Path) -> None:
    draw_figures(read_results(*job.arguments["summary"]), read_results(*job.arguments["curves"]), folder)


run(plot)
