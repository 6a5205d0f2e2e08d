"""A column keeps its type from the file to the learners and to rules."""

import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import reweigh
from reweigh.errors import InputError
from reweigh.logs import read_log

ROWS = 200
INCOME = 20_000 + 137 * np.arange(ROWS)
BASE = pd.DataFrame({"state_sex": np.arange(ROWS) // 2 % 2, "action": np.arange(ROWS) % 2, "reward": np.sin(INCOME)})
EPOCH = pd.Timestamp("1970-01-01")


def read(cells, folder=None, **options):
    """Return the log with these cells as its first state column, from a frame or from a CSV file in a folder."""
    source = pa.table(BASE).add_column(0, "state_x", pa.array(cells))
    if folder:
        source.to_pandas().to_csv(folder / "log.csv", index=False)
        source = folder / "log.csv"
    return read_log(source, **{"target": "always:1"} | options)


def chosen(log):
    policy = log.targets[0].distribution
    return log.action_labels[policy.probs[policy.index].argmax(axis=1)]


TYPED = {
    "whole decimals": (pa.array(INCOME).cast(pa.decimal128(38, 0)), INCOME, "a number"),
    "cents": (pa.array([Decimal(int(each)) / 100 for each in INCOME]), INCOME / 100, "a number"),
    "wide decimals": (pa.array(INCOME).cast(pa.decimal256(60, 2)), INCOME, "a number"),
    "dates": (pa.array(INCOME.astype(np.int32)).cast(pa.date32()), INCOME, "a date"),
    "nanoseconds": (pa.array((EPOCH + pd.to_timedelta(INCOME * 6, "h")).as_unit("ns")), INCOME / 4, "a date"),
    "zoned": (pa.array(INCOME * 86_400).cast(pa.timestamp("s", "Asia/Tokyo")), INCOME, "a date"),
    "times": (pa.array(INCOME * 10**6).cast(pa.time64("us")), INCOME, "a time"),
    "durations": (pa.array(INCOME * 1000).cast(pa.duration("ms")), INCOME, "a duration"),
    "intervals": (
        pa.array([(0, 1, int(x) * 10**9) for x in INCOME], pa.month_day_nano_interval()),
        INCOME + 86_400,
        "a duration",
    ),
    "digits as text": (list(map(str, INCOME)), INCOME, "a number"),
}


@pytest.mark.parametrize(("cells", "expected", "taken_for"), TYPED.values(), ids=TYPED)
def test_a_typed_quantity_reaches_the_learners_as_numbers(cells, expected, taken_for):
    log = read(cells)
    assert log.state[0].labels is None and np.array_equal(log.state[0].values, expected)
    assert log.source.reading.startswith(f"State: 'state_x' ({taken_for}), 'state_sex' (a number).")


DAYS = EPOCH + pd.to_timedelta(np.arange(ROWS) * 37, "D")
WRITTEN = {
    "dollars": ([f"${x:,.2f}" for x in INCOME], INCOME),
    "whole dollars": ([f"${x:,}" for x in INCOME], INCOME),
    "one in dollars": (["$20,000.00", *map(str, INCOME[1:])], INCOME),
    "euros": ([f"{x:,.2f} €".translate(str.maketrans(",.", ".,")) for x in INCOME], INCOME),
    "debts": ([f"(${x:,.2f})" if x % 2 else f"-${x:,.2f}" for x in INCOME], -INCOME),
    "units": ([f"{x / 100} kg" for x in INCOME], INCOME / 100),
    "ISO dates": (DAYS.strftime("%Y-%m-%d"), np.arange(ROWS) * 37),
    "day first": (DAYS.strftime("%d/%m/%Y"), np.arange(ROWS) * 37),
    "month first": (DAYS.strftime("%m/%d/%Y %I:%M %p"), np.arange(ROWS) * 37),
    "Stata's dates": (DAYS.strftime("%d%b%Y"), np.arange(ROWS) * 37),
    "clock": ([str(datetime.timedelta(seconds=int(x))) for x in INCOME], INCOME),
    "afternoons": ((EPOCH + pd.to_timedelta(np.arange(ROWS) * 7, "min")).strftime("%I:%M %p"), np.arange(ROWS) * 420),
    "stays": (pd.to_timedelta(INCOME * 9, "s").astype(str), INCOME * 9),
}


@pytest.mark.parametrize(("cells", "expected"), WRITTEN.values(), ids=WRITTEN)
@pytest.mark.parametrize("unknown", [None, "Unknown", "n/a"])
def test_a_written_quantity_is_read_as_one(tmp_path, cells, expected, unknown):
    cells, known = list(cells), np.arange(ROWS) != (7 if unknown else -1)
    cells[7] = unknown or cells[7]
    for log in read(cells), read(cells, tmp_path):
        assert log.state[0].labels is None and np.array_equal(log.state[0].values[known], expected[known])
        assert not unknown or np.array_equal(log.state[1].values, ~known)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [(INCOME, "<20000"), (INCOME, "73.5 kg"), (INCOME, "50k"), (WRITTEN["units"][0], "160 lb"), (DAYS.date, "soon")],
)
def test_a_stray_cell_is_named_unless_the_column_is_declared_labels(tmp_path, cells, stray):
    cells = [stray if row == 5 else str(cell) for row, cell in enumerate(cells)]
    with pytest.raises(InputError, match=f"'state_x', row 7: '{stray}' is not a .* labels=state_x"):
        read(cells, tmp_path)
    assert f"'state_x' ({ROWS} labels)" in read(cells, tmp_path, column={"labels": "state_x"}).source.reading


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([f"{1 + k % 12}/{1 + k // 12 % 12}/2020" for k in range(ROWS)], "day or the month first"),
        ((EPOCH + pd.to_timedelta(np.arange(ROWS) * 130, "D")).strftime("%d/%m/%y"), "either century"),
    ],
)
def test_an_ambiguous_date_is_refused(tmp_path, cells, words):
    with pytest.raises(InputError, match=words):
        read(list(cells), tmp_path)


