"""What batches add up to. Totals are named arrays, so that those of two shards can be stored and joined."""

from typing import Any

import numpy as np

from reweigh.episodes.arrays import Floats, Groups, Ints, ratio
from reweigh.episodes.log import Log
from reweigh.episodes.weights import Weights
from reweigh.estimators.uncertainty import BiasCheck, RareEvents
from reweigh.inference.scores import Score
from reweigh.logs.batches import BUCKETS

Totals = dict[str, Floats]
# The largest of these is kept, and the first of these. All others are summed.
_GREATEST, _FIRST = ("extremes", "bounds", "reach", "largest", "scale", "longest"), ("weights",)
# These are sums of weights, or of their squares, in units of exp(scale).
_POWERS = {"final": 1, "squares": 2, "largest": 1, "weight": 1, "weighted": 1}
_KEPT_WEIGHTS, _LARGEST_MEAN = 20_000, 1e100
# For long episodes, buckets are merged until the sums by step have at most this many cells.
_MOST_CELLS = 4_000_000


def joined(first: Totals, second: Totals) -> Totals:
    if "scale" in first and "scale" in second:
        scale = np.maximum(first["scale"], second["scale"])
        first, second = (_aligned(own, other, scale) for own, other in ((first, second), (second, first)))
    if "overlap" in first and "overlap" in second:
        first, second = (_longer(own, other) for own, other in ((first, second), (second, first)))
    both = {
        name: own if name in _FIRST else np.maximum(own, second[name]) if name in _GREATEST else own + second[name]
        for name, own in first.items()
        if name in second
    }
    return first | second | both


def _aligned(own: Totals, other: Totals, scale: Floats) -> Totals:
    """Return the sums in other units, over the more steps and the fewer buckets. Ended episodes keep a weight."""
    own = own | {
        name: own[name] * np.exp(own["scale"] - scale) ** power for name, power in _POWERS.items() if name in own
    }
    if "weight" not in own:
        return own
    (steps, buckets), (their_steps, their_buckets) = own["weight"].shape, other["weight"].shape
    shape, more = (steps, -1, min(buckets, their_buckets)), ((0, max(their_steps - steps, 0)), (0, 0))
    return own | {
        "weight": np.pad(own["weight"].reshape(shape).sum(axis=1), more, "edge"),
        "weighted": np.pad(own["weighted"].reshape(shape).sum(axis=1), more),
    }


def _longer(own: Totals, other: Totals) -> Totals:
    more = max(len(other["importance"]) - len(own["importance"]), 0)
    return own | {
        "overlap": np.pad(own["overlap"], ((0, 0), (0, more)), "edge"),
        "importance": np.pad(own["importance"], (0, more)),
    }


def of_estimate(found: Score, log: Log, masses: Floats) -> Totals:
    """Return one batch's estimate times its episodes' mass, without the corrections that only all batches can judge."""
    assert log.clusters is not None
    mass, by_bucket = float(masses.sum()), Groups(log.clusters, BUCKETS).total(masses)
    buckets, rare = Groups(log.clusters[log.units.first()], BUCKETS), found.rare_events
    value, influence, extra = found.value, found.influence, found.extra_variance
    if len(influence) != log.units.size:
        influence, extra = np.zeros(log.units.size), extra + float(influence @ influence)
    totals = {
        "means": mass * np.array([1, value, *found.identification, mass * extra]),
        "influence": mass * buckets.total(influence) + value * by_bucket,
        "masses": by_bucket,
        "units": buckets.total(),
        "batches": np.ones(()),
        "bounds": np.array([-found.bounds[0], found.bounds[1]], float),
    }
    for name, check in found.bias_checks.items():
        totals[f"bias {name}"] = mass * check.factor * np.append(check.move, buckets.total(check.influence))
    if rare is not None:
        totals["extremes"] = np.array([-rare.errors[0], rare.errors[1]], float)
        totals["weights"] = mass * rare.weights[:: len(rare.weights) // _KEPT_WEIGHTS + 1]
    return totals | ({"members": mass * found.members} if len(found.members) else {})


def estimate_of(totals: Totals, filled: Ints) -> Score:
    """Return the mean of the batches' estimates."""
    mass = totals["means"][0]
    _, value, below, above, extra = (totals["means"] / mass).tolist()
    influence, rare = (totals["influence"] - value * totals["masses"])[filled] / mass, None
    if "extremes" in totals:
        rare = RareEvents(totals["weights"] / mass, (-totals["extremes"][0], totals["extremes"][1]))
    checks = {name: BiasCheck(1, x[0] / mass, x[1:][filled] / mass) for name, x in totals.items() if "bias " in name}
    members, bounds = totals.get("members", np.zeros(0)) / mass, (-totals["bounds"][0], totals["bounds"][1])
    return Score(value, influence, extra / mass, rare, members, checks, (below, above), bounds)


def of_weights(weights: Weights, log: Log, mass: float, normalises: str | None, gamma: float) -> Totals:
    """Return the weights' sums.

    An estimator that `normalises` by episodes or steps also gets Σ W and Σ γ^t W R for each bucket there, since a mean
    of the batches' own ratios would not be the whole log's ratio.
    """
    assert log.clusters is not None
    layout, own = log.layout, weights.frequencies * (mass / log.episodes)
    logs = weights.log_weights() if normalises == "steps" else weights.log_final
    scale = max(float(logs.max()), 0.0) if normalises == "steps" else weights.scaled_final[0]
    final = own * np.exp(weights.log_final - scale)
    totals: dict[str, Any] = {"scale": scale, "final": final.sum(), "squares": final @ final, "largest": final.max()}
    if normalises == "episodes":
        buckets = Groups(log.clusters, BUCKETS)
        totals |= {"weight": buckets.total(final)[None], "weighted": buckets.total(final * log.returns(gamma))[None]}
    elif normalises == "steps":
        count = min(BUCKETS, 2 ** max(int(np.log2(_MOST_CELLS / layout.longest)), 5))
        bucket, shape = log.clusters % count, (layout.longest + 1, count)
        cells, scaled = (
            Groups(layout.step * count + layout.spread(bucket), count * shape[0]),
            layout.spread(own) * np.exp(logs - scale),
        )
        ended = Groups(layout.lengths * count + bucket, cells.size).total(final).reshape(shape).cumsum(axis=0)
        earned = cells.total(scaled * log.reward).reshape(shape) * gamma ** np.arange(shape[0])[:, None]
        totals |= {"weight": cells.total(scaled).reshape(shape) + ended, "weighted": earned}
    return {name: np.asarray(values, float) for name, values in totals.items()}


def normalised(totals: Totals, estimates: Totals) -> tuple[float, Floats]:
    """Return Σ_t Σ W γ^t R / Σ W, and each bucket's influence. The batches' `estimates` have that through their fit."""
    weight, weighted = totals["weight"], totals["weighted"]
    inverse = ratio(np.ones(len(weight)), weight.sum(axis=1))
    means = inverse * weighted.sum(axis=1)
    influence = inverse @ (weighted - means[:, None] * weight)
    influence += (
        np.reshape(estimates.get("through_fit", 0 * influence), (-1, len(influence))).sum(axis=0)
        / estimates["means"][0]
    )
    return float(means.sum()), np.pad(influence, (0, BUCKETS - len(influence)))
