"""Flat columns of dataframe libraries, whose nulls are missing values."""

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from conftest import listed

import awkward as ak

COLUMNS = {
    "arrow": pa.array,
    "sliced arrow": lambda rows: pa.array([None] * 11 + rows)[11:],
    "chunked arrow": lambda rows: pa.chunked_array([pa.array(rows)[:1], pa.array(rows)[1:]]),
    "dictionary": lambda rows: pa.array(rows).dictionary_encode(),
    "null in a dictionary": lambda rows: pa.array(rows).dictionary_encode("encode"),
    "runs": lambda rows: pc.run_end_encode(pa.array([None, None, *rows]))[2:],
    "polars": pl.Series,
    "pandas": lambda rows: pd.Series(pd.array(rows)),
    "pandas array": pd.array,
    "pandas index": lambda rows: pd.Index(pd.array(rows)),
    "pandas on arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
    "pandas categories": lambda rows: pd.Series(pd.array(rows)).astype("category"),
    "awkward": ak.Array,
}
BIG = 2**62 + 3  # float64 would round it
ROWS = [None, BIG, 5, None, -8]
OFFSETS = [0, 3, 4, 5]


@pytest.fixture(params=COLUMNS)
def column(request):
    return COLUMNS[request.param]


def test_nulls_are_skipped_and_integers_stay_exact(column):
    sums, is_empty = jagreduce.sum(column(ROWS), offsets=OFFSETS, return_empty=True)
    assert (listed(sums), listed(is_empty)) == ([BIG + 5, 0, -8], [False, True, False])
    assert listed(jagreduce.argmin(column(ROWS), offsets=OFFSETS)) == [2, None, 0]
    assert listed(jagreduce.count(column([0.5, None, 2.0]), parents=[0, 0, 0], length=1)) == [2]


def test_booleans_as_values_and_as_where(column):
    flags = column([True, None, True, True, False])
    assert listed(jagreduce.sum(flags, offsets=OFFSETS)) == [2, 1, 0]
    assert listed(jagreduce.sum(np.arange(1, 6), offsets=OFFSETS, where=flags)) == [4, 4, 0]
    assert listed(jagreduce.sum(column(ROWS), offsets=OFFSETS, where=flags)) == [5, 0, 0]
    bitmap = {"where": np.array([0b0100_1100], np.uint8), "where_bit_offset": 2}
    assert listed(jagreduce.sum(column(ROWS), offsets=OFFSETS, **bitmap)) == [BIG, 0, -8]
    with pytest.raises(ValueError, match="where has length 1, but needs 5"):
        jagreduce.sum(column(ROWS), offsets=OFFSETS, where=[True])


def test_an_index_may_be_a_column_but_has_no_nulls(column):
    assert listed(jagreduce.sum(np.ones(5), offsets=column(OFFSETS))) == [3, 1, 1]
    with pytest.raises(ValueError, match=r"parents\[1\] is null"):
        jagreduce.sum(np.ones(2), parents=column([0, None]), length=1)


def test_nan_is_a_value_and_no_null():
    for make in (pa.array, pl.Series, pd.Series):
        assert listed(jagreduce.count(make([1.0, float("nan")]), offsets=[0, 2])) == [2]


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["1"]),
        pa.array([1], pa.timestamp("s")),
        pl.Series([1], dtype=pl.Int128),
        pd.Series(pd.period_range("2020", periods=1)),
        pd.Series(["1"], dtype=object),
    ],
    ids=range(5),
)
def test_other_types_are_refused(values):
    with pytest.raises(TypeError, match="values"):
        jagreduce.sum(values, offsets=[0, 1])
