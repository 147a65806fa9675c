"""Whole Python calls of jagreduce beside NumPy, Polars, Awkward, PyTorch and JAX.

usage: peers.py cpu|gpu OUTPUT.json

Names and records are those of the C++ benchmarks. Every result is checked. PyTorch, and on the
GPU any library, is left out if it is not installed.
"""

import importlib
import importlib.util
import subprocess
import sys
from functools import partial
from itertools import product
from typing import Any

import jagreduce
import numpy as np
from figures import SHAPES
from timing import Call, Records, in_turns, offsets_of, repeated, values_of, write


def as_awkward(values: Any, offsets: Any) -> Any:
    ak = importlib.import_module("awkward")
    content = ak.contents.NumpyArray(values)
    return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))


def cpu_case(name: str, values: Any, offsets: Any, filled: Any) -> Records:
    """`values` has one more than the lists hold, which reduceat needs for a last empty list."""
    polars, pyarrow, ak = map(importlib.import_module, ("polars", "pyarrow", "awkward"))
    series = polars.Series(pyarrow.LargeListArray.from_arrays(offsets, values))
    calls: dict[str, Call] = {
        "jagreduce": partial(getattr(jagreduce, name), values, offsets=offsets, threads=1),
        "polars": getattr(series.list, name.replace("arg", "arg_")),
    }
    if name != "argmax":  # its last list takes the spare value, and its empty ones are wrong
        calls["numpy"] = partial(
            (np.add if name == "sum" else np.minimum).reduceat, values, offsets[:-1]
        )
    if (name, values.dtype) == ("sum", np.float32):
        calls["awkward"] = partial(ak.sum, as_awkward(values, offsets), axis=1)
    expected = calls["jagreduce"]()[filled]
    return in_turns(calls, lambda got: (np.asarray(got)[filled] == expected).all())


def weighted_sums(shape: str, values: Any, offsets: Any) -> Records:
    weights = np.abs(values[::-1])
    summed = partial(jagreduce.sum, offsets=offsets, threads=1)
    calls: dict[str, Call] = {
        "jagreduce": partial(summed, values, weights=weights),
        "multiply-first": lambda: summed(values * weights),
    }
    expected = calls["multiply-first"]()
    for contender, seconds in in_turns(calls, lambda got: (got == expected).all()):
        yield f"python/{shape}/weighted-sum/float32/offsets/{contender}", seconds


def gathered_sums(shape: str, values: Any, offsets: Any) -> Records:
    """A field after a cut that keeps half of the values."""
    gather = np.flatnonzero(np.random.default_rng(3).integers(0, 2, offsets[-1], bool))
    summed = partial(jagreduce.sum, offsets=np.searchsorted(gather, offsets), threads=1)
    calls: dict[str, Call] = {
        "jagreduce": partial(summed, values, gather=gather),
        "take-first": lambda: summed(values.take(gather)),
    }
    expected = calls["take-first"]()
    for contender, seconds in in_turns(calls, lambda got: (got == expected).all()):
        yield f"python/{shape}/sum/float32/gather/{contender}", seconds


def torch_row_calls(values: Any, offsets: Any) -> dict[str, Call]:
    torch = importlib.import_module("torch")
    parents = torch.repeat_interleave(offsets.diff())
    every = torch.arange(len(values), device=values.device)
    out = values.new_empty(len(offsets) - 1, values.shape[1])
    bag = partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    return {
        "jagreduce": partial(jagreduce.sum, values, offsets=offsets, threads=1, check=False),
        "segment_reduce": partial(
            torch.segment_reduce, values, "sum", offsets=offsets, unsafe=True
        ),
        "index_add": lambda: out.zero_().index_add_(0, parents, values),
        "embedding_bag": partial(bag, every, values, offsets),
    }


