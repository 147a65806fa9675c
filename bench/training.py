"""Forward plus backward passes over lists of rows, beside PyTorch's, PyG's and JAX's own ways.

usage: training.py cpu|cuda OUTPUT.json

The CPU run has one thread and float32 alone. It leaves out JAX, which takes all cores.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jagreduce.torch
import numpy as np
import torch
from pyg_import import utils
from timing import Call, Records, in_turns, offsets_of, timed, write
from torch.nn.functional import embedding_bag

WORK = {"cpu": 1 << 22, "cuda": 1 << 28}
Forward = Callable[[Any], Any]

# How often the floor moves an array of the values' size, and one of the results'.
TRIPS = {"sum": (2, 2), "max": (3, 2), "softmax": (2, 3)}


def deterministically(call: Call) -> Any:
    torch.use_deterministic_algorithms(True)
    try:
        return call()
    finally:
        torch.use_deterministic_algorithms(False)


def in_torch(name: str, offsets: Any, parents: Any) -> dict[str, Forward]:
    count, ours = (
        len(offsets) - 1,
        partial(getattr(jagreduce.torch, name), offsets=offsets, check=False),
    )
    if name == "softmax":
        theirs = utils.softmax
        by_parents = partial(theirs, index=parents, num_nodes=count)
        return {"jagreduce": ours, "pyg-index": by_parents, "pyg-ptr": partial(theirs, ptr=offsets)}

    def scattered(x: Any) -> Any:
        zeros, places = x.new_zeros(count, x.shape[1]), parents[:, None].expand_as(x)
        if name == "sum":
            return zeros.index_add_(0, parents, x)
        return zeros.scatter_reduce(0, places, x, "amax", include_self=False)

    every = torch.arange(len(parents), device=parents.device)
    return {
        "jagreduce": partial(ours, empty=0),
        "segment_reduce": lambda x: torch.segment_reduce(
            x, name, offsets=offsets, unsafe=True, initial=0
        ),
        "index_add" if name == "sum" else "scatter_reduce": scattered,
        "embedding_bag": partial(
            embedding_bag, every, offsets=offsets, mode=name, include_last_offset=True
        ),
    }


def in_jax(name: str, values: Any, gradient: Any, parents: Any) -> Call:
    jax = importlib.import_module("jax")
    segment = partial(
        getattr(jax.ops, f"segment_{name}"), num_segments=len(gradient), indices_are_sorted=True
    )

    def step(x: Any, weights: Any, ids: Any) -> Any:
        result, backward = jax.vjp(partial(segment, segment_ids=ids), x)
        return result, *backward(weights)

    arrays = [jax.dlpack.from_dlpack(own) for own in (values.detach(), gradient, parents.int())]
    compiled = jax.jit(step)
    return lambda: tuple(map(torch.from_dlpack, jax.block_until_ready(compiled(*arrays))))


def is_close(expected: Any, got: Any) -> bool:
    """Peers divide the gradient among ties, and some add in half precision, so this is loose."""
    tolerance = 1e-3 if expected[1].dtype == torch.float32 else 0.5
    ours, theirs = (pair[0].double().nan_to_num(neginf=0)[:1000] for pair in (expected, got))
    return bool((ours - theirs).abs().median() <= tolerance * ours.abs().median())


def on_case(name: str, offsets: Any, values: Any, wait: Call) -> Records:
    parents = torch.repeat_interleave(offsets.diff())
    forwards = in_torch(name, offsets, parents)
    gradient = torch.rand_like(forwards["jagreduce"](values))

    def step(forward: Forward) -> Any:
        result = forward(values)
        return result.detach(), *torch.autograd.grad(result, values, gradient)

    calls: dict[str, Call] = {who: partial(step, forward) for who, forward in forwards.items()}
    if values.is_cuda:
        for who in calls.keys() & {"index_add", "scatter_reduce"}:
            calls[f"deterministic-{who}"] = partial(deterministically, calls[who])
        if name != "softmax":
            calls["jax"] = in_jax(name, values, gradient, parents)
    is_right = partial(is_close, calls["jagreduce"]())
    for who in list(calls)[1:]:
        try:
            # Some have no kernel for bfloat16, and some add in it, which loses most of a long sum.
            if not is_right(calls[who]()) and values.dtype != torch.float32:
                raise RuntimeError("its result is far from the true one")
        except RuntimeError as error:
            print(f"{who} cannot run {name} of {values.dtype}: {error}", file=sys.stderr)
            del calls[who]
    yield from in_turns(calls, is_right, wait, rounds=3)
    size = np.dot(TRIPS[name], (values.nbytes, gradient.nbytes)) + 2 * offsets.nbytes
    source = values.detach()
    copy = partial(torch.empty_like(source).copy_, source)
    yield "floor", min(timed(copy, wait) for _ in range(5)) * size / (2 * source.nbytes)


def records(device: str) -> Records:
    torch.set_num_threads(1)
    run, wait = ("training-gpu", torch.cuda.synchronize) if device == "cuda" else ("training", int)
    for dtype in ("float32", "bfloat16")[: 1 + (device == "cuda")]:
        for shape in ("short", "medium", "long", "skewed"):
            for columns in (3, 16, 128):
                offsets = torch.tensor(
                    offsets_of(np, shape, WORK[device] // columns), device=device
                )
                size, kind = (int(offsets[-1]), columns), getattr(torch, dtype)
                values = torch.rand(size, dtype=kind, device=device, requires_grad=True)
                for name in TRIPS:
                    for who, seconds in on_case(name, offsets, values, wait):
                        yield f"{run}/{shape}/{name}/{dtype}/rows-{columns}/{who}", seconds


if __name__ == "__main__":
    write(records(sys.argv[1]), sys.argv[2])
