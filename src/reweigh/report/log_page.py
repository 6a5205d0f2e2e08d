"""The report on one log: estimates side by side, the weights' distribution, and effective sample size by step."""

import os
import warnings
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from reweigh.errors import InputError
from reweigh.report import style
from reweigh.report.page import embedded, render
from reweigh.report.wording import diagnostic_rows, estimate_rows, method_lines, own_interval, reading_lines
from reweigh.results import Result


def check_destination(report: str | os.PathLike[str]) -> None:
    """Before the work is done, and so that a slip of the hand cannot overwrite a log."""
    path = Path(report)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{report}: the report needs a file name in a folder that exists, such as report.html.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} exists and is no web page, so the report will not replace it. Name an .html file.")


def write_log_page(result: Result, log: object, report: str | os.PathLike[str]) -> None:
    name = Path(log).name if isinstance(log, str | os.PathLike) else "a log"
    page = render("log.html", name=name, log=log_section(result))
    try:
        Path(report).write_text(page, encoding="utf-8", errors="xmlcharrefreplace")
    except OSError as error:
        raise InputError(f"{report}: the report cannot be written: {error.strerror}.") from None


def log_section(result: Result) -> dict[str, Any]:
    with rc_context(style.SETTINGS), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph")
        estimates = _svg(_estimates_figure(result))
        weights = _svg(_weights_figure(result)) if result.profile else None
    return {
        "result": result,
        "estimates": estimate_rows(result),
        "diagnostics": diagnostic_rows(result),
        "reading": reading_lines(result),
        "method": method_lines(result),
        "estimates_figure": estimates,
        "weights_figure": weights,
    }


def _svg(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return embedded(buffer.getvalue(), "svg+xml")


def _label(name: str) -> str:
    return style.literal(name if len(name) <= 30 else name[:29] + "…")


def _estimates_figure(result: Result) -> Figure:
    figure = Figure(figsize=(8, 1.0 + 0.32 * len(result.targets)))
    axes = figure.subplots()
    rows = [(t.target, t.value, own_interval(t), c) for t, c in zip(result.targets, cycle(style.PALETTE))]
    if result.logger:
        rows.append(("(the logger)", result.logger.value, result.logger, style.GREY))
    for position, (_, value, interval, colour) in enumerate(rows):
        axes.plot(value, position, "o", color=colour)
        if interval:
            axes.plot(interval[1:], [position, position], "|-", color=colour, linewidth=2)
    axes.set_yticks(range(len(rows)), [_label(row[0]) for row in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Value, with its 95% interval")
    return figure


def _weights_figure(result: Result) -> Figure:
    figure = Figure(figsize=(8, 2.8))
    spread, decay = figure.subplots(1, 2)
    labels = []
    for target, colour in zip(result.targets, cycle(style.PALETTE)):
        if profile := target.profile:
            spread.stairs(profile.counts, profile.edges, color=colour, linewidth=1.5)
            decay.plot(profile.steps, profile.ess, color=colour, marker="o" if len(profile.steps) < 20 else "")
            labels.append(_label(target.target) + f" ({profile.zeros:,} weights of 0)" * bool(profile.zeros))
    spread.set(title="Weights of whole episodes", xlabel="Weight", ylabel="Episodes")
    spread.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 3, 10], integer=True))
    spread.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: f"{float(f'{10**x:.1g}'):g}" if abs(x) < 4 else f"1e{x:.0f}")
    )
    decay.set(title="Effective sample size", xlabel="Step", ylabel="Episodes", ylim=(0, 1.05 * result.episodes))
    decay.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    figure.legend(decay.lines, labels, loc="outside lower center", ncols=3)
    return figure
