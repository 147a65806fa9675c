"""Times two builds of the library in turns, to see what a change costs or gains.

usage: against.py cpu|gpu OLD_LIBRARY NEW_LIBRARY [PATTERN]

It runs the standard cases and other common ones whose name has PATTERN, a regular expression. Both
builds must give the same bytes. They are called through the first release's C interface.
"""

import ctypes
import importlib
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import geometric_mean, median
from typing import Any

from figures import CORE, NARROW, SHAPES, WIDE
from timing import offsets_of, values_of

Pointer, Int32, Int64 = ctypes.c_void_p, ctypes.c_int32, ctypes.c_int64
KINDS = {"offsets": 0, "unordered": 1, "parents": 2, "masked": 0}
OTHERS = [
    *((name, "float32") for name in ("prod", "mean", "var", "std", "minmax", "any", "count")),
    *((name, "bool") for name in ("sum", "any", "all")),
    *((name, "int64") for name in ("sum", "prod", "max", "argmin", "mean")),
    ("var", "float64"),
]


class Buffer(ctypes.Structure):
    _fields_ = (("data", Pointer), ("length", Int64), ("dtype", Int32))


class Call(ctypes.Structure):
    _fields_ = (
        *(("size", Int64), ("device", Int32), ("kind", Int32)),
        *(("values", Buffer), ("index", Buffer), ("stops", Buffer), ("length", Int64)),
        *(("out", Buffer), ("second", Buffer), ("empty", Buffer), ("where", Buffer)),
        *(("options", Int64 * 12), ("variant", ctypes.c_char_p), ("threads", Int32)),
        *(("no_wait", Int32), ("stream", Pointer), ("scratch", Pointer), ("scratch_bytes", Int64)),
        ("status", Pointer),
    )


class Info(ctypes.Structure):
    _fields_ = (("names", Pointer * 3), ("values", Int32), ("result", Int32), ("second", Int32))


class Build:
    def __init__(self, path: str, xp: Any) -> None:
        self.xp, self.library = xp, ctypes.CDLL(path)
        self.library.jagreduce_dtype_name.restype = ctypes.c_char_p
        self.library.jagreduce_describe.restype = ctypes.POINTER(Info)
        self.dtypes = [b""]
        while name := self.library.jagreduce_dtype_name(len(self.dtypes)):
            self.dtypes.append(name)

    def buffer(self, array: Any) -> Buffer:
        address = array.ctypes.data if hasattr(array, "ctypes") else array.data.ptr
        return Buffer(address, len(array), self.dtypes.index(array.dtype.name.encode()))

    def prepare(
        self, reduction: str, kind: str, arrays: dict[str, Any], lists: int
    ) -> Callable[[], None]:
        """Adds the outputs to `arrays`, unless the other build has."""
        kernel, dtype = Pointer(), self.buffer(arrays["values"]).dtype
        self.library.jagreduce_find_kernel(
            reduction.encode(), dtype, 0, 0, ctypes.byref(kernel), None
        )
        info = self.library.jagreduce_describe(kernel).contents
        outputs = {"out": info.result} | ({"second": info.second} if reduction == "minmax" else {})
        for name, code in outputs.items():
            if name not in arrays:
                arrays[name] = self.xp.zeros(lists, self.dtypes[code].decode())
        call = Call(size=ctypes.sizeof(Call), kind=KINDS[kind], length=lists, threads=1)
        for name, array in arrays.items():
            setattr(call, name, self.buffer(array))
        call.options[1] = reduction.startswith("arg") << 32  # global positions
        scratch = None
        if self.xp.__name__ == "cupy":
            size, counts = Int64(), (Int64(len(arrays["values"])), Int64(lists))
            self.library.jagreduce_scratch_bytes(kernel, *counts, ctypes.byref(size), None)
            scratch = self.xp.empty(size.value, "uint8")
            call.device, call.no_wait = 1, 1
            call.scratch, call.scratch_bytes = scratch.data.ptr, size.value

        def run(_kept: Any = scratch) -> None:
            if self.library.jagreduce_run(kernel, ctypes.byref(call), None):
                raise RuntimeError(f"{reduction} by {kind} failed")

        return run


