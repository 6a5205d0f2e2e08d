"""The figures of a result's answers: comparisons, groups, distributions and sensitivity."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from textwrap import fill

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from reweigh.report import style
from reweigh.report.verdict import subject
from reweigh.report.wording import baseline, comparison, level, own_interval
from reweigh.results import Result

# In inches. A phone shows this width at nearly full size.
WIDTH = 4.1
MOST_CURVES = 6
# A label, a value with its bounds or alone, and a colour.
Row = tuple[str, Sequence[float], str]


def label(name: str, width: int = 24) -> str:
    return fill(style.literal(name), width, max_lines=2, placeholder="…") or " "


def colours(result: Result) -> dict[str, str]:
    return {target.target: colour for target, colour in zip(result.targets, cycle(style.PALETTE))}


def panel(height: float = 2.7) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.subplots()


def legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Labels are passed apart, since Matplotlib would drop one that begins with an underscore."""
    figure.legend(handles, [label(name, 26) for name in names], loc="outside lower center", ncols=2)


def forest(rows: Sequence[Row], axis: str, *, zero: bool = False) -> Figure:
    labels = [label(name) for name, _, _ in rows]
    figure, axes = panel(0.8 + len(rows) * (0.33 if any("\n" in each for each in labels) else 0.24))
    for position, (_, (value, *bounds), colour) in enumerate(rows):
        axes.plot(bounds, [position] * len(bounds), "|-", color=colour, linewidth=1.8)
        axes.plot(value, position, "o", color=colour, markersize=5)
    if zero:
        axes.axvline(0, color=style.BLACK, linewidth=0.8)
    axes.set_yticks(range(len(rows)), labels)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    figure.supxlabel(fill(style.literal(axis), 58), fontsize=9)
    return figure


def value_axis(result: Result, rows: Sequence[Row]) -> str:
    """Return the axis label for these values, of which some may lack an interval."""
    bounded = all(len(numbers) > 1 for _, numbers, _ in rows)
    return f"Value, with its {level(result)} interval{'' if bounded else ' if it has one'}"


def answer_figures(result: Result) -> Iterator[tuple[str, Figure]]:
    colour, against = colours(result), f"Difference from {baseline(result)}, with its {level(result)} interval"
    values: list[Row] = [(t.target, own_interval(t) or [t.value], colour[t.target]) for t in result.targets]
    values += [("(the logger)", result.logger, style.GREY)] if result.logger else []
    yield "values", forest(values, value_axis(result, values))
    others = [target for target in result.targets if target.target != result.reference]
    if gains := [(t.target, gain, colour[t.target]) for t in others if (gain := comparison(result, t))]:
        yield "comparison", forest(gains, against, zero=True)
    names = dict.fromkeys(name for target in others for name in target.group_gains)
    if groups := [
        (f"{name}: {t.target}" if len(others) > 1 else name, t.group_gains[name], colour[t.target])
        for name in names
        for t in others[:MOST_CURVES]
        if name in t.group_gains
    ]:
        yield "groups", forest(groups, against, zero=True)
    if any(target.distribution for target in result.targets):
        yield "distribution", _distribution(result)
    if subject(result).sensitivity and result.behavior != "logged":
        yield "sensitivity", _sensitivity(result)


def _distribution(result: Result) -> Figure:
    figure, axes = panel(3.1)
    bands = {target.target: target.distribution for target in result.targets[:MOST_CURVES] if target.distribution}
    for name, band in bands.items():
        colour = colours(result)[name]
        axes.step(band.returns, band.value, where="post", color=colour, marker="." if len(band.returns) < 5 else "")
        axes.fill_between(band.returns, band.lower, band.upper, step="post", color=colour, alpha=0.18, linewidth=0)
    axes.set(xlabel="Return", ylabel="Chance of at most that", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    legend(figure, list(axes.lines), list(bands))
    return figure


def _sensitivity(result: Result) -> Figure:
    (figure, axes), target = panel(3.0), subject(result)
    curve, colour = target.sensitivity, colours(result)[target.target]
    assert curve is not None and target.robustness is not None
    axes.fill_between(curve.odds, curve.lower, curve.upper, color=colour, alpha=0.25, linewidth=0)
    axes.axhline(0, color=style.BLACK, linewidth=0.8)
    if target.robustness <= curve.odds[-1]:
        axes.plot(target.robustness, 0, "o", color=colour, clip_on=False)
    # The strongest features that fit on the axis, each far enough from the last to be read.
    last = float("inf")
    for name, odds in result.feature_strengths.items():
        if 1.1 < odds <= min(curve.odds[-1], last / 1.17):
            axes.axvline(last := odds, color=style.GREY, linewidth=0.8, linestyle="dotted")
            where = {"xycoords": axes.get_xaxis_transform(), "rotation": 90, "ha": "right", "va": "top", "fontsize": 8}
            axes.annotate(style.literal(name[:24]), (odds, 0.99), **where)  # type: ignore[arg-type]
    axes.set(xscale="log", xlim=(1, curve.odds[-1]), xlabel="Odds ratio of hidden confounding", ylabel="Difference")
    axes.set_xticks([1, 1.5, 2, 3, 5, 10], ["1", "1.5", "2", "3", "5", "10"])
    axes.xaxis.set_minor_formatter(NullFormatter())
    return figure
