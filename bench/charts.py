"""The benchmark's charts."""

import importlib
from pathlib import Path
from typing import Any

from figures import SHAPES, Times, by_shape, speedup, whole_calls


def new_figure(height: float, width: float = 12) -> Any:
    return importlib.import_module("matplotlib.figure").Figure(
        (width, height), layout="constrained"
    )


def with_python_peers(own: dict[str, float], python: dict[str, float]) -> dict[str, float]:
    """The Python peers had a run of their own, so they keep their ratio to jagreduce in that."""
    scaled = {name: t * own["jagreduce"] / python["jagreduce"] for name, t in python.items()}
    return {**scaled, **own}


def draw_shares(times: Times, run: str, python_run: str, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    own, python = by_shape(times, run), by_shape(times, python_run)
    if not own:
        return False
    figure = new_figure(3.4)
    figure.suptitle("float32 sum: share of the memory floor (higher is faster)")
    for axes, kind in zip(figure.subplots(1, 2), ("offsets", "parents"), strict=True):
        key = ("sum", "float32", kind)
        merged = list(map(with_python_peers, own[key], python.get(key, [{}] * len(SHAPES))))
        names = sorted(
            {name for t in merged for name in t} - {"floor"}, key=lambda n: (n != "jagreduce", n)
        )
        for k, name in enumerate(names):
            heights = [100 * t["floor"] / t[name] if name in t else 0 for t in merged]
            places = [s - 0.4 + 0.8 * (k + 0.5) / len(names) for s in range(len(merged))]
            axes.bar(places, heights, 0.8 / len(names), label=name)
        axes.set(
            title=f"{'GPU' if run == 'gpu' else 'One CPU thread'}, by {kind}",
            ylabel="% of the floor",
            ylim=(0, 130),
        )
        axes.set_xticks(range(len(SHAPES)), SHAPES)
        axes.axhline(100, color="grey", linewidth=0.6)
        axes.legend(
            ncols=len(names), fontsize=7.5, loc="upper center", frameon=False, columnspacing=0.8
        )
    figure.savefig(path, dpi=90)
    return True


def draw_analyses(jobs: dict[str, list[float]], path: Path) -> None:
    """`jobs` has the milliseconds of expressions, Numba and Awkward, by each job's title."""
    figure = new_figure(3, width=7.4)
    axes = figure.subplots()
    contenders = {"jagreduce": "tab:blue", "Numba loop": "tab:orange", "Awkward": "darkgrey"}
    for k, (label, colour) in enumerate(contenders.items()):
        places = [row + 0.28 * (k - 1) for row in range(len(jobs))]
        bars = axes.barh(places, [t[k] for t in jobs.values()], 0.28, label=label, color=colour)
        axes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=7)
    axes.set(xlabel="ms for a million collisions on one thread", xscale="log", xmargin=0.1)
    axes.set_yticks(range(len(jobs)), list(jobs), fontsize=8)
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False, fontsize=8)
    figure.savefig(path, dpi=90)


def draw_whole_calls(times: Times, run: str, path: Path) -> bool:
    """Returns whether there was anything to draw."""
    if not (cases := whole_calls(times, run)):
        return False
    figure = new_figure(7, width=7.4)
    axes = figure.subplots()
    for shift, name, label, colour in (
        (-0.2, "awkward", "Awkward alone", "darkgrey"),
        (0.2, "jagreduce", "with jagreduce enabled", "tab:blue"),
    ):
        places = [row + shift for row in range(len(cases))]
        widths = [t[name] / 1e3 for t in cases.values()]
        bars = axes.barh(places, widths, 0.4, label=label, color=colour)
    axes.bar_label(bars, [f"{speedup(t):.1f}x" for t in cases.values()], padding=2, fontsize=7)
    device, lists = "GPU" if "gpu" in run else "One CPU thread", int(next(iter(cases)).shape)
    axes.set(title=f"{device}, {lists:,} lists", xlabel="ms (shorter is faster)", xscale="log")
    axes.legend(loc="upper right", frameon=False)
    axes.set_yticks(range(len(cases)), [case.reduction for case in cases])
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)
    return True
