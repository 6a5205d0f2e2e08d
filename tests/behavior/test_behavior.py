"""One contract for every behavior model, and what is particular to each."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import random_frame

import reweigh
from reweigh.behavior.classifiers import Classifier, Trees
from reweigh.behavior.counts import Counts
from reweigh.behavior.gaussian import Gaussian
from reweigh.behavior.held_out import held_out
from reweigh.behavior.logistic import Logistic
from reweigh.behavior.mlp import Mlp
from reweigh.logs import read_log


def logger_with_a_habit(discrete):
    """It acts on a label, on a number with a large offset, and on its last action."""
    rng = np.random.default_rng(0)
    size, ward = rng.integers(3, size=(2, 4, 5000))
    actions, logprobs, last = [], [], np.zeros(5000)
    for step in range(4):
        score = 0.5 * (size[step] - 1) + 0.7 * (ward[step] == 1) + 1.2 * last - 0.6
        if discrete:
            chance = 1 / (1 + np.exp(-score))
            last = (rng.random(5000) < chance).astype(int)
            logprobs.append(np.log(np.where(last, chance, 1 - chance)))
        else:
            last = rng.normal(score, 0.5)
            logprobs.append(norm.logpdf(last, score, 0.5))
        actions.append(last)
    columns = {
        "state_0": 1e9 + size,
        "state_1": np.array(list("abc"))[ward],
        "action": actions,
        "target_logprob": logprobs,
    }
    frame = pd.DataFrame({name: np.transpose(values).ravel() for name, values in columns.items()})
    return read_log(frame.assign(episode=np.arange(20_000) // 4, reward=0.0))


def shallow_tree(history):
    return Classifier(DecisionTreeClassifier(min_samples_leaf=200, random_state=0), history)


@pytest.mark.parametrize(
    ("model", "discrete"),
    [
        (Counts, True),
        (Logistic, True),
        (Trees, True),
        (shallow_tree, True),
        (Mlp, True),
        (Gaussian, False),
        (Mlp, False),
    ],
)
def test_it_finds_the_logger_given_enough_history(model, discrete):
    log = logger_with_a_habit(discrete)
    truth = log.targets[0].logprob.mean()
    markov, remembering = (held_out(lambda history=history: model(history=history), log) for history in (0, 1))
    assert remembering.logprob.mean() == pytest.approx(truth, abs=0.035)
    assert markov.logprob.mean() < truth - 0.02
    assert remembering.calibration_error < 0.05


@pytest.mark.parametrize(("model", "discrete"), [(Gaussian, False), (Logistic, True), (Mlp, False), (Mlp, True)])
def test_its_parameters_restore_it(model, discrete):
    log = logger_with_a_habit(discrete)
    fitted = model(history=1).fit(log)
    restored = model(history=1).restore({name: matrix.values for name, matrix in fitted.parameters(log).items()})
    np.testing.assert_array_equal(restored.logprob(log), fitted.logprob(log))


@pytest.mark.parametrize("history", [0, 1, 2, 100])
def test_counts_are_relative_frequencies_of_the_context(history):
    frame = random_frame(1, episodes=200)
    lags = range(1, min(history, 6) + 1)
    before = [frame.groupby("episode")[name].shift(lag).fillna(-1) for lag in lags for name in ("state", "action")]
    context = [frame["state"], *before]
    expected = frame.groupby([*context, frame["action"]]).transform("size") / frame.groupby(context).transform("size")
    log = read_log(frame)
    np.testing.assert_allclose(np.exp(Counts(history).fit(log).logprob(log)), expected)


def test_counts_on_states_that_hardly_repeat_are_never_silent():
    frame = (
        random_frame(0, episodes=200)
        .assign(state=lambda rows: np.linspace(0, 1, len(rows)))
        .drop(columns="behavior_prob")
    )
    assert any("hardly repeat" in warning for warning in reweigh.evaluate(frame, "wis", "counts").warnings)
    assert reweigh.evaluate(frame, "wis").behavior != "counts"
    with pytest.raises(reweigh.NoEstimate, match="hardly repeat"):
        reweigh.evaluate(frame, "auto", "counts")


def test_any_classifier_serves_and_is_left_unfitted():
    frame, tree = random_frame(0, episodes=200), DecisionTreeClassifier()
    # A full tree on three states gives their relative frequencies.
    assert reweigh.evaluate(frame, "is", tree).value == pytest.approx(reweigh.evaluate(frame, "is", "counts").value)
    assert not hasattr(tree, "classes_")


def test_a_model_that_rules_out_a_logged_action_gives_no_estimate():
    with pytest.raises(reweigh.NoEstimate, match="probability 0"):
        reweigh.evaluate(random_frame(0), "is", KNeighborsClassifier(1))


def test_a_logger_without_noise_gives_no_estimate():
    state = np.linspace(0, 1, 200)
    frame = pd.DataFrame({"state": state, "action": 3 * state, "reward": 1.0, "target_mean": 0.5, "target_std": 1.0})
    with pytest.raises(reweigh.NoEstimate, match="exact function"):
        reweigh.evaluate(frame)
