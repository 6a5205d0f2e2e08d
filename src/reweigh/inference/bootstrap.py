"""Influence values from a bootstrap over episodes, for fits that cannot be differentiated."""

from collections.abc import Callable, Iterable

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.log import Log
from reweigh.episodes.streams import stream
from reweigh.errors import NoEstimate

# Each resample refits every model, so there are few. The width is then itself uncertain by about a sixth.
RESAMPLES = 20


_RESAMPLE_ROWS = 20_000


def bootstrap(log: Log, statistics: Callable[[Log], list[float]], rounds: Iterable[int] = range(RESAMPLES)) -> Floats:
    """Return a row for each statistic, whose squares sum to its variance.

    A large log is resampled at a smaller size, and scaled back."""
    layout = log.layout
    size = min(log.episodes, max(100, layout.episodes * _RESAMPLE_ROWS // layout.rows))
    replicates = []
    for index in rounds:
        chosen = stream("bootstrap", index).choice(layout.episodes, size)
        try:
            replicates.append(statistics(log.take(chosen)))
        except NoEstimate as error:
            raise NoEstimate(
                f"The estimate rests on too few episodes for an interval. In a resample: {error}"
            ) from error
    values = np.array(replicates).T
    return np.asarray((values - values.mean(axis=1, keepdims=True)) * np.sqrt(size / log.episodes / RESAMPLES))
