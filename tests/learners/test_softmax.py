"""Multinomial logistic regression, against scikit-learn's."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from reweigh.learners.softmax import Examples, softmax_regression


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("repeats", [False, True])
def test_it_finds_the_penalised_optimum(seed, repeats):
    rng = np.random.default_rng(seed)
    # Indicators of a label are collinear with the intercept.
    x = np.eye(5)[rng.integers(5, size=3000)] if repeats else rng.normal(size=(3000, 5)) * [1, 1, 10, 0.1, 1]
    y = (x @ rng.normal(size=(5, 4)) + [0, 0, 1, -3] + rng.gumbel(size=(3000, 4))).argmax(axis=1)
    weight, design = rng.uniform(0.5, 2, 3000), np.column_stack([x, np.ones(3000)])
    examples = Examples.of(design, y, weight, 4)
    assert len(examples.weight) == (5 if repeats else 3000)
    found = softmax_regression(lambda: [examples], np.array([2.0] * 5 + [0]), None, 1e-5, 2000)
    theirs = LogisticRegression(C=1 / 2, solver="newton-cg", tol=1e-10, max_iter=500).fit(x, y, weight)
    np.testing.assert_allclose(softmax(design @ found, axis=1), theirs.predict_proba(x), atol=1e-5)
