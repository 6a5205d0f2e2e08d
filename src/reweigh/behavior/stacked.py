"""The logger, learnt by a stack from the state, the past and the target's own preferences.

Policies for one task tend to depend on the same things, so a logger is often simple in terms of the target.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reweigh.behavior.densities import Evidence, clipped_density, density
from reweigh.behavior.gaussian import Gaussian
from reweigh.episodes.arrays import Floats, factorize
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, probability_by_pair, target_table
from reweigh.learners.classification import classify, encoded
from reweigh.learners.folds import Folds
from reweigh.learners.inputs import Inputs, history_inputs, quantities, state_inputs

# Without a setting, tables look this many steps back, and the other learners two.
LONGEST_HISTORY = 4
_LAGS = 2
# The target's log-odds serve as features for up to this many actions.
_MOST_ODDS = 16


class Stacked(NamedTuple):
    """Each row's held-out log-probability, and what it rests on.

    It is `flexible` with trees, or a table of one label among features: both converge slowly.
    `context` is the `Counts` that holds every table in use, if the stack has nothing else.
    """

    logprob: Floats
    history: int
    learners: str
    flexible: bool
    context: tuple[int, bool, bool] | None = None


def stack_behavior(log: Log, history: int | None, *, drift: bool) -> Stacked:
    lags = _LAGS if history is None else history
    inputs = state_inputs(log, drift=drift) + _hints(log)
    past = history_inputs(log, lags if log.layout.longest > 1 else 0)
    return (_discrete if log.discrete else _continuous)(log, inputs, past, history)


def _hints(log: Log) -> Inputs:
    distribution = log.targets[0].distribution
    if isinstance(distribution, Normal):
        return quantities(log.layout.rows, [*distribution.mean.T, *np.log(distribution.std.T)])
    if isinstance(distribution, ActionTable) and distribution.probs.shape[1] <= _MOST_ODDS:
        odds = np.diff(np.log(np.maximum(distribution.probs, 1e-3)))
        return quantities(log.layout.rows, odds[distribution.index].T)
    return Inputs(log.layout.rows)


def _discrete(log: Log, inputs: Inputs, past: Inputs, history: int | None) -> Stacked:
    table, target, layout = (
        log if not log.contexts.hardly_repeat() else replace(log, state=()),
        log.targets[0],
        log.layout,
    )
    longest = min(LONGEST_HISTORY if history is None else history, layout.longest - 1)
    settings = [(0, False, False)]
    for length in range(1, longest + 1):
        settings += [(length, False, True)] + [(length, False, False)] * (length <= _LAGS or history is not None)
    settings += [(0, True, False)] * (layout.longest > 1)
    contexts = [table.contexts.cells(*setting).contexts for setting in settings]
    # A target's probabilities of the logged actions are a distribution only if they depend on the state alone.
    whole = target.distribution is not None or target_table(table.contexts.cells(), target) is not None
    # One that is the same in every state adds nothing to the actions' overall shares.
    varies = whole and probability_by_pair(replace(log, state=()).contexts.cells(), target.logprob) is None
    classes = factorize(log.action_values)
    labels = list(inputs.labels) if len(log.state) > 1 else []
    folds = Folds.of(log)
    inputs = inputs + past if table is log else inputs + past + encoded(labels, classes, folds)
    found = classify(inputs, [*contexts, *labels], classes, folds, np.exp(target.logprob) if varies else None)

    used = [settings[index] for index in found.tables if index < len(settings)] or [settings[0]]
    length = max(setting[0] for setting in used)
    context = length, any(setting[1] for setting in used), all(setting[2] for setting in used if setting[0])
    learners = ["tables"] * bool(found.tables) + ["logistic"] * found.linear + ["trees"] * found.flexible
    only_tables = table is log and not (found.linear or found.flexible)
    return Stacked(
        np.log(found.probability),
        length,
        " and ".join(learners) or "tables",
        found.flexible or any(index >= len(settings) for index in found.tables),
        context if only_tables else None,
    )


def _continuous(log: Log, inputs: Inputs, past: Inputs, history: int | None) -> Stacked:
    folds, parts = Folds.of(log), []
    # This refuses a logger that never explores.
    Gaussian().fit(log)
    policy = log.targets[0].distribution
    for index, column in enumerate(log.action):
        apart = column.values - policy.mean[:, index] if isinstance(policy, Normal) else column.values
        low, high = (
            policy.bounds[:, index] if isinstance(policy, Normal) and policy.bounds is not None else (-np.inf, np.inf)
        )
        evidence = Evidence(inputs, past, folds, bool(history))
        if np.isinf([low, high]).all():
            parts.append(density(min(column.values, apart, key=np.var), evidence))
        else:
            parts.append(clipped_density(column.values, evidence, low, high))
        # Later dimensions may be correlated with this one.
        inputs += quantities(inputs.rows, [parts[-1].residuals])
    flexible = any(part.flexible for part in parts)
    learners = "gaussian" + " and trees" * flexible + " with fitted noise" * any(part.shaped for part in parts)
    remembered = (history or _LAGS) * any(part.remembers for part in parts)
    return Stacked(np.sum([part.logprob for part in parts], axis=0), remembered, learners, flexible)


def balanced(log: Log, logprob: Floats) -> tuple[Floats, Floats | None]:
    """Return the log-probabilities, rescaled so that each logged pair carries the target's weight on it, and the chance
    of seeing each row's pair. Where states hardly repeat, nothing is rescaled.

    A stack shrinks small cells, and so does a model of Q, which together pull an estimate toward the logger's value.
    This is importance sampling averaged over all logs that show the same pairs: the weight of a pair is divided by its
    chance of being seen at all. In a full table it is regression importance sampling, and a lone row keeps its weight.
    """
    if (
        not log.discrete
        or log.contexts.hardly_repeat()
        or target_table(cells := log.contexts.cells(), log.targets[0]) is None
    ):
        return logprob, None
    pairs, visits = cells.pairs, cells.contexts.total()[cells.pair_context.codes]
    weight = log.row_weights()
    typical = np.minimum(1 / pairs.mean(np.exp(-logprob), weight), 1 - 1e-12)
    share = pairs.total(weight) / cells.contexts.total(weight)[cells.pair_context.codes]
    seen = -np.expm1(visits * np.log1p(-typical))
    return np.asarray(logprob + np.log(seen * share / typical)[pairs.codes]), seen[pairs.codes]
