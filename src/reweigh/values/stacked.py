"""Q and V from a stack: models of the process where there are several steps, and a regression of what they leave."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reweigh.episodes.arrays import Floats, Groups
from reweigh.episodes.columns import Column
from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, target_table
from reweigh.learners.folds import FOLDS, Folds
from reweigh.learners.inputs import standardised, state_inputs
from reweigh.learners.regression import Actions, regress
from reweigh.learners.stacking import squared_loss_weights
from reweigh.values.base import Problem, Values
from reweigh.values.chain import TooLarge
from reweigh.values.draws import target_draws
from reweigh.values.features import feature_values
from reweigh.values.fitted_q import retrace
from reweigh.values.table import TableModel, cross_fitted_table

# Labels with more values are left to the tables of the regression.
_MOST_INDICATORS = 50
_ROUNDS = 10
_Pair = tuple[Floats, Floats]


class StackedValues(NamedTuple):
    """`table` is the tabular model of all episodes, where one has most of the weight.

    `pull` is how far each row's Q and V would move if its tables had not held the row out.
    """

    values: Values
    pull: Values
    learners: list[str]
    table: TableModel | None


def stack_values(problem: Problem, *, drift: bool) -> StackedValues:
    log, layout = problem.log, problem.log.layout
    q: Floats = np.zeros(layout.rows)
    found = StackedValues(Values(q, q), Values(q, q), [], None)
    if layout.longest > 1 and layout.episodes >= FOLDS:
        found = _process_models(problem)
    q, v, learners = found.values.q, found.values.v, found.learners
    # Without the target's whole distribution Q cannot be averaged over actions, so only V is corrected.
    policy = _distribution(problem)
    residuals = retrace(problem, q, v, only_v=policy is None) - q
    if residuals.std() <= 1e-9 * np.abs(log.reward).max() * bool(learners) or layout.episodes < FOLDS:
        return found

    describe = partial(_described, log, policy)
    correction = regress(
        state_inputs(log, drift=drift), describe(log.action_values), residuals, Folds.of(log, outcomes=True)
    )
    q = q + correction.fitted
    pull_q, pull_v = found.pull.q + correction.pull(describe(log.action_values)), found.pull.v
    for actions, share in target_draws(policy, layout.rows) if policy else [(log.action_values, 1.0)]:
        drawn = describe(actions)
        v, pull_v = v + share * correction.predict(drawn), pull_v + share * correction.pull(drawn)
    learners += ["regression"] + ["trees"] * correction.flexible
    return StackedValues(Values(q, v), Values(pull_q, pull_v), learners, found.table)


def _distribution(problem: Problem) -> ActionTable | Normal | None:
    """Return the target's distribution, or as much of it as the logged pairs show if that is nearly all."""
    log, target = problem.log, problem.target
    if target.distribution is not None or not log.discrete or log.contexts.hardly_repeat():
        return target.distribution
    cells = log.contexts.cells()
    policy = target_table(cells, target)
    if policy is None or cells.contexts.size * cells.actions > 10 * log.layout.rows:
        return None
    probs = np.zeros((cells.contexts.size, cells.actions))
    probs[cells.pair_context.codes, log.action_values[cells.pair_row]] = policy
    totals = probs.sum(axis=1)
    return ActionTable(probs / totals[:, None], cells.contexts.codes) if totals.min() > 0.99 else None


