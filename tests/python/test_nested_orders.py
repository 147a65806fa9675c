"""Sorts, selections and scans of nested columns: called directly, and under Awkward's functions."""

import datetime
import decimal
import itertools
import math
import re

import jagreduce
import numpy as np
import pyarrow as pa
import pytest
from jagreduce.awkward import Decision, enabled, explained
from random_layouts import REAL, SEED, as_list, layout, needs_whole_operations, on_backend
from test_awkward_layouts import FAULT, answer, is_close

import awkward as ak


def rank(item):
    return (2, 0) if item is None else (1, 0) if math.isnan(item) else (0, item)


def order_of(items):
    return sorted(range(len(items)), key=lambda k: rank(items[k]))


def numbers_in(items):
    return [item for item in items if rank(item)[0] == 0]


def running_sums(items):
    sums = itertools.accumulate(item or 0 for item in items)
    return [None if item is None else total + 0 for item, total in zip(items, sums, strict=True)]


def softmax_of(items):
    total = sum(math.exp(item) for item in items if item is not None)
    return [None if item is None else math.exp(item) / total for item in items]


def median_of(items):
    if all(item is None for item in items):
        return None
    return float(np.median(np.array(numbers_in(items) or [np.nan], "f8")))


PLAIN = {
    "sort": ({}, lambda items: sorted(items, key=rank)),
    "argsort": ({}, order_of),
    "top_k": (
        {"k": 2, "largest": False},
        lambda x: [*order_of(x)[: len(numbers_in(x))], None, None][:2],
    ),
    "median": ({}, median_of),
    "quantile": ({"q": [0.5]}, lambda items: [median_of(items)]),
    "n_unique": ({}, lambda items: len({rank(item) for item in items if item is not None})),
    "cumsum": ({}, running_sums),
    "softmax": ({}, softmax_of),
}


def innermost(function, items, depth):
    if items is None:
        return None
    return function(items) if depth == 1 else [innermost(function, own, depth - 1) for own in items]


def random_array(case, dtypes=REAL):
    random = np.random.default_rng([SEED, case])
    return random, ak.Array(layout(random, random.integers(6), random.integers(1, 4), dtypes))


@pytest.mark.parametrize("name", PLAIN)
def test_random_layouts_agree_with_plain_python(name, device):
    keywords, plain = PLAIN[name]
    function = getattr(jagreduce, name)
    for case in range(150):
        array = random_array(case)[1]
        expected = innermost(plain, as_list(array), array.ndim)
        got = as_list(ak.to_backend(function(on_backend(array, device), **keywords), "cpu"))
        assert is_close(got, expected, 1e-6), f"seed {SEED}, case {case}: {got}, not {expected}"
        if device == "cpu":
            column = ak.to_arrow(ak.from_iter(as_list(array)), extensionarray=False)
            if ak.from_arrow(column).ndim == array.ndim:
                assert is_close(function(column, **keywords).to_pylist(), expected, 1e-6), case


def test_results_agree_with_polars():
    pl = pytest.importorskip("polars")
    random = np.random.default_rng(2)
    rows = [[None if x > 8 else x for x in random.integers(0, 10, n).tolist()] for n in range(300)]
    half = pl.Series("x", [*rows, None], pl.List(pl.Int64))
    series = pl.concat([half, half.slice(5)], rechunk=False)
    each = pl.element()
    for ours, theirs in (
        (
            jagreduce.sort(series, descending=True),
            series.list.sort(descending=True, nulls_last=True),
        ),
        (jagreduce.argsort(series), series.list.eval(each.arg_sort(nulls_last=True))),
        (jagreduce.median(series), series.list.median()),
        (jagreduce.n_unique(series), series.list.drop_nulls().list.n_unique()),
        (jagreduce.cumsum(series), series.list.eval(each.cum_sum())),
        (jagreduce.cummax(series), series.list.eval(each.cum_max())),
    ):
        assert (ours.name, ours.to_list()) == ("x", theirs.to_list())
    x = pl.col("x")
    lazy = series.to_frame().lazy()
    query = lazy.select(a=jagreduce.cumsum(x), b=jagreduce.broadcast(x.list.len(), like=x))
    got = query.collect(engine="streaming")
    assert got["a"].to_list() == series.list.eval(each.cum_sum()).to_list()
    assert got["b"].to_list() == [row and [len(row)] * len(row) for row in series.to_list()]


def test_leading_jets():
    jets = ak.Array([[{"pt": 20, "q": 1}, {"pt": 50, "q": -1}], [], [{"pt": 30, "q": 1}]])
    assert jets[jagreduce.argsort(jets.pt, descending=True)].q.tolist() == [[-1, 1], [], [1]]
    leading = jets[ak.from_regular(jagreduce.top_k(jets.pt, k=2))]
    assert leading.pt.tolist() == [[50, 20], [None, None], [30, None]]
    assert jagreduce.cumsum(jets)[0].tolist() == [{"pt": 20, "q": 1}, {"pt": 70, "q": 0}]
    assert jagreduce.sort(jets.pt, where=jets.q > 0).tolist() == [[20, None], [], [30]]
    assert jagreduce.cummin(jets.pt, exclusive=True).tolist() == [[None, 20], [], [None]]


