"""Whole analyses on one thread: expressions, Numba loops and Awkward, from columns to histograms.

It prints a table of the least times, and fails if the contenders disagree.
"""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import vector
from analysis_jobs import JOBS, make_events
from analysis_loops import loops_for
from charts import draw_analyses
from timing import Call, in_turns, scaled


def agree(got: Any, expected: Any) -> bool:
    """Rounding moves a few entries into the next bin, or changes which of two jets is nearer."""
    return bool(np.abs(got - expected).sum() <= 2e-3 * np.abs(expected).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--collisions", type=int, default=scaled(10**6))
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--without-awkward", action="store_true", help="which needs gigabytes")
    parser.add_argument("--chart", type=Path, help="where to draw the jobs that all three run")
    arguments = parser.parse_args()
    vector.register_awkward()
    events = make_events(arguments.collisions, arguments.dtype)
    loops = loops_for(events)
    print("| job | expressions, ms | Numba, ms | Awkward, ms |\n|---|---|---|---|")
    complete = {}
    for name, job in JOBS.items():
        calls: dict[str, Call] = {"ours": partial(job.in_expressions, events), "loop": loops[name]}
        is_right = partial(agree, expected=loops[name]())
        records = list(in_turns(calls, is_right))
        if job.in_awkward is not None and not arguments.without_awkward:
            records += in_turns({"awkward": partial(job.in_awkward, events)}, is_right, rounds=2)
        times = [[own for who, own in records if who == one] for one in ("ours", "loop", "awkward")]
        cells = [f"{float(f'{1e3 * min(own):.3g}'):g}" if own else "" for own in times]
        print(f"| {job.title} | {' | '.join(cells)} |", flush=True)
        if all(times):
            complete[job.title] = [1e3 * min(own) for own in times]
    if arguments.chart:
        draw_analyses(complete, arguments.chart)


if __name__ == "__main__":
    main()
