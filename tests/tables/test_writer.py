import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from standoff.errors import StandoffError
from standoff.tables import read_table, write_table

SPECIAL_NAMES = [
    "=1+1",
    "+A1",
    "-2+3",
    "@SUM(A1)",
    "'=1+1",
    "'plain",
    '<b>"x"; $(y)',
    "a,b",
    "null",
    "北门",
    "007",
]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_write_table_escapes_formulas_reversibly(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_table(path, {"=name": SPECIAL_NAMES, "x": -np.arange(len(SPECIAL_NAMES)), "y": 0.5})
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter="," if suffix == ".csv" else "\t"))
    assert [row for row in rows if row[0][0] in "=+-@"] == []
    assert rows[2] == ["'+A1", "-1", "0.5"]
    assert read_table(path).get_texts("=name") == SPECIAL_NAMES


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(
    st.lists(st.text("ab1=+-@'\",; \t", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_write_table_round_trip_is_exact(tmp_path_factory, names, number):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, {"name": names, "x": number, "y": 1})
    table = read_table(path)
    assert table.get_texts("name") == names
    assert table.get_numbers("x").tolist() == [number] * len(names)


def test_write_table_special_values_are_pandas_compatible(tmp_path):
    columns = {"a": [1.5, np.nan], "b": [True, False], "c": [None, -2], "d": [np.inf, 1], "e": ["x", 3]}
    write_table(tmp_path / "a.csv", columns)
    assert (tmp_path / "a.csv").read_text() == "a,b,c,d,e\n1.5,true,,inf,x\n,false,-2,1.0,3\n"
    assert pd.read_csv(tmp_path / "a.csv")["b"].dtype == bool


def test_write_table_digits_rounds_floats(tmp_path):
    write_table(tmp_path / "a.csv", {"a": [np.pi, 1234567.89, 0, np.nan, -1 / 3e5], "b": 1}, digits=4)
    values = read_table(tmp_path / "a.csv").get_numbers("a", allow_empty=True)
    np.testing.assert_array_equal(values, [3.142, 1234568, 0, np.nan, -3.333e-6])


def test_write_table_chunks_have_one_header(tmp_path):
    write_table(tmp_path / "a.csv", ({"a": np.arange(n, n + 25_000), "b": "x"} for n in (0, 25_000)))
    assert read_table(tmp_path / "a.csv").get_numbers("a").tolist() == list(range(50_000))


def test_write_table_interrupt_keeps_previous_file(tmp_path):
    def generate_chunks():
        yield {"a": [2]}
        raise KeyboardInterrupt

    write_table(tmp_path / "a.csv", {"a": [1]})
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / "a.csv", generate_chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a\n1\n"]


@pytest.mark.parametrize("name", ["a.xlsx", "dataset.h5", "a.VTU"])
def test_write_table_reserved_suffix_raises(tmp_path, name):
    with pytest.raises(StandoffError, match=r"Name the file \.csv"):
        write_table(tmp_path / name, {"a": [1]})
