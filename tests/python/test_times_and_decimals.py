"""Times and decimals, against Python's own integers, which never round or overflow."""

import itertools
import random
from decimal import Context, Decimal

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import listed
from random_layouts import SEED

import awkward as ak

EXACT = Context(prec=80)
SPARK = pa.decimal128(38, 18)


def as_decimals(integers, scale):
    if isinstance(integers, list):
        return [as_decimals(own, scale) for own in integers]
    return None if integers is None else Decimal(integers).scaleb(-scale, EXACT)


def running(row):
    sums = itertools.accumulate(value or 0 for value in row)
    return [None if value is None else total for value, total in zip(row, sums, strict=True)]


@pytest.mark.parametrize(
    "kind", [pa.decimal32(9, 2), pa.decimal64(18, 0), SPARK, pa.decimal256(70, 5)], ids=str
)
@pytest.mark.parametrize("digits", [3, 9, 18, 20, 36])
def test_decimals_of_any_size_are_exact(kind, digits):
    draw, largest = random.Random(SEED + digits), 10 ** min(digits, kind.precision) - 1
    choices = [largest, -largest, largest - 1, -1, 0, None]
    rows = [
        [draw.choice([*choices, draw.randint(-largest, largest)]) for _ in range(length)]
        for length in [0, 1, 2, 3, 5, 8, 31, 33, 70] * 3
    ]
    column = pa.array(as_decimals([*rows, None], kind.scale), pa.list_(kind))
    present = [[value for value in row if value is not None] for row in rows]
    for name, expected in {
        "sum": list(map(sum, present)),
        "min": [min(row, default=None) for row in present],
        "max": [max(row, default=None) for row in present],
        "cumsum": list(map(running, rows)),
    }.items():
        got = getattr(jagreduce, name)(column)
        got.validate(full=True)
        assert got.to_pylist() == as_decimals([*expected, None], kind.scale), name
    assert jagreduce.minmax(column) == (jagreduce.min(column), jagreduce.max(column))
    assert jagreduce.max(column).type == kind
    assert jagreduce.sum(column, axis=None).as_py() == as_decimals(
        sum(map(sum, present)), kind.scale
    )
    assert jagreduce.max(column, axis=0)[69].as_py() == as_decimals(
        max((r[69] for r in rows[8::9] if r[69] is not None), default=None), kind.scale
    )


def test_sparks_decimals_in_polars_and_with_an_index():
    prices = [Decimal("9.23"), Decimal("1000000.000000000000000001"), None]
    flat = pl.Series(pa.array(prices, SPARK))
    assert jagreduce.sum(flat.implode()).item() == Decimal("1000009.230000000000000001")
    assert jagreduce.max(flat, parents=[1, 1, 0], length=2).to_list() == [None, prices[1]]
    assert jagreduce.mean(flat, offsets=[0, 1]).to_list() == [pytest.approx(9.23, rel=1e-15)]
    assert jagreduce.broadcast(flat, lengths=[2, 0, 1]).to_list() == [prices[0], prices[0], None]
    with pytest.raises(OverflowError, match="does not fit 64 bits, as sort needs"):
        jagreduce.sort(flat.implode())


def test_only_the_values_in_a_list_can_overflow():
    huge, kind = 2**62, pa.duration("ns")
    hidden = pa.ListArray.from_arrays(
        [0, 2, 3], pa.array([huge, huge, 1], kind), mask=pa.array([True, False])
    )
    assert jagreduce.sum(hidden).cast("int64").to_pylist() == [None, 1]
    wide = pa.array([2, 1, 10**30], pa.decimal128(38, 0))
    assert jagreduce.argmax(wide, offsets=[0, 2]).to_pylist() == [0]
    assert jagreduce.argmax(wide, gather=[1, 0], lengths=[2]).to_pylist() == [1]
    cancelling = pa.array([[huge, huge, -huge]], pa.list_(kind))
    assert jagreduce.sum(cancelling).cast("int64").to_pylist() == [huge]
    with pytest.raises(OverflowError, match="a sum of durations does not fit 64 bits"):
        jagreduce.cumsum(cancelling)


def test_the_median_of_timestamps_keeps_its_nanoseconds():
    now, kind = 1_790_000_000_123_456_789, pa.timestamp("ns", "UTC")
    column = pa.array([[now, now + 7, now + 1], [now, now + 2], []], pa.list_(kind))
    assert jagreduce.median(column) == pa.array([now + 1, now + 1, None], kind)


def test_running_sums_of_durations():
    waits = np.array([1, "NaT", 2, 4], "m8[h]")
    assert jagreduce.cumsum(ak.unflatten(waits, [3, 1])).tolist() == [
        [waits[0], None, np.timedelta64(3, "h")],
        [waits[3]],
    ]


def test_flat_times_with_an_index_come_back_in_their_own_library():
    days, offsets = np.array(["2015-06-03", "NaT", "2015-06-01", "NaT"], "M8[s]"), [0, 3, 3, 4]
    first = np.array(["2015-06-01", "NaT", "NaT"], "M8[s]")
    got = jagreduce.min(days, offsets=offsets)
    assert (got.dtype, got.tolist()) == (first.dtype, first.tolist())
    assert jagreduce.count(days, offsets=offsets).tolist() == [2, 0, 0]
    for make in (
        ak.Array,
        lambda d: pa.array(d, from_pandas=True),
        lambda d: pl.Series(d.astype("M8[ms]")),
    ):
        assert listed(jagreduce.min(make(days), offsets=offsets)) == first.tolist()
    zoned, expected = (pd.Series(own).dt.tz_localize("Europe/Zurich") for own in (days, first))
    pd.testing.assert_series_equal(jagreduce.min(zoned, offsets=offsets), expected)
    prices = pd.Series([Decimal("0.1"), Decimal("0.2"), None])
    assert listed(jagreduce.sum(prices, lengths=[3])) == [Decimal("0.3")]
