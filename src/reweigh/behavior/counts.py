"""The relative frequency of each action in each context."""

from typing import Self

import numpy as np

from reweigh.behavior.base import Claims
from reweigh.episodes.arrays import Floats, Ints, ratio
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import Cells, Contexts, describe_contexts, once_per_log
from reweigh.episodes.log import Log


class Counts:
    """`smoothing` is added to every count. The other settings are those of `cells`."""

    def __init__(self, history: int = 0, by_step: bool = False, smoothing: float = 0.0) -> None:
        self.context = history, by_step
        self.smoothing = smoothing

    def fit(self, log: Log) -> Self:
        self.training = log.contexts
        self.count = log.contexts.cells(*self.context).count(log.episode_weights)
        return self

    def probabilities(self, log: Log) -> Floats:
        """Return the probability of each of the log's (context, action) pairs."""
        _, probs, pairs = self._table(log)
        return probs[pairs]

    def logprob(self, log: Log) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.probabilities(log))[log.contexts.cells(*self.context).pairs.codes])

    def table(self, log: Log) -> tuple[Column, Column, Floats]:
        cells = log.contexts.cells(*self.context)
        # Pairs are numbered in sorted order, so merging episodes leaves the order of those that occur alone.
        present = np.flatnonzero(cells.count(log.episode_weights))
        names = np.array(describe_contexts(log.contexts, self.context[0]), object)
        context = Column("context", cells.pair_context.codes[present], names)
        return context, log.action[0].take(cells.pair_row[present]), self.probabilities(log)[present]

    def logprob_from(self, log: Log, probabilities: Floats) -> Floats:
        cells = log.contexts.cells(*self.context)
        by_pair = np.zeros(cells.pairs.size)
        by_pair[np.flatnonzero(cells.count(log.episode_weights))] = np.log(probabilities)
        return by_pair[cells.pairs.codes]

    def claims(self, log: Log) -> Claims:
        table, probs, pairs = self._table(log)
        top = np.empty(table.contexts.size, int)
        ascending = np.argsort(probs)
        top[table.pair_context.codes[ascending]] = ascending
        taken = pairs[log.contexts.cells(*self.context).pairs.codes]
        likeliest = top[table.pair_context.codes[taken]]
        known = probs[likeliest] > 0
        return Claims(probs[likeliest][known], (likeliest == taken)[known])

    def _table(self, log: Log) -> tuple[Cells, Floats, Ints]:
        """Cells that cover the training data and this log, their probabilities, and which are this log's pairs."""
        ours, theirs = self.training.cells(*self.context), log.contexts.cells(*self.context)
        table, count = ours, self.count
        pairs: Ints = np.arange(ours.pairs.size)
        if theirs is not ours:
            # Contexts are numbered within one log, so another log is numbered together with this one.
            first, our_rows = _examples(self.training, self.context)
            second, their_rows = _examples(log.contexts, self.context)
            table = first.followed_by(second).cells(*self.context)
            count = np.zeros(table.pairs.size)
            count[table.pairs.codes[our_rows]] = self.count
            pairs = table.pairs.codes[first.layout.rows + their_rows]
        visits = table.pair_context.total(count)[table.pair_context.codes] + self.smoothing * len(log.action_labels)
        return table, ratio(count + self.smoothing, visits), pairs

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """log b = log N(s, a) − log N(s), so a row moves it by 1/N(s, a) − 1/N(s)."""
        table = log.contexts.cells(*self.context)
        pairs, context = table.pairs, table.pair_context
        count, total = pairs.total(log.row_weights()), pairs.total(gradient)
        by_pair = ratio(total, count) - ratio(context.total(total), context.total(count))[context.codes]
        return log.layout.total(by_pair[pairs.codes] * log.row_weights())


@once_per_log
def _examples(contexts: Contexts, context: tuple[int, bool]) -> tuple[Contexts, Ints]:
    """Return just enough episodes to show every pair, and the row of each pair among them."""
    rows = contexts.cells(*context).pair_row
    episode = np.searchsorted(contexts.layout.lasts, rows)
    kept, position = np.unique(episode, return_inverse=True)
    few = contexts.take(kept)
    return few, few.layout.starts[position] + rows - contexts.layout.starts[episode]
