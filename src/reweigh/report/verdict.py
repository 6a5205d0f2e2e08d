"""The answer in plain words, and whether to trust it."""

from collections.abc import Mapping
from typing import NamedTuple

from reweigh.inference.checks import Checks
from reweigh.report.wording import baseline, chosen_names, comparison, level, own_interval, span
from reweigh.results import Result, TargetResult

# The usual limit on a standardised difference, unless chance alone makes more than three of its standard errors.
IMBALANCE = 0.1
# With fewer effective episodes, or more that the log cannot show, an interval says little.
_FEWEST_EPISODES, _MOST_MISSING = 10, 0.25
_UNTESTED = "No check can show that the logger acted only on what the log holds. That is for you to judge."


class Trust(NamedTuple):
    """`grade` is good, care or weak."""

    grade: str
    heading: str
    reasons: list[str]


def subject(result: Result) -> TargetResult:
    """Return the best target that is not the reference."""
    return next((target for target in result.targets if target.target != result.reference), result.targets[0])


def answer(result: Result) -> list[str]:
    target = subject(result)
    value, interval = span(own_interval(target))
    where = f" Where {result.among}, " if result.among else ""
    opening = f"{where.lstrip()}“{target.target}” would average {value or f'{target.value:.6g}'} an episode"
    lines = [opening + (f" ({level(result)} interval {interval})." if interval else ".")]
    if (apart := comparison(result, target)) and target.target != result.reference:
        clear = apart.lower > 0 or apart.upper < 0
        better = (apart.value > 0) != result.minimize
        other = baseline(result, "“{}”")
        finding = f"is {'better' if better else 'worse'} than {other}" if clear else f"cannot be told from {other}"
        lines.append(
            "It {}: the difference is {} ({}){}.".format(finding, *span(apart, signed=True), _percent(result, target))
        )
    close = [f"“{each.target}”" for each in result.targets[1:] if each.could_be_best]
    if len(result.targets) > 2 or (
        len(result.targets) == 2 and result.reference not in [t.target for t in result.targets]
    ):
        rest = f"{', '.join(close)} could be the best too" if close else "the others are clearly worse"
        if result.could_be_best is None:
            rest = "without intervals that may be chance"
        lines.append(f"Of the {len(result.targets)} targets, “{result.target}” looks best, and {rest}.")
    return lines


def _percent(result: Result, target: TargetResult) -> str:
    """A percentage makes sense only of a positive value."""
    ratio, base = target.ratio_to_reference, result.logger
    if result.reference is None:
        gain = target.versus_logger
        return f", or about {gain.value / base.value:+.0%}" if gain and base and base.lower > 0 else ""
    if ratio is None or target.value * ratio.value <= 0:
        return ""
    return ", or {:+.1%} ({:+.1%} to {:+.1%})".format(*(each - 1 for each in ratio))


def trust(result: Result, checks: Mapping[str, Checks]) -> Trust:
    shown = [target for target in result.targets if target is subject(result) or target.target == result.reference]
    reasons = list(result.warnings)
    if {"model", "fqe", "dice", "dm"} & set(chosen_names(shown)):
        reasons.append("It rests on a model of how states follow each other, and not on weighting the logged episodes.")
    for target in shown:
        if balance := checks.get(target.target, Checks()).balance:
            gap, feature = max(zip(balance["after"], balance["features"], strict=True))
            if gap > max(IMBALANCE, 3 / max(target.ess or 1, 1) ** 0.5):
                reasons.append(
                    f"For “{target.target}”, weighting leaves {feature} off by {gap:.2f} standard deviations."
                )
    odds, strengths = subject(result).robustness, result.feature_strengths
    if odds and odds > 1 and result.behavior != "logged" and strengths and odds < max(strengths.values()):
        reasons.append(
            f"Something unlogged that changed the odds of an action {odds:.3g}-fold could overturn the comparison. "
            f"The logged {next(iter(strengths))} changes them {max(strengths.values()):,.1f}-fold."
        )
    whole = [target.ess for target in shown if target.ess is not None and "drl" not in chosen_names([target])]
    if min(whole, default=_FEWEST_EPISODES) < _FEWEST_EPISODES or any(
        (t.missing_share or 0) > _MOST_MISSING for t in shown
    ):
        return Trust("weak", "The log says little about this. Do not decide on the value alone.", reasons)
    if result.missing_share is None:
        return Trust("care", "No interval was worked out, and no checks were run.", reasons)
    if any(target.lower is None for target in shown):
        return Trust("weak", "Nothing says how far off the value may be. Do not decide on it alone.", reasons)
    if reasons:
        return Trust("care", "Use it with care.", reasons)
    return Trust(
        "good", "The checks found nothing wrong.", [_UNTESTED] * (result.behavior not in ("logged", "refined"))
    )
