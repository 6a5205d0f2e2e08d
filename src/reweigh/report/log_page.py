"""The report on one log: the answer, whether to trust it, the checks, and how it was made."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from reweigh.inference.checks import Checks
from reweigh.report import style, wording
from reweigh.report.answer_figures import answer_figures
from reweigh.report.check_figures import check_figures
from reweigh.report.folders import shown_names
from reweigh.report.methods_text import methods_paragraph
from reweigh.report.page import embedded
from reweigh.report.verdict import answer, subject, trust
from reweigh.results import Result

# Each figure's heading, and how to read it.
_CAPTIONS = {
    "values": ("Values", "What each policy would earn."),
    "comparison": ("Comparison", "Differences are paired by episode, so they can be clear where the values overlap."),
    "overlap": ("Overlap", "Where one side has steps and the other has none, the log holds nothing to compare with."),
    "balance": (
        "Balance",
        "How far the steps that did what the target would lie from all those that the value is for. Weighting should "
        "bring each feature under the dashed line. Those furthest off are shown.",
    ),
    "weights": ("Weights", "A few very large weights mean that a few episodes carry the estimate."),
    "effective_size": (
        "Effective sample size",
        "How many equally weighted episodes the weights up to each step are worth.",
    ),
    "calibration": (
        "Calibration",
        "If the logger's probabilities are right, the points lie on the line. Bars are two standard errors.",
    ),
    "estimators": ("Other estimators", "They rest on different assumptions, so wide disagreement is a warning."),
    "sensitivity": (
        "Hidden confounding",
        "The comparison's interval if something unlogged changed the odds of each action by up to this factor. "
        "Dotted lines show how much logged features change them.",
    ),
    "groups": ("Groups", "Each interval is for its own group. With many groups, some will stand out by chance."),
    "distribution": ("Distribution", "The band holds for all the returns at once."),
}


@contextmanager
def _drawing() -> Iterator[None]:
    with rc_context(style.SETTINGS), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _with_shown_names(result: Result, checks: Mapping[str, Checks]) -> tuple[Result, dict[str, Checks]]:
    """A figure shortens and wraps its labels, after which a path can no longer be told."""
    names = shown_names(target.target for target in result.targets)
    targets = [replace(target, target=names[target.target]) for target in result.targets]
    reference = result.reference and names.get(result.reference, result.reference)
    result = replace(result, target=names[result.target], targets=targets, reference=reference)
    return result, {names.get(name, name): each for name, each in checks.items()}


def log_figures(result: Result, checks: Mapping[str, Checks]) -> dict[str, Figure]:
    result, checks = _with_shown_names(result, checks)
    with _drawing():
        drawn = dict(answer_figures(result)) | dict(check_figures(result, checks))
    return {name: drawn[name] for name in _CAPTIONS if name in drawn}


def log_section(result: Result, checks: Mapping[str, Checks]) -> dict[str, Any]:
    result, checks = _with_shown_names(result, checks)
    figures = {
        name: {"heading": _CAPTIONS[name][0], "caption": _CAPTIONS[name][1], "image": _svg(figure)}
        for name, figure in log_figures(result, checks).items()
    }
    paragraph, references = methods_paragraph(result)
    return {
        "result": result,
        "answer": answer(result),
        "trust": trust(result, checks),
        "estimates": wording.estimate_rows(result),
        "with_overlap": wording.overlap_rows(result),
        "overlap_lines": wording.overlap_lines(result),
        "diagnostics": wording.diagnostic_rows(result),
        "groups": wording.group_rows(result),
        "distribution": wording.distribution_rows(result),
        "reading": wording.reading_lines(result),
        "method": wording.method_lines(result),
        "needed": wording.needed_lines(result),
        "robustness": wording.robustness_lines(result),
        "subject": subject(result).target,
        "figures": figures,
        "paragraph": paragraph,
        "references": references,
    }


def _svg(figure: Figure) -> str:
    buffer = BytesIO()
    with _drawing():
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return embedded(buffer.getvalue(), "svg+xml")
