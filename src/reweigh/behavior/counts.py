"""The relative frequency of each action in each context."""

from typing import Self

import numpy as np

from reweigh.arrays import Floats, Ints, ratio
from reweigh.behavior.base import Claims
from reweigh.contexts import Cells, cells, counted
from reweigh.episodes import Log
from reweigh.resampling import join


class Counts:
    """`smoothing` is added to every count. The other settings are those of `cells`."""

    def __init__(
        self, history: int = 0, by_step: bool = False, actions_only: bool = False, smoothing: float = 0.0
    ) -> None:
        self.context = history, by_step, actions_only
        self.smoothing = smoothing

    def fit(self, log: Log) -> Self:
        self.training = log
        self.count = counted(log, cells(log, *self.context).pairs, log.copies)
        return self

    def probabilities(self, log: Log) -> Floats:
        """Of each of the log's (context, action) pairs."""
        _, probs, pairs = self._table(log)
        return probs[pairs]

    def logprob(self, log: Log) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.probabilities(log))[cells(log, *self.context).pairs.codes])

    def claims(self, log: Log) -> Claims:
        table, probs, pairs = self._table(log)
        top = np.empty(table.contexts.size, int)
        ascending = np.argsort(probs)
        top[table.pair_context.codes[ascending]] = ascending
        taken = pairs[cells(log, *self.context).pairs.codes]
        likeliest = top[table.pair_context.codes[taken]]
        known = probs[likeliest] > 0
        return Claims(probs[likeliest][known], (likeliest == taken)[known])

    def _table(self, log: Log) -> tuple[Cells, Floats, Ints]:
        """Cells that cover the training data and this log, their probabilities, and which are this log's pairs."""
        ours, theirs = cells(self.training, *self.context), cells(log, *self.context)
        table, count = ours, self.count
        pairs: Ints = np.arange(ours.pairs.size)
        if theirs is not ours:
            # Contexts are numbered within one log, so another log is numbered together with this one.
            (first, our_rows), (second, their_rows) = self._examples(self.training), self._examples(log)
            table = cells(join(first, second), *self.context)
            count = np.zeros(table.pairs.size)
            count[table.pairs.codes[our_rows]] = self.count
            pairs = table.pairs.codes[first.layout.rows + their_rows]
        visits = table.pair_context.total(count)[table.pair_context.codes] + self.smoothing * len(log.action_labels)
        return table, ratio(count + self.smoothing, visits), pairs

    def _examples(self, log: Log) -> tuple[Log, Ints]:
        """Just enough episodes to show every pair, and the row of each pair among them."""
        if ("examples", self.context) not in log.derived:
            rows = cells(log, *self.context).pair_row
            episode = np.searchsorted(log.layout.lasts, rows)
            kept, position = np.unique(episode, return_inverse=True)
            few = log.take(kept)
            log.derived["examples", self.context] = few, few.layout.starts[position] + rows - log.layout.starts[episode]
        few, rows = log.derived["examples", self.context]
        return few, rows

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """log b = log N(s, a) − log N(s), so a row moves it by 1/N(s, a) − 1/N(s)."""
        _, pairs, _, context = cells(log, *self.context)
        count, total = pairs.total(), pairs.total(gradient)
        by_pair = ratio(total, count) - ratio(context.total(total), context.total(count))[context.codes]
        return log.layout.total(by_pair[pairs.codes])
