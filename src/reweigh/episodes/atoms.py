"""A measured action that the logger often takes exactly, such as no discount at all, is an action of its own."""

from dataclasses import replace

import numpy as np

from reweigh.episodes.columns import Column
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.episodes.policies import ActionTable, Normal, atoms


def at_atoms(log: Log) -> Log:
    """Return the log with discrete actions, if its one target takes only such atoms. All other actions become one."""
    (target,) = log.targets
    policy = target.distribution
    if not (isinstance(policy, Normal) and policy.point and len(log.action) == 1):
        return log
    logged, wanted = log.action[0].values, policy.at(policy.std)[:, 0]
    if not np.isin(wanted, known := atoms(logged)).all():
        return log
    other = ~np.isin(logged, known)
    codes, chosen = np.where(other, len(known), known.searchsorted(logged)), known.searchsorted(wanted)
    names = np.array([*(f"{each:g}" for each in known), "another"], object)
    table = ActionTable(np.eye(len(names)), chosen)
    target = replace(target, likelihoods=Likelihoods(1.0 * (codes == chosen), plain=True), distribution=table, act=None)
    # A density says nothing of the chance of "another".
    behavior = log.behavior and Likelihoods(np.where(other, np.nan, log.behavior.logs))
    return replace(log, action=(Column(log.action[0].name, codes, names),), targets=(target,), behavior=behavior)
