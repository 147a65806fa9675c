"""Awkward's own calls on arrays as analyses make them, alone and with jagreduce enabled.

usage: whole_calls.py cpu|cuda OUTPUT.json

The CPU run also has a column in many chunks, beside Polars. Every result is checked.
"""

import importlib
import sys
from contextlib import nullcontext
from functools import partial
from typing import Any

import jagreduce
import numpy as np
from jagreduce.awkward import enabled
from timing import Call, Records, in_turns, repeated, scaled, timed, write

import awkward as ak

LARGEST = {"cpu": 1 << 22, "cuda": 1 << 24}  # lists
SMALLER = (10, 1000, 100_000)


def arrays_of(count: int, backend: str) -> dict[str, Any]:
    """Most are `count` lists of the shape "short", of float32 values from 0 to 1."""
    random = np.random.default_rng(4)
    sizes = random.poisson(2.7, count)
    total = int(sizes.sum())
    uniform = partial(random.random, dtype="float32")
    x, y = (ak.unflatten(uniform(total), sizes) for _ in "xy")
    inner = random.poisson(2.7, int(sizes[: count // 3].sum()))
    wide = total // 102 + 1
    arrays = {
        "x": x,
        "y": y,
        "flags": x > 0.5,
        "half of the lists": uniform(count) < 0.5,
        "missing values": ak.mask(x, y > 0.1),
        "missing lists": ak.mask(x, uniform(count) > 0.1),
        "NaNs": ak.where(y > 0.1, x, np.float32("nan")),
        "two levels": ak.unflatten(ak.unflatten(uniform(inner.sum()), inner), sizes[: count // 3]),
        "3-vectors": ak.unflatten(uniform((total, 3)), sizes),
        "lists of 102": ak.unflatten(uniform(102 * wide), np.full(wide, 102)),
    }
    arrays = {name: ak.to_backend(array, backend) for name, array in arrays.items()}
    arrays["chosen lists"] = arrays["x"][arrays.pop("half of the lists")]
    arrays["a field after a cut"] = ak.zip({"x": arrays["x"], "y": arrays["y"]})[arrays["flags"]].x
    return arrays


def calls_on(arrays: dict[str, Any]) -> dict[str, Call]:
    x, y = arrays["x"], arrays["y"]
    plain = ("sum", "prod", "max", "count", "mean", "std", "ptp")
    calls: dict[str, Call] = {name: partial(getattr(ak, name), x, axis=-1) for name in plain}
    calls["any"] = partial(ak.any, arrays["flags"], axis=-1)
    calls["argmax with keepdims"] = partial(ak.argmax, x, axis=-1, keepdims=True)
    calls["weighted mean"] = partial(ak.mean, x, y, axis=-1)
    calls["corr"] = partial(ak.corr, x, y, axis=-1)
    for name, label, kind, axis in (
        ("sum", "of", "chosen lists", -1),
        ("sum", "of", "a field after a cut", -1),
        ("max", "with", "missing values", -1),
        ("argmin", "with", "missing values", -1),
        ("sum", "with", "missing lists", -1),
        ("nansum", "with", "NaNs", -1),
        ("sum", "of", "3-vectors", 1),
        ("min", "along the middle of", "two levels", 1),
        ("sum", "across", "lists of 102", 0),
    ):
        calls[f"{name} {label} {kind}"] = partial(getattr(ak, name), arrays[kind], axis=axis)
    for name in ("sum", "argmax"):
        calls[f"{name} across lists"] = partial(getattr(ak, name), x, axis=0)
    for name in ("sort", "argsort", "softmax"):
        calls[name] = partial(getattr(ak, name), x, axis=-1)
    return calls


def is_close(expected: Any, got: Any) -> bool:
    """On the first thousand results. Awkward adds millions of float32 values left to right."""
    pair = [ak.to_backend(array, "cpu")[:1000] for array in (expected, got)]
    a, b = (ak.to_numpy(ak.ravel(ak.fill_none(array, -9, axis=None))) for array in pair)
    return len(expected) == len(got) and np.allclose(a, b, rtol=0.02, atol=1e-3, equal_nan=True)


def alone_and_enabled(backend: str, count: int, wait: Call) -> Records:
    run = {"cpu": "awkward", "cuda": "awkward-gpu"}[backend]
    times = 10 if count <= 1000 else 1
    calls = calls_on(arrays_of(count, backend))
    for name, call in calls.items():
        label, many = f"{run}/{count}/{name}/float32/whole-call", partial(repeated, call, times)
        try:
            is_right = partial(is_close, call())
        except Exception as error:  # on CUDA it lacks some kernels
            if backend == "cpu":
                raise
            print(f"Awkward alone cannot run {label}: {error!r}", file=sys.stderr)
            continue
        with enabled():
            if not is_right(call()):
                raise AssertionError(f"wrong result from {label}")
        for _ in range(3 if count > SMALLER[-1] else 7):
            for contender, scope in (("awkward", nullcontext), ("jagreduce", enabled)):
                with scope():
                    call()  # switching has emptied the caches
                    yield f"{label}/{contender}", timed(many, wait) / times


def chunked_column() -> Records:
    """A million lists in a thousand chunks."""
    polars, pyarrow = map(importlib.import_module, ("polars", "pyarrow"))
    random = np.random.default_rng(5)
    chunks = []
    for _ in range(1000):
        offsets = np.append(0, random.poisson(2.7, 1000).cumsum())
        values = random.integers(0, 100, offsets[-1]).astype("float32")
        chunks.append(pyarrow.LargeListArray.from_arrays(offsets, values))
    table = pyarrow.chunked_array(chunks)
    series = polars.from_arrow(table, rechunk=False)
    for name in ("sum", "max"):
        theirs = getattr(series.list, name)
        for kind, column in (("pyarrow", table), ("polars", series)):
            calls = {"jagreduce": partial(getattr(jagreduce, name), column, threads=1)}
            is_right = partial(lambda want, got: want.equals(polars.Series(got)), theirs())
            for contender, seconds in in_turns({**calls, "polars": theirs}, is_right):
                yield f"awkward/1000-chunks/{name}/float32/{kind}/{contender}", seconds


def records(backend: str) -> Records:
    largest = scaled(LARGEST[backend])
    if backend == "cuda":
        # On the GPU only the largest count is run, because under cuda-cccl 1.2 some kernels of
        # Awkward 2.16 keep the array sizes of their first call. small_calls.py times small arrays
        # there.
        wait = importlib.import_module("cupy").cuda.Device().synchronize
        yield from alone_and_enabled(backend, largest, wait)
        return
    for count in (largest, *SMALLER):
        yield from alone_and_enabled(backend, count, int)
    yield from chunked_column()


if __name__ == "__main__":
    write(records(sys.argv[1]), sys.argv[2])
