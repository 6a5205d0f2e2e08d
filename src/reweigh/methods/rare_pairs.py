"""What the default score owes to pairs of a state and an action that the log shows rarely, or by chance never.

These terms are slight beside a small log's noise. They do not shrink as a log gains both rows and states.
"""

import numpy as np

from reweigh.episodes.arrays import Floats
from reweigh.episodes.policies import target_table
from reweigh.estimators.double_rl import Score, believed_share
from reweigh.values.base import Problem, Values

_EVIDENCE = 4.0
# Chance explains unseen pairs with up to this many times the weight of those seen once.
_MOST_UNSEEN = 3


def with_rare_pairs(
    problem: Problem, score: Score, occupancy: Floats, balanced: Floats, pull: Values
) -> tuple[Score, float]:
    """Return the mended score, and its bias if the pairs never seen differ from the model as much again.

    `balanced` is the share of each row's weight that was set by its own pair's rows, and `pull` is theirs on Q and V.
    """
    log, cells = problem.log, problem.log.contexts.cells()
    # Such a weight must meet a Q that saw those rows too, or they count twice.
    shift = float(score.weights * balanced @ (problem.td_errors(pull.q, pull.v) - log.reward))
    shift += float(log.start_weights @ pull.v[log.layout.starts]) / log.episodes
    influence, bias = np.zeros(log.layout.episodes), 0.0
    policy, once = target_table(cells, problem.target), score.weights * (cells.count() == 1)[cells.pairs.codes]
    if policy is not None and once.any():
        # A logger that prefers what pays leaves out the pairs that do not. Those seen once are most like them.
        unseen = float(occupancy @ np.maximum(1 - cells.pair_context.total(policy), 0)[cells.contexts.codes])
        unseen = min(unseen, _MOST_UNSEEN * once.sum())
        errors = log.layout.total(once * score.td_errors) / once.sum()
        terms = unseen * errors - log.layout.total(score.weights * (1 - balanced) * score.td_errors)
        terms, errors = (each * believed_share(each.sum(), each @ each, _EVIDENCE) for each in (terms, errors))
        shift, influence, bias = shift + terms.sum(), terms - terms.mean(), -unseen * errors.sum()
    mended = score._replace(
        value=score.value + shift, markov=score.markov + shift, influence=score.influence + influence
    )
    return mended, bias
