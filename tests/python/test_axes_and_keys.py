"""Names of axes, min_by and max_by along any axis, counts of anything, and whole flat columns."""

import inspect
import pickle
import pydoc
import typing

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import listed

import awkward as ak

MAKERS = [ak.Array, pa.array, pl.Series]
JETS = [[{"pt": 3, "name": "a"}, {"pt": 9, "name": None}], [], None, [{"pt": 5, "name": "c"}]]


def test_an_axis_by_its_name():
    hits = ak.with_named_axis(ak.Array([[[1, 2], [3]], []]), ("event", "track", "hit"))
    got = jagreduce.sum(hits, axis="track")
    assert (got.tolist(), got.named_axis) == ([[4, 2], []], {"event": 0, "hit": 1})
    assert jagreduce.cumsum(hits, axis="hit").named_axis == hits.named_axis
    assert jagreduce.max_by(hits, -hits, axis="track").named_axis == {"event": 0, "hit": 1}
    with pytest.raises(ValueError, match=r"no axis named 'jet'; its named axes are \['event'"):
        jagreduce.sum(hits, axis="jet")
    with pytest.raises(TypeError, match="axis must be an integer, not 'hit'"):
        jagreduce.sum(pa.array([[1]]), axis="hit")


@pytest.mark.parametrize("make", MAKERS)
def test_the_best_element_by_a_field_along_any_axis(make):
    jets, (soft, hard), (other,) = make(JETS), JETS[0], JETS[3]
    assert listed(jagreduce.max_by(jets, "pt")) == [hard, None, None, other]
    assert listed(jagreduce.min_by(jets, "pt", keepdims=True)) == [[soft], [None], None, [other]]
    assert listed(jagreduce.max_by(jets, "pt", axis=0)) == [other, hard]
    assert listed(jagreduce.min_by(jets, "pt", axis=None, keepdims=True)) == [[soft]]
    with pytest.raises(TypeError, match=r"values has no field 'pT'.*pt"):
        jagreduce.max_by(jets, "pT")


@pytest.mark.parametrize("make", MAKERS)
def test_strings_and_records_with_strings_are_counted(make):
    assert listed(jagreduce.count(make([["a", None, ""], [], None]))) == [2, 0, None]
    assert listed(jagreduce.count(make([["a", None], ["b", "c"]]), axis=0)) == [2, 1]
    assert listed(jagreduce.count(make(["a", None, "b"]), offsets=[0, 2, 3])) == [1, 1]
    assert listed(jagreduce.count(make(JETS)))[:3] == [
        {"pt": 2, "name": 1},
        {"pt": 0, "name": 0},
        None,
    ]


def test_four_vectors_are_counted_whole():
    vector = pytest.importorskip("vector")
    muons = vector.Array([[{"pt": 1.0, "eta": 0.0, "phi": 0.0, "mass": 0.1}] * 2, []])
    assert jagreduce.count(muons).tolist() == [2, 0]
    assert jagreduce.count(ak.pad_none(muons, 3)).tolist() == [2, 0]


@pytest.mark.parametrize("make", [*MAKERS, lambda values: pd.Series(values, dtype="Int64")])
def test_all_of_a_flat_column(make):
    column = make([4, None, 9, 1])
    one = getattr(got := jagreduce.sum(column, axis=None), "as_py", lambda: got)()
    assert one == 14
    assert listed(jagreduce.sort(column, axis=None)) == [1, 4, 9, None]
    assert listed(jagreduce.top_k(column, axis=None, k=2)) == [2, 0]
    with pytest.raises(TypeError, match="give an index, or axis=None"):
        jagreduce.sum(column)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_expressions_in_groups(engine):
    frame = pl.LazyFrame(
        {"shop": ["a", "b", "a"], "price": [4, 1, 9], "sales": [[1, 2], [3], [None, 5]]}
    )
    query = frame.group_by("shop", maintain_order=True).agg(
        total=jagreduce.sum(pl.col("sales")).sum(),
        each=jagreduce.max(pl.col("sales")),
        across=jagreduce.sum(pl.col("sales"), axis=0),
        middle=jagreduce.median(pl.col("price"), axis=None),
        quartiles=jagreduce.quantile(pl.col("sales"), q=[0, 1]).first(),
    )
    got = query.collect(engine=engine)
    assert got.schema == query.collect_schema()
    assert got.rows() == [("a", 8, [2, 5], [1, 7], 6.5, [1, 2]), ("b", 3, [3], [3], 1, [3, 3])]


