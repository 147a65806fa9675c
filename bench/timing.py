"""What the Python benchmarks share: the standard inputs, timing in turns, and the output file."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

os.environ.setdefault("POLARS_MAX_THREADS", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

Call = Callable[[], Any]
Records = Iterator[tuple[str, float]]


def scaled(work: int) -> int:
    return round(work * float(os.environ.get("JAGREDUCE_BENCH_SCALE", "1")))


def offsets_of(xp: Any, shape: str, work: int) -> Any:
    """`xp` is NumPy or CuPy."""
    work = scaled(work)
    random = xp.random.RandomState(1)
    makers: dict[str, Call] = {
        "sparse": lambda: random.poisson(0.2, work * 5 // 6),
        "short": lambda: random.poisson(2.7, work * 10 // 37),
        "medium": lambda: random.exponential(23.5, work // 24),
        "fixed": lambda: xp.full(work // 103, 102),
        "long": lambda: random.randint(0, 2001, work // 1001),
        "skewed": lambda: 1 / random.uniform(0, 1, work // 16).clip(1e-6),
        "huge": lambda: xp.full(7, work // 7),
        "giant": lambda: random.poisson(2.7, work // 8),
    }
    lengths = makers[shape]().astype("int64")
    if shape == "giant":
        lengths[len(lengths) // 2] = work // 2
    return xp.concatenate([xp.zeros(1, "int64"), lengths.cumsum()])


def values_of(xp: Any, count: int, dtype: str) -> Any:
    """Whole numbers about zero, whose float sums are exact in any order."""
    numbers = xp.random.RandomState(2).randint(-127, 128, count, dtype="int16")
    return (numbers + 127 * dtype.startswith("u")).astype(dtype)


def timed(call: Call, wait: Call) -> float:
    wait()
    start = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - start


def in_turns(
    calls: dict[str, Call], is_right: Callable[[Any], Any], wait: Call = int, rounds: int = 7
) -> Records:
    """Checks each call, then times them in turn, so that a drifting machine slows them alike."""
    for name, call in calls.items():
        if not is_right(call()):
            raise AssertionError(f"wrong result from {name}")
    for _ in range(rounds):
        for name, call in calls.items():
            yield name, timed(call, wait)


def repeated(call: Call, times: int) -> Any:
    for _ in range(times - 1):
        call()
    return call()


def write(records: Records, path: str) -> None:
    """In the format of Google Benchmark, with the releases of the libraries that were used."""
    rows = [{"name": name, "real_time": seconds * 1e6} for name, seconds in records]
    libraries = ("numpy", "polars", "awkward", "cupy", "torch", "jax")
    context = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    Path(path).write_text(json.dumps({"context": context, "benchmarks": rows}, indent=1))
