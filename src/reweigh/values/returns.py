"""The regression targets of fitted Q evaluation."""

import numpy as np

from reweigh.arrays import Floats
from reweigh.estimators.sample import Sample

# Multi-step targets carry rewards back over many steps at once, so few rounds are needed.
ROUNDS = 4


class Returns:
    """Retrace (Munos and others 2016): G_t = R_t + γ [V_{t+1} + min(1, ρ_{t+1}) (G_{t+1} − Q_{t+1})].

    The step is among the features of Q, so an episode's end at the time limit is learned as the clock's doing.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.ratio = np.exp(np.minimum(sample.weights.log_ratio(), np.log(3)))
        self.rounds = min(ROUNDS, sample.log.layout.longest + (sample.target.distribution is None))

    def first(self) -> Floats:
        """The logger's own returns."""
        log = self.sample.log
        return log.layout.fold_backward(log.reward, np.full(log.layout.rows, self.sample.gamma))

    def given(self, q: Floats, v: Floats) -> Floats:
        layout, gamma, trace = self.sample.log.layout, self.sample.gamma, np.minimum(self.ratio, 1)
        step = self.sample.log.reward + gamma * layout.following(v - trace * q)
        returns = layout.fold_backward(step, gamma * layout.following(trace))
        # Without the target's whole distribution Q cannot be averaged over actions, so only V is fitted.
        return v + self.ratio * (returns - v) if self.sample.target.distribution is None else returns
