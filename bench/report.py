"""Joins a folder's raw-*.json into results.json, tables.md and chart.png.

usage: report.py FOLDER
"""

import importlib
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from figures import SHAPES, Times, against_best_peer, ratio, read, share, table
from targets import Figure, targets


def by_shape(times: Times, device: str) -> dict[tuple[str, ...], list[dict[str, float]]]:
    """The device's cases that were run on all shapes, by reduction, dtype and index."""
    groups = {
        case[2:]: [times.get(case._replace(shape=s), {}) for s in SHAPES]
        for case in times
        if case.device == device
    }
    return {key: group for key, group in groups.items() if all(group)}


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


def whole_calls(times: Times) -> str:
    rows = [
        [
            case.device,
            case.reduction,
            *(f"{t[name] / 1e3:.3g}" for name in ("awkward", "jagreduce")),
        ]
        for case, t in times.items()
        if case.kind == "whole-call"
    ]
    return table("Awkward's whole calls on `short`, ms", ["run", "call", "alone", "enabled"], rows)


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


def with_python_peers(own: dict[str, float], python: dict[str, float]) -> dict[str, float]:
    """The Python peers had a run of their own, so they keep their ratio to jagreduce in that."""
    scaled = {name: t * own["jagreduce"] / python["jagreduce"] for name, t in python.items()}
    return {**scaled, **own}


def draw(times: Times, path: Path) -> None:
    figure = importlib.import_module("matplotlib.figure").Figure((12, 6.5), layout="constrained")
    figure.suptitle("float32 sum: share of the memory floor (higher is faster)")
    panels = [(device, kind) for device in ("gpu", "cpu") for kind in ("offsets", "parents")]
    for axes, (device, kind) in zip(figure.subplots(2, 2).flat, panels, strict=True):
        key = ("sum", "float32", kind)
        own = by_shape(times, device).get(key, [])
        python = by_shape(times, "python-gpu" if device == "gpu" else "python").get(
            key, [{}] * len(own)
        )
        merged = [with_python_peers(*both) for both in zip(own, python, strict=False)]
        names = sorted(
            {name for t in merged for name in t} - {"floor"}, key=lambda n: (n != "jagreduce", n)
        )
        for k, name in enumerate(names):
            heights = [100 * t["floor"] / t[name] if name in t else 0 for t in merged]
            places = [s - 0.4 + 0.8 * (k + 0.5) / len(names) for s in range(len(merged))]
            axes.bar(places, heights, 0.8 / len(names), label=name)
        axes.set(
            title=f"{'GPU' if device == 'gpu' else 'One CPU thread'}, by {kind}",
            ylabel="% of the floor",
            ylim=(0, 150),
        )
        axes.set_xticks(range(len(SHAPES)), SHAPES)
        axes.axhline(100, color="grey", linewidth=0.6)
        if names:
            axes.legend(
                ncols=len(names), fontsize=7.5, loc="upper center", frameon=False, columnspacing=0.8
            )
    figure.savefig(path, dpi=90)


def main() -> None:
    folder = Path(sys.argv[1])
    times, contexts = read(folder)
    results = [{**case._asdict(), "microseconds": t} for case, t in times.items()]
    (folder / "results.json").write_text(
        json.dumps({"runs": contexts, "results": results}, indent=1)
    )
    titles = {"gpu": "GPU", "cpu": "One CPU thread", "cores": "All cores"}
    parts = [targets(times), float32_sums(times), whole_calls(times)]
    parts += [shares(times, device, title) for device, title in titles.items()]
    parts += [
        layouts(times, "gpu-layouts", "GPU, layouts: % of the floor", share, 0),
        layouts(
            times, "cpu-layouts", "One CPU thread, layouts: our time over the peer's", ratio, 2
        ),
    ]
    (folder / "tables.md").write_text("".join([*parts, losses(times)]))
    draw(times, folder / "chart.png")
    print(f"{parts[0]}The rest is in {folder}.")


if __name__ == "__main__":
    main()
