"""What a table of all episodes and steps adds to the default estimate, where the states fill one.

The score guards against every fault of a model, and pays for each guard with noise. So its interval stands, but the
value is that of the simplest model, and takes each step away from it only as far as the evidence is clear.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.policies import target_table
from reweigh.errors import NoEstimate
from reweigh.estimators.double_rl import Score, believed_share
from reweigh.values.additive import borrowed
from reweigh.values.base import Guess, Problem, Values
from reweigh.values.chain import TooLarge
from reweigh.values.table import TableModel

# The corrections for memory are by far the noisiest, and so need more evidence.
_EVIDENCE, _OF_MEMORY = 2.0, 5.0
_MOST_SINGLETONS = 0.05
# Past this discounted chance of an unseen action in an unvisited state, the bounds span nearly every return.
_MOST_DEPARTED = 0.95


def steady_table(problem: Problem, steps: int) -> TableModel | None:
    log = problem.log
    if log.layout.longest > 1 and log.discrete and singleton_share(log.contexts.states) < _MOST_SINGLETONS:
        policy = target_table(log.contexts.cells(), problem.target)
        with contextlib.suppress(TooLarge):
            return (
                None
                if policy is None
                else TableModel(problem, log.contexts.cells(), policy, horizon=max(steps, log.layout.longest))
            )
    return None


def simplest_value(table: TableModel, scored: Callable[[Values], Score]) -> float:
    """Go from additive rewards to the table, on to a table for each step, and on to memory that the state omits."""
    own, pooled, score = table.estimate(), borrowed(table), scored(table.predict())
    simple = own.value + pooled.unseen - (1 - believed_share(*pooled[1:], _EVIDENCE)) * pooled.interaction
    unsteady = believed_share(
        score.markov - own.value, np.sum((score.markov_influence - own.influence) ** 2), _EVIDENCE
    )
    memory = sum(believed_share(terms.sum(), terms @ terms, _OF_MEMORY) * terms.sum() for terms in score.corrections)
    return float(simple + unsteady * (score.markov - simple) + memory)


def beyond_weights(table: TableModel, score: Score, extreme: float) -> tuple[float, Guess]:
    """Return the variance, and the room, from visits to states that only the table, and no weight, accounts for."""
    pairs, (seen, unseen), bound = table.table.pairs, table.unrepresented(), table.first_departures()
    if bound.share > _MOST_DEPARTED:
        raise NoEstimate(
            "The target would spend much of its time in states that the log hardly shows, so its value could be almost "
            "any. Log episodes from a policy closer to the target, or evaluate a target closer to the logger."
        )
    of_seen = pairs.mean(score.td_errors**2) / pairs.total() + (extreme / (pairs.total() + 1)) ** 2 / 2
    # Many unseen actions will not all turn out the same way, so their error adds to the others as noise does.
    variance, span = float(seen**2 @ of_seen), max(np.ptp(np.append(table.problem.returns, 0)), extreme)
    known = variance + score.influence @ score.influence + score.unsettled @ score.unsettled
    likely = 2 * (np.sqrt(known + span**2 * (unseen @ unseen) / 3) - np.sqrt(known))
    return variance, Guess(bound.share, *np.minimum(bound[1:], likely).tolist())
