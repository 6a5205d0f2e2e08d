"""Whether logged probabilities agree with the logged actions.

For the true b and any other policy q, q/b averages 1 and log(q/b) averages at most 0, whatever the logger saw.
"""

from dataclasses import dataclass

import numpy as np

from reweigh.arrays import Floats, ratio
from reweigh.checks.memory import Residuals
from reweigh.contexts import Cells, cells, hardly_repeats
from reweigh.episodes import Log

_STANDARD_ERRORS = 4.0
# Smaller discrepancies come from rounding the probabilities.
_SLACK = 0.02


@dataclass(frozen=True)
class Disagreement:
    text: str
    # Probabilities that are too large may yet be true, of a logger that sometimes had fewer actions to pick.
    too_large: bool = False

    def __str__(self) -> str:
        return self.text


def disagreement(log: Log, logged: Floats, held_out: Floats) -> Disagreement | None:
    """`held_out` is a fitted model's log-probability of each action, from other rows."""
    log_ratio = np.clip(held_out - logged, -50, 50)

    def excess(values: Floats) -> float:
        by_episode = log.layout.total(values - values.mean())
        error = max(np.sqrt(by_episode @ by_episode), values.std() * np.sqrt(len(values))) / len(values)
        return float(np.sign(values.mean()) * max(abs(values.mean()) - _STANDARD_ERRORS * error, 0))

    if excess(log_ratio) > 0:
        return Disagreement("a model fitted to the log predicts its actions better than they do")
    # A smooth model spills onto actions that the logger cannot take, so its ratios are allowed to fall short.
    ratios, allowed = np.exp(log_ratio), 0.12 * len(log.action)
    if log.discrete and not hardly_repeats(log):
        contexts, pairs, _, _ = cells(log)
        others = contexts.total()[contexts.codes] - 1
        ratios, allowed = (
            ratio((pairs.total()[pairs.codes] - 1) * np.exp(-np.maximum(logged, -50)), others, 1.0),
            _SLACK,
        )
    off = excess(ratios - 1)
    if off > _SLACK or -off > allowed:
        size = "large" if off < 0 else "small"
        return Disagreement(
            f"they are too {size} for how often the actions occur, by a factor of "
            f"{max(ratios.mean(), 1 / ratios.mean()):.2f}",
            off < 0,
        )
    return None


def informs_reward(log: Log, table: Cells) -> bool:
    """Whether the logged probability predicts the return within a state and action, as only real knowledge can."""
    assert log.behavior_logprob is not None
    later = log.layout.cumulative(log.reward, backward=True)
    return Residuals(log, table, later).follow(log.behavior_logprob)