def torch_rows(run: str, device: str, work: int, wait: Call = int) -> Records:
    """Each column has few ones among zeros, so that its sums are exact in bfloat16 too."""
    if not importlib.util.find_spec("torch"):
        return
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    for shape, columns in product(("short", "medium", "long", "skewed"), (3, 16, 128)):
        offsets = torch.from_numpy(offsets_of(np, shape, work // columns)).to(device)
        ones = torch.rand(int(offsets[-1]), columns, device=device) < 1e-4
        for dtype in ("float32", "bfloat16"):
            calls = torch_row_calls(ones.to(getattr(torch, dtype)), offsets)
            for name, seconds in in_turns(calls, calls["segment_reduce"]().equal, wait, 3):
                yield f"{run}/{shape}/sum/{dtype}/rows-{columns}/{name}", seconds


def small_calls(wait: Call) -> Records:
    """A thousand short lists, unchecked."""
    for name in filter(importlib.util.find_spec, ("cupy", "torch")):
        cupy = importlib.import_module("cupy")
        arrays = (cupy.ones(2700, "float32"), cupy.arange(1001) * 27 // 10)
        values, offsets = map(importlib.import_module(name).from_dlpack, arrays)
        call = partial(jagreduce.sum, values, offsets=offsets, check=False)
        many: dict[str, Call] = {"jagreduce": partial(repeated, call, 2000)}
        for contender, seconds in in_turns(many, lambda got: got.sum() == 2700, wait):
            yield f"python-gpu/small-{name}/sum/float32/offsets/{contender}", seconds / 2000


def on_cpu() -> Records:
    for shape in SHAPES:
        offsets = offsets_of(np, shape, 1 << 26)
        filled = np.flatnonzero(np.diff(offsets)[:-1])
        numbers = values_of(np, offsets[-1] + 1, "int16")
        for dtype in ("uint8", "int16", "int32", "float32", "float64"):
            values = (numbers + 127 if dtype == "uint8" else numbers).astype(dtype)
            for name in ("min", "sum", "argmax"):
                for contender, seconds in cpu_case(name, values, offsets, filled):
                    yield f"python/{shape}/{name}/{dtype}/offsets/{contender}", seconds
        yield from weighted_sums(shape, numbers.astype("float32"), offsets)
        yield from gathered_sums(shape, numbers.astype("float32"), offsets)
    yield from torch_rows("python", "cpu", 1 << 26)

    few = partial(jagreduce.sum, np.ones(27, "float32"), offsets=np.arange(11) * 27 // 10)
    many: dict[str, Call] = {"jagreduce": partial(repeated, few, 10000)}
    for contender, seconds in in_turns(many, lambda got: got.sum() == 27, rounds=201):
        yield f"python/ten-lists/sum/float32/offsets/{contender}", seconds / 10000


def gpu_calls(values: Any, offsets: Any) -> dict[str, Call]:
    cupy = importlib.import_module("cupy")
    lists = len(offsets) - 1
    parents = cupy.searchsorted(offsets, cupy.arange(len(values)), side="right") - 1
    calls: dict[str, Call] = {
        "offsets/jagreduce": partial(jagreduce.sum, values, offsets=offsets),
        "parents/jagreduce": partial(
            jagreduce.sum, values, parents=parents, length=lists, ascending=True
        ),
    }
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        v, o, p = map(torch.from_dlpack, (values, offsets, parents))
        calls["offsets/torch"] = partial(torch.segment_reduce, v, "sum", offsets=o, unsafe=True)
        calls["parents/torch"] = lambda: v.new_zeros(lists).scatter_add_(0, p, v)
    if importlib.util.find_spec("jax"):
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        compiled = jax.jit(
            partial(jax.ops.segment_sum, num_segments=lists, indices_are_sorted=True)
        )
        arrays = [jax.dlpack.from_dlpack(array) for array in (values, parents)]
        calls["parents/jax"] = lambda: compiled(*arrays).block_until_ready()
    return calls


FIRST_CALL = """
import time, cupy
values, offsets = cupy.ones(1 << 20, "float32"), cupy.arange(0, 1 << 20, 4)
cupy.cuda.Device().synchronize()
start = time.perf_counter()
import jagreduce
result = jagreduce.sum(values, offsets=offsets)
print(time.perf_counter() - start)
assert (result == 4).all()
"""


def on_gpu() -> Records:
    cupy = importlib.import_module("cupy")
    wait = cupy.cuda.Device().synchronize
    first = subprocess.run([sys.executable, "-c", FIRST_CALL], check=True, capture_output=True)
    yield "python-gpu/first-call/sum/float32/offsets/jagreduce", float(first.stdout)
    for shape in SHAPES:
        offsets = offsets_of(cupy, shape, 1 << 28)
        values = values_of(cupy, int(offsets[-1]), "float32")
        calls = gpu_calls(values, offsets)
        expected = calls["offsets/jagreduce"]()

        def is_right(got: Any, expected: Any = expected) -> bool:
            return bool((cupy.from_dlpack(got) == expected).all())

        for label, seconds in in_turns(calls, is_right, wait, 3):
            yield f"python-gpu/{shape}/sum/float32/{label}", seconds
    yield from small_calls(wait)
    yield from torch_rows("python-gpu", "cuda", 1 << 28, wait)


if __name__ == "__main__":
    write({"cpu": on_cpu, "gpu": on_gpu}[sys.argv[1]](), sys.argv[2])
