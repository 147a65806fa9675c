"""Runs one operation on PyTorch's tensors, beneath autograd and every other transformation."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .. import _core
from .._arrays.base import dtype_code
from .._arrays.torch import Torch as Tensors
from .._arrays.workspace import flat_result
from .._constants import (
    ASCENDING_PARENTS,
    DTYPE_NAMES,
    FLOAT32,
    HALVES,
    IDENTITIES,
    LENGTHS,
    OFFSETS,
)
from .calls import PREPARE, PRODUCTS, TABLES, TRANSPOSE, Operation, Segments, kernel_of, signature

_TENSORS = Tensors()
_INDEXES = {OFFSETS: "offsets", LENGTHS: "lengths"}


@functools.lru_cache(maxsize=1024)
def _keywords_of(
    operation: Operation, dtypes: tuple[Any, ...], wanted: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the dtype that each array needs, by name, and the keywords common to all calls."""
    own = signature(operation)
    codes = [dtype_code(dtype) for dtype in dtypes[: len(own.inputs)]]
    kernel = kernel_of(operation, codes, dtype_code(wanted))
    needed = dict(zip(own.inputs, dtypes, strict=False))
    needed |= {name: getattr(torch, DTYPE_NAMES[kernel.slots[name].dtype]) for name in own.per_list}
    if operation.is_per_sample:
        needed["per_sample_weights"] = needed.pop("weights")
    keywords: dict[str, Any] = {"_nulls": IDENTITIES, **operation.numbers_by_name()}
    if operation.has_global_positions:
        keywords["positions"] = "global"
    if operation.propagates_nan:
        keywords["nan"] = "propagate"
    if operation.empty is not None:
        keywords["return_empty"] = True
    if functools.reduce(_core.promote, codes) in HALVES and kernel.outputs[0].dtype == FLOAT32:
        keywords["dtype"] = FLOAT32
    return needed, keywords


def _lent(tensor: Any) -> _core.Column:
    column = _TENSORS.lend_plain(tensor)
    if column is None and tensor.layout is torch.strided:
        column = _TENSORS.lend_plain(_TENSORS.make_readable(tensor.detach(), ""))
    if column is None:
        raise TypeError(
            f"a tensor is {tensor.layout} on {tensor.device}, but must be dense, on the CPU or CUDA"
        )
    return column


def _applied(name: str, table: str, keywords: dict[str, Any], like: Any, check: int) -> list[Any]:
    """Calls the library, and returns the results as tensors.

    No Workspace is needed, because the tensors are on one device and use the current stream.
    """
    if (gpu := _TENSORS.gpu_of(like)) is None:
        keywords["threads"], stream = torch.get_num_threads(), None
    else:
        keywords["_check"], stream = check, _TENSORS.stream_of(like, gpu)
    allocate = functools.partial(_TENSORS.new, like, gpu)
    trees = _core.apply(name, TABLES[table].address, keywords, allocate, stream)
    return [flat_result(tree, _TENSORS)[0] for tree in trees]


def _prepare(operation: Operation, lists: Segments, dtype: Any) -> Any:
    keywords = {
        "parents": _lent(lists.entries),
        "length": lists.lists,
        "_skips_strays": operation == TRANSPOSE,
    }
    if lists.where is not None:
        keywords["where"] = _lent(lists.where)
    offsets, order = _applied("prepare", "", keywords, lists.entries, lists.check)
    return torch.cat([order, offsets]).to(dtype)


def _multiply(values: Any, per_list: Any, lists: Segments) -> Any:
    out = values.new_empty((lists.values, values.shape[1]))
    arrays = (values, per_list, lists.entries, lists.gather, lists.where, out)
    flat: Any = [
        None if own is None else _lent(own.detach().contiguous().view(-1)) for own in arrays
    ]
    gpu = _TENSORS.gpu_of(values)
    stream = None if gpu is None else _TENSORS.stream_of(values, gpu)
    flat += [tuple(values.shape[1:]), torch.get_num_threads(), stream]
    _core.multiply(*flat)
    return out


def _add_index(keywords: dict[str, Any], lists: Segments, broadcasts: bool) -> None:
    if lists.kind in _INDEXES:
        keywords[_INDEXES[lists.kind]] = _lent(lists.entries)
    elif lists.order is not None and not broadcasts:  # A broadcast reads the parents as they are.
        keywords["offsets"], keywords["_order"] = _lent(lists.offsets), _lent(lists.order)
    else:
        keywords["parents"], keywords["length"] = _lent(lists.entries), lists.lists
        keywords["ascending"] = lists.kind == ASCENDING_PARENTS
    if lists.where is not None:
        keywords["where"] = _lent(lists.where)
    if lists.gather is not None:
        keywords["gather"] = _lent(lists.gather)
    if broadcasts:
        keywords["output_size"] = lists.values


def run_kernel(operation: Operation, arrays: Any, lists: Segments, dtype: Any) -> Any:
    if operation in (PREPARE, TRANSPOSE):
        return _prepare(operation, lists, dtype)
    if operation == PRODUCTS:
        return _multiply(arrays[0], arrays[1], lists)
    needed, constant = _keywords_of(operation, tuple([array.dtype for array in arrays]), dtype)
    keywords: dict[str, Any] = {}
    for (name, own), array in zip(needed.items(), arrays, strict=True):
        keywords[name] = _lent(array if array.dtype is own else array.detach().to(own))
    keywords |= constant
    _add_index(keywords, lists, not operation.table and operation.name == "broadcast")
    name = "sum" if operation.is_per_sample else operation.name
    result, *is_empty = _applied(name, operation.table, keywords, arrays[0], lists.check)
    if operation.empty is not None:
        result.masked_fill_(is_empty[-1], operation.empty)
    return result if result.dtype is dtype else result.to(dtype)
