"""Multinomial logistic regression, fitted by scikit-learn."""

from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from reweigh.behavior.base import Matrix, encoder_matrix, restore_encoder
from reweigh.behavior.classifiers import Classifier
from reweigh.episodes.arrays import Floats, Ints
from reweigh.episodes.log import Log


class Logistic(Classifier):
    """The default penalty is just enough for the fit to exist on separable data."""

    def __init__(self, history: int = 0, degree: int = 1, penalty: float = 0.01) -> None:
        super().__init__(LogisticRegression(C=1 / penalty, tol=1e-5, max_iter=200), history, degree)
        self.penalty = penalty

    def fit(self, log: Log) -> Self:
        super().fit(log)
        self.coefficients: Floats = np.zeros((self.encoder.width + 1, len(log.action_labels)))
        with np.errstate(divide="ignore"):
            self.coefficients[-1] = np.log(super().probabilities(np.zeros((1, self.encoder.width)))[0])
        if hasattr(self.fitted, "coef_"):
            # With two classes, scikit-learn keeps the second's coefficients alone.
            self.coefficients[:-1, self.fitted.classes_[-len(self.fitted.coef_) :]] = self.fitted.coef_.T
        return self

    def probabilities(self, features: Floats) -> Floats:
        return np.asarray(softmax(features @ self.coefficients[:-1] + self.coefficients[-1], axis=1))

    def influence(self, log: Log, gradient: Floats) -> Floats:
        """The gradient's projection on the scores x (1[a] − b), by conjugate gradients."""

        def surprise(x: Floats, rows: Ints | slice) -> Floats:
            result = -self.probabilities(x[:, :-1])
            result[np.arange(len(x)), log.action_values[rows]] += 1
            return result

        pull = np.zeros(self.coefficients.shape)
        for rows, x in self.encoder.chunks(log, intercept=True, outputs=len(log.action_labels)):
            pull += x.T @ (gradient[rows, None] * surprise(x, rows))
        fitted = self.fitted_rows(log)
        x = self.encoder.matrix(log, fitted, intercept=True)
        probs, weight = self.probabilities(x[:, :-1]), log.row_weights()[fitted, None]

        def curvature(flat: Floats) -> Floats:
            moved = weight * probs * (x @ flat.reshape(pull.shape))
            return np.asarray((x.T @ (moved - probs * moved.sum(axis=1, keepdims=True))).ravel() + self.penalty * flat)

        diagonal = ((x * x).T @ (weight * probs * (1 - probs))).ravel() + self.penalty
        shape = (pull.size, pull.size)
        scaling = LinearOperator(shape, lambda flat: flat / diagonal, dtype=float)
        solution, _ = cg(LinearOperator(shape, curvature, dtype=float), pull.ravel(), rtol=1e-3, maxiter=50, M=scaling)
        by_row = np.zeros(log.layout.rows)
        by_row[fitted] = np.einsum("ij,ij->i", x @ solution.reshape(pull.shape), weight * surprise(x, fitted))
        return log.layout.total(by_row)

    def parameters(self, log: Log) -> dict[str, Matrix]:
        inputs, actions = [*self.encoder.names(log), "1"], list(map(str, log.action_labels))
        return {"feature": encoder_matrix(self.encoder, log), "coefficient": Matrix(self.coefficients, inputs, actions)}

    def restore(self, parameters: dict[str, Floats]) -> Self:
        self.encoder, self.coefficients = restore_encoder(parameters), parameters["coefficient"]
        return self
