"""Joins a folder's raw-*.json into results.json, tables.md and chart.png.

usage: report.py FOLDER
"""

import importlib
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

SHAPES = ["sparse", "short", "medium", "fixed", "long", "skewed", "huge", "giant"]
CORE = ("min", "sum", "argmax")
WIDE, NARROW = ("int32", "float32", "float64"), ("uint8", "int16")


class Case(NamedTuple):
    device: str
    shape: str
    reduction: str
    dtype: str
    kind: str


Times = dict[Case, dict[str, float]]  # microseconds by contender


def read(folder: Path) -> tuple[Times, dict[str, object]]:
    rounds: dict[Case, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    contexts: dict[str, object] = {}
    for path in sorted(folder.glob("raw-*.json")):
        raw = json.loads(path.read_text())
        private = ("host_name", "executable")
        contexts[path.stem[4:]] = {k: v for k, v in raw["context"].items() if k not in private}
        for record in raw["benchmarks"]:
            if record.get("error_occurred"):
                sys.exit(f"{record['name']}: {record['error_message']}")
            if record.get("aggregate_name", "median") == "median":  # not a mean or a deviation
                *case, contender = record["name"].split("/")[:6]
                rounds[Case(*case)][contender].append(record["real_time"])
    times = {case: {name: median(t) for name, t in runs.items()} for case, runs in rounds.items()}
    return times, contexts


def share(contenders: dict[str, float]) -> float:
    return 100 * contenders["floor"] / contenders["jagreduce"]


def against_best_peer(contenders: dict[str, float]) -> tuple[float, str]:
    """jagreduce's time over the best peer's; 0 without a peer."""
    peers = [(t, name) for name, t in contenders.items() if name not in ("floor", "jagreduce")]
    return (contenders["jagreduce"] / min(peers)[0], min(peers)[1]) if peers else (0, "")


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    return f"### {title}\n\n" + "\n".join(lines) + "\n\n" if len(lines) > 2 else ""


def targets(times: Times) -> str:
    rows = []

    def add(
        name: str,
        target: float,
        summary: Callable[[list[float]], float],
        wanted: Callable[[Case], bool],
        figure: Callable[[dict[str, float]], float] = share,
    ) -> None:
        """With `max` as the summary the target is an upper limit, and else a lower one."""
        if figures := [figure(t) for case, t in times.items() if wanted(case)]:
            got = summary(figures)
            met = got <= target if summary is max else got >= target
            rows.append([name, f"{target:g}", f"{got:.3g}", "yes" if met else "**no**"])

    def core(device: str, dtypes: tuple[str, ...] = WIDE + NARROW) -> Callable[[Case], bool]:
        return lambda c: (
            (c.device, c.shape in SHAPES, c.kind != "unordered") == (device, True, True)
            and c.reduction in CORE
            and c.dtype in dtypes
        )

    def on_gpu(reduction: str) -> Callable[[Case], bool]:
        return lambda c: (c.device, c.reduction) == ("gpu", reduction)

    def ratio(contenders: dict[str, float]) -> float:
        return against_best_peer(contenders)[0]

    def free_order(device: str) -> Callable[[Case], bool]:
        return lambda c: (
            (c.device, c.kind) == (device, "unordered")
            and not (c.reduction == "sum" and c.dtype.startswith("float"))
        )

    def own(contenders: dict[str, float]) -> float:
        return contenders["jagreduce"]

    def speedup(contenders: dict[str, float]) -> float:
        return 1 / ratio(contenders)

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
    add(
        "Awkward's whole calls, CPU: least speed-up",
        2,
        min,
        lambda c: (c.device, c.kind) == ("python", "whole-call"),
        speedup,
    )
    add(
        "Awkward's whole calls, GPU: least speed-up",
        1.5,
        min,
        lambda c: (c.device, c.kind) == ("python-gpu", "whole-call"),
        speedup,
    )
    add(
        "import and first GPU call, s",
        1,
        max,
        lambda c: c.shape == "first-call",
        lambda t: own(t) / 1e6,
    )
    return table("Targets", ["what", "target", "measured", "met"], rows)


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
        if round(factor, 2) > 1:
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
    (folder / "tables.md").write_text("".join([*parts, losses(times)]))
    draw(times, folder / "chart.png")
    print(f"{parts[0]}The rest is in {folder}.")


if __name__ == "__main__":
    main()
