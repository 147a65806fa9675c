"""Uses the Python functions and keywords that the manual of 0.2.0 added, and its spec format."""

import datetime
import decimal
import math
from pathlib import Path

import jagreduce
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import awkward as ak

PT, OFFSETS = np.array([20.0, 50.0, 10.0, 30.0]), [0, 3, 3, 4]
SPEC = Path(__file__).with_name("spec.yaml")


def listed(result):
    if isinstance(result, tuple):
        return [listed(part) for part in result]
    return next(
        getattr(result, n) for n in ("to_pylist", "to_list", "tolist") if hasattr(result, n)
    )()


def test_layouts():
    x = np.array([1, 2, 3, 4, 5, 6])
    assert listed(jagreduce.sum(x, gather=[5, -1, 0, 0], lengths=[2, 2])) == [6, 2]
    assert listed(jagreduce.sum(x.reshape(3, 2), lengths=[2, 1])) == [[4, 6], [5, 6]]
    assert listed(jagreduce.sum(x, offsets=[0, 3, 3, 5, 6], axis=0)) == [11, 7, 3]
    grouped = jagreduce.sum(x, offsets=[0, 3, 3, 5, 6], axis=0, groups=[0, 1, 4])
    assert listed(grouped) == [[1, 2, 3, 10, 5], [0, 3, 5]]
    assert listed(jagreduce.sum(x / 2, parents=x % 2, length=2, same_bits=False)) == [6, 4.5]
    assert jagreduce.sum(x.astype("float16"), lengths=[6]).dtype == "float16"
    assert jagreduce.sum(x.astype("float16"), lengths=[6], dtype="float32").dtype == "float32"


def test_several_inputs():
    index = {"offsets": [0, 2], "weights": [3, 1]}
    got = [getattr(jagreduce, n)([10, 20], **index)[0] for n in ("sum", "mean", "var", "std")]
    assert got == [50, 12.5, 18.75, math.sqrt(18.75)]
    assert listed(jagreduce.covar([10, 20], [4, 0], ddof=1, **index)) == [-10]
    assert listed(jagreduce.corr(x=[10, 20], y=[4, 0], offsets=[0, 2])) == [-1]
    assert listed(jagreduce.logsumexp([1000.0, 1000.0], lengths=[2])) == [1000 + math.log(2)]


def test_orders_and_scans():
    def of(name, **keywords):
        return listed(getattr(jagreduce, name)(PT, offsets=OFFSETS, **keywords))

    assert of("sort", nan="last") == [10, 20, 50, 30]
    assert of("argsort", descending=True, nan="first", positions="global") == [1, 0, 2, 3]
    assert of("top_k", k=2) == [[1, 0], [-1, -1], [0, -1]]
    assert of("top_k", k=1, largest=False, return_values=True)[1] == [[10], [math.inf], [30]]
    assert of("median", nan="propagate")[::2] == [20, 30]
    assert of("quantile", q=[0.25, 1])[0] == [15, 50]
    assert of("n_unique") == [3, 0, 1]
    assert of("cumsum", exclusive=True) == [0, 20, 70, 0]
    assert of("cumprod") == [20, 1000, 10000, 30]
    assert of("cummin") == [20, 20, 10, 30]
    assert of("cummax", initial=25) == [25, 50, 50, 30]
    assert of("softmax", where=PT == 20) == [1, 0, 0, 0]
    assert listed(jagreduce.broadcast([7, 8, 9], offsets=OFFSETS, output_size=5)) == [7, 7, 7, 9, 0]


@pytest.mark.parametrize("make", [ak.Array, pa.array, pl.Series])
def test_columns(make):
    nested, pt = make([[1, 2], [], [10]]), make([[20.0, None, 50.0], [], None])
    assert listed(jagreduce.sum(nested, axis=0)) == [11, 2]
    total = jagreduce.sum(nested, axis=None)
    assert (total.as_py() if make is pa.array else total) == 13
    deep = make([[[1, 5], [3]], []])
    assert listed(jagreduce.max(deep, axis=1, keepdims=True)) == [[[3, 5]], [[]]]
    assert listed(jagreduce.mean(nested, weights=nested)) == [5 / 3, None, 10]
    assert listed(jagreduce.sum(make([[{"a": 1, "b": 2}] * 2]))) == [{"a": 2, "b": 4}]
    names = make([["a", "b", "c"], [], None])
    assert listed(jagreduce.max_by(names, pt, nan="skip", threads=1)) == ["c", None, None]
    assert listed(jagreduce.min_by(names, key=pt, where=make([[True] * 3, [], None]))) == [
        "a",
        None,
        None,
    ]
    assert listed(jagreduce.sort(pt)) == [[20, 50, None], [], None]
    assert listed(jagreduce.cumsum(pt)) == [[20, None, 70], [], None]
    assert listed(jagreduce.top_k(pt, k=2)) == [[2, 0], [None, None], None]
    assert listed(jagreduce.broadcast(jagreduce.sum(nested), like=nested)) == [[3, 3], [], [10]]


