"""The checks that a reviewer of an observational study asks for, as plain lists for the report to draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reweigh.episodes.arrays import Floats, factorize, ratio
from reweigh.episodes.log import Log
from reweigh.episodes.weights import LARGEST_LOG_RATIO, Weights
from reweigh.inference.disclosure import action_names, common_labels, row_units
from reweigh.learners.features import Encoder

Columns = Mapping[str, Any]
_BINS, _CALIBRATION_BINS, _MOST_STEPS, _MOST_ACTIONS = 30, 10, 300, 100
_BALANCE_CELLS = 2e7


@dataclass(frozen=True)
class Checks:
    """Each is a mapping from a name to a list, and is empty where it would say nothing.

    `estimators` has each one's value, and its bounds if it has an interval.
    """

    spread: Columns = field(default_factory=dict)
    ess: Columns = field(default_factory=dict)
    overlap: Columns = field(default_factory=dict)
    balance: Columns = field(default_factory=dict)
    calibration: Columns = field(default_factory=dict)
    estimators: Columns = field(default_factory=dict)


def check_weights(log: Log, weights: Weights, propensity: Floats) -> Checks:
    varies = log.discrete and np.ptp(propensity) > 1e-9
    return Checks(
        _spread(weights),
        _ess(weights),
        _overlap(log, propensity, np.exp(weights.target.logs)) if varies else {},
        _balance(log, weights),
        _calibration(log, propensity) if varies else {},
    )


def _spread(weights: Weights) -> Columns:
    """Return a histogram of log₁₀ of the episodes' weights."""
    counted = weights.frequencies > 0
    logs = (weights.log_final[counted] + np.log(weights.frequencies[counted])) / np.log(10)
    positive = logs[np.isfinite(logs)]
    if not len(positive) or np.ptp(positive) < 1e-9:
        return {}
    counts, edges = np.histogram(positive, _BINS, (min(positive.min(), -0.5), max(positive.max(), 0.5)))
    return {"edges": edges.tolist(), "counts": counts.tolist(), "zeros": len(logs) - len(positive)}


def _ess(weights: Weights) -> Columns:
    ess = weights.step_totals().ess
    steps = np.unique(np.linspace(0, len(ess) - 1, _MOST_STEPS).astype(int))
    return {"steps": steps.tolist(), "ess": ess[steps].tolist()} if len(steps) > 1 else {}


def _second_of_two(log: Log, propensity: Floats) -> tuple[Floats, Floats, list[str]] | None:
    """With two actions, return whether each row took the second, its chance of that, and the actions' names."""
    codes = np.flatnonzero(np.bincount(log.action_values))
    if len(codes) != 2:
        return None
    taken = log.action_values == codes[1]
    return 1.0 * taken, np.where(taken, propensity, 1 - propensity), action_names(log, codes)


def _overlap(log: Log, propensity: Floats, wanted: Floats) -> Columns:
    """Return two histograms, each of steps: by action if there are two, and otherwise of the logger and the target."""
    if both := _second_of_two(log, propensity):
        taken, values, names = both
        axis, parts = f"Chance of action {names[1]}", {f"took {names[1]}": taken, f"took {names[0]}": 1 - taken}
        edges = np.linspace(0, 1, _BINS + 1)
    else:
        axis, values = "The logger's chance of the action", np.maximum(propensity, 1e-12)
        parts = {"the target's actions": wanted / values, "the logger's": np.ones(len(values))}
        edges = np.geomspace(values.min() / 1.01, min(values.max() * 1.01, 1), _BINS + 1)
    counts = {name: np.histogram(values, edges, weights=part)[0].tolist() for name, part in parts.items()}
    return {"axis": axis, "edges": edges.tolist(), "counts": counts, "logarithmic": both is None}


def _balance(log: Log, weights: Weights) -> Columns:
    """Return each feature's standardised distance, in the rows that did what the target would, from its mean among the
    members: as those rows come, and once each step is weighted.
    """
    encoder = Encoder.of(log)
    rows = slice(None, None, int(log.layout.rows * encoder.width / _BALANCE_CELLS) | 1)
    x, layout = encoder.matrix(log, rows), log.layout
    ratios = np.exp(np.minimum(weights.target.log_ratio(weights.behavior, rows), LARGEST_LOG_RATIO))
    before = log.row_weights()[rows] * (
        np.exp(weights.target.logs[rows]) if log.discrete else ratios * np.exp(weights.behavior.logs[rows])
    )
    after, members = layout.spread(weights.frequencies)[rows] * ratios, layout.spread(log.start_weights)[rows]
    if not (encoder.width and after.any() and members.any()):
        return {}
    centred = x - np.average(x, 0, members)
    spread = np.sqrt(np.average(centred**2, 0, members))
    gaps = [
        np.abs(ratio(np.average(centred, 0, each), np.where(spread > 1e-9, spread, x.std(axis=0))))
        for each in (before, after)
    ]
    names = np.array(_feature_names(log, encoder))
    shown = list(dict.fromkeys(names.tolist()))
    largest = [[float(each[names == name].max()) for name in shown] for each in gaps]
    return {"features": shown, "before": largest[0], "after": largest[1]}


def _feature_names(log: Log, encoder: Encoder) -> list[str]:
    """A column's labels that are not common share one name, which stands for the furthest off of them."""
    units = row_units(log)
    common = {at: common_labels(column, units) for at, column in enumerate(log.state) if column.labels is not None}
    return [
        name if at not in common or common[at][label] else f"a label of {log.state[at].name}"
        for name, (at, _, label, *_) in zip(encoder.names(log), encoder.features, strict=True)
    ]


def _calibration(log: Log, propensity: Floats) -> Columns:
    """With two actions, return claimed against actual frequencies. With more, return each action's mean of
    1[taken] / b, which is 1 if b is right and the action always on offer.
    """
    weight = log.row_weights()
    if both := _second_of_two(log, propensity):
        taken, chance, names = both
        # Bins of equal width show the rare large chances, which bins of equal size would hide.
        bins = factorize(np.minimum(chance * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int))
        claimed = bins.mean(chance, weight)
        error = np.sqrt(bins.total(weight**2 * chance * (1 - chance))) / bins.total(weight)
        found = {"claimed": claimed, "actual": bins.mean(taken, weight), "error": error}
        return {"action": names[1]} | {name: values.tolist() for name, values in found.items()}
    actions, inverse = factorize(log.action_values), weight / np.maximum(propensity, 1e-12) / weight.sum()
    if actions.size > _MOST_ACTIONS:
        return {}
    found = {
        "share": actions.total(weight) / weight.sum(),
        "actual": actions.total(inverse),
        "error": np.sqrt(actions.total(inverse**2)),
    }
    return {name: values.tolist() for name, values in found.items()}
