"""A user's policy is called as its library expects."""

import gymnasium as gym
import lightgbm
import minari
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import reweigh
from reweigh.errors import InputError, NoEstimate
from reweigh.logs import read_log

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x_weight": RNG.normal(size=600), "x_age": RNG.normal(size=600), "action": [0, 1] * 300, "reward": 1.0}
)


def chosen(log):
    policy = log.targets[0].distribution
    return log.action_labels[policy.probs[policy.index].argmax(axis=1)]


class Recording:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def predict(self, observations):
        self.seen = observations
        return np.ones(len(next(iter(observations.values())) if isinstance(observations, dict) else observations), int)


@pytest.mark.parametrize(
    ("state", "order"),
    [("x_*", ["x_weight", "x_age"]), ("x_age,x_weight", ["x_age", "x_weight"]), ("obs_*", ["obs_2", "obs_10"])],
)
def test_an_array_has_the_logs_order_or_the_users(state, order):
    frame, policy = FRAME.assign(obs_10=FRAME.x_age, obs_2=FRAME.x_weight), Recording()
    read_log(frame, column={"state": state}, target=policy)
    assert np.array_equal(policy.seen, frame[order])


class Remembers:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert episode_start is None or episode_start.all() == (state is None)
        memory = (0 if state is None else state) + observation[:, 0]
        return (memory > 0).astype(int), memory


def test_a_recurrent_policy_is_given_its_memory():
    frame = FRAME.rename(columns={"x_age": "state"}).assign(episode=np.sort(RNG.integers(100, size=600)))
    frame["step"] = frame.groupby("episode").cumcount()
    log = read_log(frame.sample(frac=1, random_state=0), target=Remembers())
    assert np.array_equal(chosen(log), frame.groupby("episode").state.cumsum() > 0)
    with pytest.raises(NoEstimate, match="recurrent"):
        reweigh.evaluate(log, "model")


class KeepsItsMemory:
    calls = 0

    def reset(self): ...

    def predict(self, observations):
        self.calls += 1
        return np.full(len(observations), self.calls % 2)


class NeedsTheReward:
    def predict(self, observation, reward): ...


@pytest.mark.parametrize("policy", [KeepsItsMemory(), NeedsTheReward()])
def test_a_memory_that_cannot_be_given_is_refused(policy):
    with pytest.raises(InputError, match="action:COLUMN"):
        read_log(FRAME, column={"state": "x_*"}, target=policy)


def test_observations_have_the_shapes_of_the_policys_space():
    frame = FRAME.assign(room=FRAME.action + 2, goal_0=1.0, goal_1=2.0, desired_goal=3.0)
    policy = Recording(observation_space=spaces.Discrete(5))
    read_log(frame, column={"state": "room"}, target=policy)
    assert policy.seen.tolist() == [2, 3]
    inner = {"room": spaces.Discrete(5), "goal": spaces.Box(0, 9, (2, 1)), "desired_goal": spaces.Box(0, 9, (1,))}
    policy = Recording(observation_space=spaces.Dict(inner))
    read_log(frame, column={"state": "room,goal_*,desired_goal"}, target=policy)
    first = {key: values[0].tolist() for key, values in policy.seen.items()}
    assert first == {"room": 2, "goal": [[1], [2]], "desired_goal": [3]}
    with pytest.raises(InputError, match="entries"):
        read_log(frame, column={"state": "x_*"}, target=policy)


@pytest.mark.filterwarnings("ignore")
def test_a_minari_datasets_spaces_and_masks(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = minari.data_collector.EpisodeBuffer(
        observations={"room": np.array([4, 5, 6]), "at": np.arange(6, dtype=np.float32).reshape(3, 2)},
        actions=[1, 2],
        rewards=[0, 1],
        terminations=[False, True],
        truncations=[False, False],
        infos={"action_mask": np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1]], np.int8)},
    )
    seen = gym.spaces.Dict({"room": spaces.Discrete(9), "at": spaces.Box(0, 9, (2,))})
    dataset = minari.create_dataset_from_buffers(
        "rooms-v0", [episode], observation_space=seen, action_space=spaces.Discrete(3, start=1)
    )
    table = read_log(dataset, target=lambda states: np.tile([0.2, 0.2, 0.6], (len(states), 1))).targets[0].distribution
    assert table.probs[table.index] == pytest.approx(np.array([[0.5, 0.5, 0], [0, 0.25, 0.75]]))
    read_log(dataset, target=(policy := Recording()), column={"available_1": ""})
    assert policy.seen["room"].tolist() == [4, 5] and policy.seen["at"].tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("bare", [False, True])
def test_lightgbm_gets_its_categories(tmp_path, saved, bare):
    states = pd.DataFrame(
        {
            "state_home town": pd.Categorical(RNG.choice(["Oslo", "Bern", "Lima"], 600), ["Oslo", "Lima", "Bern"]),
            "state_age": RNG.integers(3, size=600),
            "state_store": pd.Categorical(RNG.choice([30, 10, 20], 600)),
        }
    )
    best = (states["state_home town"] == "Lima") ^ (states.state_store == 20)
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(states, best * 1)
    log = states.assign(action=FRAME.action, reward=1.0)
    log.to_csv(tmp_path / "log.csv", index=False)
    policy = lightgbm.Booster(model_str=model.booster_.model_to_string()) if bare else model
    table = read_log(tmp_path / "log.csv" if saved else log, target=policy).targets[0].distribution
    assert table.probs[table.index] == pytest.approx(model.predict_proba(states))
