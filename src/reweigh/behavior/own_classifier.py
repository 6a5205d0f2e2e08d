"""A user's scikit-learn classifier as the model of the logger."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from reweigh.behavior.classifiers import Classifier
from reweigh.behavior.propensities import Propensities
from reweigh.episodes.arrays import Floats, Rows
from reweigh.episodes.likelihoods import Likelihoods
from reweigh.episodes.log import Log
from reweigh.errors import InputError
from reweigh.learners.features import Encoder
from reweigh.learners.folds import FOLDS, fold_by_episode, in_proportion
from reweigh.learners.stacking import likelihood_weights

_ENCODERS = ("ColumnTransformer", "FunctionTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


class _Columns(Encoder):
    """The log's own columns and units. Labels become indicators, unless the classifier is to encode them itself."""

    def __init__(self, log: Log, history: int, *, raw: bool) -> None:
        features = [each._replace(centre=0.0, scale=1.0) for each in Encoder.of(log, history).features]
        super().__init__([each for each in features if each.lag or not raw])
        self.raw = raw

    def matrix(self, log: Log, rows: Rows = slice(None), *, intercept: bool = False) -> Any:
        encoded = pd.DataFrame(super().matrix(log, rows), columns=self.names(log))
        return pd.DataFrame({c.name: c.decoded(rows) for c in log.state if self.raw}, encoded.index).join(encoded)


class OwnClassifier(Classifier):
    def encode(self, log: Log) -> Encoder:
        parts = self.classifier.get_params().values()
        return _Columns(log, self.history, raw=any(type(part).__name__ in _ENCODERS for part in parts))

    def has_features(self, log: Log) -> bool:
        return bool(self.encoder.matrix(log, slice(1)).shape[1])

    def train(self, log: Log, rows: Any) -> Any:
        rows = rows[in_proportion(log.row_weights()[rows])]
        try:
            return clone(self.classifier).fit(self.encoder.matrix(log, rows), log.action_values[rows])
        except (ValueError, KeyError, TypeError) as error:
            names = ", ".join(map(str, list(self.encoder.matrix(log, slice(1)))[:12]))
            raise InputError(f"The behavior classifier cannot be fitted to the columns {names}: {error}") from error

    @property
    def memorises(self) -> bool:
        """Whether it may fit its own rows far better than others, as anything but a linear model or naive Bayes may."""
        final = self.classifier[-1] if hasattr(self.classifier, "steps") else self.classifier
        return not type(final).__module__.startswith(
            ("sklearn.linear_model", "sklearn.naive_bayes", "sklearn.dummy", "sklearn.discriminant_analysis")
        )


def cross_fitted(name: str, history: int, make: Callable[[], OwnClassifier], log: Log) -> Propensities:
    """Return held-out probabilities, mixed with the actions' overall shares as far as that predicts better."""
    fold, held_out = fold_by_episode(log, FOLDS), np.empty(log.layout.rows)
    for index in np.unique(fold):
        inside, outside = np.flatnonzero(fold == index), np.flatnonzero(fold != index)
        held_out[log.layout.rows_of(inside)] = np.exp(make().fit(log.take(outside)).logprob(log.take(inside)))
    weights = log.row_weights()
    overall: Floats = (np.bincount(log.action_values, weights) / weights.sum())[log.action_values]
    share = max(likelihood_weights(np.column_stack([held_out, overall]), weights)[1], 0.01)
    mixed = Likelihoods((1 - share) * held_out + share * overall, plain=True)
    return Propensities(name, history, mixed, cross_fitted=True)
