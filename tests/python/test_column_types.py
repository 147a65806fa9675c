"""Columns of records, times and decimals, each list's best element, and Polars expressions."""

import itertools
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import listed
from test_nested import as_python

import awkward as ak

JETS = [
    [{"pt": 30.0, "n": 2}, {"pt": 50.0, "n": 1}, {"pt": 50.0, "n": 7}],
    [],
    None,
    [None, {"pt": None, "n": 4}, {"pt": 20.0, "n": 3}],
]
MAKERS = [ak.Array, pa.array, pl.Series]


def field(name):
    return [jets and [jet and jet[name] for jet in jets] for jets in JETS]


def plain(result):
    return result.tolist() if isinstance(result, ak.Array | ak.Record) else as_python(result)


@pytest.mark.parametrize("make", MAKERS)
def test_records_are_reduced_field_by_field(make):
    sums = [{"pt": 130, "n": 10}, {"pt": 0, "n": 0}, None, {"pt": 20, "n": 7}]
    assert plain(jagreduce.sum(make(JETS))) == sums
    assert plain(jagreduce.sum(make(JETS)[3:])) == sums[3:]
    assert plain(jagreduce.max(make(JETS), axis=None)) == {"pt": 50, "n": 7}
    assert plain(jagreduce.count(make(JETS), axis=0)) == [
        {"pt": 1, "n": 1},
        {"pt": 1, "n": 2},
        {"pt": 2, "n": 2},
    ]
    weighted = jagreduce.sum(make(JETS), weights=make(field("n")))
    assert plain(weighted)[::3] == [{"pt": 460, "n": 54}, {"pt": 60, "n": 25}]


@pytest.mark.parametrize("make", MAKERS)
def test_records_of_lists(make):
    column = make([{"a": [1, 2], "b": {"c": [[3], [4, 5]]}}, {"a": [], "b": {"c": []}}])
    assert plain(jagreduce.sum(column)) == [{"a": 3, "b": {"c": [3, 9]}}, {"a": 0, "b": {"c": []}}]
    with pytest.raises(TypeError, match="lists of numbers"):
        jagreduce.sum(make([[{"pt": 1.0, "name": "jet"}]]))


@pytest.mark.parametrize("make", MAKERS)
def test_the_best_element_of_each_list(make):
    jets, pt = make(JETS), make(field("pt"))
    assert plain(jagreduce.max_by(jets, pt)) == [JETS[0][1], None, None, JETS[3][2]]
    assert plain(jagreduce.min_by(jets[:1], pt[:1])) == [JETS[0][0]]
    assert plain(jagreduce.min_by(jets[1:], make(field("n"))[1:])) == [None, None, JETS[3][2]]
    keep = make([[True, False, True], [], None, [True, True, False]])
    assert plain(jagreduce.max_by(jets, pt, where=keep)) == [JETS[0][2], None, None, None]
    names = make([[["a", "b"], []], [["c"]]])
    assert plain(jagreduce.max_by(names, make([[[1, 2], []], [[0]]]))) == [["b", None], ["c"]]
    with pytest.raises(ValueError, match="list 1 has 0 values in values, but 1 in key"):
        jagreduce.max_by(jets, make([[1, 2, 3], [4], [], [5, 6, 7]]))


TIMES = {
    pa.timestamp("ms"): [datetime(2015, 6, day) for day in (3, 1, 8)],
    pa.date32(): [date(1969, 6, day) for day in (3, 1, 8)],
    pa.date64(): [date(2015, 6, day) for day in (3, 1, 8)],
    pa.time32("s"): [time(hour) for hour in (3, 1, 8)],
    pa.time64("ns"): [time(hour) for hour in (3, 1, 8)],
    pa.duration("us"): [timedelta(days) for days in (3, -1, 8)],
    pa.decimal32(5, 2): [Decimal(text) for text in ("3.25", "-1.50", "8.00")],
    pa.decimal128(20, 2): [Decimal(text) for text in ("3.25", "-1.50", "8.00")],
    pa.decimal256(50, 2): [Decimal(text) for text in ("3.25", "-1.50", "8.00")],
}


@pytest.mark.parametrize("kind", TIMES, ids=str)
def test_extremes_keep_their_type(kind):
    middle, least, most = TIMES[kind]
    column = pa.array([[least], [middle, None, least, most], [], None], pa.list_(kind))[1:]
    low, high = jagreduce.minmax(column)
    assert (low.type, low.to_pylist(), high[0].as_py()) == (kind, [least, None, None], most)
    assert jagreduce.argmax(column).to_pylist() == [3, None, None]
    assert jagreduce.count(column).to_pylist() == [3, 0, None]
    with pytest.raises(TypeError, match=r"values holds \w+s, for which there are only min, max"):
        jagreduce.prod(column)


def test_sums_and_means_of_times():
    zoned = pa.list_(pa.timestamp("s", "Europe/Zurich"))
    assert jagreduce.mean(pa.array([[10, 20], []], zoned)) == pa.array([15, None], zoned.value_type)
    with pytest.raises(TypeError, match="holds timestamps"):
        jagreduce.sum(pa.array([[10, 20]], zoned))
    waits = pl.Series("wait", [[timedelta(1), timedelta(2)], []])
    assert jagreduce.sum(waits).to_list() == [timedelta(3), timedelta(0)]
    assert jagreduce.mean(waits).to_list() == [timedelta(1.5), None]
    with pytest.raises(OverflowError, match="a sum of durations does not fit 64 bits"):
        jagreduce.sum(pa.array([[2**62, 2**62]], pa.list_(pa.duration("ns"))))
    days = np.array(["2015-06-03", "NaT", "2015-06-01"], "M8[D]")
    first = jagreduce.min(ak.unflatten(days, [3, 0]))
    assert (str(first.type), first.tolist()) == ("2 * ?datetime64[D]", [date(2015, 6, 1), None])


