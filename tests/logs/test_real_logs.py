"""Times, end flags, blanks, and other programs' files and frames: each reads as the plain log does."""

import json

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from support import random_frame

import reweigh
from reweigh import read_log
from reweigh.errors import InputError

FRAME = random_frame(0, episodes=60)
ENDS = FRAME["episode"] != FRAME["episode"].shift(-1)


def value(source, **options):
    return reweigh.evaluate(source, "pdis", "logged", 0.9, interval=False, **options).value


def plain():
    rho = (FRAME["target_prob"] / FRAME["behavior_prob"]).groupby(FRAME["episode"]).cumprod()
    return pytest.approx((0.9 ** FRAME["step"] * rho * FRAME["reward"]).sum() / 60)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", None]
)
def test_times_order_the_steps(spelling):
    times = pd.Timestamp("2026-01-09") + pd.to_timedelta(FRAME["episode"] * 20 + FRAME["step"] ** 2 * 30, "h")
    frame = FRAME.drop(columns="step").assign(time=times.dt.strftime(spelling) if spelling else times)
    assert value(frame.sample(frac=1, random_state=0)) == plain()


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2026", "02/01/2026", "03/03/2026"], "day or the month first"),
        (["13/02/2026", "02/14/2026", "03/03/2026"], "month first, and other rows"),
        (["2026-01-02", "soon", "2026-01-03"], "not a date"),
        ([3, 1, 1], "another row at this time"),
    ],
)
def test_times_that_leave_the_order_open(times, message):
    with pytest.raises(InputError, match=message):
        read_log(pd.DataFrame({"episode": 0, "time": times, "action": 0, "reward": 1.0, "target_prob": 1.0}))


def test_end_flags_divide_the_rows():
    assert value(FRAME.drop(columns=["episode", "step"]).assign(terminated=ENDS)) == plain()


def test_an_outcome_on_the_last_row_alone():
    assert value(FRAME.assign(reward=FRAME["reward"].where(ENDS))) == value(FRAME.assign(reward=FRAME["reward"] * ENDS))


@pytest.mark.parametrize("blank", ["", "NA", "#N/A", " "])
def test_a_blank_measurement_is_marked_as_such(tmp_path, blank):
    (tmp_path / "log.csv").write_text(f"state_x,action,reward\n0.5,0,1\n{blank},1,1\n2.5,0,1\n")
    measured, missing = read_log(tmp_path / "log.csv", target=lambda states: 1 * states["state_x"].isna()).state
    assert measured.values[[0, 2]].tolist() == [0.5, 2.5] and missing.decoded().tolist() == [False, True, False]


def test_polars():
    frame = pl.from_pandas(FRAME.assign(state="s" + FRAME["state"].astype(str)))
    assert value(frame) == plain()
    assert value(frame.with_columns(pl.col("state").cast(pl.Categorical))) == plain()


@pytest.mark.parametrize("suffix", [".dta", ".sav", ".xpt"])
def test_statistical_packages(tmp_path, suffix):
    path = tmp_path / f"log{suffix}"
    frame = FRAME.rename(columns={"behavior_prob": "b", "target_prob": "t"})
    write = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}[suffix]
    write(frame, path, **{"file_format_version": 5} if suffix == ".xpt" else {})
    assert value(path, column={"behavior_prob": "b", "target_prob": "t"}) == plain()
    path.write_bytes(b"not such a file")
    with pytest.raises(InputError, match="can't be read"):
        value(path)


def test_d4rl(tmp_path):
    with h5py.File(tmp_path / "log.hdf5", "w") as file:
        file["observations"], file["actions"] = np.eye(3)[FRAME["state"]], FRAME["action"]
        file["rewards"], file["terminals"], file["target_prob"] = FRAME["reward"], ENDS, FRAME["target_prob"]
        file["infos/action_log_probs"], file["metadata/layers"] = np.log(FRAME["behavior_prob"]), np.zeros((7, 7))
    assert value(tmp_path / "log.hdf5") == plain()


def test_rllib(tmp_path):
    names = {"state": "obs", "action": "actions", "reward": "rewards", "behavior_prob": "action_prob"}
    frame = FRAME.assign(state=[[s, 0.5] for s in FRAME["state"]]).rename(columns=names).drop(columns="step")
    lines = [{"type": "SampleBatch"} | rows.iloc[:, 1:].to_dict("list") for _, rows in frame.groupby("episode")]
    (tmp_path / "log.json").write_text("\n".join(map(json.dumps, lines)))
    assert value(tmp_path / "log.json") == plain()
    lines[1]["actions"] += [0]
    (tmp_path / "log.json").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(InputError, match=r"'actions', line 2: the list has"):
        value(tmp_path / "log.json")


def test_the_result_says_how_the_log_was_read():
    assert (
        reweigh.evaluate(FRAME.assign(weight=70), "is").reading
        == "State: 'state' (3 numbered labels). Unused: 'weight'."
    )
