"""The field's standard domains, against closed forms and Gymnasium."""

import gymnasium
import numpy as np
import pytest
from support import ROOT

from reweigh.domains.registry import DOMAINS
from reweigh.plugins import load
from reweigh.study.config import load_study


def built(name, **settings):
    (domain,) = load_study(ROOT, {"domains": {name: {"episodes": 2, "estimators": "wis"} | settings}}).domains
    return load(DOMAINS[name].builder)(**domain.simulation(truth=True)["arguments"])


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        # The upper row is reached with the chance 0.8 × 0.75 + 0.2 × 0.25.
        ("graph", {}, 0.3 * (1 - 0.98**16) / 0.02),
        ("graph_pomdp", {"sparse": True, "horizon": 8}, 0.3 * 0.98**7),
        ("graph_car", {"target_prob": 0}, -(1 - 0.99**11) / 0.01),
        ("graph_car", {"target_prob": 1}, -(1 - 0.99**250) / 0.01),
        ("model_win", {}, 10 * 0.2 * (0.73 - 0.27)),
        ("model_fail", {}, 0.12 - 0.88),
        ("model_fail", {"horizon": 6, "exploration": 1, "mix": 0.5}, 3 * (0.31 - 0.69)),
    ],
)
def test_true_values(name, settings, value):
    assert [truth.value for truth in built(name, **settings).truth(None).values()] == pytest.approx([value])


@pytest.mark.parametrize("name", ["graph", "graph_pomdp", "graph_car", "model_win", "model_fail", "taxi", "lds"])
def test_every_target_earns_its_true_value(name):
    domain, rng = (
        built(name, mix=[0.5, 1], **{"truth_episodes": 40_000} if name == "lds" else {}),
        np.random.default_rng(0),
    )
    for target, truth in domain.truth(rng).items():
        returns = domain.generate(2000, rng, target).returns(domain.gamma)
        assert returns.mean() == pytest.approx(truth.value, abs=4 * returns.std() / 2000**0.5)


def test_the_pomdp_hides_the_row():
    assert len(np.unique(built("graph_pomdp").generate(50, np.random.default_rng(0)).state[0].values)) == 5


def test_taxi_is_gymnasiums():
    name = max(name for name in gymnasium.registry if name.startswith("Taxi-v"))
    theirs, ours = gymnasium.make(name).unwrapped, built("taxi")
    assert ours.start == pytest.approx(theirs.initial_state_distrib)
    for state in np.flatnonzero(~ours.terminal):
        for action, ((_, following, reward, ended),) in theirs.P[state].items():
            assert ours.transition[state, action, following] == 1
            assert (ours.reward[state, action, following], ours.terminal[following]) == (reward, ended)
