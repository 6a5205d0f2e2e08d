"""The value model that suits a log."""

from reweigh.values.base import Problem, Values
from reweigh.values.chain import TooLarge
from reweigh.values.features import feature_values
from reweigh.values.table import has_table, tabular_values
from reweigh.values.world.need import needs_model


def default_values(problem: Problem, history: int = 0) -> Values:
    if has_table(problem.log, problem.target, history):
        try:
            return tabular_values(problem, history)
        except TooLarge:
            pass
    if needs_model(problem.log.having(targets=(problem.target,)), problem.gamma, problem.weights):
        from reweigh.values.local_q import local_values

        return local_values(problem)
    return feature_values(problem, history)
