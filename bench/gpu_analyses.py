"""The jobs of analyses.py on a GPU, beside the same expressions on all CPU threads.

It prints a table, and fails unless both devices give the same results.
"""

import time
from functools import partial
from typing import Any

import cupy
import numpy as np
from analysis_jobs import JOBS, make_events, on_gpu
from timing import in_turns, scaled


def equals(expected: Any, got: Any) -> bool:
    return bool(np.array_equal(cupy.asnumpy(got), expected))


def main() -> None:
    events = make_events(scaled(2 * 10**6), "float32")
    moved = on_gpu(events)
    print("| job | GPU, ms | its first run, s | CPU, ms |\n|---|---|---|---|")
    for job in JOBS.values():
        calls = {
            "gpu": partial(job.in_expressions, moved),
            "cpu": partial(job.in_expressions, events),
        }
        start = time.perf_counter()
        calls["gpu"]()
        first = time.perf_counter() - start
        records = list(in_turns({**calls}, partial(equals, calls["cpu"]())))
        gpu, cpu = (1e3 * min(own for who, own in records if who == one) for one in calls)
        print(f"| {job.title} | {gpu:.3g} | {first:.1f} | {cpu:.3g} |", flush=True)


if __name__ == "__main__":
    main()
