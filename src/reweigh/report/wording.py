"""A result as rows of text, shared by the terminal and the page."""

import math
from collections.abc import Sequence

from reweigh.questions import LOGGER
from reweigh.results import Interval, Result, TargetResult


def span(interval: Interval | None, *, signed: bool = False) -> tuple[str, str]:
    """The value and its interval, to the digits that the interval's width supports."""
    if interval is None:
        return "", ""
    width, size = interval.upper - interval.lower, max(map(abs, interval))
    digits = 3 if width <= 0 else min(max(math.floor(math.log10(size)) - math.floor(math.log10(width)) + 2, 2), 7)
    plain = 1e-5 <= size < 1e9
    form = (
        f"{'+' * signed},.{max(digits - 1 - math.floor(math.log10(size)), 0)}f"
        if plain
        else f"{'+' * signed}.{digits}g"
    )
    return f"{interval.value:{form}}", f"{interval.lower:{form}} to {interval.upper:{form}}"


def own_interval(target: TargetResult) -> Interval | None:
    return None if target.lower is None or target.upper is None else Interval(target.value, target.lower, target.upper)


def level(result: Result) -> str:
    return f"{100 * result.confidence:g}%"


def baseline(result: Result, form: str = "{}") -> str:
    """Return the name of what the targets are compared with."""
    return "the logger" if result.reference in (None, LOGGER) else form.format(result.reference)


def comparison(result: Result, target: TargetResult) -> Interval | None:
    return target.versus_logger if result.reference is None else target.versus_reference


def _both(interval: Interval | None, *, signed: bool = False) -> str:
    return "{} ({})".format(*span(interval, signed=signed)) if interval else ""


def estimate_rows(result: Result) -> list[list[str]]:
    """A header, the targets from the best down, and the logging policy."""
    several, referred = len(result.targets) > 1, result.reference is not None
    last = ["Ratio"] * referred + ["Against the best"] * (several and not referred) + ["Could be best"] * several
    rows = [["Policy", "Value", f"{level(result)} interval", f"Against {baseline(result)}", *last]]
    for target in result.targets:
        (value, interval), other = span(own_interval(target)), target.target != result.reference
        row = [
            target.target,
            value or f"{target.value:.6g}",
            interval,
            _both(comparison(result, target), signed=True) * other,
        ]
        row += (
            [_both(target.ratio_to_reference) * other]
            if referred
            else [_both(target.versus_best, signed=True)] * several
        )
        rows.append(row + [{True: "yes", False: "no", None: ""}[target.could_be_best]] * several)
    if result.logger is not None:
        rows.append(["(the logger)", *span(result.logger), ""] + [""] * len(last))
    return rows


def overlap_rows(result: Result) -> list[list[str]]:
    """A header, and the answers for the episodes with overlap of each target that lacks it somewhere."""
    rows = [["Where there is overlap", "Episodes", "Value", f"Against {baseline(result)}"]]
    for target in result.targets:
        if found := target.with_overlap:
            apart = _both(found.versus_logger if result.reference is None else found.versus_reference, signed=True)
            if (shared := found.share_with_reference) and shared < found.share - 1e-9:
                apart += f", in {shared:.1%} of episodes"
            rows.append([target.target, f"{found.share:.1%}", _both(found.value), apart])
    return rows


def overlap_lines(result: Result) -> list[str]:
    return [
        f"In {1 - found.share:.1%} of the episodes, the logger never does what {target.target} would at the start. "
        f"The value of the other {found.share:.1%} is {_both(found.value)}. The interval for all episodes also allows "
        "for what the log cannot show."
        for target in result.targets
        if (found := target.with_overlap) and found.share < 1
    ]


def chosen_names(targets: Sequence[TargetResult]) -> list[str]:
    """Return the estimators that ran. The batches of a large log may have chosen different ones."""
    return list(dict.fromkeys(name for target in targets for name in target.chosen.split(" and ")))


def group_rows(result: Result) -> list[list[str]]:
    names = dict.fromkeys(name for target in result.targets for name in target.groups)
    return [[str(result.by), "Policy", "Value", f"Against {baseline(result)}"]] + [
        [name, target.target, _both(target.groups[name]), _both(target.group_gains.get(name), signed=True)]
        for name in names
        for target in result.targets
        if name in target.groups
    ]


