"""Joins a folder's raw-*.json into results.json, and a page with two charts for each device.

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
    device_of,
    ratio,
    read,
    share,
    speedup,
    table,
    whole_calls,
)
from summary import summary


def shares(times: Times, run: str, title: str) -> str:
    rows = [
        [
            " ".join(key[:2]),
            key[2],
            *(f"{share(t):.0f}" for t in group),
            f"{geometric_mean(map(share, group)):.0f}",
        ]
        for key, group in sorted(by_shape(times, run).items(), key=lambda item: item[0][2])
        if "floor" in group[0]
    ]
    return table(f"{title}: % of the floor", ["kernel", "index", *SHAPES, "mean"], rows)


def layouts(times: Times, run: str, title: str, figure: Figure, digits: int) -> str:
    """A layout may have been run on some of the shapes only."""
    groups: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for case, contenders in times.items():
        if case.run == run and case.shape in SHAPES:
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
        [run, key[2], name, *(f"{t[name] / 1e3:.3g}" if name in t else "" for t in group)]
        for run in ("gpu", "python-gpu", "cpu", "python")
        for key, group in by_shape(times, run).items()
        if key[:2] == ("sum", "float32")
        for name in dict.fromkeys(name for t in group for name in t)
    ]
    return table("float32 sum, ms", ["run", "index", "contender", *SHAPES], rows)


def awkward_calls(times: Times, run: str) -> str:
    rows = (
        [case.reduction, *(f"{t[name] / 1e3:.3g}" for name in ("awkward", "jagreduce"))]
        for case, t in whole_calls(times, run).items()
    )
    return table("Awkward's calls, ms", ["call", "alone", "enabled"], rows)


def losses(times: Times) -> str:
    lost = defaultdict(list)
    for case, contenders in times.items():
        factor, peer = against_best_peer(contenders)
        if round(factor, 2) > 1 and case.run != "cpu-layouts":  # those have a table of ratios
            lost[case.run, case.kind, case.shape, peer].append(
                f"{case.reduction} {case.dtype} {factor:.2f}"
            )
    rows = ([*key, ", ".join(cases)] for key, cases in sorted(lost.items()))
    return table(
        "Where a peer wins", ["run", "index", "shape", "peer", "our time over theirs"], rows
    )


def write_page(times: Times, device: str, folder: Path) -> None:
    """Writes the tables and charts of one device, "cpu" or "gpu", whose cases `times` holds."""
    python, awkward = (name + "-gpu" * (device == "gpu") for name in ("python", "awkward"))
    parts = [
        f"# Results on the {device.upper()}\n\n"
        "`scripts/benchmark` writes this page. [The method](results.md) names the machine, and "
        "explains the shapes of lists and the floor.\n\n",
    ]
    if draw_shares(times, device, python, folder / (chart := f"floor-{device}.png")):
        parts.append(f"![Each contender's share of the memory floor]({chart})\n\n")
    if draw_whole_calls(times, awkward, folder / (chart := f"awkward-{device}.png")):
        parts.append(f"![Awkward's calls, alone and with jagreduce enabled]({chart})\n\n")
    parts += [
        awkward_calls(times, awkward),
        float32_sums(times),
        shares(times, "gpu", "Reductions"),
        shares(times, "cpu", "One thread"),
        shares(times, "cores", "All cores"),
        layouts(times, "gpu-layouts", "Layouts: % of the floor", share, 0),
        layouts(times, "cpu-layouts", "Layouts: our time over the peer's", ratio, 2),
        layouts(times, "gpu-orders", "Orders and scans: % of the floor", share, 0),
        layouts(times, "cpu-orders", "Orders and scans: speed-up", speedup, 1),
        layouts(times, "training-gpu", "Forward and backward: % of the floor", share, 0),
        layouts(times, "training", "Forward and backward: speed-up", speedup, 1),
        layouts(times, "python-orders", "Orders from Python: speed-up", speedup, 1),
        losses(times),
    ]
    (folder / f"results-{device}.md").write_text("".join(parts).rstrip() + "\n")


def main() -> None:
    folder = Path(sys.argv[1])
    times, contexts = read(folder)
    results = [{**case._asdict(), "microseconds": t} for case, t in times.items()]
    (folder / "results.json").write_text(
        json.dumps({"runs": contexts, "results": results}, indent=1)
    )
    for device in ("cpu", "gpu"):
        if own := {case: t for case, t in times.items() if device_of(case) == device}:
            write_page(own, device, folder)
    print(f"{summary(times)}The rest is in {folder}.")


if __name__ == "__main__":
    main()
