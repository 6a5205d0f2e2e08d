"""Marginalised importance sampling for tabular states (Xie, Ma and Wang 2019)."""

import numpy as np

from reweigh.episodes.arrays import Floats, Groups
from reweigh.estimators.base import Estimate, Provenance, Sample, Weighting
from reweigh.values.chain import Chain


def marginalised(sample: Sample) -> Estimate:
    """`mis`: Σ_t γ^t Σ_s d_t(s) mean(ρ R | s, t), where d_{t+1}(s′) = Σ_s d_t(s) mean(ρ 1[s′] | s, t)."""
    log, layout = sample.log, sample.log.layout
    nodes = log.contexts.cells(by_step=True).contexts
    weight, first = log.row_weights(), sample.weights.frequencies / sample.weights.episodes
    part = weight / nodes.total(weight)[nodes.codes]
    share = np.exp(sample.weights.log_ratio()) * part
    moves = np.delete(np.arange(layout.rows), layout.lasts)
    chain = Chain(nodes.codes[moves], nodes.codes[moves + 1], share[moves], nodes.size, sample.gamma)
    starts = nodes.codes[layout.starts]
    value = chain.values(nodes.total(share * log.reward), layout.longest)[0, nodes.codes]
    occupancy = chain.occupancy(Groups(starts, nodes.size).total(first), layout.longest)[0, nodes.codes]
    gradient = occupancy * share * (log.reward + sample.gamma * layout.following(value))
    estimate = float(first @ value[layout.starts])

    def influence() -> Floats:
        return np.asarray(layout.total(gradient - occupancy * value * part) + (value[layout.starts] - estimate) * first)

    return Estimate(
        estimate,
        influence,
        lambda: gradient,
        weighting=Weighting(normalised=False),
        provenance=Provenance(rests_on_model=True),
    )
