"""Whole training steps of PyTorch Geometric models, as they are and converted.

usage: graphs.py cpu|cuda [compiled]

A step runs three layers of 64 channels forwards and backwards, on a new tensor of unordered edges,
so it includes their sort. The CPU run has one thread. It fails unless both models agree.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

import torch
from pyg_import import convert, nn
from timing import in_turns, scaled

WIDTH = 64
LAYERS: dict[str, Callable[[], Any]] = {
    "SAGE": lambda: nn.SAGEConv(WIDTH, WIDTH),
    "GCN": lambda: nn.GCNConv(WIDTH, WIDTH),
    "GAT": lambda: nn.GATConv(WIDTH, WIDTH // 4, heads=4),
    "PNA": lambda: nn.PNAConv(
        WIDTH,
        WIDTH,
        ["mean", "min", "max"],
        ["identity"],
        torch.tensor([0, 5, 3]),
        towers=4,
        divide_input=True,
    ),
}


class Stack(torch.nn.Module):
    def __init__(self, make: Callable[[], Any]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(make() for _ in range(3))

    def forward(self, x: Any, edges: Any) -> Any:
        for layer in self.layers:
            x = torch.nn.functional.elu(layer(x, edges))
        return x.square().mean()


def graphs(device: str) -> dict[str, tuple[int, Any]]:
    """The number of nodes, and the edges."""
    nodes = scaled(500_000 if device == "cuda" else 30_000)
    first_atoms = 25 * torch.randint(128, (7000,))
    skewed = torch.rand(2, 10 * nodes, dtype=torch.float64) ** 4
    return {
        "128 molecules": (3200, first_atoms + torch.randint(25, (2, 7000))),
        "uniform": (nodes, torch.randint(nodes, (2, 10 * nodes))),
        "hubs": (nodes, (nodes * skewed).long()),
    }


def step(model: Any, x: Any, edges: Any) -> Any:
    loss = model(x, edges.clone())
    loss.backward()
    return loss.detach()


def peak_bytes(call: Callable[[], Any], device: str) -> int:
    """The most that the call's tensors hold at one time."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return int(torch.cuda.max_memory_allocated() - before)
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [own for own in profile.profiler.kineto_results.events() if own.name() == "[memory]"]
    sizes = [own.nbytes() for own in sorted(events, key=lambda own: own.start_ns())]
    return int(torch.tensor(sizes).cumsum(0).max())


def main() -> None:
    device, is_compiled = sys.argv[1], "compiled" in sys.argv[2:]
    wait = torch.cuda.synchronize if device == "cuda" else int
    torch.manual_seed(0)
    torch.set_num_threads(1)
    print("| graph | model | PyG, ms | converted, ms | speed-up | peak memory |")
    print("|---" * 6 + "|")
    for graph, (nodes, edges) in graphs(device).items():
        x = torch.randn(nodes, WIDTH, device=device, requires_grad=True)
        for name, make in LAYERS.items():
            models = {"theirs": (model := Stack(make).to(device)), "ours": convert(model)}
            if is_compiled:
                torch.compiler.reset()
                models = {who: torch.compile(own) for who, own in models.items()}
            calls = {who: partial(step, own, x, edges.to(device)) for who, own in models.items()}
            is_right = partial(torch.allclose, calls["theirs"](), rtol=1e-3)
            rounds = 15 if nodes < 10_000 or device == "cuda" else 3
            records = list(in_turns({**calls}, is_right, wait, rounds))
            theirs, ours = (1e3 * median(t for who, t in records if who == one) for one in calls)
            memory = peak_bytes(calls["ours"], device) / peak_bytes(calls["theirs"], device)
            cells = f"{theirs:,.1f} | {ours:,.1f} | {theirs / ours:.2f} | {memory:.2f}"
            print(f"| {graph} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