def test_the_mean_of_equal_timestamps_is_that_timestamp():
    nanoseconds = 1_433_116_800_123_456_789
    column = pa.array([[nanoseconds] * 3, [nanoseconds, nanoseconds + 2]])
    got = jagreduce.mean(column.cast(pa.list_(pa.timestamp("ns"))))
    assert got.cast(pa.int64()).to_pylist() == [nanoseconds, nanoseconds + 1]


def test_decimals_are_summed_exactly_or_refused():
    prices = pa.array([[Decimal("0.10"), Decimal("0.20"), None], []])
    assert jagreduce.sum(prices).to_pylist() == [Decimal("0.30"), 0]
    assert jagreduce.mean(prices).to_pylist() == [0.15, None]
    assert jagreduce.sum(pl.Series(prices)).to_list() == [Decimal("0.30"), 0]
    with pytest.raises(OverflowError, match="does not fit 38 digits"):
        jagreduce.sum(pa.array([[Decimal(9 * 10**37)] * 2]))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_an_expression_gives_an_expression(engine):
    frame = pl.LazyFrame({"jets": JETS, "pt": field("pt"), "n": field("n")})
    pt, n = pl.col("pt"), pl.col("n")
    low, high = jagreduce.minmax(n)
    query = frame.select(
        jagreduce.sum(pt),
        weighted=jagreduce.sum(pt, weights=n),
        hard=jagreduce.count(n, where=pt.list.eval(pl.element() > 25)),
        spread=high - low,
        leading=jagreduce.max_by(pl.col("jets"), pt).struct.field("n"),
    )
    got = query.collect(engine=engine)
    assert query.collect_schema() == got.schema
    assert got.to_dict(as_series=False) == {
        "pt": [130, 0, None, 20],
        "weighted": [460, 0, None, 60],
        "hard": [3, 0, None, 0],
        "spread": [6, None, None, 1],
        "leading": [1, None, None, 3],
    }
    across = frame.select(jagreduce.sum(n, axis=0)).collect(engine=engine)
    assert across["n"].to_list() == [2, 5, 10]
    with pytest.raises(TypeError, match="weights must be a Polars expression"):
        jagreduce.sum(pt, weights=pl.Series(field("n")))


def test_a_streaming_query_is_reduced_batch_by_batch():
    values = np.arange(600_000)
    frame = pl.LazyFrame({"x": pa.ListArray.from_arrays(np.arange(0, 600_001, 2), values)})
    batches = list(frame.select(jagreduce.sum(pl.col("x"))).collect_batches(chunk_size=50_000))
    assert len(batches) > 1
    np.testing.assert_array_equal(pl.concat(batches)["x"], values[::2] + values[1::2])


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_many_small_chunks_give_what_one_does(library):
    random = np.random.default_rng(2)
    offsets = np.cumsum([0, *random.poisson(2.7, 3000)])
    whole = pa.LargeListArray.from_arrays(offsets, random.random(offsets[-1]))

    def in_chunks(count):
        cuts = [0, *sorted(random.integers(0, 3000, count)), 3000]
        chunks = [whole[first:last] for first, last in itertools.pairwise(cuts)]
        if library == "polars":
            return pl.concat(map(pl.Series, chunks), rechunk=False)
        return pa.chunked_array(chunks)

    got = jagreduce.mean(in_chunks(300), weights=in_chunks(7))
    assert as_python(got) == jagreduce.mean(whole, weights=whole).to_pylist()


@pytest.mark.parametrize("kind", [pa.list_(pa.int16()), pa.large_list(pa.float32())], ids=str)
def test_chunks_that_are_slices_with_nulls_give_what_one_does(kind):
    random = np.random.default_rng(3)
    entries = [
        [None if value == 0 else int(value) for value in random.integers(0, 9, length)]
        for length in random.poisson(2.7, 600)
    ]
    entries[5] = entries[300] = None
    whole = pa.array(entries, kind)
    later_values = pa.concat_arrays([whole.values[:3], whole.values])[3:]
    chunks = [whole[3:250], whole[:0], pa.array([[], []], kind), pa.array([[1, 2]], kind)]
    chunks += [type(whole).from_arrays(whole.offsets, later_values), whole[299:]]
    column, joined = pa.chunked_array(chunks), pa.concat_arrays(chunks)
    for call in (jagreduce.minmax, partial(jagreduce.argmax, return_values=True)):
        assert list(map(as_python, call(column))) == list(map(as_python, call(joined)))
    for call in (jagreduce.sum, jagreduce.count, partial(jagreduce.var, ddof=0)):
        assert as_python(call(column)) == as_python(call(joined))
    assert jagreduce.sum(pa.chunked_array([whole[:0]] * 2)).to_pylist() == []


def test_a_nan_within_a_list_of_pandas_is_a_value():
    column = pd.Series([np.array([1.0, np.nan]), np.nan, None, [2.0, None]], index=[5, 6, 7, 8])
    assert listed(jagreduce.count(column)) == [2, None, None, 1]
    assert jagreduce.count(column.to_frame("pt")).pt[5] == 2
    assert np.isnan(listed(jagreduce.max_by(column, column, nan="propagate"))[0])
    typed = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([[1.0, np.nan], None])))
    assert listed(jagreduce.count(typed)) == [2, None]


def test_a_flat_condition_for_an_arrow_column_is_named():
    with pytest.raises(ValueError, match="where has 1 dimensions, but needs 2"):
        jagreduce.sum(pa.array([[1], [2]]), where=pa.array([True, False]))