def test_selections_take_any_axis_and_results_per_value_only_the_last():
    array = ak.Array([[1, 9], [], [5, 3, 4], [6]])
    assert jagreduce.median(array, axis=0).tolist() == [5, 6, 4]
    assert jagreduce.top_k(array, axis=0, k=2).tolist() == [[3, 2], [0, 2], [2, None]]
    assert jagreduce.quantile(array, axis=None, q=[0, 1]).tolist() == [1, 9]
    assert jagreduce.median(ak.Array(np.arange(6).reshape(3, 2)), axis=0).tolist() == [2, 3]
    with pytest.raises(ValueError, match="axis is 0, but cumsum takes only the last one"):
        jagreduce.cumsum(array, axis=0)


def test_times_and_decimals_keep_their_types():
    days = [datetime.date(2020, 1, day) for day in (3, 1, 2)]
    assert jagreduce.sort(pa.array([[None, *days]])).to_pylist() == [[*sorted(days), None]]
    amounts = pa.array([[decimal.Decimal("1.50"), decimal.Decimal("0.25")]])
    assert jagreduce.median(amounts).to_pylist() == [0.875]
    times = ak.unflatten(np.array([5, "NaT", 2], "M8[s]"), [3])
    assert as_list(ak.is_none(jagreduce.sort(times), axis=1)) == [[False, False, True]]


def test_broadcast_to_the_lists_of_a_column():
    pl = pytest.importorskip("polars")
    like = [[[1, 2], None], None, [[], [3]], [[4]]]
    outer = [[7, 7], None, [None, None], [9]]
    for make in (ak.Array, pa.array, pl.Series):
        plain = pa.Array.to_pylist if make is pa.array else make.to_list
        assert plain(jagreduce.broadcast(make([7, 8, None, 9]), like=make(like))) == outer
        got = jagreduce.broadcast(jagreduce.sum(make(like)), like=make(like))
        assert plain(got) == [[[3, 3], None], None, [[], [3]], [[4]]]
        with pytest.raises(ValueError, match="as many lists"):
            jagreduce.broadcast(np.array([1]), like=make(like))


def random_call(case):
    random, array = random_array(case, [*REAL, "f2", "c8", "m8[ms]"])
    name = random.choice(["sort", "argsort", "softmax"])
    options = {"axis": -1 if random.random() < 0.9 else 0}
    if name == "softmax":
        options["keepdims"] = bool(random.integers(2))
    else:
        options["ascending"] = bool(random.integers(2))
    if random.random() < 0.2:
        array = ak.with_named_axis(array, ("events", "jets"))
    if random.random() < 0.2:
        array = ak.with_parameter(array, "__doc__", "transverse momentum")
    return name, {"x" if name == "softmax" else "array": array}, options


@needs_whole_operations
def test_enable_changes_no_answer(device):
    taken_over = dict.fromkeys(["sort", "argsort", "softmax"], 0)
    for case in range(1500):
        name, arrays, options = call = random_call(case)
        with enabled(), explained() as decisions:
            got, got_described = answer(*call)
            if decisions[:1] != [Decision(name, True)]:
                continue
            if device == "cuda" and "timedelta" not in str([a.type for a in arrays.values()]):
                there = {key: on_backend(array, device) for key, array in arrays.items()}
                assert is_close(answer(name, there, options)[0], got, 0), case
        expected, described = answer(*call)
        if expected is FAULT:
            continue
        shown = f"seed {SEED}, case {case}: {call}: {got}, not {expected}"
        (array,) = arrays.values()
        lengths = [innermost(len, x, array.ndim) for x in (as_list(array), got, expected)]
        assert lengths[1] == lengths[0], shown
        if lengths[2] == lengths[0]:  # Awkward's sorts can move a null among inner lists
            assert is_close(got, expected, 1e-6 if name == "softmax" else 0), shown
        assert got_described[::2] == described[::2], shown
        forms = [re.sub('"[iu]32"', '"i64"', str(own[1])) for own in (got_described, described)]
        assert forms[0] == forms[1], shown  # Awkward keeps the width of some offsets
        taken_over[name] += 1
    assert min(taken_over.values()) > 50, taken_over


@needs_whole_operations
def test_awkwards_softmax_no_longer_overflows():
    with enabled():
        got = ak.softmax([[1000.0, 1001.0]], axis=-1).tolist()
    assert got == [pytest.approx([1 / (1 + math.e), 1 / (1 + 1 / math.e)])]
