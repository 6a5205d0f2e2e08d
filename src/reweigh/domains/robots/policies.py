"""Gaussian policies, and targets at a chosen distance from a behavior policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq

from reweigh.episodes.arrays import Floats
from reweigh.errors import InputError
from reweigh.learners.network import Layers, flatten, forward, layers_from_arrays, layers_to_arrays, unflatten

# How far beyond the later policy a target may lie, in multiples of the way to it.
FARTHEST_SHARE = 1024.0


@dataclass(frozen=True, eq=False)
class GaussianPolicy:
    """Actions are independent normals around a network's outputs. One layer makes a linear policy."""

    layers: Layers
    std: Floats

    def mean(self, states: Floats) -> Floats:
        """The mean action for one state, or for each row of a matrix."""
        return forward(self.layers, np.asarray(states, float))[-1]

    def to_arrays(self) -> dict[str, Floats]:
        return layers_to_arrays(self.layers) | {"std": self.std[None]}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        return cls(layers_from_arrays(arrays), arrays["std"][0])


def trajectory_kl(behavior: GaussianPolicy, target: GaussianPolicy, states: Floats, episodes: int) -> float:
    """KL(behavior ‖ target) between whole episodes, from all the states of `episodes` behavior episodes."""
    shift = (behavior.mean(states) - target.mean(states)) / target.std
    spread = behavior.std / target.std
    return float((0.5 * (shift**2 + spread**2 - 1.0) - np.log(spread)).sum() / episodes)


def target_at_kl(
    behavior: GaussianPolicy, later: GaussianPolicy, states: Floats, episodes: int, kl: float
) -> GaussianPolicy:
    """The policy at trajectory KL `kl` on the line from `behavior` through `later`, in weights and log σ."""
    if not kl >= 0:
        raise InputError(f"A target's trajectory KL must be at least 0, not {kl}.")
    start, end = flatten(behavior.layers), flatten(later.layers)

    def policy_at(share: float) -> GaussianPolicy:
        layers = unflatten(start + share * (end - start), behavior.layers)
        return GaussianPolicy(layers, behavior.std * (later.std / behavior.std) ** share)

    def excess(share: float) -> float:
        return trajectory_kl(behavior, policy_at(share), states, episodes) - kl

    far = 1.0
    while excess(far) < 0:
        far *= 2
        if far > FARTHEST_SHARE:
            raise InputError(
                f"The later policy is too like the behavior policy to give a target at trajectory KL {kl}. "
                "Take it from a later iteration."
            )
    return policy_at(brentq(excess, 0.0, far, xtol=1e-10))
