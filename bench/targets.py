"""The speed targets, and whether a run meets them."""

import re
from collections.abc import Callable
from statistics import geometric_mean

from figures import (
    CORE,
    NARROW,
    SHAPES,
    WIDE,
    Case,
    Times,
    own,
    ratio,
    share,
    speedup,
    table,
    whole_calls,
)

Summary = Callable[[list[float]], float]
Figure = Callable[[dict[str, float]], float]

# Each has a pattern for the names of its cases, which are run/shape/reduction/dtype/layout.
LAYOUT_TARGETS: list[tuple[str, float, Summary, str, Figure]] = [
    ("GPU, chosen lists: mean % of floor", 75, geometric_mean, "gpu-.*/chosen", share),
    ("GPU, gather: mean % of floor", 75, geometric_mean, "gpu-.*/gather", share),
    ("GPU, float32 rows: mean % of floor", 85, geometric_mean, "gpu-.*float32/rows.*", share),
    ("GPU, bfloat16 rows: mean % of floor", 75, geometric_mean, "gpu-.*float16/rows.*", share),
    (
        "GPU, rows: worst time over the best peer's",
        1.05,
        max,
        "(gpu-layouts|python-gpu)/.*/rows.*",
        ratio,
    ),
    ("GPU, across lists: worst % of floor", 60, min, "gpu-.*/across", share),
    ("GPU, lengths of 16 and 32: worst % of floor", 80, min, "gpu-layouts/length.*", share),
    ("GPU, each length from 1 to 2048: worst % of floor", 70, min, "gpu-sweep/.*", share),
    ("GPU, any and sum of 60 bools: worst % of floor", 65, min, "gpu-layouts/mean-60.*", share),
    ("GPU, prod of short lists: % of floor", 80, min, "gpu-layouts/short/prod.*", share),
    (
        "GPU, min uint8 of sparse by parents: % of floor",
        65,
        min,
        "gpu/sparse/min/uint8/par.*",
        share,
    ),
    ("GPU, 100,000 lists of 1 and one of 600,000, µs", 40, max, "gpu-layouts/one-long.*", own),
    ("GPU, a small unchecked call from Python, µs", 25, max, "python-gpu/small.*", own),
    ("GPU, `same_bits=False`: worst time over atomics", 1.1, max, "gpu-.*/any-order", ratio),
    (
        "CPU, chosen lists: mean speed beside offsets",
        1 / 1.3,
        geometric_mean,
        "cpu-.*/chosen",
        speedup,
    ),
    ("CPU, `where`: mean speed beside no mask", 1 / 1.5, geometric_mean, "cpu-.*/where.*", speedup),
    (
        "CPU, gather: mean speed-up over taking first",
        2,
        geometric_mean,
        "python/.*/gather",
        speedup,
    ),
    ("CPU, rows: worst time over the plain loop", 1, max, "cpu-.*/rows.*", ratio),
    ("CPU, rows: worst time over PyTorch", 1, max, "python/.*/rows.*", ratio),
    ("CPU, across lists: worst time over the plain loop", 1, max, "cpu-.*/across", ratio),
    ("CPU, prod of short lists: speed-up over the plain loop", 2, min, "cpu-.*/prod/.*", speedup),
    (
        "CPU, `same_bits=False`: worst time over the scatter loop",
        1.1,
        max,
        "cpu-.*/any-order",
        ratio,
    ),
    (
        "GPU, argsort of sparse and short: worst % of floor",
        70,
        min,
        "gpu-.*/(sparse|short)/argsort.*",
        share,
    ),
    (
        "GPU, argsort of medium and fixed: worst % of floor",
        25,
        min,
        "gpu-.*/(medium|fixed)/argsort.*",
        share,
    ),
    ("the same: worst speed-up over CUB", 10, min, "gpu-.*/(medium|fixed)/argsort.*", speedup),
    (
        "GPU, argsort of longer lists: worst time over CUB",
        1.05,
        max,
        "gpu-.*/(long|skewed|huge|giant)/argsort.*",
        ratio,
    ),
    ("GPU, argsort of skewed: speed-up over CUB", 2, min, "gpu-.*/skewed/argsort.*", speedup),
    ("GPU, top-2: mean % of floor", 70, geometric_mean, "gpu-.*/top-2/.*", share),
    ("GPU, cumsum: mean % of floor", 80, geometric_mean, "gpu-.*/cumsum/.*", share),
    ("GPU, softmax: mean % of floor", 70, geometric_mean, "gpu-.*/softmax/.*", share),
    ("GPU, median: worst time over our sort", 1, max, "gpu-.*/median/.*", ratio),
    *(
        (
            f"CPU, argsort of the first four shapes, {simd}: mean speed-up over `std::stable_sort`",
            6,
            geometric_mean,
            f"cpu-.*/(sparse|short|medium|fixed)/argsort/.*/{simd}",
            speedup,
        )
        for simd in ("avx512", "avx2")
    ),
    ("CPU, argsort: worst time over Awkward or Polars", 1, max, "python-.*/argsort/.*", ratio),
    ("CPU, median: worst time over our sort", 1, max, "cpu-.*/median/.*", ratio),
    ("CPU, median: worst time over Polars", 1, max, "python-.*/median/.*", ratio),
    (
        "CPU, cumsum and softmax of short: worst speed-up over the plain loop",
        2,
        min,
        "cpu-.*/short/(cumsum|softmax)/.*",
        speedup,
    ),
    ("GPU, forward and backward: mean % of floor", 75, geometric_mean, "training-gpu/.*", share),
    ("the same: worst time over the best peer's", 1.05, max, "training-gpu/.*", ratio),
    ("the same: mean speed-up over the best peer", 2, geometric_mean, "training-gpu/.*", speedup),
]
ORDERS = ("sort", "argsort", "softmax")  # Awkward's calls that are not reductions


