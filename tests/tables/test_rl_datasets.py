"""The habits of HDF5 files, D4RL and RLlib lose no state and invent no episode."""

import base64
import json
import zlib

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from reweigh import read_log
from reweigh.errors import InputError

STEPS = {"action": [1, 0, 1, 1], "reward": [1.0, 2.0, 3.0, 4.0]}
STATES = [0.5, 1.5, 2.5, 3.5, 4.5]


def hdf5(folder, arrays, **options):
    with h5py.File(folder / "log.h5", "w") as file:
        file.update(arrays)
    return read_log(folder / "log.h5", target="always:1", **options)


@pytest.mark.parametrize("names", [["state"], ["state_a", "state_b", "state_c"], ["state/a"]])
def test_a_final_state_is_left_off(tmp_path, names):
    log = hdf5(tmp_path, STEPS | dict.fromkeys(names, STATES))
    assert [column.values.tolist() for column in log.state] == [STATES[:4]] * len(names)


def test_a_final_observation_beside_ones_own_names(tmp_path):
    arrays = {"a": STEPS["action"], "r": STEPS["reward"], "obs": np.c_[STATES, STATES], "x": STATES, "y": STATES}
    log = hdf5(tmp_path, arrays, column={"action": "a", "reward": "r", "state": "obs"})
    assert log.state[1].values.tolist() == STATES[:4]


@pytest.mark.parametrize(
    ("name", "array", "words"),
    [
        ("state", np.arange(6.0), "has 6 entries, and there are 4 steps"),
        ("state_age", np.arange(3.0), "has 3 entries"),
        ("terminated", [0, 0, 1, 0, 1], "has 5 entries"),
        ("behavior_prob", 0.5, "has no entries"),
        ("state", h5py.SoftLink("/nowhere"), "has no entries"),
        ("state", np.zeros(4, complex), "can't be read"),
    ],
)
def test_an_array_in_use_is_never_dropped(tmp_path, name, array, words):
    with pytest.raises(InputError, match=f"'{name}' {words}"):
        hdf5(tmp_path, STEPS | {name: array})


def test_linked_and_unused_arrays(tmp_path):
    links = {"state": h5py.SoftLink("/raw/x"), "raw/loop": h5py.SoftLink("/")}
    log = hdf5(tmp_path, STEPS | {"raw/x": STATES[:4], "seeds": [1, 2]} | links)
    assert log.state[0].values.tolist() == STATES[:4]
    assert "'seeds'" in log.source.reading


def batch(episode, steps, last):
    steps = list(steps)
    columns = {"obs": [[t + 0.5] for t in steps], "actions": [1] * len(steps), "dones": [t == last for t in steps]}
    return {"eps_id": [episode] * len(steps), "t": steps, "rewards": [10 * episode + t for t in steps]} | columns


def rllib(folder, lines, without=()):
    kept = ({key: cell for key, cell in line.items() if key not in without} for line in lines)
    (folder / "log.json").write_text("\n".join(map(json.dumps, kept)))
    return read_log(folder / "log.json", target="always:1")


def test_fragments_are_joined_in_order_of_t(tmp_path):
    log = rllib(tmp_path, [batch(1, [2, 3], 3), batch(2, [0, 1], 1), batch(1, [0, 1], 3)])
    assert log.layout.lengths.tolist() == [4, 2]
    assert log.reward.tolist() == [10, 11, 12, 13, 20, 21]


@pytest.mark.parametrize("without", [(), ("eps_id",)])
@pytest.mark.parametrize("first", [1, 5])
def test_a_fragment_is_no_whole_episode(tmp_path, first, without):
    with pytest.raises(InputError, match=f"line 2.* has step {first} but no step 0"):
        rllib(tmp_path, [batch(1, [0, 1], 1), batch(2, range(first, 7), 6)], without)


LZ4 = base64.b64encode(pa.compress(b"a pickle", "lz4", asbytes=True)).decode()


@pytest.mark.parametrize(
    "lines",
    [
        [batch(1, [0, 1], 1) | {"obs": LZ4}],
        [batch(1, [0, 1], 1) | {"obs": base64.b64encode(zlib.compress(b"a pickle")).decode()}],
        [batch(1, [0, 1], 1) | {"obs": [LZ4, LZ4]}],
        [batch(1, [0, 1], 1), batch(2, [0, 1], 1) | {"obs": LZ4}],
        [{"obs": LZ4, "actions": 1, "rewards": 1}],
    ],
    ids=["a batch", "another codec", "each step", "some batches", "a step a line"],
)
def test_packed_observations_are_refused(tmp_path, lines):
    with pytest.raises(InputError, match=r"'obs' is packed.*output_compress_columns=\[\]"):
        rllib(tmp_path, lines)


def d4rl(episodes, **options):
    """Each character is a step: T is terminal, O is a timeout, and B is both."""
    steps = np.array(list("".join(episodes)))
    flags = {"terminals": np.isin(steps, ["T", "B"]), "timeouts": np.isin(steps, ["O", "B"])}
    frame = pd.DataFrame({"observations": 0, "actions": 1, "rewards": 1.0} | flags)
    return read_log(frame, target="always:1", **options)


@pytest.mark.parametrize(
    "episodes",
    [
        ["..TTTB", ".....O", ".TT..O", ".T.TTB", "..T"],
        ["...TB", "...TB"],
        ["..TTTB", "........O", ".TB"],
        ["T"] * 40,
        ["B"] * 40,
        ["T", "T", "T", "....O", "T", "T", "...T"] * 20,
        ["T", "T", ".T", "T", "..T", "T", ".T"] * 20,
    ],
    ids=["AntMaze", "all succeed", "unequal", "bandit", "both flags", "a time limit", "short episodes"],
)
def test_terminals_on_consecutive_steps(episodes):
    log = d4rl(episodes)
    assert log.layout.lengths.tolist() == list(map(len, episodes))


def test_only_a_last_terminal_completes_an_episode_that_goes_on():
    assert d4rl(["..TTTB", ".....O", ".TT..O", "..T"]).censoring.truncated.tolist() == [False, True, True, True]


def test_repeated_terminals_that_nothing_explains_are_refused():
    episodes = [".....TTT", "...TTTT", "......O", "..TTT", "......O"] * 10
    with pytest.raises(InputError, match=r"'terminals', row 6 .* consecutive steps"):
        d4rl(episodes)
    assert d4rl(episodes, column={"terminated": ""}).layout.lengths.tolist() == [22, 12] * 10
