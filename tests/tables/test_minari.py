"""Minari datasets."""

import sys

import numpy as np
import pytest
from gymnasium import spaces

from reweigh.errors import InputError
from reweigh.logs import read_log
from reweigh.tables.files import locate

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Stores a terminated episode of two steps and a truncated one of one, from data for the first."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def store(observation_space, observations, action_space, actions, infos):
        episodes = [
            minari.data_collector.EpisodeBuffer(
                observations=observations(steps + 1),
                actions=actions[:steps],
                rewards=[1.0, 2.0][:steps],
                terminations=[False, True][:steps],
                truncations=[steps == 1] * steps,
                infos={name: np.array(values[: len(values) - 2 + steps]) for name, values in infos.items()},
            )
            for steps in (2, 1)
        ]
        return minari.create_dataset_from_buffers(
            "toy/walk-v0", episodes, observation_space=observation_space, action_space=action_space
        )

    return store


def test_box_observations_and_infos(record, tmp_path):
    dataset = record(
        spaces.Box(0, 9, (2,)),
        lambda count: np.arange(2 * count, dtype="float32").reshape(-1, 2),
        spaces.Discrete(2),
        np.array([1, 0]),
        {"behavior_prob": [0.0, 0.5, 0.25], "target_prob": [0.125, 1.0]},
    )
    for source in dataset, "minari:toy/walk-v0", tmp_path / "toy" / "walk-v0":
        log = read_log(source)
        assert log.layout.lengths.tolist() == [2, 1]
        assert [column.values.tolist() for column in log.state] == [[0, 2, 0], [1, 3, 1]]
        assert log.action[0].decoded().tolist() == [1, 0, 1]
        assert log.reward.tolist() == [1, 2, 1]
        assert np.exp(log.behavior_logprob) == pytest.approx([0.5, 0.25, 0.5])
        assert np.exp(log.targets[0].logprob) == pytest.approx([0.125, 1, 0.125])
        assert log.censoring.truncated.tolist() == [False, True]
    assert locate("minari:toy/walk-v0") == tmp_path / "toy" / "walk-v0"
    with pytest.raises(InputError, match=r"column 'reward', episode 0, step 1: 2\.0 is above 1"):
        read_log(dataset, column={"behavior_prob": "reward"})


def test_nested_observations_and_box_actions(record):
    dataset = record(
        spaces.Dict(room=spaces.Discrete(9), pair=spaces.Tuple([spaces.Box(0, 9), spaces.Discrete(2)])),
        lambda count: {"room": np.arange(count) + 5, "pair": (np.ones((count, 1)), np.zeros(count, int))},
        spaces.Box(0, 9),
        np.array([[1.0], [1.0]]),
        {"target_prob": [3.0, 3.0]},
    )
    log = read_log(dataset)
    assert {column.name: (column.labels is not None, column.decoded().tolist()) for column in log.state} == {
        "state_pair_0_0": (False, [1, 1, 1]),
        "state_pair_1": (True, [0, 0, 0]),
        "state_room": (True, [5, 6, 5]),
    }
    assert not log.discrete


def test_nothing_is_downloaded(record):
    with pytest.raises(InputError, match="minari download toy/other-v0"):
        read_log("minari:toy/other-v0")


def test_the_extra_is_named_when_missing(record, monkeypatch):
    record(spaces.Discrete(3), np.arange, spaces.Discrete(2), np.array([1, 0]), {})
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match=r"reweigh\[minari\]"):
        read_log("minari:toy/walk-v0")


def test_an_info_is_aligned_by_the_part_that_it_plays(record):
    """A context comes with an observation, from `reset` on. A probability comes with the action's result."""
    infos = {"context": [7, 8, 9], "behavior_prob": [0.0, 0.5, 0.25], "action_mask": [[1, 1], [1, 0], [0, 1]]}
    dataset = record(spaces.Discrete(3), np.arange, spaces.Discrete(2), np.array([1, 0]), infos)
    log = read_log(dataset, column={"state": "context"}, target="always:0")
    assert [column.decoded().tolist() for column in log.state] == [[7, 8, 7], [True, False, True]]
    assert np.exp(log.behavior_logprob) == pytest.approx([0.5, 0.25, 0.5])
