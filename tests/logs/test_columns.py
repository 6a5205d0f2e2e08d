"""What each column means, and which values are refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reweigh.errors import InputError
from reweigh.logs import read_log

BASE = {
    "episode": [0, 0, 1, 1],
    "step": [0, 1, 0, 1],
    "state": [0, 1, 0, 1],
    "action": [0, 1, 1, 0],
    "reward": [1.0, 2.0, 3.0, 4.0],
    "target_prob": 0.5,
}


def frame(**changes):
    return pd.DataFrame({name: cells for name, cells in (BASE | changes).items() if cells is not None})


@pytest.fixture(params=["frame", "csv"])
def read(request, tmp_path):
    """Reads a frame directly, and again through a file."""

    def through_file(source, **options):
        source.to_csv(tmp_path / "log.csv", index=False)
        return read_log(tmp_path / "log.csv", **options)

    return read_log if request.param == "frame" else through_file


def described(columns):
    return [(part.name, part.labels is not None, part.decoded().tolist()) for part in columns]


@pytest.mark.parametrize(
    ("cells", "labelled"),
    [
        ([30, -2, 30, 7], True),
        ([1.0, 2.0, 1.0, 9.0], True),
        (["NA", "None", "nan", "NA"], True),
        ([True, False, True, True], True),
        (["007", "7", "7", "007"], True),
        (["0,1", "1,0", "1,1", "1,10"], True),
        ([2**62, 2**62 + 1, 0, 0], True),
        ([0.5, 1.0, 0.5, 2.0], False),
    ],
)
def test_a_lone_state(read, cells, labelled):
    assert described(read(frame(state=cells)).state) == [("state", labelled, cells)]


def test_several_state_columns_in_numeric_order(read):
    log = read(frame(state=None, state_10=list("abab"), state_2=[1, 2, 3, 4], state_1=[True] * 4))
    assert described(log.state) == [
        ("state_1", True, [True] * 4),
        ("state_2", False, [1, 2, 3, 4]),
        ("state_10", True, list("abab")),
    ]


def test_categories_and_bins_are_labels():
    source = frame(state=None, state_0=pd.Categorical([3, 1, 3, 1], [9, 3, 1]), state_1=pd.cut([1, 1, 3, 3], [0, 2, 4]))
    assert [part.labels.tolist() for part in read_log(source).state] == [[1, 3], ["(0, 2]", "(2, 4]"]]


def test_mapping_with_lists_and_patterns(read):
    source = frame(state=None, reward=None, Click=[0, 1, 0, 0], f_10=list("xyxy"), f_9=0.5, position=2)
    log = read(source, column={"reward": "click", "state": "position, f_*"})
    assert [part.name for part in log.state] == ["position", "f_9", "f_10"]
    assert log.reward.tolist() == [0, 1, 0, 0]
    everything = read(source, column={"reward": "Click", "state": ["*"]})
    assert [part.name for part in everything.state] == ["f_9", "f_10", "position"]


def test_a_mapped_column_keeps_its_own_part():
    log = read_log(frame()[::-1], column={"state": "step", "behavior_prob": "target_prob"})
    assert log.reward.tolist() == [1, 2, 3, 4]
    assert log.behavior_logprob.tolist() == log.targets[0].logprob.tolist()
    log = read_log(frame(behavior_prob=-1.0), column={"behavior_logprob": "behavior_prob"})
    assert log.behavior_logprob.tolist() == [-1] * 4


def test_unrelated_columns_are_left_alone():
    names = "seed timestamp next_state rewards_total state_next statement stage date episode_return status prob"
    log = read_log(frame(state=None, episode=None, step=None, **dict.fromkeys(names.split(), np.nan)))
    assert log.state == ()
    assert log.layout.lengths.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("header", "role"),
    [
        ("behavior_probs", "behavior_prob"),
        ("behavoir_prob", "behavior_prob"),
        ("propensity", "behavior_prob"),
        ("episode_id", "episode"),
        ("timestep", "step"),
        ("done", "terminated"),
        ("terminal", "terminated"),
        ("sate", "state"),
    ],
)
def test_a_near_miss_is_refused_until_settled(header, role):
    source = frame(**{"step": None, role: None, header: 0.5})
    with pytest.raises(InputError, match=f"--column '{role}={header}'"):
        read_log(source)
    assert read_log(source, column={role: ""}).layout.rows == 4


@pytest.mark.parametrize(
    ("changes", "labels"),
    [
        ({"action": [0.5, 1.5, 0.5, 1.5]}, [0.5, 1.5]),
        ({"action": [30, 2, 0, 7]}, [0, 2, 7, 30]),
        ({"action": None, "action_0": list("abab"), "action_1": [1, 1, 1, 2]}, ["a|1", "b|1", "b|2"]),
        ({"action": [0.1, 0.2, 0.3, 0.4]}, None),
        ({"action": [0.5, 1.5, 0.5, 1.5], "behavior_prob": 2.5}, None),
    ],
)
def test_discrete_or_continuous(read, changes, labels):
    action = read(frame(**changes)).action[0]
    if labels is None:
        assert described([action]) == [("action", False, changes["action"])]
    else:
        assert action.labels.tolist() == labels


@pytest.mark.parametrize(
    ("changes", "cut"),
    [
        ({"terminated": [0, 1, 0, 0]}, [False, True]),
        ({"truncated": ["no", "no", "no", "yes"]}, [False, True]),
        ({"terminated": [False, True, False, False], "truncated": [False, True, False, True]}, [False, True]),
    ],
)
def test_truncated(read, changes, cut):
    assert read(frame(**changes)[::-1]).censoring.truncated.tolist() == cut


def test_without_steps_rows_keep_their_order(read):
    log = read(frame(step=None, episode=["1.1", "1.10", "1.1", "1.10"]))
    assert log.reward.tolist() == [1, 3, 2, 4]
    assert log.layout.lengths.tolist() == [2, 2]


def test_a_target_may_rule_out_a_logged_action(read):
    for changes in {"target_prob": [0, 1, 1, 1]}, {"target_prob": None, "target_logprob": [-np.inf, 0, 0, 0]}:
        assert read(frame(**changes)).targets[0].logprob.tolist() == [-np.inf, 0, 0, 0]


BAD_ROWS = {
    "blank reward": ({"reward": [1, 2, None, 4]}, "reward", "blank"),
    "infinite reward": ({"reward": [1, 2, np.inf, 4]}, "reward", "not a finite number"),
    "word as reward": ({"reward": [1, 2, "high", 4]}, "reward", "not a number"),
    "blank label": ({"action": ["a", "b", " ", "a"]}, "action", "blank"),
    "blank episode": ({"episode": [0, 0, None, 1]}, "episode", "blank"),
    "stray error": ({"state": [0.5, 1.5, "#DIV/0!", 2.5]}, "state", "not a .*number"),
    "stray inf": ({"state": [0.5, 1.5, np.inf, 2.5]}, "state", "not a .*number"),
    "zero propensity": ({"behavior_prob": [1, 1, 0, 1]}, "behavior_prob", "above 0"),
    "log as propensity": ({"behavior_prob": [1, 1, -0.7, 1]}, "behavior_prob", "behavior_logprob"),
    "percentage": ({"target_prob": [1, 1, 50, 1]}, "target_prob", "above 1"),
    "positive log": ({"behavior_logprob": [0, 0, 0.5, 0]}, "behavior_logprob", "above 0"),
    "impossible action": ({"behavior_logprob": [0, 0, -np.inf, 0]}, "behavior_logprob", "finite"),
    "two propensities": (
        {"behavior_prob": [1, 1, 0.5, 1], "behavior_logprob": 0},
        "behavior_prob",
        "according",
    ),
    "repeated step": ({"episode": [0, 0, 0, 1], "step": [0, 1, 1, 0]}, "step", "step 1 twice"),
    "missing step": ({"episode": [0, 0, 0, 1], "step": [0, 1, 3, 0]}, "step", "no step 2"),
    "missing first step": ({"step": [0, 1, 1, 2]}, "step", "no step 0"),
    "fractional step": ({"step": [0, 1, 0.5, 1]}, "step", "whole number"),
    "negative step": ({"step": [0, 1, -1, 0]}, "step", "negative"),
    "rows after the end": ({"terminated": [0, 1, 1, 0]}, "terminated", "later steps"),
    "rows after the cut": ({"truncated": [0, 0, 1, 1]}, "truncated", "later steps"),
    "odd flag": ({"terminated": [0, 1, 2, 1]}, "terminated", "neither true nor false"),
    "steps without episodes": ({"episode": None, "step": [0, 0, 1, 0]}, "step", "--column episode="),
}


@pytest.mark.parametrize(("changes", "column", "words"), BAD_ROWS.values(), ids=BAD_ROWS)
def test_a_bad_third_row(read, changes, column, words):
    place = r"row 2 \(counting from 0\)" if read is read_log else "row 4"
    with pytest.raises(InputError, match=f"column '{column}', {place}: .*{words}"):
        read(frame(**changes))


@pytest.mark.parametrize(
    ("changes", "column", "words"),
    [
        ({"reward": None, "rewrd": 1}, {}, "Did you mean 'rewrd'.*--column reward=rewrd"),
        ({"target_prob": None}, {}, "--target TABLE"),
        ({"Reward": 1}, {}, "both called 'reward'"),
        ({"state_0": 1}, {}, "both a column 'state' and"),
        ({"state": None, "state_0": 1, "stat_1": 1}, {}, "misspelt part of the state"),
        ({}, {"rewrd": "reward"}, "Did you mean 'reward'"),
        ({}, {"state": "f_*"}, r"no column 'f_\*'"),
        ({}, {"reward": "state,step"}, "Give it one column"),
    ],
)
def test_bad_headers(read, changes, column, words):
    with pytest.raises(InputError, match=words):
        read(frame(**changes), column=column)


def test_a_slip_in_a_typed_label_is_refused(tmp_path):
    frame(action=["wait", "wait", "WAIT", "go"]).to_csv(tmp_path / "log.csv")
    with pytest.raises(InputError, match="row 4: 'WAIT' is nearly 'wait'"):
        read_log(tmp_path / "log.csv")


def episodes_of(lengths, names, first=0):
    steps = np.concatenate([np.arange(length) for length in lengths])
    rows = np.arange(len(steps))
    return frame(episode=np.repeat(names, lengths), step=steps + first, state=rows % 3, action=rows % 2, reward=rows)


LENGTHS = st.lists(st.integers(1, 5), min_size=1, max_size=8)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(LENGTHS, st.sampled_from([0, 1]), st.sampled_from([int, float, "visit {}".format]), st.data())
def test_any_order_of_rows_gives_the_same_log(lengths, first, label, data):
    source = episodes_of(lengths, [label(7 * at + 10) for at in range(len(lengths))], first)
    rows = list(range(len(source)))
    by_episode = source.sort_values(["episode", "step"], ascending=[False, True]).index
    for order in data.draw(st.permutations(rows)), by_episode:
        log = read_log(source.iloc[order])
        assert log.layout.lengths.tolist() == lengths
        assert log.reward.tolist() == rows
        assert log.state[0].decoded().tolist() == source["state"].tolist()
        assert log.action[0].decoded().tolist() == source["action"].tolist()


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(LENGTHS, st.data())
def test_any_repeated_row_is_refused(lengths, data):
    source = episodes_of(lengths, range(len(lengths)))
    rows = [*range(len(source)), data.draw(st.integers(0, len(source) - 1))]
    with pytest.raises(InputError, match="twice"):
        read_log(source.iloc[data.draw(st.permutations(rows))])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.floats(-1e12, 1e12), min_size=4, max_size=4), st.sampled_from(".,"))
def test_numbers_survive_either_decimal_mark(rewards, mark):
    text = [repr(reward).replace(".", mark) for reward in rewards]
    assert read_log(frame(reward=text, target_prob=f"0{mark}5")).reward.tolist() == rewards


def test_one_long_episode_among_many_short_ones():
    size = 100_000
    steps = np.append(np.arange(size), np.zeros(size, int))
    source = frame(
        episode=np.append(np.zeros(size, int), np.arange(size) + 1),
        step=steps,
        state=0,
        action=0,
        reward=steps,
    )
    for rows in source, source.sample(frac=1, random_state=0):
        log = read_log(rows)
        assert (log.layout.episodes, log.layout.longest) == (size + 1, size)
        assert np.array_equal(log.reward, steps)


def test_named_parts_of_the_state_are_read_and_the_next_state_is_not():
    columns = {"state_ward": ["a", "b"], "state_0": 0.5, "state_age": [30, 40], "state_age_next": [31, 41]}
    frame = pd.DataFrame(columns | {"action": 0, "reward": 1.0, "target_prob": 1.0})
    assert [column.name for column in read_log(frame).state] == ["state_ward", "state_0", "state_age"]
    assert [column.name for column in read_log(frame.drop(columns="state_0").assign(state=1)).state] == ["state"]
