"""Every kind of source, and files as people save them, give the same log."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reweigh.errors import InputError
from reweigh.logs import read_log
from reweigh.tables import limits

FRAME = pd.DataFrame(
    {
        "episode": [1, 1, 2],
        "step": [0, 1, 0],
        "state": [5, 7, 5],
        "action": ["None", "NA", "NA"],
        "reward": [1.5, -2.0, 1234.25],
        "behavior_prob": [0.5, 0.25, 1.0],
        "target_prob": [0.125, 1.0, 0.5],
    }
)
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = CSV.replace(",", ";").replace(".", ",")
JSON_LINES = FRAME.to_json(orient="records", lines=True)


def check(log):
    assert log.layout.lengths.tolist() == [2, 1]
    assert log.state[0].labels.tolist() == [5, 7]
    assert log.state[0].values.tolist() == [0, 1, 0]
    assert log.action[0].decoded().tolist() == ["None", "NA", "NA"]
    assert log.reward.tolist() == [1.5, -2.0, 1234.25]
    assert log.behavior_logprob == pytest.approx(np.log([0.5, 0.25, 1]))
    assert log.targets[0].logprob == pytest.approx(np.log([0.125, 1, 0.5]))
    assert log.censoring.truncated is None


def saved(folder, text, name="log.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


SAME = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1234,25", "1.234,25"),
    "spaced thousands": EUROPEAN.replace("1234,25", "1\u00a0234,25"),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "headers as words": " Episode ,STEP,State,Action,Reward,Behaviour Prob,targetProb\n" + BODY,
    "title": "Trial 3, spring\n\n" + EUROPEAN,
    "group names": ",,State,Action,,,\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n,,,,,,\n  \n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace(",", " , "),
    "whole numbers with points": CSV.replace("1,1,7,", "1.0,1.0,7.0,"),
    "percent and minus signs": CSV.replace("0.125", "12.5%").replace("-2", "−2"),
    "comment character": "note," + CSV.replace("\n", "\n#x,").removesuffix("#x,"),
    "quotes": FRAME.assign(note="a\n").to_csv(quoting=csv.QUOTE_ALL),
    "mixed line ends": HEADER + "\n" + BODY.replace("\n", "\r\n"),
    "a list among tabs": FRAME.assign(embedding=str(list(range(12)))).to_csv(sep="\t", index=False),
    "rows that end with a separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "unnamed index": FRAME.to_csv(),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_delimited_text(tmp_path, text):
    check(read_log(saved(tmp_path, text)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.tsv.gz", gzip.compress(SAME["tabs"].encode(), mtime=0)),
        ("log.jsonl", JSON_LINES),
        ("log.jsonl.gz", gzip.compress(JSON_LINES.encode(), mtime=0)),
        ("log.jsonl", "\ufeff" + JSON_LINES.replace(":1.5", ':"1.5"').replace("\n", "\n\n")),
    ],
    ids=["tsv.gz", "jsonl", "jsonl.gz", "jsonl of mixed types"],
)
def test_other_text_files(tmp_path, name, content):
    check(read_log(saved(tmp_path, content, name)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "words", [("été", "à"), ("Größe", "Maß"), ("œuf", "5 €"), ("“x”", "–")], ids=["fr", "de", "oe", "marks"]
)
def test_short_files_in_other_encodings(tmp_path, encoding, words):
    text = "action;reward;target_prob\n{};1;1\n{};2;1\n".format(*words)
    assert read_log(saved(tmp_path, text.encode(encoding))).action[0].decoded().tolist() == list(words)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["#REF!"] * 7, "row 3: it holds only errors"),
        ([2**60 + 1, *FRAME.iloc[2, 1:]], "'episode', row 3: .* has rounded"),
    ],
)
def test_what_a_workbook_has_lost_is_refused(tmp_path, row, words):
    book = openpyxl.Workbook()
    for cells in [list(FRAME.columns), FRAME.iloc[0].tolist(), row, FRAME.iloc[1].tolist()]:
        book.active.append(cells)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match=words):
        read_log(tmp_path / "log.xlsx")


def test_a_file_name_is_no_pattern_and_no_query(tmp_path):
    saved(tmp_path, "wrong", "log1x';--.csv")
    check(read_log(saved(tmp_path, CSV, "log[1]*';--.csv")))


def test_workbook_with_notes_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], list(FRAME.columns), *FRAME.to_numpy().tolist()]:
        sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    check(read_log(tmp_path / "log.xlsx"))
    sheet["E5"] = None
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match="sheet 'data', column 'reward', row 5: the cell is blank"):
        read_log(tmp_path / "log.xlsx")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match="both have the columns"):
        read_log(tmp_path / "log.xlsx")


def test_parquet_file_and_partitioned_folder(tmp_path):
    FRAME.to_parquet(tmp_path / "log.parquet")
    check(read_log(tmp_path / "log.parquet"))
    pq.write_to_dataset(pa.table(FRAME), tmp_path / "parts", partition_cols=["episode"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    check(read_log(tmp_path / "parts"))


def test_a_folder_names_the_file_of_a_bad_row(tmp_path):
    FRAME[:2].to_parquet(tmp_path / "a.parquet")
    FRAME[2:].assign(reward=np.inf).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"column 'reward', row 1 of b\.parquet: inf"):
        read_log(tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.set_index(["episode", "step"]),
        pa.concat_tables([pa.table(FRAME[:1]), pa.table(FRAME[1:])]),
    ],
    ids=["numpy", "nullable", "arrow", "object", "category", "index", "table"],
)
def test_frames(source):
    check(read_log(source))


def test_a_sorted_frame_is_shared_and_left_alone():
    frame = FRAME.assign(state=[0, 1, 0], action=[1, 0, 1])
    before = frame.copy()
    log = read_log(frame)
    shared = {"reward": log.reward, "state": log.state[0].values, "action": log.action[0].values}
    for name, values in shared.items():
        assert np.shares_memory(values, frame[name].to_numpy())
        assert not values.flags.writeable
    pd.testing.assert_frame_equal(frame, before)


def test_lists_and_records_become_columns(tmp_path):
    rows = [{"state": {"at": [i, 0.5], "room": "ab"[i]}, "action": i, "reward": 1, "target_prob": 1} for i in (0, 1)]
    log = read_log(saved(tmp_path, "\n".join(map(json.dumps, rows)), "log.jsonl"))
    assert {column.name: column.decoded().tolist() for column in log.state} == {
        "state_at_0": [0, 1],
        "state_at_1": [0.5, 0.5],
        "state_room": ["a", "b"],
    }
    log = read_log(FRAME.assign(state=list(np.arange(6.0).reshape(3, 2))))
    assert [column.values.tolist() for column in log.state] == [[0, 2, 4], [1, 3, 5]]
    with pytest.raises(InputError, match=r"row 2 .* has 1 items"):
        read_log(FRAME.assign(state=[[1, 2], [3, 4], [5]]))


LONG = "action,reward,target_prob\n" + "a,1,0.5\n" * 30_000
REFUSED = {
    "no bytes": ("log.csv", "", "empty"),
    "blank lines": ("log.csv", "\n\n", "empty"),
    "only a header": ("log.csv", HEADER, "empty"),
    "no known encoding": ("log.csv", CSV.encode().replace(b"None", b"\x81\x8d"), "UTF-8"),
    "open quote in the last cell": ("log.csv", LONG + 'a,1,"0.5\na,1,0.5\n', "unclosed quote"),
    "long last row": ("log.csv", CSV + "3,0,5,NA,1,5,0.5,0.5\n", "row 5: the row has more cells"),
    "short row": ("log.csv", CSV + "3,0,5,NA,0.5,0.5\n", "row 5: the row has fewer cells"),
    "late long row": ("log.csv", LONG + "a,1,0,5\n", "row 30002: the row has more cells"),
    "late open quote": ("log.csv", LONG + '"a,1,0.5\na,1,0.5\n', "unclosed quote"),
    "open quote after a blank": ("log.csv", LONG + ',"1,0.5\na,1,0.5\n', "unclosed quote"),
    "other names": ("log.csv", ",item,click\n0,1,2\n", "Its columns are: 'item', 'click'"),
    "early open quote": ("log.csv", CSV.replace("None", '"None'), "unclosed quote"),
    "data above the header": ("log.csv", BODY + CSV, "row 1: this looks like data"),
    "totals": (
        "log.csv",
        "note," + CSV.replace("\n", "\n,")[:-1] + "Total,,,,,,,\n",
        "row 5: the cell is blank",
    ),
    "rows as numbered": (
        "log.csv",
        f'Title\n\n{HEADER}\n1,0,5,"two\n\nlines",1,1,1\n\n,,,,,,\n1,1,5,a,x,1,1\n',
        "column 'reward', row 7: 'x' is not a number",
    ),
    "comma or thousands": ("log.csv", 'action,reward,target_prob\na,"1,234",0.5\n', "'1,234' is ambiguous"),
    "point or thousands": ("log.csv", "action;reward;target_prob\na;1.234;0,5\n", "'1.234' is ambiguous"),
    "two marks": ("log.csv", EUROPEAN.replace("1,5", "1.5"), "row 2: '1.5' has another decimal mark"),
    "broken JSON": ("log.jsonl", JSON_LINES + "\n{oops\n", "line 5: this is not one JSON object"),
    "JSON null": ("log.jsonl", "\n" + JSON_LINES.replace("-2.0", "null"), "column 'reward', line 3"),
    "cut gzip": ("log.csv.gz", gzip.compress(LONG.encode(), mtime=0)[:-40], "gzip"),
    "not parquet": ("log.parquet", CSV, "can't be read as parquet"),
    "not a workbook": ("log.xlsx", CSV, "can't be read as a workbook"),
    "pickle": ("log.pkl", CSV, "Save it as CSV"),
}


@pytest.mark.parametrize(("name", "content", "words"), REFUSED.values(), ids=REFUSED)
def test_refused_files(tmp_path, name, content, words):
    with pytest.raises(InputError) as refusal:
        read_log(saved(tmp_path, content, name))
    assert name in str(refusal.value)
    assert words in str(refusal.value).replace(str(tmp_path), "")


def test_a_missing_file_names_its_neighbour(tmp_path):
    saved(tmp_path, CSV)
    with pytest.raises(InputError, match=r"Did you mean 'log\.csv'"):
        read_log(tmp_path / "logs.csv")


@pytest.mark.parametrize("limit", ["ROWS", "STATE_COLUMNS", "ACTIONS", "TARGET_CELLS"])
def test_limits(tmp_path, monkeypatch, limit):
    FRAME.to_parquet(tmp_path / "log.parquet")
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=1))
    table = pd.DataFrame({"action": ["NA", "None"], "prob": 0.5})
    with pytest.raises(InputError, match="over the limit of 1"):
        read_log(tmp_path / "log.parquet", column={"state": "state,step"}, target=table)


def test_only_the_needed_libraries_are_imported(tmp_path: Path):
    FRAME.to_parquet(tmp_path / "log.parquet")
    saved(tmp_path, EUROPEAN)
    script = """
import sys

assert not {"numpy", "pyarrow"} & set(sys.modules)
from reweigh.logs import read_log
read_log("log.parquet")
assert "duckdb" not in sys.modules
read_log("log.csv")
assert not {"pandas", "minari", "python_calamine", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
