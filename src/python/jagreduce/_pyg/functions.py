"""PyG's `scatter` and `softmax` on jagreduce. Unsupported calls fall back to PyG."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch_geometric import utils

from .. import torch as ours
from .graphs import by_parents, index_of

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_SUMS, _MINIMA, _MAXIMA = ("sum", "add"), ("min", "amin"), ("max", "amax")


def can_reduce(values: Any, dim: int) -> bool:
    """Returns whether `values` is a dense float tensor on the CPU or CUDA.

    `dim` must be one of its dimensions, and none of the others may be empty.
    """
    return (
        isinstance(values, torch.Tensor)
        and values.dtype in _FLOATS
        and values.layout == torch.strided
        and values.device.type in ("cpu", "cuda")
        and -values.ndim <= dim < values.ndim
        and math.prod([size for k, size in enumerate(values.shape) if k != dim % values.ndim]) > 0
    )


def reduced(values: Any, index: ours.Prepared, dim: int, reduce: str, weights: Any = None) -> Any:
    """Reduces messages for each node. As in PyG, a node with none gets 0, or 1 for a product."""
    if reduce == "mul":
        return ours.prod(values, index=index, dim=dim)
    if reduce in (*_MINIMA, *_MAXIMA):
        return (ours.min if reduce in _MINIMA else ours.max)(values, index=index, dim=dim, empty=0)
    sums = ours.sum(values, index=index, dim=dim, per_sample_weights=weights)
    if reduce in _SUMS:
        return sums
    counts = index.segments.offsets.diff().clamp(min=1)
    return sums / counts.reshape(-1, *[1] * (values.ndim - 1 - dim % values.ndim))


def _is_index_of(index: Any, values: Any, dim: int) -> bool:
    return (
        can_reduce(values, dim)
        and isinstance(index, torch.Tensor)
        and index.dtype in (torch.int64, torch.int32)
        and index.shape == (values.shape[dim],)
    )


def _parents_and_length(index: Any, length: int | None) -> tuple[Any, int]:
    if length is None:
        length = int(index.max()) + 1 if index.numel() > 0 else 0
    return index.as_tensor() if hasattr(index, "as_tensor") else index, length


def scatter(
    src: Any, index: Any, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Any:
    if reduce not in (*_SUMS, *_MINIMA, *_MAXIMA, "mean", "mul") or not _is_index_of(
        index, src, dim
    ):
        return utils.scatter(src, index, dim, dim_size, reduce)
    parents, length = _parents_and_length(index, dim_size)
    # On the CPU, summing one number for each edge, as GCN does to count degrees, is quicker than
    # sorting the edges. So this case skips the sort.
    if reduce in _SUMS and src.ndim == 1 and src.device.type == "cpu":
        return by_parents(ours.sum, parents, length, src)
    return reduced(src, index_of(parents, length), dim, reduce)


def softmax(
    src: Any, index: Any = None, ptr: Any = None, num_nodes: int | None = None, dim: int = 0
) -> Any:
    if _is_index_of(index, src, dim):
        shares = ours.softmax(src, index=index_of(*_parents_and_length(index, num_nodes)), dim=dim)
    elif ptr is not None and ptr.ndim == 1 and can_reduce(src, dim):
        shares = ours.softmax(src, offsets=ptr, dim=dim)
    else:
        return utils.softmax(src, index, ptr, num_nodes, dim)
    # Our backward pass reads the result and PyG's does not, so a layer may change it in place, as
    # dropout with inplace=True does. The layer therefore gets a copy.
    return shares.clone() if shares.requires_grad else shares
