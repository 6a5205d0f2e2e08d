"""The value model that suits a log."""

from dataclasses import replace
from functools import partial

import numpy as np

from reweigh.values.base import ModelValue, Problem, Values
from reweigh.values.chain import TooLarge
from reweigh.values.learnt import feature_values
from reweigh.values.table import has_table, tabular_values
from reweigh.values.world.need import needs_model


def default_values(problem: Problem) -> Values:
    if has_table(problem.log, problem.target):
        try:
            return tabular_values(problem)
        except TooLarge:
            pass
    if needs_model(problem.log.having(targets=(problem.target,)), problem.gamma, problem.weights):
        from reweigh.values.local_q import local_values

        return replace(local_values(problem), direct=partial(_simulated, problem))
    return feature_values(problem)


def _simulated(problem: Problem) -> ModelValue:
    from reweigh.values.world.ensemble import simulate

    found = simulate(problem.log, problem.target, problem.gamma)
    # One further episode may earn any return, even where all the rollouts agree.
    variance = found.members.var(ddof=1) + (np.ptp(found.extremes) * found.shares.max()) ** 2
    return ModelValue(found.value, found.influence, float(variance), found.extrapolation, found.extrapolation.share)
