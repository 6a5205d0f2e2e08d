"""One log, in every format and with every column type that is read, gives one answer."""

import json

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import reweigh

ROWS = 240
RNG = np.random.default_rng(0)
Z = RNG.normal(size=ROWS)
ACTION = (RNG.random(ROWS) < 1 / (1 + np.exp(-Z))) * 1
# Quarters are exact in every type, single precision and decimals included.
LOG = pd.DataFrame(
    {
        "episode": np.arange(ROWS) // 2,
        "step": np.arange(ROWS) % 2,
        "state_day": np.rint(15_000 + 900 * Z).astype(int),
        "state_price": np.rint(8000 + 900 * RNG.normal(size=ROWS)) / 4,
        "state_wait": RNG.integers(80_000, size=ROWS),
        "action": ACTION,
        "reward": np.rint(4 * (ACTION + Z + RNG.normal(size=ROWS))) / 4,
    }
)


def cast(*types):
    def convert(column):
        cells = pa.array(column)
        for kind in types:
            cells = cells.cast(kind)
        return cells

    return convert


def written(form):
    return lambda column: pa.array(column.map(form))


def day(number):
    return pd.Timestamp(number, unit="D")


WHOLE = [cast(), cast(pa.int32()), cast(pa.uint32()), cast(pa.float64()), cast(pa.decimal128(38, 0))]
FRACTIONS = [cast(), cast(pa.float32()), cast(pa.decimal128(12, 2)), cast(pa.string()), written("${:,.2f}".format)]
DATE = pa.int32(), pa.date32()
TYPES = {
    "episode": [*WHOLE, cast(pa.string())],
    "step": WHOLE,
    "state_day": [
        *WHOLE,
        cast(*DATE),
        cast(*DATE, pa.date64()),
        cast(*DATE, pa.timestamp("ms")),
        cast(*DATE, pa.timestamp("ns", "UTC")),
        written(lambda number: f"{day(number):%d.%m.%Y}"),
    ],
    "state_price": [*FRACTIONS, written("{} kg".format)],
    "state_wait": [
        *WHOLE,
        cast(pa.duration("s")),
        cast(pa.duration("s"), pa.duration("ns")),
        cast(pa.int32(), pa.time32("s")),
    ],
    "action": [*WHOLE, cast(pa.int8()), cast(pa.bool_()), lambda column: pa.array(column).dictionary_encode()],
    "reward": FRACTIONS,
}


def as_text(table):
    return table.to_pandas().astype(str)


def compressed(codec):
    def write(table, path):
        with pa.CompressedOutputStream(path, codec) as file:
            file.write(as_text(table).to_csv(index=False).encode())

    return write


def json_lines(table, path):
    path.write_text("\n".join(json.dumps(row, default=str) for row in table.to_pylist()))


def folder(table, path):
    path.mkdir()
    for part in range(12):
        pq.write_table(table[20 * part : 20 * part + 20], path / f"part.{part}.parquet")


def without_decimals(table):
    return table.to_pandas().astype({each.name: float for each in table.schema if pa.types.is_decimal(each.type)})


def statistical(write):
    """These formats have numbers and text, and store a date as a number with a format."""

    def with_their_types(table, path):
        frame = without_decimals(table)
        kept = {name: kind.kind in "iuf" or pa.types.is_date32(table[name].type) for name, kind in frame.dtypes.items()}
        write(
            pd.DataFrame({name: frame[name] if plain else frame[name].astype(str) for name, plain in kept.items()}),
            str(path),
        )

    return with_their_types


def hdf5(table, path):
    with h5py.File(path, "w") as file:
        for name, column in without_decimals(table).items():
            file[name] = column if column.dtype.kind in "iufb" else column.astype(str).to_numpy("S")


FORMATS = {
    "csv": lambda table, path: as_text(table).to_csv(path, index=False),
    "tsv": lambda table, path: as_text(table).to_csv(path, sep="\t", index=False),
    "dat": lambda table, path: as_text(table).to_csv(path, sep=" ", index=False),
    "csv.gz": compressed("gzip"),
    "csv.bz2": compressed("bz2"),
    "csv.zst": compressed("zstd"),
    "csv.lz4": compressed("lz4"),
    "jsonl": json_lines,
    "parquet": pq.write_table,
    "folder": folder,
    "feather": pyarrow.feather.write_feather,
    "xlsx": lambda table, path: as_text(table).to_excel(path, index=False),
    "dta": statistical(pyreadstat.write_dta),
    "sav": statistical(pyreadstat.write_sav),
    "xpt": statistical(pyreadstat.write_xport),
    "h5": hdf5,
}
FRAMES = {"arrow": lambda table: table, "pandas": lambda table: table.to_pandas(), "polars": pl.from_arrow}


def answer(source):
    result = reweigh.evaluate(source, target="rule:step = 0")
    return result.value, result.lower, result.upper


@pytest.fixture(scope="module")
def expected():
    return answer(LOG)


@pytest.mark.parametrize("form", [*FORMATS, *FRAMES])
@settings(max_examples=6, phases=[Phase.generate], deadline=None, derandomize=True, database=None)
@given(types=st.fixed_dictionaries({name: st.sampled_from(each) for name, each in TYPES.items()}))
def test_one_answer(tmp_path_factory, expected, form, types):
    table = pa.table({name: convert(LOG[name]) for name, convert in types.items()})
    if form in FRAMES:
        source = FRAMES[form](table)
    else:
        FORMATS[form](table, source := tmp_path_factory.mktemp("log") / f"log.{form}")
    assert answer(source) == pytest.approx(expected, rel=1e-6)
