"""Which context a logger with tabular states acts on, by leave-one-out likelihood."""

from typing import NamedTuple

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.contexts import Cells
from reweigh.episodes.log import Log
from reweigh.episodes.policies import target_table

LONGEST_HISTORY = 4
# Prior weights, in rows, that a context may give to the next shorter one.
_STRENGTHS = (0.5, 2.0, 8.0, 32.0, 128.0)


class Context(NamedTuple):
    history: int = 0
    by_step: bool = False
    actions_only: bool = False

    def __str__(self) -> str:
        past = "actions" if self.actions_only else "states and actions"
        parts = ["the state"] + [f"the last {self.history} {past}"] * bool(self.history) + ["the step"] * self.by_step
        return " and ".join(parts).replace("1 states and actions", "state and action").replace("1 actions", "action")


def predicts_better(log: Log, candidate: Floats, incumbent: Floats, margin: float = 2.0) -> bool:
    """Whether held-out log-likelihood rises by `margin` standard errors, taken over episodes."""
    gain = log.layout.total(np.maximum(candidate, -50) - np.maximum(incumbent, -50))
    return bool(gain.sum() > margin * gain.std() * np.sqrt(len(gain)) + 1.0)


def _left_out(table: Cells, prior: Floats) -> Floats:
    """Each row's probability from the other rows of its context, shrunk toward the prior."""
    count = table.pairs.total()
    others, visits = count - 1, table.pair_context.total(count)[table.pair_context.codes] - 1
    typical = table.pairs.total(prior) / count
    strength = max(_STRENGTHS, key=lambda s: count @ np.log((others + s * typical) / (visits + s)))
    return np.asarray((others[table.pairs.codes] + strength * prior) / (visits[table.pairs.codes] + strength))


def choose_context(log: Log, history: int | None = None) -> tuple[Context, Floats]:
    """The context, and each row's leave-one-out log-probability under it."""
    actions = log.action[0].values
    overall = (np.bincount(actions)[actions] - 0.5) / log.layout.rows
    priors = [overall]
    target = log.targets[0]
    if target_table(log.contexts.cells(), target) is not None:
        # Where a state has few rows, the target is often the best guess at what the logger does there.
        priors += [share * np.exp(target.logprob) + (1 - share) * overall for share in (0.5, 0.95)]
    best, probs = (
        Context(),
        max((_left_out(log.contexts.cells(), prior) for prior in priors), key=lambda p: np.log(p).sum()),
    )

    def accept(context: Context, *, always: bool = False) -> None:
        nonlocal best, probs
        candidate = _left_out(log.contexts.cells(*context), probs)
        if always or predicts_better(log, np.log(candidate), np.log(probs)):
            best, probs = context, candidate

    if history is not None:
        for length in range(1, min(history, log.layout.longest - 1) + 1):
            accept(Context(length), always=True)
    elif log.layout.longest > 1:
        for length in range(1, min(LONGEST_HISTORY, log.layout.longest - 1) + 1):
            if length > best.history + 2:
                break
            if best.actions_only or not best.history:
                accept(Context(length, actions_only=True))
            accept(Context(length))
        accept(best._replace(by_step=True))
    return best, np.log(probs)
