"""With an index, a flat column gives a column of its own library, which has nulls and no
identities."""

from math import inf, nan

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import listed, same

import awkward as ak

LIBRARIES = {
    "arrow": pa.array,
    "chunked": lambda rows: pa.chunked_array([rows]),
    "polars": pl.Series,
    "pandas": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
    "awkward": ak.Array,
}
ROWS, OFFSETS = [5, None, 1, None, 7], [0, 3, 4, 4, 5]


@pytest.fixture(params=LIBRARIES)
def column(request):
    return LIBRARIES[request.param]


@pytest.mark.parametrize(
    ("name", "keywords", "expected"),
    [
        ("sum", {}, [6, 0, 0, 7]),
        ("min", {}, [1, None, None, 7]),
        ("max", {"initial": 6}, [6, 6, 6, 7]),
        ("argmin", {}, [2, None, None, 0]),
        ("mean", {}, [3.0, None, None, 7.0]),
        ("median", {}, [3.0, None, None, 7.0]),
        ("sort", {}, [1, 5, None, None, 7]),
        ("argsort", {}, [2, 0, 1, 0, 0]),
        ("cumsum", {}, [5, None, 6, None, 7]),
        ("cummin", {"exclusive": True}, [None, None, 5, None, None]),
        ("cummax", {"where": [False, True, True, True, True]}, [None, None, 1, None, 7]),
        ("cumsum", {"gather": [4, -1, 0, 2, 1]}, [7, None, 12, 1, None]),
        ("softmax", {"where": [True, True, False, True, True]}, [1.0, None, None, None, 1.0]),
        ("min", {"axis": 0}, [5, None, 1]),
    ],
)
def test_results_have_the_library_and_nulls(name, keywords, expected, column):
    values = column(ROWS)
    got = getattr(jagreduce, name)(values, offsets=OFFSETS, **keywords)
    assert isinstance(got, pa.Array if isinstance(values, pa.Array) else type(values))
    assert listed(got) == expected


def test_a_value_in_no_list_has_a_null_result(column):
    assert listed(jagreduce.cumsum(column([1, 2, 3, 4]), offsets=[1, 3])) == [None, 2, 5, None]
    assert listed(jagreduce.argsort(column([2, 1, 3]), lengths=[2])) == [1, 0, None]


def test_further_results_are_columns_too(column):
    values = column(ROWS)
    at, best, is_empty = jagreduce.argmax(
        values, offsets=OFFSETS, return_values=True, return_empty=True
    )
    assert (listed(at), listed(best)) == ([0, None, None, 0], [5, None, None, 7])
    assert listed(is_empty) == [False, True, True, False]
    two = jagreduce.top_k(values, offsets=[0, 3, 5], k=2)
    rows = (
        two.replace({pd.NA: None}).to_numpy().tolist()
        if isinstance(two, pd.DataFrame)
        else listed(two)
    )
    assert rows == [[0, 2], [1, None]]


def test_a_null_result_can_be_broadcast(column):
    least = jagreduce.min(column(ROWS), offsets=OFFSETS)
    assert listed(jagreduce.broadcast(least, offsets=OFFSETS)) == [1, 1, 1, None, 7]
    assert listed(jagreduce.broadcast(least, parents=[0, 1, 3])) == [1, None, 7]


def test_out_is_filled_as_for_an_array():
    out = np.zeros(2)
    assert jagreduce.min(pl.Series([1.0, None]), lengths=[1, 1], out=out) is out
    assert out.tolist() == [1, inf]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("library", ["arrow", "awkward"])
def test_the_extreme_of_nans_alone_is_nan(library, is_nested, dtype):
    lengths = [2, 2, 2, 3000]
    flat = np.array([nan, nan, nan, -inf, inf, nan, *[nan] * 3000], dtype)
    values, index = LIBRARIES[library](flat), {"lengths": lengths}
    if is_nested:
        lists = pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype="i4"), flat)
        values, index = lists if library == "arrow" else ak.unflatten(flat, lengths), {}
    extremes = [nan, -inf, inf, nan]
    for got in (
        jagreduce.min(values, **index),
        jagreduce.max(values, **index),
        *jagreduce.minmax(values, **index),
        jagreduce.argmin(values, return_values=True, **index)[1],
        jagreduce.argmax(values, return_values=True, **index)[1],
    ):
        assert same(listed(got), extremes)
    running = listed(jagreduce.cummax(values, **index))
    assert same(running[1] if is_nested else running[2:4], [nan, -inf])
    assert listed(jagreduce.max(values, initial=0, **index)) == [0, 0, inf, 0]
    assert jagreduce.max(flat, lengths=lengths).tolist() == [-inf, -inf, inf, -inf]


@pytest.mark.parametrize("make", [ak.Array, pa.array, pl.Series])
def test_a_key_of_nans_alone_chooses_nothing(make):
    names, keys = make([["a", "b"], ["c", "d"]]), make([[nan, nan], [nan, -inf]])
    assert listed(jagreduce.max_by(names, keys)) == [None, "d"]
    assert listed(jagreduce.min_by(names, keys)) == [None, "d"]
    assert listed(jagreduce.max_by(names, keys, nan="propagate")) == ["a", "c"]