@pytest.mark.parametrize(
    "cells", [["10mg", "20mg"] * 100, [f"s{k % 50}" for k in range(ROWS)], ["1", "2", "Unknown", "3+"] * 50]
)
def test_levels_and_codes_stay_labels(tmp_path, cells):
    assert read(cells, tmp_path).state[0].decoded().tolist() == cells


@pytest.mark.parametrize("units", ["0=male,arm,", "-,-,-", "years,,"])
def test_a_row_of_units_is_no_episode(tmp_path, units):
    header, body = BASE.to_csv(index=False).split("\n", 1)
    (tmp_path / "log.csv").write_text(f"{header}\n{units}\n{body}")
    log = read_log(tmp_path / "log.csv", target="always:1")
    assert np.array_equal(log.reward, BASE.reward) and "Row 2 holds no number" in log.source.reading


def test_labels_that_hardly_repeat_are_not_silently_unadjusted():
    frame = BASE.assign(state_x=[f"band {x}" for x in INCOME])
    with pytest.raises(InputError, match="'state_x' has 200 different labels"):
        reweigh.evaluate(frame, target="always:1")
    frame = BASE.assign(state_x=[f"band {k // 3}" for k in range(ROWS)])
    assert any("only partly adjusted" in line for line in reweigh.evaluate(frame, target="always:1").warnings)
    assert not reweigh.evaluate(frame.assign(behavior_prob=0.5), target="always:1").warnings


def test_a_table_and_groups_name_dates_as_the_log_writes_them():
    frame = BASE.drop(columns="state_sex").assign(state=pd.to_datetime(["2026-01-01", "2026-01-02"]).repeat(100))
    table = pd.DataFrame({"state": ["2026-01-01", "2026-01-02"], "action": [1, 0], "prob": 1})
    log = read_log(frame, target=table, by="state")
    assert chosen(log).tolist() == [1] * 100 + [0] * 100 and log.membership.groups.decoded()[0] == "2026-01-01"
    assert np.array_equal(chosen(read_log(frame, target=lambda states: 2 - states.state.dt.day)), chosen(log))


