"""The relative frequency of each action in each context."""

from typing import Self

import numpy as np

from reweigh.arrays import Floats, ratio
from reweigh.behavior.base import Claims
from reweigh.contexts import Cells, cells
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
        return self

    def logprob(self, log: Log) -> Floats:
        table, probs = self._table(log)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(probs)[table.pairs.codes[-log.layout.rows :]])

    def claims(self, log: Log) -> Claims:
        table, probs = self._table(log)
        top = np.empty(table.contexts.size, int)
        ascending = np.argsort(probs)
        top[table.pair_context.codes[ascending]] = ascending
        likeliest = top[table.contexts.codes[-log.layout.rows :]]
        known = probs[likeliest] > 0
        return Claims(probs[likeliest][known], (likeliest == table.pairs.codes[-log.layout.rows :])[known])

    def _table(self, log: Log) -> tuple[Cells, Floats]:
        """Cells whose last rows are the log's, and each pair's probability."""
        counted = self.training.row_copies
        both = self.training
        if log.derived is not both.derived:
            # Contexts are numbered within one log, so another log is numbered together with this one.
            counted = np.ones(both.layout.rows) if counted is None else counted
            counted = np.concatenate([counted, np.zeros(log.layout.rows)])
            both = join(both, log)
        table = cells(both, *self.context)
        context, count = table.pair_context, table.pairs.total(counted)
        visits = context.total(count)[context.codes] + self.smoothing * len(log.action_labels)
        return table, ratio(count + self.smoothing, visits)

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """log b = log N(s, a) − log N(s), so a row moves it by 1/N(s, a) − 1/N(s)."""
        _, pairs, _, context = cells(log, *self.context)
        count, total = pairs.total(), pairs.total(gradient)
        by_pair = ratio(total, count) - ratio(context.total(total), context.total(count))[context.codes]
        return log.layout.total(by_pair[pairs.codes])
