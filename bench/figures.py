"""Reads the benchmark's raw records, and derives figures from them."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import NamedTuple

SHAPES = ["sparse", "short", "medium", "fixed", "long", "skewed", "huge", "giant"]
CORE = ("min", "sum", "argmax")
WIDE, NARROW = ("int32", "float32", "float64"), ("uint8", "int16")


class Case(NamedTuple):
    run: str  # the part of scripts/benchmark that measured it, such as "gpu-layouts"
    shape: str
    reduction: str
    dtype: str
    kind: str


Times = dict[Case, dict[str, float]]  # microseconds by contender
Figure = Callable[[dict[str, float]], float]  # from the times of one case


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
    # A floor is a lower bound, so its fastest round counts. On a shared machine its other rounds
    # can take twice as long while the kernel's hardly change, so the kernel would seem to beat it.
    times = {
        case: {name: min(t) if name == "floor" else median(t) for name, t in runs.items()}
        for case, runs in rounds.items()
    }
    return times, contexts


def device_of(case: Case) -> str:
    return "gpu" if "gpu" in case.run else "cpu"


def whole_calls(times: Times, run: str) -> Times:
    """Awkward's calls at the largest size. Their shape is the number of lists."""
    cases = [case for case in times if (case.run, case.kind) == (run, "whole-call")]
    largest = max((int(case.shape) for case in cases), default=0)
    return {case: times[case] for case in cases if int(case.shape) == largest}


def by_shape(times: Times, run: str) -> dict[tuple[str, ...], list[dict[str, float]]]:
    """The run's cases that were run on all shapes, by reduction, dtype and index."""
    groups = {
        case[2:]: [times.get(case._replace(shape=s), {}) for s in SHAPES]
        for case in times
        if case.run == run
    }
    return {key: group for key, group in groups.items() if all(group)}


def share(contenders: dict[str, float]) -> float:
    return 100 * contenders["floor"] / contenders["jagreduce"]


def against_best_peer(contenders: dict[str, float]) -> tuple[float, str]:
    """jagreduce's time over the best peer's; 0 without a peer."""
    peers = [(t, name) for name, t in contenders.items() if name not in ("floor", "jagreduce")]
    return (contenders["jagreduce"] / min(peers)[0], min(peers)[1]) if peers else (0, "")


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    return f"## {title}\n\n" + "\n".join(lines) + "\n\n" if len(lines) > 2 else ""


def ratio(contenders: dict[str, float]) -> float:
    return against_best_peer(contenders)[0]


def speedup(contenders: dict[str, float]) -> float:
    return 1 / ratio(contenders)
