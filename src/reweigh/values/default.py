"""The value model that suits a log."""

from reweigh.episodes.contexts import singleton_share
from reweigh.episodes.log import Log
from reweigh.episodes.policies import Target, target_table
from reweigh.values.base import Problem, Values
from reweigh.values.chain import TooLarge
from reweigh.values.features import feature_values
from reweigh.values.table import tabular_values


def is_tabular(log: Log, history: int = 0) -> bool:
    """Whether a table over contexts has enough rows in its cells. Numbers must earn it: features can smooth them."""
    if not log.discrete or log.contexts.hardly_repeat() or log.contexts.hardly_repeat(history):
        return False
    labels_only = len(log.state) <= 1 and all(column.labels is not None for column in log.state)
    return labels_only or singleton_share(log.contexts.cells(history).pairs) < 0.03


def has_table(log: Log, target: Target, history: int = 0) -> bool:
    return is_tabular(log, history) and target_table(log.contexts.cells(history), target) is not None


def default_values(problem: Problem, history: int = 0) -> Values:
    if has_table(problem.log, problem.target, history):
        try:
            return tabular_values(problem, history)
        except TooLarge:
            pass
    return feature_values(problem, history)
