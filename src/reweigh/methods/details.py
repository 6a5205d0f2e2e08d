"""What a result keeps of its log, so that weights and checks can be worked out when they are asked for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.weights import Weights
from reweigh.errors import InputError, NoEstimate
from reweigh.inference.checks import Checks, check_weights
from reweigh.methods.answers import Answered
from reweigh.methods.method import Method
from reweigh.methods.plan import Plan
from reweigh.methods.recipe import Recipe

if TYPE_CHECKING:
    import pandas as pd

# The checks are for this many targets, from the best down.
MOST_CHECKED = 6


class _Kept(NamedTuple):
    log: Log
    behavior: Likelihoods | None
    claimed: Likelihoods | None


@dataclass(frozen=True)
class Details:
    """It holds arrays alone, so that a result can be pickled."""

    kept: list[_Kept]
    gamma: float
    clip: float | None

    @staticmethod
    def of(found: list[Answered], plan: Plan) -> "Details":
        kept = [
            _Kept(
                log.having(targets=(replace(log.targets[0], act=None),)),
                *((source.likelihoods, source.claimed) if source else (None, None)),
            )
            for _, _, log, source, _ in found
            if log is not None
        ]
        return Details(kept, plan.gamma, plan.clip)

    def _weighted(self) -> Iterator[tuple[Log, Weights, Floats]]:
        for log, behavior, claimed in self.kept:
            if behavior and claimed:
                yield log, log.weights_among(log.targets[0].likelihoods, behavior, self.clip), np.exp(claimed.logs)

    def weights(self) -> "pd.DataFrame":
        import pandas as pd

        frames = []
        for log, weights, propensity in self._weighted():
            columns = {
                "target": log.targets[0].name,
                "row": np.arange(log.layout.rows) if log.source_rows is None else np.asarray(log.source_rows),
                "step": log.layout.step,
                "propensity": propensity,
                "target_prob": np.exp(weights.target.logs),
                "ratio": np.exp(weights.target.log_ratio(weights.behavior, slice(None))),
                "weight": np.exp(np.minimum(weights.log_weights(), 700)) * log.layout.spread(weights.frequencies),
            }
            frames.append(pd.DataFrame(columns).sort_values("row"))
        if not frames:
            raise NoEstimate("This estimate uses no weights. For them, name an estimator such as wpdis.")
        return pd.concat(frames, ignore_index=True)

    def checks(self, confidence: float) -> dict[str, Checks]:
        weighted = {each[0].targets[0].name: check_weights(*each) for each in islice(self._weighted(), MOST_CHECKED)}
        return {
            log.targets[0].name: replace(
                weighted.get(log.targets[0].name, Checks()),
                estimators=dict(self._other_estimators(log, behavior, confidence)),
            )
            for log, behavior, _ in self.kept[:MOST_CHECKED]
        }

    def _other_estimators(
        self, log: Log, behavior: Likelihoods | None, confidence: float
    ) -> Iterator[tuple[str, list[float]]]:
        """Yield what other estimators make of the same propensities, which their intervals take as given."""
        names = (
            ["fqe"] if behavior is None else ["wis", "wpdis", "wdr"] if log.layout.longest > 1 else ["is", "wis", "wdr"]
        )
        for name in names:
            recipe = Recipe(Method(name, behavior and "logged").completed()[0].plan(self.gamma))
            with suppress(NoEstimate, InputError):
                sample = recipe.sample(log, Propensities("logged", 0, behavior) if behavior else None)
                found = recipe.outcome(sample, interval=True).assessment
                yield name, [found.estimate.value, *(found.uncertain.interval(confidence) if found.uncertain else ())]