def distribution_rows(result: Result) -> list[list[str]]:
    targets = [target for target in result.targets if target.distribution]
    rows = [["Return", *(target.target for target in targets)]]
    for share in targets[0].quantiles if targets else ():
        rows.append([f"{100 * share:g}% quantile", *(_both(target.quantiles[share]) for target in targets)])
    if targets and result.cvar_level:
        rows.append([f"Mean of the worst {100 * result.cvar_level:g}%", *(_both(target.cvar) for target in targets)])
    return rows


def needed_lines(result: Result) -> list[str]:
    return [
        f"To show a gain of {100 * result.detect:g}% over the logger with 80% power, {target.target} needs "
        f"{target.episodes_needed:,} episodes. The log has {result.episodes:,}."
        for target in result.targets
        if target.episodes_needed and result.detect
    ]


def robustness_lines(result: Result) -> list[str]:
    """Logged probabilities leave no room for hidden confounding, and an unclear comparison needs none."""
    clear = [t for t in result.targets if t.robustness and t.robustness > 1 and result.behavior != "logged"]
    lines = [
        f"To overturn the comparison of {target.target} with {baseline(result)}, something unlogged would have to "
        f"change the odds of an action by a factor of {target.robustness:.3g} or more."
        for target in clear
    ]
    strongest = ", ".join(
        f"{name} {odds:,.3g}" if odds < 100 else f"{name} {odds:,.0f}"
        for name, odds in list(result.feature_strengths.items())[:3]
    )
    return lines + [f"The strongest logged features have: {strongest}."] * bool(lines and strongest)


def diagnostic_rows(result: Result) -> list[list[str]]:
    """A header, then one check in each row and one target in each column."""
    checks = [
        ("Effective sample size", "ess", ",.0f"),
        ("Mean weight", "mean_weight", ".3g"),
        ("Largest weight's share", "largest_weight_share", ".2%"),
        ("Probability on actions never logged", "unseen_probability", ".2%"),
        ("Episodes unlike any logged", "missing_share", ".1%"),
    ]
    rows = [["Overlap", *(target.target for target in result.targets)]]
    for label, name, form in checks:
        values = [getattr(target, name) for target in result.targets]
        if any(value is not None for value in values):
            rows.append([label, *("" if value is None else format(value, form) for value in values)])
    return rows


def reading_lines(result: Result) -> list[str]:
    """How the log was read."""
    horizon = f"Horizon {result.horizon:,}, discount" if result.horizon else "Discount"
    counts = f"{result.episodes:,} episodes, {result.steps:,} steps, {result.censored or 'none'} censored."
    return [f"{counts} {horizon} {result.gamma:g}.", *[result.reading] * bool(result.reading)]


def method_lines(result: Result) -> list[str]:
    chosen = " and ".join(chosen_names(result.targets))
    estimator = chosen if chosen == result.estimator else f"{result.estimator}, which chose {chosen}"
    fit = "" if result.behavior in (None, "logged") else f" with history {result.history}"
    lines = [
        f"Estimator: {estimator}. Behavior: {result.behavior or 'not used'}{fit}.",
        result.behavior_reason,
        *dict.fromkeys(target.reason for target in result.targets),
    ]
    for target in result.targets:
        if (assumed := target.extrapolated.get("value")) and (target.missing_share or 0) >= 0.005:
            lines.append(
                f"If what is logged carries over to what is not, {target.target} lies within {span(assumed)[1]}."
            )
    if result.held_out_likelihood is not None:
        error = "" if result.calibration_error is None else f", and calibration error {result.calibration_error:.3f}"
        lines.append(f"The behavior model has held-out log-likelihood {result.held_out_likelihood:.3f} a step{error}.")
    if result.logged_agree is not None:
        verdict = "agree" if result.logged_agree else "do not agree"
        lines.append(
            f"The logged probabilities (log-likelihood {result.logged_likelihood:.3f}) {verdict} with the actions."
        )
    return [line for line in lines if line]