def test_an_expression_states_its_type_without_rows():
    schema = {"x": pl.List(pl.UInt8), "t": pl.List(pl.Datetime("ms", "UTC"))}
    x = pl.col("x")
    query = pl.LazyFrame(schema=schema).select(
        a=jagreduce.sum(x),
        b=jagreduce.sort(x),
        c=jagreduce.top_k(x, k=2),
        d=jagreduce.max_by(pl.col("t"), x),
    )
    assert query.collect_schema().dtypes() == [
        pl.UInt64,
        pl.List(pl.UInt8),
        pl.Array(pl.Int64, 2),
        schema["t"].inner,
    ]


def test_an_expression_of_a_field_whose_name_is_any_text():
    name = "jagreduce 1 ' \n é"
    frame = pl.DataFrame({"x": [[{name: 1}, {name: 2}]]})
    assert frame.select(jagreduce.max_by(pl.col("x"), name)).item() == {name: 2}


@pytest.mark.parametrize("name", ["sum", "top_k", "max_by", "broadcast"])
def test_a_function_is_still_like_one_of_pythons(name):
    function = getattr(jagreduce, name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert (function.__name__, inspect.isroutine(function)) == (name, True)
    assert inspect.signature(function).parameters["threads"].default is None
    assert typing.get_type_hints(function)["threads"] == int | None
    assert (
        "threads: The most" in pydoc.render_doc(function) or "threads, stream" in function.__doc__
    )
    with pytest.raises(TypeError, match=rf"{name}\(\) got an unexpected keyword argument 'ofsets'"):
        function(np.ones(1), ofsets=np.arange(2))


def test_a_name_keeps_its_axis_where_the_call_adds_one():
    jets = ak.with_named_axis(ak.Array([[1, 3]]), {"event": -2, "jet": -1})
    assert jagreduce.quantile(jets, q=[0, 1], keepdims=True).named_axis == {"event": 0, "jet": 1}


def test_a_condition_for_each_record_of_lists():
    got = jagreduce.sum(ak.Array([{"x": [1, 2]}, {"x": [3]}]), where=ak.Array([True, False]))
    assert got.x.tolist() == [3, None]


def test_the_best_category_across_chunks_has_each_category_once():
    chunks = [
        pa.ListArray.from_arrays([0, 2], pa.array(own).dictionary_encode())
        for own in (["a", "b"], ["c", "a"])
    ]
    got = jagreduce.max_by(pa.chunked_array(chunks), pa.chunked_array([[[1, 0]], [[3, 2]]]), axis=0)
    assert (got.type, got.to_pandas().tolist()) == (chunks[0].type.value_type, ["c", "a"])
    names = pl.Series([["a", "b"]], dtype=pl.List(pl.Enum(["b", "a"])))
    both = pl.concat([names, names.list.reverse()], rechunk=False)
    got = jagreduce.max_by(both, pl.Series([[1, 0], [3, 2]]), axis=0)
    assert (got.dtype, got.to_list()) == (names.dtype.inner, ["b", "a"])


@pytest.mark.parametrize("axis", [0, -2])
@pytest.mark.parametrize("make", [*MAKERS, pa.Table.from_pylist, pl.DataFrame, pd.DataFrame])
def test_records_of_lists_give_one_record_across_them(make, axis):
    got = jagreduce.sum(make([{"x": [1, 2]}, {"x": [3]}]), axis=axis)
    assert list(got.as_py()["x"] if isinstance(got, pa.Scalar) else got["x"]) == [4, 2]
