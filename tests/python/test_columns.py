"""Awkward arrays and Arrow list columns, which carry their own index."""

import sys

import jagreduce
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT, run

import awkward as ak

ROWS = [[9.0, 9.0], [3.0, None, 1.0], [], None, [None], [2.0, 5.0, None, 4.0, 1.0, 1.0], [7.0]] * 3


def expected(name, rows):
    def one(row):
        present = [value for value in row if value is not None]
        if name in ("sum", "count"):
            return sum(present) if name == "sum" else len(present)
        if not present:
            return None
        if name == "argmin":
            return row.index(min(present))
        return max(present) if name == "max" else sum(present) / len(present)

    return [None if row is None else one(row) for row in rows]


def as_list(column):
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


COLUMNS = {
    "list": pa.array,
    "large list": lambda rows: pa.array(rows, pa.large_list(pa.float32())),
    "list view": lambda rows: pa.array(rows, pa.list_view(pa.float64())),
    "sliced child": lambda rows: pa.ListArray.from_arrays(
        pa.array(rows).offsets,
        pa.array([0.0] * 11 + pa.array(rows).values.to_pylist())[11:],
        mask=pa.array(rows).is_null(),
    ),
    "chunked": lambda rows: pa.chunked_array([rows[:4], [], rows[4:]], pa.list_(pa.float64())),
    "polars": lambda rows: pl.Series("pt", rows),
    "chunked polars": lambda rows: pl.Series("pt", rows[:5]).append(pl.Series("pt", rows[5:])),
    "awkward": ak.Array,
    "awkward from arrow": lambda rows: ak.from_arrow(pa.array(rows)),
    "awkward by starts": lambda rows: ak.from_arrow(pa.array(rows[::-1]))[::-1],
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("part", [slice(None), slice(9, 19), slice(3, 3)])
def test_nulls_slices_and_chunks(kind, part):
    column = COLUMNS[kind](ROWS)[part]
    for name in ("sum", "count", "max", "argmin", "mean"):
        got = getattr(jagreduce, name)(column)
        assert type(got) is type(column) or (
            isinstance(got, pa.Array) and isinstance(column, pa.Array)
        )
        assert as_list(got) == expected(name, ROWS[part])
    assert as_list(jagreduce.max(column, initial=-1)) == [
        None if row is None else max(value for value in [-1, *row] if value is not None)
        for row in ROWS[part]
    ]
    squares = jagreduce.centered_sum_of_squares(column, centres=np.arange(len(column)))
    assert as_list(squares) == [
        None if row is None else sum((value - k) ** 2 for value in row if value is not None)
        for k, row in enumerate(ROWS[part])
    ]


def test_other_kinds_of_list():
    fixed = pa.array([[1, 2], [3, 4], None, [5, 6]], pa.list_(pa.int8(), 2))[1:]
    assert jagreduce.sum(fixed).to_pylist() == [7, None, 11]
    flags = pa.array([[True] * 9, [False, None, True], [False]])[1:]
    assert jagreduce.any(flags).to_pylist() == [True, False]
    assert jagreduce.sum(pa.chunked_array([], pa.list_(pa.uint8()))).type == pa.uint64()
    low, high = jagreduce.minmax(pl.Series("n", [[2, 1], []], pl.List(pl.UInt8)))
    assert (low.to_list(), high.to_list(), low.name, low.dtype) == (
        [1, None],
        [2, None],
        "n",
        pl.UInt8,
    )
    assert jagreduce.sum(ak.Array(np.arange(6).reshape(3, 2))).tolist() == [1, 5, 9]
    assert jagreduce.sum(ak.Array([[], []])).tolist() == [0, 0]
    assert jagreduce.max(ak.Array([[None], []])).tolist() == [None, None]
    jets = ak.Array([[40.0, 20.0], [], [10.0]])
    assert jagreduce.max(jets, where=jets > 15).tolist() == [40, None, None]


@pytest.mark.parametrize("make", [pa.array, pl.Series, ak.Array])
@pytest.mark.parametrize("rows", [[1, 2], [[[1]]], [["text"]], ["text"], [[{"x": 1}]]])
def test_anything_else_is_refused(make, rows):
    with pytest.raises(TypeError, match="lists of numbers"):
        jagreduce.sum(make(rows))


def test_arrow_memory_is_released():
    before = pa.total_allocated_bytes()
    jagreduce.sum(pa.chunked_array([ROWS]))
    jagreduce.sum(pa.array(ROWS))
    assert pa.total_allocated_bytes() == before


def test_the_jets_example(data):
    done = run(sys.executable, ROOT / "examples/jets.py", next(data.glob("*.root")))
    assert done.stdout.endswith("200 collisions: equal to plain Awkward\n")
