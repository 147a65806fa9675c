"""Times each special path of the CUDA engine against the general one, on the cases that it is for.

A path is worth its code and its build time if it gains 10% on one of them. The library reads
JAGREDUCE_CUDA_VARIANT once, so each measurement has a process of its own.
"""

import functools
import importlib
import multiprocessing
import os
import zlib
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

import jagreduce
import numpy as np
from timing import offsets_of, repeated, timed, values_of

VALUES = 1 << 26
CALLS = 4  # They run back to back, as in a pipeline.


class Case(NamedTuple):
    function: str
    shape: str
    dtype: str = "float32"
    layout: str = "offsets"
    columns: int = 1
    values: int = VALUES


CASES = {
    "direct": [Case("sum", "short", values=4000), Case("max", "short", values=400_000)],
    "warps": [Case("sum", "long"), Case("max", "long", "uint8")],
    "plain-tiles": [Case("sum", "short"), Case("max", "medium", "uint8")],
    "spans": [Case("sum", "short", layout="spans"), Case("max", "long", layout="spans")],
    "rows": [Case("sum", "medium", columns=64), Case("max", "short", columns=4)],
    "narrow-across": [Case("sum", "short", layout="across")],
    "flat-sequential": [Case("prod", "short"), Case("prod", "long")],
    "atomics": [Case("max", "medium", layout="unordered", values=VALUES // 4)],
    "per-value-tiles": [Case("cumsum", "short"), Case("softmax", "medium")],
    "plain-runs": [Case("softmax", "medium", columns=128), Case("softmax", "long", columns=8)],
    "flat-runs": [
        Case("cumsum", "huge"),
        Case("cumsum", "huge", "float64"),
        Case("softmax", "huge"),
    ],
    "first-few": [Case("top_k", "short"), Case("top_k", "long")],
    "quantile-selection": [Case("median", "fixed"), Case("median", "huge")],
}
ALL_CASES = [case for cases in CASES.values() for case in cases]
lists_of = functools.cache(functools.partial(offsets_of, np))
numbers_of = functools.cache(functools.partial(values_of, np, 2 * VALUES))


def call_of(cupy: Any, case: Case) -> Callable[[], Any]:
    offsets = lists_of(case.shape, case.values // case.columns)
    count = int(offsets[-1])
    values = cupy.asarray(numbers_of(case.dtype)[: count * case.columns])
    values = values.reshape(count, -1) if case.columns > 1 else values
    options: dict[str, Any] = {"k": 2} if case.function == "top_k" else {}
    if case.layout == "unordered":
        parents = np.random.default_rng(3).integers(0, len(offsets), count)
        options |= {"parents": cupy.asarray(parents), "length": len(offsets)}
    elif case.layout == "spans":
        options |= {"starts": cupy.asarray(offsets[:-1]), "stops": cupy.asarray(offsets[1:])}
    else:
        options |= {"offsets": cupy.asarray(offsets)}
    if case.layout == "across":
        options["axis"] = 0
    return functools.partial(getattr(jagreduce, case.function), values, check=False, **options)


def measure(path: str | None) -> dict[Case, tuple[float, int]]:
    """Seconds and a checksum for the cases of a path without it, or for all cases as usual."""
    if path:
        os.environ["JAGREDUCE_CUDA_VARIANT"] = f"without-{path}"
    cupy = importlib.import_module("cupy")
    figures = {}
    for case in CASES[path] if path else ALL_CASES:
        call = call_of(cupy, case)
        result = call()
        checksum = zlib.crc32((result[0] if isinstance(result, tuple) else result).get())
        calls = functools.partial(repeated, call, CALLS)
        seconds = median(timed(calls, cupy.cuda.Device().synchronize) for _ in range(5))
        figures[case] = seconds / CALLS, checksum
    return figures


def main() -> None:
    # The children inherit the inputs and the import. This process never starts CUDA.
    importlib.import_module("cupy")
    for case in ALL_CASES:
        lists_of(case.shape, case.values // case.columns)
        numbers_of(case.dtype)
    print("| path | case | µs | time without it, over that |\n|---|---|---|---|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        with_all = pool.apply(measure, [None])
        for path in CASES:
            for case, (seconds, checksum) in pool.apply(measure, [path]).items():
                usual, expected = with_all[case]
                if checksum != expected:
                    raise AssertionError(f"{case} has another result without {path}")
                name = " ".join(map(str, case))
                print(
                    f"| {path} | {name} | {usual * 1e6:.0f} | {seconds / usual:.2f} |", flush=True
                )


if __name__ == "__main__":
    main()
