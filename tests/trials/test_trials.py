"""A seeded sample of the simulated logs in harder.py, whose true values are known."""

import harder
import numpy as np
import pytest

import reweigh

NAMES = [
    name
    for name, problem in vars(harder).items()
    if getattr(problem, "__module__", "") == "harder" and not name.startswith("_")
]


@pytest.mark.parametrize("name", NAMES)
def test_the_error_and_the_width_are_within_the_problems_limit(name):
    answers = []
    for seed in range(1 if name == "product_of_two" else 3):
        trial = getattr(harder, name)(np.random.default_rng([seed, *name.encode()]))
        answers.append(trial.answer(reweigh.evaluate(trial.log, **trial.options)))
    value, lower, upper = np.median(answers, axis=0)
    assert abs(value - trial.truth) <= trial.width / 2 and upper - lower <= trial.width
    assert lower <= trial.truth <= upper
