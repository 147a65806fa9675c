"""Joins a folder's raw-*.json into results.json, tables.md and two charts.

usage: report.py FOLDER
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from charts import draw_shares, draw_whole_calls
from figures import (
    SHAPES,
    Figure,
    Times,
    against_best_peer,
    by_shape,
    ratio,
    read,
    share,
    speedup,
    table,
    whole_calls,
)
from summary import summary


def shares(times: Times, device: str, title: str) -> str:
    rows = [
        [
            " ".join(key[:2]),
            key[2],
            *(f"{share(t):.0f}" for t in group),
            f"{geometric_mean(map(share, group)):.0f}",
        ]
        for key, group in sorted(by_shape(times, device).items(), key=lambda item: item[0][2])
        if "floor" in group[0]
    ]
    return table(f"{title}: % of the floor", ["kernel", "index", *SHAPES, "mean"], rows)


def layouts(times: Times, device: str, title: str, figure: Figure, digits: int) -> str:
    """A layout may have been run on some of the shapes only."""
    groups: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for case, contenders in times.items():
        if case.device == device and case.shape in SHAPES:
            groups[case[2:]][case.shape] = figure(contenders)
    rows = [
        [
            " ".join(key[:2]),
            key[2],
            *(f"{group[s]:.{digits}f}" if s in group else "" for s in SHAPES),
            f"{geometric_mean(group.values()):.{digits}f}",
        ]
        for key, group in groups.items()
    ]
    return table(title, ["kernel", "layout", *SHAPES, "mean"], rows)


def float32_sums(times: Times) -> str:
    rows = [
        [device, key[2], name, *(f"{t[name] / 1e3:.3g}" if name in t else "" for t in group)]
        for device in ("gpu", "python-gpu", "cpu", "python")
        for key, group in by_shape(times, device).items()
        if key[:2] == ("sum", "float32")
        for name in dict.fromkeys(name for t in group for name in t)
    ]
    return table("float32 sum, ms", ["run", "index", "contender", *SHAPES], rows)


def awkward_calls(times: Times) -> str:
    cells: dict[str, list[str]] = defaultdict(lambda: [""] * 4)
    for first, run in ((0, "awkward"), (2, "awkward-gpu")):
        for case, t in whole_calls(times, run).items():
            pair = [f"{t[name] / 1e3:.3g}" for name in ("awkward", "jagreduce")]
            cells[case.reduction][first : first + 2] = pair
    header = ["call", "CPU, alone", "enabled", "GPU, alone", "enabled"]
    return table("Awkward's calls, ms", header, ([name, *row] for name, row in cells.items()))


def losses(times: Times) -> str:
    lost = defaultdict(list)
    for case, contenders in times.items():
        factor, peer = against_best_peer(contenders)
        if round(factor, 2) > 1 and case.device != "cpu-layouts":  # those have a table of ratios
            lost[case.device, case.kind, case.shape, peer].append(
                f"{case.reduction} {case.dtype} {factor:.2f}"
            )
    rows = ([*key, ", ".join(cases)] for key, cases in sorted(lost.items()))
    return table(
        "Where a peer wins", ["run", "index", "shape", "peer", "our time over theirs"], rows
    )


def main() -> None:
    folder = Path(sys.argv[1])
    times, contexts = read(folder)
    results = [{**case._asdict(), "microseconds": t} for case, t in times.items()]
    (folder / "results.json").write_text(
        json.dumps({"runs": contexts, "results": results}, indent=1)
    )
    titles = {"gpu": "GPU", "cpu": "One CPU thread", "cores": "All cores"}
    parts = [summary(times), awkward_calls(times), float32_sums(times)]
    parts += [shares(times, device, title) for device, title in titles.items()]
    parts += [
        layouts(times, "gpu-layouts", "GPU, layouts: % of the floor", share, 0),
        layouts(
            times, "cpu-layouts", "One CPU thread, layouts: our time over the peer's", ratio, 2
        ),
        layouts(times, "gpu-orders", "GPU, orders and scans: % of the floor", share, 0),
        layouts(times, "cpu-orders", "One CPU thread, orders and scans: speed-up", speedup, 1),
        layouts(times, "training-gpu", "GPU, forward and backward: % of the floor", share, 0),
        layouts(times, "training", "One CPU thread, forward and backward: speed-up", speedup, 1),
        layouts(times, "python-orders", "From Python, orders: speed-up", speedup, 1),
    ]
    (folder / "tables.md").write_text("".join([*parts, losses(times)]))
    draw_shares(times, folder / "performance.png")
    draw_whole_calls(times, folder / "whole-calls.png")
    print(f"{parts[0]}The rest is in {folder}.")


if __name__ == "__main__":
    main()