def labelled_file(folder, suffix, frame, labels):
    write = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav}[suffix]
    write(frame, str(path := folder / f"log{suffix}"), variable_value_labels=labels)
    return path


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels(tmp_path, suffix):
    frame = BASE.assign(state_x=np.r_[-9, INCOME[1:]], reward=1 + BASE.state_sex, unused=BASE.action)
    labels = {
        "state_x": {-9: "Refused", int(INCOME[-1]): "or more"},
        "state_sex": {0: "male", 1: "female"},
        "action": {0: "placebo", 1: "drug"},
        "reward": {1: "Yes", 2: "No"},
        "unused": {0: "twice", 1: "twice"},
    }
    path = labelled_file(tmp_path, suffix, frame, labels)
    log = read_log(path, target="rule:case when state_sex = 'male' and state_x > 0 then 'drug' else 'placebo' end")
    sex, income, blank = log.state
    assert sex.decoded()[:3].tolist() == ["male", "male", "female"] and blank.values.nonzero()[0].tolist() == [0]
    assert np.array_equal(income.values[1:], INCOME[1:]) and np.array_equal(log.reward, 1 - BASE.state_sex)
    assert chosen(log)[:3].tolist() == ["placebo", "drug", "placebo"]
    by_name, by_number = (read_log(path, target=f"always:{action}").targets[0].logprob for action in ("drug", 1))
    assert np.array_equal(np.exp(by_name), BASE.action) and np.array_equal(by_name, by_number)


def test_sas7bdat():
    """ReadStat made the file from a Stata file of these rows."""
    log = read_log(Path(__file__).parent.parent / "cases" / "visits.sas7bdat", target="always:drug")
    assert [column.decoded().tolist() for column in log.state] == [[61.5, 0, 47], ["a", "b", "a"]]
    assert log.reward.tolist() == [1.25, 0, -3] and np.exp(log.targets[0].logprob).tolist() == [1, 0, 1]


OWN = pa.table(BASE).drop_columns("state_sex")
for name, cells in {
    "hba1c": pa.array(np.float32([5.6, 5.7, 5.8, 5.7] * 50)),
    "seen": pa.array(pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(ROWS), "h")),
    "born": pa.array(DAYS.date),
    "price": pa.array([Decimal(k % 5) / 10 for k in range(ROWS)]),
    "stay": pa.array(pd.to_timedelta(np.arange(ROWS), "h")),
    "zip": pa.array(["02139", "10001", None, "02140"] * 50),
    "who": pa.array([{"age": k % 90, "name": "x"} for k in range(ROWS)]),
    "scores": pa.array([[k % 3, 1] for k in range(ROWS)]),
}.items():
    OWN = OWN.append_column(name, cells)
RULES = [
    "hba1c >= 5.7",
    "seen >= '2026-1-5'",
    "hour(seen) < 12 and dayofweek(seen) > 0",
    "date_diff('year', born, seen) > 45",
    "price * 3 = 0.3",
    "stay > interval 2 days",
    "coalesce(zip like '02%', false)",
    "who.age > 40",
    "scores[1] > scores[2]",
]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_gives_what_duckdb_gives(tmp_path, rule):
    pq.write_table(OWN, tmp_path / "log.parquet")
    expected = duckdb.from_arrow(OWN).select(f"({rule})::int as x").df().x
    assert 0 < expected.mean() < 1
    for source in OWN, OWN.to_pandas(), tmp_path / "log.parquet":
        assert np.array_equal(chosen(read_log(source, target=f"rule:{rule}")), expected)
    assert np.array_equal(read_log(OWN, target="always:1", among=rule).membership.members, expected)


@pytest.mark.parametrize("rule", RULES[1:4])
def test_a_rule_on_dates_in_a_text_file(tmp_path, rule):
    OWN.select(["action", "reward", "seen", "born"]).to_pandas().to_csv(tmp_path / "log.csv", index=False)
    expected = duckdb.read_csv(str(tmp_path / "log.csv")).select(f"({rule})::int as x").df().x
    assert np.array_equal(chosen(read_log(tmp_path / "log.csv", target=f"rule:{rule}")), expected)


@pytest.mark.parametrize("joiner", "_.")
def test_a_field_of_a_record_is_a_column(joiner):
    rows = [{"label": {"arm": k % 2, "outcome": {"paid": k}, "note": None}, "x": [k, -k]} for k in range(4)]
    column = {"action": "label_arm", "reward": "label_outcome_paid", "state": "x_1"}
    log = read_log(
        pa.Table.from_pylist(rows), target="always:1", column={k: v.replace("_", joiner) for k, v in column.items()}
    )
    assert log.reward.tolist() == [0, 1, 2, 3] and log.state[0].decoded().tolist() == [0, -1, -2, -3]
    assert log.action_values.tolist() == [0, 1, 0, 1]