def _process_models(problem: Problem) -> StackedValues:
    """Return the mixture of models that best predicts its own Retrace returns, with the names of those in it."""
    log, step = problem.log, Groups(problem.log.layout.step, problem.log.layout.longest)
    names, members, pulls, models = [], [], [], []
    for name, (q, v), pull, model in _candidates(problem):
        returns = retrace(problem, q, v, only_v=False)
        if np.abs(returns - q).max() <= 1e-9 * np.abs(log.reward).max() * log.layout.longest:
            return StackedValues(Values(q, v), Values(0 * q, 0 * v), [name], model and model())
        names.append(name)
        members.append((q, v, returns))
        pulls.append(pull)
        models.append(model)
    qs, vs, returns = (np.column_stack(each) for each in zip(*members, strict=True))
    # A constant for each step is fitted by normalising the weights, so it must not decide the mixture.
    weight = log.row_weights(outcomes=True)
    centred = np.column_stack(
        [(each - step.mean(each, weight)[step.codes]) * np.sqrt(weight) for each in (*qs.T, *returns.T)]
    )
    gram, count = centred.T @ centred, len(names)
    weights = np.full(count, 1 / count)
    for _ in range(_ROUNDS):
        residuals = np.vstack([-np.eye(count), np.tile(weights[:, None], count)])
        weights = squared_loss_weights(residuals.T @ gram @ residuals)
    model = models[int(weights.argmax())]
    pull_q, pull_v = (sum(map(np.multiply, weights, each), np.zeros(len(qs))) for each in zip(*pulls, strict=True))
    used = [name for name, weight in zip(names, weights, strict=True) if weight]
    return StackedValues(
        Values(qs @ weights, vs @ weights),
        Values(pull_q, pull_v),
        list(dict.fromkeys(used)),
        model and model(),
    )


def _candidates(problem: Problem) -> Iterator[tuple[str, _Pair, _Pair, Callable[[], TableModel] | None]]:
    """Yield each model's name, its Q and V, their pull, and its table of all episodes."""
    log, layout = problem.log, problem.log.layout
    for by_step in (False, True) if log.discrete and not log.contexts.hardly_repeat() else ():
        cells = log.contexts.cells(0, by_step)
        policy = target_table(cells, problem.target)
        if policy is not None and singleton_share(cells.contexts) < 0.25:
            model = partial(TableModel, problem, cells, policy, by_step, horizon=layout.longest)
            with contextlib.suppress(TooLarge):
                own, mean = cross_fitted_table(problem, model)
                pull = mean.v - own.v
                yield "a table", (own.q, own.v), (mean.q - own.q, pull), model
                # Advantages from few rows are mostly noise.
                yield "a table", (own.v, own.v), (pull, pull), model
    step, none = Groups(layout.step, layout.longest), np.broadcast_to(0.0, layout.rows)
    level = step.mean(log.returns_ahead(problem.gamma), log.row_weights(outcomes=True))[step.codes]
    yield "a mean for each step", (level, level), (none, none), None
    columns = []
    for column in log.state:
        if column.labels is not None and column.labels.dtype.kind in "iuf":
            columns.append(Column(column.name, column.decoded()))
        columns += [column] * (column.labels is None or len(column.labels) <= _MOST_INDICATORS)
    features = feature_values(replace(problem, log=replace(log, state=tuple(columns))))
    yield "radial features", (features.q, features.v), (none, none), None


def _described(log: Log, policy: ActionTable | Normal | None, actions: NDArray[Any]) -> Actions:
    """Return actions as the regression sees them: as themselves, and as the target regards them."""
    if isinstance(policy, Normal):
        logged, apart = log.action_matrix, (actions - policy.mean) / policy.std
        numbers = [standardised(*both) for both in zip(actions.T, logged.T, strict=True)]
        if np.ptp(policy.mean, axis=0).any():
            numbers += [
                standardised(*both) for both in zip(apart.T, ((logged - policy.mean) / policy.std).T, strict=True)
            ]
        return Actions(None, tuple(numbers))
    if policy is None:
        return Actions()
    label, numbers = Groups(actions, len(log.action_labels)), []
    if label.size > 2 and log.action_labels.dtype.kind in "iuf":
        numbers.append(standardised(log.action_labels[actions], log.action[0].decoded()))
    if np.ptp(policy.probs, axis=0).any():
        numbers.append(standardised(*(policy.probs[policy.index, each] for each in (actions, log.action_values))))
    return Actions(label, tuple(numbers))
