"""What a call costs beside its kernel: small calls through each library, on one thread.

Usage: small_calls.py cpu|cuda. It prints a table, whose times are the least of several rounds.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = "1"

import jagreduce
import numpy as np

import awkward as ak

Call = Callable[[], Any]
IN_POLARS = {name: name for name in ("sum", "max", "mean", "std", "sort", "median")} | {
    "argmax": "arg_max"
}


class Row(NamedTuple):
    """Our calls and the peer's. The table has the geometric mean of each."""

    what: str
    ours: list[Call]
    theirs: list[Call]
    enables: bool = False


def lists_of(count: int, values: int) -> Any:
    cuts = np.sort(np.random.default_rng(count).integers(0, values + 1, count - 1))
    return np.r_[0, cuts, values]


def awkward_rows(array: Any, size: str) -> Iterator[Row]:
    names = ("sum", "max", "argmax")
    theirs: list[Call] = [partial(getattr(ak, name), array, axis=1) for name in names]
    yield Row(
        f"Awkward's sum, max and argmax, directly, {size}",
        [partial(getattr(jagreduce, n), array) for n in names],
        theirs,
    )
    yield Row("the same under `enable()`", theirs, theirs, enables=True)


def polars_rows(series: Any, size: str) -> Iterator[Row]:
    frame, column = series.to_frame("x"), importlib.import_module("polars").col("x")

    def selected(build: Call) -> Call:
        return lambda: frame.select(build())

    ours = [getattr(jagreduce, name) for name in IN_POLARS]
    yield Row(
        f"Polars Series, seven functions, {size}",
        [partial(own, series) for own in ours],
        [getattr(series.list, name) for name in IN_POLARS.values()],
    )
    yield Row(
        "the same as expressions",
        [selected(partial(own, column)) for own in ours],
        [selected(getattr(column.list, name)) for name in IN_POLARS.values()],
    )


def nested_arrow_row() -> Row:
    """The peer is the one flat call that a hand-written caller would make."""
    pa, random = importlib.import_module("pyarrow"), np.random.default_rng(1)
    numbers, inner = random.random(10**7, "float32"), lists_of(3 * 10**6, 10**7)
    values = pa.array(numbers, mask=random.random(len(numbers)) < 0.1)
    column = values
    for offsets in (inner, lists_of(10**6, len(inner) - 1)):
        column = pa.LargeListArray.from_arrays(
            offsets, column, mask=pa.array(random.random(len(offsets) - 1) < 0.1)
        )
    flat = partial(
        jagreduce.sum,
        numbers,
        offsets=inner,
        where=np.frombuffer(values.buffers()[0], "u1"),
        where_bit_offset=0,
    )
    return Row(
        "10^7 values in `list<list<float>>` with nulls, beside the flat call",
        [partial(jagreduce.sum, column)],
        [flat],
    )


def cpu_rows() -> Iterator[Row]:
    x, offsets = np.arange(10.0), np.array([0, 10])
    starts = offsets[:-1]
    yield Row(
        "NumPy's `reduceat`, 10 values",
        [lambda: jagreduce.sum(x, offsets=offsets)],
        [lambda: np.add.reduceat(x, starts)],
    )
    for count, size in ((10, "10 values"), (10**4, "10^4 values")):
        array = ak.unflatten(
            np.random.default_rng(1).random(count), np.diff(lists_of(count // 10, count))
        )
        yield from polars_rows(importlib.import_module("polars").Series(array.tolist()), size)
        yield from awkward_rows(array, size)
    if importlib.util.find_spec("torch") is not None:
        torch = importlib.import_module("torch")
        torch.set_num_threads(1)
        values, bounds = torch.rand(100), torch.tensor(lists_of(10, 100))
        theirs = partial(torch.segment_reduce, values, "sum", offsets=bounds)
        yield Row(
            "`jagreduce.torch.sum`, 100 values, beside `segment_reduce`",
            [partial(jagreduce.torch.sum, values, offsets=bounds)],
            [theirs],
        )
    yield nested_arrow_row()


def cuda_rows() -> Iterator[Row]:
    torch, offsets = importlib.import_module("torch"), lists_of(1000, 2700)
    values, bounds = torch.rand(2700, device="cuda"), torch.tensor(offsets, device="cuda")

    def theirs() -> None:
        torch.segment_reduce(values, "sum", offsets=bounds)
        torch.cuda.synchronize()

    yield Row(
        "GPU, a checked sum of 1,000 lists of a tensor, beside `segment_reduce`",
        [partial(jagreduce.sum, values, offsets=bounds)],
        [theirs],
    )
    yield from awkward_rows(
        ak.to_backend(ak.unflatten(values.cpu().numpy(), np.diff(offsets)), "cuda"),
        "1,000 lists on the GPU",
    )


def microseconds(call: Call) -> float:
    call()
    repeats = max(1, int(0.005 / min(timeit.repeat(call, number=1, repeat=3))))
    return 1e6 * min(timeit.repeat(call, number=repeats, repeat=9)) / repeats


def main() -> None:
    print("| call | jagreduce, µs | the peer, µs | ratio |\n|---|---|---|---|")
    for row in cuda_rows() if sys.argv[1] == "cuda" else cpu_rows():
        with jagreduce.awkward.enabled() if row.enables else nullcontext():
            ours = statistics.geometric_mean(map(microseconds, row.ours))
        theirs = statistics.geometric_mean(map(microseconds, row.theirs))
        print(f"| {row.what} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