def test_times_and_decimals():
    days = [datetime.date(2020, 1, 2), datetime.date(2019, 5, 6)]
    assert listed(jagreduce.min(pa.array([days]))) == [days[1]]
    waits = [datetime.timedelta(seconds=1), datetime.timedelta(seconds=3)]
    assert listed(jagreduce.mean(pl.Series([waits]))) == [datetime.timedelta(seconds=2)]
    prices = pa.array([[decimal.Decimal("0.10"), decimal.Decimal("0.20")]])
    assert listed(jagreduce.sum(prices)) == [decimal.Decimal("0.30")]


def test_dataframes():
    frame = pl.DataFrame({"units": [[3, 1], [], [2, 2], None]})
    query = frame.lazy().select(so_far=jagreduce.cumsum(pl.col("units")))
    assert listed(query.collect()["so_far"]) == [[3, 4], [], [2, 4], None]
    assert listed(jagreduce.median(pl.Series([4, 1, 8, 3]), parents=[0, 1, 0, 1], length=2)) == [
        6,
        2,
    ]
    assert listed(jagreduce.max(pl.Series([7, None, 3]), offsets=[0, 2, 3])) == [7, 3]
    assert listed(jagreduce.max(pd.Series([[1.0, 4.0], [2.0]]))) == [4, 2]


def test_awkward_explains_its_decisions():
    with jagreduce.awkward.enabled(), jagreduce.awkward.explained() as decisions:
        assert ak.sum([[1, 2], []], axis=1).tolist() == [3, 0]
    (decision,) = decisions
    assert isinstance(decision, jagreduce.awkward.Decision)
    assert decision == (decision.operation, decision.taken_over, decision.reason)
    assert decision.operation == "sum"


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAGREDUCE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield jagreduce.load(SPEC)


def test_a_spec_with_every_key(mine):
    small = np.array([4, -2, -2, 7], "int16")
    assert listed(mine.spread(PT, cut=15, scale=2, shift=[1, 1, 1], offsets=OFFSETS))[::2] == [
        29,
        -1,
    ]
    assert listed(mine.spread(pa.array([[1.0, 3.0], [1.0]]), cut=0, shift=[0, 0])) == [1, None]
    assert listed(mine.first_least(small, lengths=[4], return_bits=True)) == [[1], [-2], [9]]
    assert listed(mine.total(small, lengths=[4], dtype="int32")) == [7]
    assert listed(mine.total(small, factors=small, lengths=[4])) == [73]
    assert listed(mine.running_total(small, lengths=[4], exclusive=True)) == [0, 4, 2, 0]
    assert listed(mine.share(PT, offsets=OFFSETS)) == [0.25, 0.625, 0.125, 1]
    assert listed(mine.norm([3.0, 4.0], lengths=[2])) == [5]
    smooth = 2 * math.e + math.sin(1) + math.cos(1) + math.atan2(1, 2) + math.sqrt(5)
    assert mine.functions([1.0, math.inf], lengths=[2])[0] == pytest.approx(smooth + 1)
    assert math.isnan(mine.functions([1.0, math.inf], lengths=[2], nan="propagate")[0])
    assert not hasattr(mine, "hidden")
    assert issubclass(jagreduce.SpecError, ValueError)
    assert issubclass(jagreduce.CompileError, RuntimeError)


def gradient_in_torch(loss, values):
    torch = pytest.importorskip("torch")
    values = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    loss(jagreduce.torch, values).sum().backward()
    return values.grad.tolist()


def gradient_in_jax(loss, values):
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda x: loss(jagreduce.jax, x).sum()))
        return gradient(np.array(values, "float64")).tolist()


@pytest.mark.usefixtures("mine")
@pytest.mark.parametrize("gradient", [gradient_in_torch, gradient_in_jax])
def test_training(gradient):
    index = {"parents": [0, 0, 2], "length": 3, "ascending": True, "check": True}
    for loss, expected in [
        (lambda jr, x: jr.sum(x, weights=x, **index), [6, 8, 2]),
        (lambda jr, x: jr.mean(x, empty=0, lengths=[2, 0, 1]), [0.5, 0.5, 1]),
        (lambda jr, x: jr.var(x, ddof=1, empty=0, offsets=[0, 2]), [-1, 1, 0]),
        (lambda jr, x: jr.std(x, empty=0, **index), [-0.5, 0.5, 0]),
        (lambda jr, x: jr.min(x, nan="skip", empty=0, **index), [1, 0, 1]),
        (lambda jr, x: jr.max(x, nan="propagate", empty=0, where=x < 4, **index), [1, 0, 1]),
        (lambda jr, x: jr.prod(x, gather=[0, 0, 1], **index), [6, 1, 0]),
        (lambda jr, x: jr.logsumexp(x, lengths=[1], check=False), [1, 0, 0]),
        (lambda jr, x: jr.softmax(x, **index), [0, 0, 0]),
        (lambda jr, x: jr.cumsum(x, exclusive=True, **index), [1, 0, 0]),
        (lambda jr, x: jr.broadcast(x, lengths=[2, 0, 1], output_size=3), [2, 0, 1]),
        (lambda jr, x: jr.load(SPEC).norm(x, lengths=[2]), [0.6, 0.8, 0]),
    ]:
        assert gradient(loss, [3, 4, 1]) == pytest.approx(expected)
