"""Radial basis functions."""

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.streams import stream


class RadialBasis:
    """Gaussians centred on rows of the data, each as wide as the distance to its third nearest centre."""

    def __init__(self, inputs: Floats, count: int, attention: Floats | None = None) -> None:
        chosen = stream("bumps", count).choice(len(inputs), count, p=attention)
        self.centres = np.unique(inputs[chosen], axis=0)
        between = np.sort(self._distances(self.centres), axis=1)
        self.sharpness = (-1 / (between[:, min(3, len(between) - 1)] + 1e-3)).astype(np.float32)

    def _distances(self, inputs: Floats) -> Floats:
        squared = inputs @ (-2 * self.centres.T)
        squared += (inputs * inputs).sum(axis=1)[:, None]
        squared += (self.centres * self.centres).sum(axis=1)
        return squared

    def __call__(self, inputs: Floats) -> Floats:
        exponent = self._distances(inputs).astype(np.float32) * self.sharpness
        # Smaller values make subnormal products, which are slow.
        return np.asarray(np.exp(np.clip(exponent, -20, 0, out=exponent), out=exponent))