def named(pattern: str) -> Callable[[Case], bool]:
    return lambda case: re.fullmatch(pattern, "/".join(case)) is not None


def targets(times: Times) -> str:
    rows = []

    def add(
        name: str,
        target: float,
        summary: Summary,
        wanted: Callable[[Case], bool],
        figure: Figure = share,
    ) -> None:
        """With `max` as the summary the target is an upper limit, and else a lower one."""
        if figures := [figure(t) for case, t in times.items() if wanted(case)]:
            got = summary(figures)
            met = got <= target if summary is max else got >= target
            rows.append([name, f"{target:.3g}", f"{got:.3g}", "yes" if met else "**no**"])

    def core(device: str, dtypes: tuple[str, ...] = WIDE + NARROW) -> Callable[[Case], bool]:
        return lambda c: (
            (c.device, c.shape in SHAPES, c.kind in ("offsets", "parents")) == (device, True, True)
            and c.reduction in CORE
            and c.dtype in dtypes
        )

    def on_gpu(reduction: str) -> Callable[[Case], bool]:
        return lambda c: (c.device, c.reduction) == ("gpu", reduction)

    def free_order(device: str) -> Callable[[Case], bool]:
        return lambda c: (
            (c.device, c.kind) == (device, "unordered")
            and not (c.reduction == "sum" and c.dtype.startswith("float"))
        )

    mean = geometric_mean
    add("GPU, 4- and 8-byte values: mean % of floor", 85, mean, core("gpu", WIDE))
    add("the same: worst case", 70, min, core("gpu", WIDE))
    add("GPU, 1- and 2-byte values: mean % of floor", 65, mean, core("gpu", NARROW))
    add("GPU: worst time over the best peer's", 1.05, max, core("gpu"), ratio)
    add(
        "GPU, 100,000 short lists: worst time over thread-per-list",
        1.5,
        max,
        lambda c: c.shape == "batch",
        ratio,
    )
    for name in ("mean", "minmax", "masked-sum"):
        add(f"GPU, {name}: mean % of floor", 60, mean, on_gpu(name))
    add("GPU, weighted sum: mean % of floor", 85, mean, on_gpu("weighted-sum"))
    add(
        "GPU, var and std of short and medium lists: worst % of floor",
        75,
        min,
        lambda c: (
            c.device == "gpu" and c.reduction in ("var", "std") and c.shape in ("short", "medium")
        ),
    )
    add("GPU, unordered, any order: worst time over atomics", 1.1, max, free_order("gpu"), ratio)
    add("CPU, one thread, 4- and 8-byte values: mean % of floor", 70, mean, core("cpu", WIDE))
    add(
        "CPU, float32 sum by offsets: mean speed-up over the plain loop",
        2.5,
        mean,
        lambda c: core("cpu", ("float32",))(c) and (c.reduction, c.kind) == ("sum", "offsets"),
        speedup,
    )
    add("CPU: worst time over the plain loop", 1.1, max, core("cpu"), ratio)
    add("CPU: worst time over Polars or NumPy", 1.1, max, core("python"), ratio)
    add(
        "CPU, unordered, any order: worst time over the scatter loop",
        1.1,
        max,
        free_order("cpu"),
        ratio,
    )
    add(
        "CPU, weighted sum: mean speed-up over multiplying first",
        2,
        mean,
        lambda c: (c.device, c.reduction) == ("python", "weighted-sum"),
        speedup,
    )
    add("CPU, all cores: mean % of floor", 75, mean, core("cores"))
    add("ten lists from C++, µs", 0.2, max, lambda c: c[:2] == ("cpu", "ten-lists"), own)
    add("ten lists from Python, µs", 5, max, lambda c: c[:2] == ("python", "ten-lists"), own)
    for run, device, factor in (("awkward", "CPU", 7), ("awkward-gpu", "GPU", 12)):
        largest = set(whole_calls(times, run))
        orders = {case for case in largest if case.reduction in ORDERS}
        for what, wanted, cases in (
            ("reductions", factor, largest - orders),
            ("sorts and softmax", 5, orders),
        ):
            add(
                f"{device}, Awkward's {what}: mean speed-up",
                wanted,
                mean,
                cases.__contains__,
                speedup,
            )
        worst = f"{device}, Awkward's calls at any size: worst time over Awkward alone"
        add(worst, 1.1, max, named(f"{run}/.*/whole-call"), ratio)
    add("CPU, 1,000 chunks: worst time over Polars", 1, max, named(".*/1000-chunks/.*"), ratio)
    add(
        "import and first GPU call, s",
        1,
        max,
        lambda c: c.shape == "first-call",
        lambda t: own(t) / 1e6,
    )
    for name, target, summary, pattern, figure in LAYOUT_TARGETS:
        add(name, target, summary, named(pattern), figure)
    return table("Targets", ["what", "target", "measured", "met"], rows)
