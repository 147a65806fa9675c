"""Awkward arrays and Arrow list columns, which carry their own index."""

import ctypes
import sys
import tracemalloc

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
    "arrow from awkward": lambda rows: ak.to_arrow(ak.Array(rows)),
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
@pytest.mark.parametrize("rows", [[1, 2], [[["text"]]], [["text"]], ["text"], [{"x": 1}]])
def test_anything_else_is_refused(make, rows):
    with pytest.raises(TypeError, match="lists of numbers"):
        jagreduce.sum(make(rows))


def test_lists_of_nothing_and_of_encoded_numbers():
    for rows in ([[], None, []], [[None], None, []]):
        for make in (pa.array, pl.Series, lambda rows: ak.to_arrow(ak.Array(rows))):
            assert as_list(jagreduce.count(make(rows))) == [0, None, 0]
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([5, -3, 0, None], pa.int8()))
    assert jagreduce.sum(pa.ListArray.from_arrays([0, 2, 4], flags)).to_pylist() == [2, 0]
    encoded = pa.array([7, None, 7, 9]).dictionary_encode()
    assert jagreduce.sum(pa.ListArray.from_arrays([0, 3, 4], encoded)).to_pylist() == [14, 9]


def test_an_unknown_extension_type_is_not_read_as_its_storage():
    inner = pa.ExtensionArray.from_storage(pa.opaque(pa.int64(), "fixed", "x"), pa.array([1]))
    outer = pa.ExtensionArray.from_storage(
        pa.opaque(pa.list_(pa.int64()), "ranges", "x"), pa.array([[1]])
    )
    for column in (pa.ListArray.from_arrays([0, 1], inner), outer):
        with pytest.raises(TypeError, match=r"lists of numbers, .*not .*arrow.opaque"):
            jagreduce.sum(column)
    with pytest.raises(TypeError, match=r"flat column of numbers, not .*opaque"):
        jagreduce.sum(inner, offsets=[0, 1])


@pytest.mark.parametrize("rows", [[[1.0, 40], [], [50]], [[1.0, None, 40], None, [50]]])
def test_where_on_an_awkward_array_from_arrow(rows):
    array = ak.from_arrow(pa.array(rows))
    expected = [None if row is None else sum(x for x in row if x and x > 30) for row in rows]
    assert jagreduce.sum(array, where=array > 30).tolist() == expected
    assert jagreduce.sum(array[1:], where=array[1:] > 30).tolist() == expected[1:]


@pytest.mark.parametrize("make", [pa.array, pl.Series, ak.Array])
def test_a_null_centre_is_only_for_a_list_without_values(make):
    column = make([[1.0, 3.0], [], None])
    squares = jagreduce.centered_sum_of_squares(column, centres=jagreduce.mean(column))
    assert as_list(squares) == [2, 0, None]
    with pytest.raises(ValueError, match="centres is null for a list that has values"):
        jagreduce.centered_sum_of_squares(column, centres=make([None, 1.0, 1.0]))


def large_columns():
    size = 1 << 22
    offsets, some = np.arange(0, size + 1, 4), np.arange(size) % 7 == 0
    flags = pa.array(np.ones(size, bool), mask=some)
    optional = ak.mask(np.ones(size), ~some).layout

    def lists_of(content):
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))

    return {
        "arrow booleans": pa.LargeListArray.from_arrays(offsets, flags),
        "arrow list view": pa.LargeListViewArray.from_arrays(offsets[:-1], np.diff(offsets), flags),
        "awkward bytes": lists_of(optional),
        "awkward index": lists_of(optional.to_IndexedOptionArray64()),
        "awkward bits": ak.from_arrow(pa.LargeListArray.from_arrays(offsets, flags)),
        "awkward strided": lists_of(ak.contents.NumpyArray(np.ones(2 * size)[::2])),
    }


def test_a_slice_allocates_nothing_in_proportion_to_the_buffer_beneath():
    for name, column in large_columns().items():
        whole = as_list(jagreduce.sum(column)[500_001:500_011])
        parts = [column[500_001:500_011]]
        if isinstance(column, ak.Array):
            parts.append(column[np.arange(500_001, 500_011)])
        for part in parts:
            tracemalloc.start()
            got = jagreduce.sum(part)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert (as_list(got), peak < 200_000) == (whole, True), name


def test_a_stream_is_read_without_the_gil(tmp_path):
    (tmp_path / "next.c").write_text("""
        int PyGILState_Check(void);
        int get_next(void* stream, void* array) { return PyGILState_Check(); }
    """)
    run("cc", "-shared", "-fPIC", "next.c", "-o", "next.so", cwd=tmp_path)
    get_next = ctypes.CDLL(str(tmp_path / "next.so")).get_next
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    class FailsUnderTheGil:
        def __arrow_c_stream__(self):
            capsule = pa.chunked_array([[[1, 2]]]).__arrow_c_stream__()
            stream = (ctypes.c_void_p * 2).from_address(pointer_of(capsule, b"arrow_array_stream"))
            stream[1] = ctypes.cast(get_next, ctypes.c_void_p).value
            return capsule

    assert jagreduce.sum(FailsUnderTheGil()).to_pylist() == []


def test_a_stream_of_another_type_is_refused_unread():
    schema, read = pa.schema([("x", pa.list_(pa.string()))]), []

    def batches():
        read.append(True)
        yield pa.record_batch([pa.array([["text"]])], schema=schema)

    with pytest.raises(TypeError, match="lists of numbers"):
        jagreduce.sum(pa.RecordBatchReader.from_batches(schema, batches()))
    assert not read


def test_arrow_memory_is_released():
    before = pa.total_allocated_bytes()
    jagreduce.sum(pa.chunked_array([ROWS]))
    jagreduce.sum(pa.array(ROWS))
    assert pa.total_allocated_bytes() == before


def test_the_jets_example(data):
    done = run(sys.executable, ROOT / "examples/jets.py", next(data.glob("*.root")))
    assert done.stdout.endswith("200 collisions: equal to plain Awkward\n")
