"""scikit-learn classifiers as models of discrete actions."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from reweigh.arrays import Floats
from reweigh.behavior.base import Claims, top_claims, training_rows
from reweigh.episodes import Log
from reweigh.features import Encoder


class Classifier:
    """Any classifier with `predict_proba`. A copy of it is fitted on scaled and encoded features."""

    def __init__(self, classifier: Any, history: int = 0, degree: int = 1) -> None:
        self.classifier = classifier
        self.history = history
        self.degree = degree

    def fit(self, log: Log) -> Self:
        self.encoder = Encoder.of(log, self.history, self.degree)
        self.rows = training_rows(log, self._cost_of_row(log))
        actions = log.action[0].values[self.rows]
        learnable = self.encoder.width and actions.min() < actions.max()
        self.fitted = clone(self.classifier) if learnable else DummyClassifier()
        with warnings.catch_warnings():
            # The fit is judged by its held-out likelihood and calibration, and these are reported.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.fitted.fit(self.encoder.matrix(log, self.rows), actions)
        # An action that the sample of rows missed is given its share of all rows.
        self.unseen = np.bincount(log.action[0].values, minlength=len(log.action_labels)) / log.layout.rows
        self.unseen[self.fitted.classes_] = 0.0
        return self

    def _cost_of_row(self, log: Log) -> int:
        return self.encoder.width + 4 * len(log.action_labels)

    def probabilities(self, features: Floats) -> Floats:
        probs = np.tile(self.unseen, (len(features), 1))
        probs[:, self.fitted.classes_] = self.fitted.predict_proba(features) * (1 - self.unseen.sum())
        return probs

    def claims(self, log: Log) -> Claims:
        return top_claims(self.probabilities(self.encoder.matrix(log)), log)

    def logprob(self, log: Log) -> Floats:
        result = np.empty(log.layout.rows)
        for rows, x in self.encoder.chunks(log, outputs=len(self.unseen)):
            result[rows] = self.probabilities(x)[np.arange(len(x)), log.action[0].values[rows]]
        with np.errstate(divide="ignore"):
            return np.log(result)


class Logistic(Classifier):
    """Multinomial logistic regression, with just enough penalty for the fit to exist on separable data."""

    def __init__(self, history: int = 0, degree: int = 1, penalty: float = 0.01) -> None:
        super().__init__(LogisticRegression(C=1 / penalty, tol=1e-5, max_iter=200), history, degree)
        self.penalty = penalty

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """The gradient's projection on the scores x (1[a] − b), by conjugate gradients."""

        def surprise(x: Floats, actions: Any) -> Floats:
            result = -self.probabilities(x[:, :-1])
            result[np.arange(len(x)), actions] += 1
            return result

        actions = log.action[0].values
        pull = np.zeros((self.encoder.width + 1, len(self.unseen)))
        for rows, x in self.encoder.chunks(log, intercept=True, outputs=len(self.unseen)):
            pull += x.T @ (gradient[rows, None] * surprise(x, actions[rows]))
        x = self.encoder.matrix(log, self.rows, intercept=True)
        probs = self.probabilities(x[:, :-1])

        def curvature(flat: Floats) -> Floats:
            moved = probs * (x @ flat.reshape(pull.shape))
            return np.asarray((x.T @ (moved - probs * moved.sum(axis=1, keepdims=True))).ravel() + self.penalty * flat)

        diagonal = ((x * x).T @ (probs * (1 - probs))).ravel() + self.penalty
        shape = (pull.size, pull.size)
        scaling = LinearOperator(shape, lambda flat: flat / diagonal, dtype=float)
        solution, _ = cg(LinearOperator(shape, curvature, dtype=float), pull.ravel(), rtol=1e-3, maxiter=50, M=scaling)
        by_row = np.zeros(log.layout.rows)
        by_row[self.rows] = np.einsum("ij,ij->i", x @ solution.reshape(pull.shape), surprise(x, actions[self.rows]))
        return log.layout.total(by_row)


class Trees(Classifier):
    """Gradient-boosted trees, kept small because an overfitted behavior policy biases the weights."""

    def __init__(self, history: int = 0) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        boosting = HistGradientBoostingClassifier(
            learning_rate=0.25,
            max_iter=30,
            max_leaf_nodes=6,
            min_samples_leaf=40,
            l2_regularization=5.0,
            early_stopping=False,
            random_state=0,
        )
        super().__init__(boosting, history)

    def _cost_of_row(self, log: Log) -> int:
        return self.encoder.width * len(log.action_labels) * 4
