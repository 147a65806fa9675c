"""Calls on columns that could give a plausible wrong answer, or do far more work than they need."""

import decimal
import sys
import tracemalloc

import jagreduce
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from conftest import listed, run

import awkward as ak


@pytest.mark.parametrize("name", ["sort", "argsort"])
def test_ascending_is_not_taken_for_the_direction(name):
    function = getattr(jagreduce, name)
    for values, index in [
        (ak.Array([[1, 2]]), {}),
        (np.array([1, 2]), {"offsets": [0, 2]}),
        (np.array([1, 2]), {"parents": [0, 0], "length": 1}),
        (pl.Series([[1, 2]]), {}),
    ]:
        with pytest.raises(TypeError, match="to sort downwards, pass descending=True"):
            function(values, ascending=False, **index)
    with pytest.raises(TypeError, match="to sort upwards, leave it out"):
        function(ak.Array([[1, 2]]), ascending=True)
    got = function([0, 1], parents=[0, 0], length=1, ascending=True, descending=True)
    assert got.tolist() == [1, 0]
    with pytest.raises(TypeError, match="largest=False"):
        jagreduce.top_k(ak.Array([[1, 2]]), k=1, ascending=True)


def test_four_vectors_add_as_their_behavior_says():
    vector = pytest.importorskip("vector")
    muons = vector.zip(
        {"pt": [[45.0, 45, 9]], "eta": [[0.0] * 3], "phi": [[0, np.pi, 1]], "mass": [[0.0] * 3]}
    )
    assert listed(jagreduce.sum(muons[:, :2]).mass) == pytest.approx([90])
    assert listed(jagreduce.sum(muons, where=muons.pt > 10).mass) == pytest.approx([90])
    for refused in (
        lambda: jagreduce.mean(muons),
        lambda: jagreduce.cumsum(muons),
        lambda: jagreduce.sum(muons, weights=muons.pt),
        lambda: jagreduce.sum(ak.zip({"muon": muons, "q": muons.pt})),
    ):
        with pytest.raises(TypeError, match="Momentum4D have a behavior"):
            refused()
    assert listed(jagreduce.max(ak.without_parameters(muons)))[0]["eta"] == 0
    assert listed(jagreduce.max_by(muons, muons.pt).pt) == [45]


def test_the_particles_of_nanoevents_are_not_added_field_by_field(data):
    nanoevents = pytest.importorskip("coffea.nanoevents")
    with pytest.warns(RuntimeWarning):  # the file lacks some collections of the schema
        file = {str(next(data.glob("*.root"))): "Events"}
        events = nanoevents.NanoEventsFactory.from_root(file, mode="virtual").events()
    with pytest.raises(TypeError, match="Jet have a behavior"):
        jagreduce.mean(events.Jet)


@pytest.mark.parametrize("make", [ak.Array, pa.array, pl.Series])
def test_records_are_not_taken_apart(make):
    jets = make([[{"pt": 2, "eta": 0}, {"pt": 1, "eta": 5}]])
    for name, keywords in {
        "sort": {},
        "cummin": {},
        "cummax": {},
        "top_k": {"k": 1, "return_values": True},
    }.items():
        with pytest.raises(TypeError, match=f"{name} would mix the fields"):
            getattr(jagreduce, name)(jets, **keywords)
    assert listed(jagreduce.cumsum(jets)) == [[{"pt": 2, "eta": 0}, {"pt": 3, "eta": 5}]]
    assert listed(jagreduce.sort(make([[{"pt": 2}, {"pt": 1}]]))) == [[{"pt": 1}, {"pt": 2}]]


@pytest.mark.parametrize("width", [2, 3])
def test_what_has_fewer_dimensions_goes_with_the_outer_ones(width):
    square = ak.Array(np.ones((2, width)))
    assert listed(jagreduce.sum(square, weights=ak.Array([1, 10]))) == [width, 10 * width]
    assert listed(jagreduce.sum(square, weights=np.array([1, 10]))) == [width, 10 * width]
    assert listed(jagreduce.sum(square, where=ak.Array([True, False]))) == [width, None]


def test_times_keep_every_digit():
    times = ak.unflatten(np.array([1, "NaT", "NaT"], "M8[s]"), [2, 1])
    assert listed(jagreduce.count(times)) == [1, 0]
    big = 2**62
    rows = [
        [big + 1],
        [big + 5, -big, big + 1],
        [big + 1, big + 5],
        [],
        [-big - 1, big + 1],
        [big + k for k in range(4001)],
    ]
    durations = pa.array(rows, pa.list_(pa.duration("ns")))
    assert listed(jagreduce.median(durations).cast("int64")) == [
        big + 1,
        big + 1,
        big + 3,
        None,
        0,
        big + 2000,
    ]
    quartile = jagreduce.quantile(durations[2:3], q=[0.25, 1]).flatten().cast("int64")
    assert listed(quartile) == [big + 2, big + 5]


@pytest.mark.parametrize(
    "dtype", [pl.Enum(["a", "b"]), pl.Categorical, pl.String, pl.Binary], ids=str
)
def test_a_chosen_element_keeps_its_polars_type(dtype):
    names = pl.Series([["a", "b"]]).cast(pl.List(dtype))
    chosen = jagreduce.max_by(names, pl.Series([[1, 2]]))
    assert (chosen.dtype, chosen.cast(pl.String).to_list()) == (names.dtype.inner, ["b"])
    assert jagreduce.max_by(names.implode(), pl.Series([[[1, 2]]])).dtype == names.dtype


