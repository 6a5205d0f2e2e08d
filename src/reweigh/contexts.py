"""Rows grouped by what a tabular model conditions on: s_{t-n}, a_{t-n}, …, s_t."""

from typing import NamedTuple

import numpy as np

from reweigh.arrays import Floats, Groups, Ints, cross, factorize
from reweigh.episodes import Log, Target

# Each history is built from the one before. Only short ones are kept for reuse, to bound memory.
_KEPT_HISTORIES = 5


class Cells(NamedTuple):
    """Each row's context and its (context, action) pair, with a first row and the context of each pair."""

    contexts: Groups
    pairs: Groups
    pair_row: Ints
    pair_context: Groups


def cells(log: Log, history: int = 0, by_step: bool = False, actions_only: bool = False) -> Cells:
    """Near an episode's start the context is shorter, and distinct from every longer one.

    `by_step` adds the step to the context, and numbers contexts in its order.
    `actions_only` leaves the earlier states out of it.
    """
    history = min(history, log.layout.longest - 1)
    key = ("cells", history, by_step, actions_only and history > 0)
    if key not in log.derived:
        contexts = log.states
        if by_step:
            steps = Groups(log.layout.step, log.layout.longest)
            contexts = cross([steps, cells(log, history, False, actions_only).contexts])
        elif history and actions_only:
            shorter = cells(log, history - 1, False, True).contexts
            contexts = cross([earlier(log, log.action[0].values, history), shorter])
        elif history:
            contexts = cross([earlier(log, cells(log, history - 1).pairs.codes), contexts])
            if history > _KEPT_HISTORIES:
                del log.derived["cells", history - 1, False, False]
        pairs = cross([contexts, Groups(log.action[0].values, len(log.action_labels))])
        first = pairs.first()
        log.derived[key] = Cells(contexts, pairs, first, Groups(contexts.codes[first], contexts.size))
    found: Cells = log.derived[key]
    return found


def counted(log: Log, groups: Groups, copies: Floats | None, by_row: Floats | None = None) -> Floats:
    """Each group's number of rows, or its sum of `by_row`, with every episode counted `copies` times.

    Each episode's totals are kept, so that other copies of the same episodes cost next to nothing.
    """
    if copies is None:
        return groups.total(by_row)
    key = ("totals", id(groups.codes), id(by_row))
    if key not in log.derived:
        episodes = Groups(log.layout.spread(np.arange(log.layout.episodes)), log.layout.episodes)
        both = cross([episodes, groups])
        first = both.first()
        # The arrays are kept too, so that no others can take their ids.
        log.derived[key] = episodes.codes[first], groups.codes[first], both.total(by_row), (groups, by_row)
    episode, group, total, _ = log.derived[key]
    return Groups(group, groups.size).total(total * copies[episode])


def earlier(log: Log, codes: Ints, lag: int = 1) -> Groups:
    """Rows grouped by the code `lag` steps before. Those with no such step form a group of their own."""
    before = np.roll(codes, lag).astype(np.int64) + 1
    before[log.layout.step < lag] = 0
    return factorize(before)


def singleton_share(groups: Groups) -> float:
    """The share of rows that are alone in their group: the Good–Turing chance that the next is new."""
    return float(np.count_nonzero(groups.total() == 1) / len(groups.codes))


def hardly_repeats(log: Log, history: int = 0) -> bool:
    return singleton_share(cells(log, history).contexts if history else log.states) > 0.25


def probability_by_pair(table: Cells, logprob: Floats) -> Floats | None:
    """The policy as a table over the logged pairs, or None where it is not a function of them."""
    by_pair = logprob[table.pair_row]
    differing = np.flatnonzero(by_pair[table.pairs.codes] != logprob)
    probs = np.exp(by_pair)
    if not np.allclose(np.exp(logprob[differing]), probs[table.pairs.codes[differing]], rtol=1e-4, atol=1e-9):
        return None
    return np.asarray(probs)


def target_table(log: Log, table: Cells, target: Target) -> Floats | None:
    """The target's probability of each logged pair, or None where it depends on more than the context."""
    probs = probability_by_pair(table, target.logprob)
    if probs is None:
        return None
    mass = table.pair_context.total(probs)
    if mass.max() > 1.05:
        return None
    # Where a context shows every action, a sum near 1 is off by rounding alone.
    complete = (table.pair_context.total() == len(log.action_labels)) & (mass > 0.98)
    return probs / np.where(complete | (mass > 1), mass, 1.0)[table.pair_context.codes]


def describe_contexts(log: Log, rows: Ints, history: int) -> list[str]:
    """Text such as '0 [left] 1': the states up to each row, with the actions between them in brackets."""
    steps = log.layout.step[rows]
    texts = [""] * len(rows)
    for lag in range(min(history, log.layout.longest - 1), -1, -1):
        before = np.maximum(rows - lag, 0)
        states = zip(*(column.decoded(before).tolist() for column in log.state), strict=True)
        words = [", ".join(map(str, state)) for state in states] or [""] * len(rows)
        if lag:
            actions = log.action[0].decoded(before).tolist()
            words = [f"{state} [{action}] " for state, action in zip(words, actions, strict=True)]
        begun = (steps >= lag).tolist()
        texts = [text + word if seen else text for text, word, seen in zip(texts, words, begun, strict=True)]
    return texts