def cases(on_gpu: bool) -> Iterator[tuple[str, str, str, str]]:
    """The group whose mean is reported, and the reduction, dtype and kind of index."""
    for dtype in NARROW + WIDE:
        for name in CORE:
            for kind in ("offsets", "parents"):
                yield ("wide" if dtype in WIDE else "narrow"), name, dtype, kind
            if not on_gpu or dtype.endswith("32"):
                yield "unordered", name, dtype, "unordered"
    for name, dtype in OTHERS:
        yield "others", name, dtype, "offsets"
    yield "others", "sum", "float32", "masked"


def compare(runs: list[Callable[[], None]], out: Any, wait: Callable[[], Any]) -> list[float]:
    """Each build's median time."""
    results = []
    for run in runs:
        out.view("uint8").fill(77)
        run()
        results.append(out.copy())
    if not ((results[0] == results[1]) | (results[0] != results[0]) & (out != out)).all():  # noqa: PLR0124
        raise AssertionError("the builds give different results")
    times: list[list[float]] = [[], []]
    calls = 1 if wait is int else 3  # a GPU runs calls back to back, as in a pipeline
    for _ in range(5):
        for run, own in zip(runs, times, strict=True):
            wait()
            start = time.perf_counter()
            for _ in range(calls):
                run()
            wait()
            own.append((time.perf_counter() - start) / calls)
    return [median(own) for own in times]


def main() -> None:
    on_gpu, pattern = sys.argv[1] == "gpu", "".join(sys.argv[4:])
    xp = importlib.import_module("cupy" if on_gpu else "numpy")
    wait = xp.cuda.Device().synchronize if on_gpu else int
    if (
        on_gpu
    ):  # Unordered calls take memory from CUDA's pool, which would give it back at each wait.
        cuda = xp.cuda.runtime
        pool = cuda.deviceGetDefaultMemPool(0)
        cuda.memPoolSetAttribute(pool, cuda.cudaMemPoolAttrReleaseThreshold, 1 << 40)
    builds = [Build(path, xp) for path in sys.argv[2:4]]
    ratios: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for shape in SHAPES:
        chosen = [c for c in cases(on_gpu) if re.search(pattern, "/".join((shape, *c[1:])))]
        if on_gpu and shape in ("huge", "giant"):  # one thread would take seconds for each call
            chosen = [c for c in chosen if c[1:3] != ("prod", "float32")]
        if not chosen:
            continue
        print(shape, file=sys.stderr, flush=True)
        offsets = offsets_of(xp, shape, 1 << (28 if on_gpu else 26))
        count, lists = int(offsets[-1]), len(offsets) - 1
        numbers = values_of(xp, count, "int16")
        parents = xp.searchsorted(offsets, xp.arange(count), side="right") - 1
        indexes = {"parents": parents}
        if any(kind == "unordered" for *_, kind in chosen):
            indexes["unordered"] = parents[xp.random.RandomState(3).permutation(count)]
        for group, name, dtype, kind in chosen:
            values = numbers > 0 if dtype == "bool" else numbers.astype(dtype)
            arrays = {"values": values, "index": indexes.get(kind, offsets)}
            if kind == "masked":
                arrays["where"] = numbers > 0
            runs = [build.prepare(name, kind, arrays, lists) for build in builds]
            old, new = compare(runs, arrays["out"], wait)
            ratios[group, f"{name}/{dtype}/{kind}"][shape] = new / old

    print(f"{'new time over old':28}", *(f"{shape:>6}" for shape in SHAPES), "  mean")
    by_group: dict[str, list[float]] = defaultdict(list)
    for (group, case), row in sorted(ratios.items()):
        by_group[group] += row.values()
        cells = (f"{row[shape]:6.2f}" if shape in row else " " * 6 for shape in SHAPES)
        print(f"{case:28}", *cells, f"{geometric_mean(row.values()):6.2f}")
    for group, figures in by_group.items():
        print(f"{group}: mean {geometric_mean(figures):.3f}, worst {max(figures):.2f}")


if __name__ == "__main__":
    main()
