"""Estimators that assume a Markov state, and need no behavior policy. Where states fill a table, all three solve it."""

from dataclasses import replace

import numpy as np

from reweigh.episodes.horizon import steps_valued
from reweigh.episodes.policies import target_table
from reweigh.estimators.base import ByProducts, Estimate, Extent, Provenance, Sample, Simulation
from reweigh.estimators.doubly_robust import of_model
from reweigh.estimators.uncertainty import IdentificationBounds, RareEvents, SamplingError
from reweigh.values.local_q import LocalQ
from reweigh.values.table import TableModel, has_table
from reweigh.values.time_limit import has_time_limit, possible_returns


def model(sample: Sample) -> Estimate:
    """`model`: the target's mean return in an ensemble of learnt simulators."""
    if (exact := _in_table(sample)) is not None:
        return exact
    from reweigh.values.world.ensemble import simulate

    log = sample.log
    found, weights = simulate(log, sample.target, sample.gamma), np.zeros(log.layout.rows)
    weights[log.layout.starts[found.episodes]] = found.shares
    lowest, highest = (extreme - found.value for extreme in found.extremes)
    members = (found.members - found.value) / np.sqrt(len(found.members) - 1)
    # Only rewards of one or two values can be taken for the least and the greatest that there are.
    known = len(np.unique(log.reward)) <= 2
    bounds = possible_returns(log, sample.gamma, steps_valued(log, sample.gamma)) if known else (-np.inf, np.inf)
    running = 0.0 if has_time_limit(log) or log.horizon else found.running * sample.gamma**log.layout.longest
    return Estimate(
        found.value,
        lambda: found.influence,
        sampling=SamplingError(rare_events=RareEvents(weights, (min(lowest, 0), max(highest, 0))), members=members),
        identification=IdentificationBounds(*found.extrapolation),
        extent=Extent(bounds, running),
        by_products=ByProducts(simulation=Simulation(found.returns, found.shares, found.extremes)),
        provenance=Provenance(rests_on_model=True),
    )


def fitted_q(sample: Sample, features: int | None = None) -> Estimate:
    """`fqe`: the mean of V_0, from Q_t ← R + γ V_{t+1} fitted backward in time (Le, Voloshin and Yue 2019)."""
    return _in_table(sample) or of_model(LocalQ(sample, features).estimate())


def dice(sample: Sample, features: int | None = None) -> Estimate:
    """`dice`: Σ w(s, a) R over all logged steps, where w is the target's discounted visits over the log's.

    The w that solves the balance equations gives `fqe`'s value. Here it is cut at 0, and scaled back to its total.
    """
    if (exact := _in_table(sample)) is not None:
        return exact
    fit = LocalQ(sample, features)
    weights = np.maximum(fit.ratios, 0)
    weights *= fit.ratios.sum() / weights.sum()
    value = fit.solution.value + float((weights - fit.ratios) @ sample.log.reward)
    return replace(of_model(fit.estimate()), value=float(np.clip(value, *fit.bounds)))


def _in_table(sample: Sample) -> Estimate | None:
    if not has_table(sample.log, sample.target):
        return None
    cells = sample.log.contexts.cells()
    policy = target_table(cells, sample.target)
    assert policy is not None
    found = TableModel(sample, cells, policy, horizon=steps_valued(sample.log, sample.gamma)).estimate()
    return of_model(found._replace(missing=found.extrapolation.share))
