"""pandas' columns of lists lose nothing on their way in, and results keep their rows."""

from math import nan

import jagreduce
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import listed, same

BIG = 2**63 + 5
NANOSECOND = pd.Timedelta(1, "ns")
NOON = pd.Timestamp("2020-01-01 12:00", tz="Europe/Zurich")


def objects(*rows):
    return pd.Series(np.fromiter(rows, object))


@pytest.mark.parametrize(
    ("rows", "least"),
    [
        ([np.ma.array([3, 0, 5], mask=[0, 1, 0]), np.array([8, 9]), pd.NA], [3, 8, None]),
        ([[1, pd.NA], [None, np.ma.masked], nan], [1, None, None]),
        ([np.array([]), np.array([2**62 + 1, 2**62 + 3])], [None, 2**62 + 1]),
        ([np.array([2**62 + 1]), np.array([7], "int8")], [2**62 + 1, 7]),
        ([[BIG + 1, BIG], [0]], [BIG, 0]),
        ([(2.0, nan), [nan]], [2.0, nan]),
        ([pd.array([4, None], "Int64"), pd.Series([6, 5])], [4, 5]),
        ([[9 * NANOSECOND, pd.NaT, 7 * NANOSECOND], [pd.NaT]], [7 * NANOSECOND, None]),
        ([[NOON + 2 * NANOSECOND, NOON + NANOSECOND]], [NOON + NANOSECOND]),
        ([np.array([5, "NaT"], "m8[ns]")], [5 * NANOSECOND]),
        (
            [np.array([[2, 1], [3, 4]]), [np.ma.array([0, 6], mask=[1, 0]), None]],
            [[1, 3], [6, None]],
        ),
        ([[{"a": 2, "b": pd.NA}, {"a": 1, "b": 5}, None]], [{"a": 1, "b": 5}]),
    ],
    ids=range(12),
)
def test_lists_as_users_make_them(rows, least):
    assert same(listed(jagreduce.min(objects(*rows))), least)


def test_what_would_be_lost_is_refused():
    with pytest.raises(ValueError, match="exactly representable"):
        jagreduce.min(objects([2**62 + 1, 0.5]))
    with pytest.raises(TypeError, match="both lists and single values"):
        jagreduce.min(objects([1], 2))
    with pytest.raises(TypeError, match="columns can have nulls"):
        jagreduce.sum(pd.DataFrame({"a": pd.array([1, None])}), lengths=[2])


def test_lists_from_duckdb():
    duckdb = pytest.importorskip("duckdb")
    frame = duckdb.sql("select * from (values ([4, null]), (null), ([null, 9, 8])) t(x)").df()
    assert listed(jagreduce.min(frame.x)) == [4, None, 8]
    assert listed(jagreduce.count(frame.x)) == [1, None, 2]


def test_results_can_be_assigned_to_a_frame_in_any_order():
    frame = pd.DataFrame(
        {"x": [[4.0, 1.0], [], [2.0]], "n": [5, 6, 7], "key": [0, 0, 1]}, [30, 10, 20]
    )
    frame["highest"] = jagreduce.max(frame.x)
    frame["sorted"] = jagreduce.sort(frame.x)
    frame["chosen"] = jagreduce.min_by(frame.x, frame.x)
    frame["each"] = jagreduce.broadcast(frame.n, like=frame.x)
    frame["so_far"] = jagreduce.cumsum(frame.n, parents=frame.key, length=2)
    totals = jagreduce.sum(frame.n, parents=frame.key, length=2)
    frame["total"] = jagreduce.broadcast(totals, parents=frame.key)
    assert [listed(frame[name]) for name in frame.columns[3:]] == [
        [4, None, 2],
        [[1, 4], [], [2]],
        [1, None, 2],
        [[5, 5], [], [7]],
        [5, 11, 7],
        [11, 11, 7],
    ]
    assert (totals.name, totals.dtype, list(totals.index)) == ("n", "int64", [0, 1])


def test_frames_and_outer_axes():
    frame = pd.DataFrame({0: [[1, 2], [3, 4]], "b": [[5], []]}, ["p", "q"])
    assert jagreduce.sum(frame).to_dict() == {0: {"p": 3, "q": 7}, "b": {"p": 5, "q": 0}}
    assert jagreduce.sum(frame[0], axis=0).to_dict() == {0: 4, 1: 6}
    assert jagreduce.sum(frame[0], axis=None) == 10
    rows = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    assert jagreduce.max(rows, lengths=[2, 0]).to_dict("list") == {"a": [2, None], "b": [4, None]}


def test_a_result_has_a_dtype_with_nulls_where_it_needs_one():
    def dtype_of(values, lengths):
        return str(jagreduce.min(pd.Series(values), lengths=lengths).dtype)

    assert dtype_of([1, 2], [2]) == "int64"
    assert dtype_of([1, 2], [2, 0]) == "Int64"
    assert dtype_of(pd.array([1.5], "Float32"), [1]) == "Float32"
    assert dtype_of(pd.arrays.ArrowExtensionArray(pa.array([True])), [1]) == "bool[pyarrow]"
