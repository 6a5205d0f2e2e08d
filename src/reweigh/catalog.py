"""The names of the estimators and models, and where each is defined. Nothing is imported until it is used."""

from typing import NamedTuple

MOST_HISTORY = 100
MOST_DEGREE = 10


class Entry(NamedTuple):
    """`settings` are those that it takes. `actions` is the only kind that it suits, if there is one."""

    path: str
    settings: frozenset[str] = frozenset()
    actions: str | None = None


_WEIGHTED = frozenset({"behavior", "clip"})
_MODELLED = _WEIGHTED | {"value_model"}

ESTIMATORS = {
    "auto": Entry("reweigh.auto.estimator:auto", frozenset({"behavior"})),
    "is": Entry("reweigh.estimators.importance:ordinary", _WEIGHTED),
    "wis": Entry("reweigh.estimators.importance:weighted", _WEIGHTED),
    "pdis": Entry("reweigh.estimators.importance:per_decision", _WEIGHTED),
    "wpdis": Entry("reweigh.estimators.importance:weighted_per_decision", _WEIGHTED),
    "dr": Entry("reweigh.estimators.doubly_robust:ordinary", _MODELLED),
    "wdr": Entry("reweigh.estimators.doubly_robust:weighted", _MODELLED),
    "dm": Entry("reweigh.estimators.doubly_robust:direct", _MODELLED - {"clip"}),
    "mis": Entry("reweigh.estimators.marginalised:marginalised", frozenset({"behavior"}), "discrete"),
    "mean_return": Entry("reweigh.estimators.baselines:mean_return"),
}
# These need the simulator, so only the study has them.
STUDY_ESTIMATORS = {
    "reg": Entry("reweigh.estimators.regression:regression", actions="discrete"),
    "on_policy": Entry("reweigh.estimators.baselines:mean_return"),
}
BEHAVIORS = {
    "auto": Entry("reweigh.auto.behavior:choose_behavior", frozenset({"history"})),
    "logged": Entry("reweigh.propensities:logged"),
    "counts": Entry("reweigh.behavior.counts:Counts", frozenset({"history"}), "discrete"),
    "logistic": Entry("reweigh.behavior.logistic:Logistic", frozenset({"history", "degree"}), "discrete"),
    "trees": Entry("reweigh.behavior.classifiers:Trees", frozenset({"history"}), "discrete"),
    "gaussian": Entry("reweigh.behavior.gaussian:Gaussian", frozenset({"history", "degree"}), "continuous"),
    "mlp": Entry("reweigh.behavior.mlp:Mlp", frozenset({"history", "hidden_layers", "stopping"})),
}
VALUE_MODELS = {
    "auto": Entry("reweigh.values.default:default_values"),
    "tabular": Entry("reweigh.values.table:tabular_values", actions="discrete"),
    "features": Entry("reweigh.values.ridge:feature_values"),
    "trees": Entry("reweigh.values.regressors:regressor_values"),
    "paper": Entry("reweigh.values.paper:paper_values", actions="discrete"),
}
# What a user's own `module:name` takes.
OWN_SETTINGS = {"estimator": _MODELLED, "behavior": frozenset({"history"}), "value_model": frozenset[str]()}
