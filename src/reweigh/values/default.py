"""The value model that suits a log."""

from reweigh.contexts import cells, hardly_repeats, singleton_share, target_table
from reweigh.episodes import Log, Target
from reweigh.estimators.sample import Sample, Values
from reweigh.values.chain import TooLarge
from reweigh.values.ridge import feature_values
from reweigh.values.table import tabular_values


def is_tabular(log: Log, history: int = 0) -> bool:
    """Whether a table over contexts has enough rows in its cells. Numbers must earn it: features can smooth them."""
    if not log.discrete or hardly_repeats(log) or hardly_repeats(log, history):
        return False
    labels_only = len(log.state) <= 1 and all(column.labels is not None for column in log.state)
    return labels_only or singleton_share(cells(log, history).pairs) < 0.03


def has_table(log: Log, target: Target, history: int = 0) -> bool:
    return is_tabular(log, history) and target_table(log, cells(log, history), target) is not None


def default_values(sample: Sample, history: int = 0) -> Values:
    if has_table(sample.log, sample.target, history):
        try:
            return tabular_values(sample, history)
        except TooLarge:
            pass
    return feature_values(sample, history)
