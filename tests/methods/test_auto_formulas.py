"""The default equals its plain implementation, and is right if either of its two learners is."""

import numpy as np
import pandas as pd
import plain_auto
import pytest
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import reweigh

TREATED = 0.75


def treatments(seed, episodes, steps, leaving=0.0):
    """Those at risk are treated more often. The reward is risk + action, and treatment moves the next risk."""
    rng, rows = np.random.default_rng(seed), []
    risk, staying = rng.normal(size=episodes), np.ones(episodes, bool)
    for step in range(steps):
        action = 1 * (rng.random(episodes) < (chance := expit(0.8 * risk)))
        columns = {
            "episode": range(episodes),
            "step": step,
            "state_noise": rng.normal(size=episodes),
            "state_risk": risk,
        }
        done = {"action": action, "reward": rng.normal(risk + action), "behavior_prob": abs(1 - action - chance)}
        rows.append(pd.DataFrame(columns | done)[staying])
        risk, staying = rng.normal(0.5 * risk + 0.4 * action, 0.8), staying & (rng.random(episodes) >= leaving)
    frame = pd.concat(rows).sort_values(["episode", "step"], ignore_index=True)
    return frame.assign(target_prob_0=1 - TREATED, target_prob_1=TREATED)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("steps", "gamma", "leaving"), [(1, 1.0, 0.0), (2, 1.0, 0.0), (4, 0.9, 0.15)])
@pytest.mark.parametrize(
    "classifier", [None, LinearDiscriminantAnalysis(), KNeighborsClassifier(40)], ids=["logged", "linear", "flexible"]
)
def test_the_value_and_the_interval_are_those_of_the_plain_implementation(classifier, steps, gamma, leaving, seed):
    frame = treatments(seed, 400, steps, leaving)
    log = frame.drop(columns="behavior_prob") if classifier else frame
    result = reweigh.evaluate(log, behavior=classifier or "logged", value_model=Ridge(), gamma=gamma)
    flexible = isinstance(classifier, KNeighborsClassifier)
    expected = plain_auto.estimate(frame, classifier, Ridge(), gamma, jackknife=flexible)
    below, above = result.identification_bounds
    assert (result.value, result.lower + below, result.upper - above) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("right_logger", [True, False])
@pytest.mark.parametrize("right_q", [True, False])
def test_either_learner_may_be_wrong_but_not_both(steps, right_logger, right_q):
    """The wrong learners ignore the risk. The tolerance is four standard errors of a mean of weighted rewards."""
    frame, risk, truth = treatments(0, 20_000, steps), 0.0, 0.0
    for _ in range(steps):
        truth, risk = truth + risk + TREATED, 0.5 * risk + 0.4 * TREATED
    ratios = np.where(frame["action"], TREATED, 1 - TREATED) / frame["behavior_prob"]
    tolerance = 4 * (ratios * frame["reward"]).std() * (steps / 20_000) ** 0.5
    result = reweigh.evaluate(
        frame.drop(columns="behavior_prob"),
        behavior=LogisticRegression() if right_logger else DummyClassifier(),
        value_model=LinearRegression() if right_q else DummyRegressor(),
    )
    assert (abs(result.value - truth) < tolerance) == (right_logger or right_q)


@pytest.mark.parametrize("ceiling", [np.inf, 12])
def test_weights_extrapolate_only_where_the_process_is_linear(ceiling):
    """The target walks to the edge of the log, where rewards go on rising, or else turn and fall."""
    rng = np.random.default_rng(0)
    action, noise = rng.normal(size=(2, 1000, 5))
    arrived, reached = action.cumsum(axis=1), rng.normal(1.2, size=(200_000, 5)).cumsum(axis=1)
    columns = {
        "state": arrived - action,
        "action": action,
        "reward": np.minimum(arrived, ceiling - arrived) + noise / 3,
    }
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    result = reweigh.evaluate(frame.assign(episode=frame.index // 5, target_mean=1.2, target_std=1.0))
    assert result.lower <= np.minimum(reached, ceiling - reached).sum(axis=1).mean() <= result.upper
    assert ("raking" in result.reason) == (ceiling == 12)
