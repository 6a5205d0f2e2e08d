"""What a domain offers the study, and the parts that simulated domains share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log


class Truth(NamedTuple):
    value: float
    standard_error: float
    # The trajectory KL from the behavior policy, where a domain sets its targets by it.
    kl: float = float("nan")


class Domain(Protocol):
    gamma: float

    def generate(self, episodes: int, rng: np.random.Generator, policy: str | None = None) -> Log:
        """Episodes of the behavior policy, or of the named target. Fewer episodes are a prefix of more."""

    def truth(self, rng: np.random.Generator) -> dict[str, Truth]:
        """Each target's value."""


def mixed_names(mix: Sequence[float]) -> dict[str, float]:
    """Return the name of each target that lies some share of the way from the logger to the domain's own."""
    return {"target" if share == 1 else f"mix_{share:g}": share for share in mix}


def monte_carlo(batches: Iterable[Floats]) -> Truth:
    returns = np.concatenate(list(batches))
    return Truth(float(returns.mean()), float(returns.std(ddof=1) / np.sqrt(len(returns))))