@pytest.mark.parametrize(
    "items",
    [
        pa.array(["a", "b"], pa.string_view()),
        pa.array([{"n": b"a"}, {"n": b"b"}], pa.struct({"n": pa.binary_view()})),
        pa.array([["a"], ["b"]], pa.list_(pa.string_view())),
        pa.RunEndEncodedArray.from_arrays([1, 2], [7, 8]),
        pa.array(["a", "b"]).dictionary_encode(),
        pa.array([decimal.Decimal(1), decimal.Decimal(10**30)]),
    ],
    ids=range(6),
)
def test_a_chosen_element_keeps_its_arrow_type(items):
    chosen = jagreduce.max_by(pa.ListArray.from_arrays([0, 2, 2], items), pa.array([[1, 2], []]))
    assert (chosen.type, listed(chosen)) == (items.type, [listed(items)[1], None])


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_query_shows_our_errors_and_takes_literals(engine):
    frame = pl.LazyFrame({"x": [[1, 2], [3, 5]], "name": [["a"], ["b"]]})

    def of(expression):
        return frame.select(expression).collect(engine=engine).to_series().to_list()

    with pytest.raises(Exception, match="nan must be 'skip' or 'propagate', not 'keep'"):
        of(jagreduce.max(pl.col("x"), nan="keep"))
    with pytest.raises(Exception, match=r"must be lists of numbers.*not strings"):
        of(jagreduce.sum(pl.col("name")))
    assert of(jagreduce.centered_sum_of_squares(pl.col("x"), centres=pl.lit(1.0))) == [1, 20]
    assert of(jagreduce.sum(pl.col("x"), weights=pl.lit([10, 1]))) == [12, 35]
    assert of(jagreduce.broadcast(pl.lit(7), like=pl.col("x"))) == [[7, 7], [7, 7]]


def test_unaligned_buffers_in_chunks():
    raw = pa.py_buffer(b"x" + np.arange(5.0).tobytes()).slice(1)
    lists = pa.ListArray.from_arrays([0, 2, 5], pa.Array.from_buffers(pa.float64(), 5, [None, raw]))
    assert listed(jagreduce.sum(pa.chunked_array([lists, lists]))) == [1, 9, 1, 9]


@pytest.mark.parametrize(("axis", "expected"), [(-1, [3, 3]), (0, [2, 4]), (-2, [2, 4]), (None, 6)])
def test_a_stream_is_read_once(axis, expected):
    class Once:
        capsules = (pa.chunked_array([[[1, 2]], [[1, 2]]]).__arrow_c_stream__() for _ in range(1))

        def __arrow_c_stream__(self, _schema=None):
            return next(self.capsules)

    got = jagreduce.sum(Once(), axis=axis)
    assert (got.as_py() if axis is None else listed(got)) == expected


def beneath_slices(count):
    """Columns of `count` lists, in the layouts that cannot be read as they lie."""
    offsets = np.arange(count + 1)
    views = pa.LargeListViewArray.from_arrays(offsets[:-1], np.ones(count, "i8"), np.ones(count))
    codes = pa.DictionaryArray.from_arrays(
        offsets[:-1], pa.array(np.ones(count), mask=offsets[1:] % 9 == 0)
    )
    bits = ak.index.IndexU8(np.full(count // 8, 0xF7, "u1"))
    masked = ak.contents.BitMaskedArray(
        bits, ak.contents.NumpyArray(np.ones(count)), True, count, False
    )
    return [
        pa.LargeListArray.from_arrays(offsets, views),
        pa.LargeListArray.from_arrays(offsets, codes),
        pa.LargeListArray.from_arrays(offsets, pa.array(np.ones(count, bool))),
        ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), masked)),
        ak.unflatten(ak.Array(np.ones((count, 3))[:, :2]), np.ones(count, int)),
        ak.unflatten(ak.Array(np.ones(2 * count)[::2]), np.ones(count, int)),
    ]


@pytest.mark.parametrize("name", ["sum", "cumsum"])
def test_a_slice_allocates_nothing_in_proportion_to_the_buffer_beneath(name):
    function = getattr(jagreduce, name)
    for small, large in zip(beneath_slices(16), beneath_slices(1 << 20), strict=True):
        expected, part = listed(function(small[3:13])), large[3:13]
        tracemalloc.start()
        got = function(part)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (listed(got), peak < 100_000) == (expected, True), large.type


def test_a_child_that_is_forked_during_enable_can_enable():
    program = """
import os, signal, threading, awkward, jagreduce
def switch():
    while True:
        with jagreduce.awkward.enabled():
            started.set()
started = threading.Event()
threading.Thread(target=switch, daemon=True).start()
for _ in range(8):
    started.clear(), started.wait()
    if os.fork() == 0:
        signal.alarm(20), jagreduce.awkward.enable()
        os._exit(int(awkward.sum([[1, 2]], axis=1)[0]))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
os._exit(0)"""
    assert run(sys.executable, "-c", program).stdout.split() == ["3"] * 8
