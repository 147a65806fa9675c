"""Trains a small set network on the jets of a NanoAOD file, with jagreduce and in plain PyTorch.

It pools each collision's jets by attention, and learns the size of their summed momentum.

pip install uproot awkward torch
python examples/set_network.py events.root --device cuda --copies 1000
"""

import argparse
import hashlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jagreduce.torch
import torch
import uproot

import awkward as ak

WIDTH = 32
Pool = Callable[[Any, Any, Any, int], Any]


def with_jagreduce(rows: Any, scores: Any, parents: Any, count: int) -> Any:
    index: Any = {"parents": parents, "length": count, "ascending": True, "check": False}
    attended = jagreduce.torch.sum(rows, weights=jagreduce.torch.softmax(scores, **index), **index)
    return torch.cat([attended, jagreduce.torch.max(rows, empty=0, **index)], 1)


def in_plain_pytorch(rows: Any, scores: Any, parents: Any, count: int) -> Any:
    largest = scores.new_zeros(count).scatter_reduce(
        0, parents, scores.detach(), "amax", include_self=False
    )
    powers = (scores - largest[parents]).exp()
    shares = powers / scores.new_zeros(count).index_add(0, parents, powers)[parents]
    zeros, places = rows.new_zeros(count, WIDTH), parents[:, None].expand_as(rows)
    attended = zeros.index_add(0, parents, rows * shares[:, None])
    return torch.cat(
        [attended, zeros.scatter_reduce(0, places, rows, "amax", include_self=False)], 1
    )


def read(path: str, copies: int, device: str) -> tuple[Any, Any, Any]:
    """The jets' features, the collision of each, and each collision's target."""
    with uproot.open(path) as file:
        columns = [file["Events"][f"Jet_{name}"].array() for name in ("pt", "eta", "phi", "mass")]
    lengths = torch.tensor(ak.num(columns[0]).to_numpy()).repeat(copies)
    pt, eta, phi, mass = (torch.tensor(ak.flatten(c).to_numpy()).repeat(copies) for c in columns)
    features = torch.stack([pt.log() - 3, eta / 2, phi.cos(), phi.sin(), mass.abs().log1p() - 2], 1)
    totals = jagreduce.torch.sum(torch.stack([pt * phi.cos(), pt * phi.sin()], 1), lengths=lengths)
    targets = totals.norm(dim=1).log1p() - 3
    return features.to(device), torch.repeat_interleave(lengths).to(device), targets.to(device)


def train(
    pool: Pool, features: Any, parents: Any, targets: Any, steps: int
) -> tuple[Any, float, str]:
    """The losses, the median seconds of a step, and a digest of the weights."""
    torch.manual_seed(1)
    nn = torch.nn
    encode = nn.Sequential(nn.Linear(5, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH + 1))
    decode = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1))
    weights = list(nn.ModuleList([encode, decode]).to(features.device).parameters())
    optimiser = torch.optim.SGD(weights, lr=0.02, momentum=0.9)
    losses, times = [], []
    for _ in range(steps):
        start = time.perf_counter()
        rows, scores = encode(features).split(WIDTH, 1)
        pooled = pool(rows, scores[:, 0], parents, len(targets))
        loss = nn.functional.mse_loss(decode(pooled)[:, 0], targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    digest = hashlib.sha256(b"".join(own.detach().cpu().numpy().tobytes() for own in weights))
    return torch.tensor(losses), statistics.median(times), digest.hexdigest()[:16]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "file", help="a ROOT file whose tree Events has the jets' pt, eta, phi and mass"
    )
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--copies", type=int, default=1, help="repeats a small file, for timing")
    arguments = parser.parse_args()
    data = (*read(arguments.file, arguments.copies, arguments.device), arguments.steps)
    runs = [train(pool, *data) for pool in (with_jagreduce, with_jagreduce, in_plain_pytorch)]
    for name, (losses, seconds, _) in zip(("jagreduce", "plain PyTorch"), runs[1:], strict=True):
        print(f"{name}: loss {losses[0]:.6f} to {losses[-1]:.6f}, {seconds * 1e3:.2f} ms a step")
    difference = float((runs[0][0] / runs[2][0] - 1).abs().max())
    is_repeatable = runs[0][2] == runs[1][2]
    print(f"largest relative difference of the losses: {difference:.1e}")
    print(f"digest of the weights: {runs[0][2]}, and in a second run: {runs[1][2]}")
    return 0 if is_repeatable and difference < 1e-4 else 1


if __name__ == "__main__":
    sys.exit(main())
