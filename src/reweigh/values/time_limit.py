"""Telling a time limit from termination."""

import numpy as np

from reweigh.episodes.log import Log


def has_time_limit(log: Log) -> bool:
    """Whether the longest episodes were stopped by the clock, and not by what happened in them.

    The log may say so. Otherwise lengths pile up at a limit, and thin out where there is none. A pile counts
    even against a `terminated` flag, which logs of fixed length often set on the last step.
    """
    lengths, longest = log.layout.lengths, log.layout.longest
    if log.truncated is not None and log.truncated[lengths == longest].any():
        return True
    at_limit = int(np.count_nonzero(lengths == longest))
    return bool(log.layout.rectangular or at_limit >= max(4, int(np.count_nonzero(lengths == longest - 1))))
