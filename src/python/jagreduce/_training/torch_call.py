"""Runs a kernel on tensors that `preparing` has checked.

A training step makes many small calls, and a GPU waits while Python prepares each one. So this goes
straight to the library, with none of the plain functions' ways of reading other arrays.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch

from .. import _core
from .._arguments import dtype_code
from .._constants import DTYPE_NAMES
from .._kernels import Kernel
from .._libraries import library_of
from .._plain import run_on_gpu
from .calls import Operation, Segments, kernel_of, signature

_LIBRARY = library_of(torch.empty(0))


class _Binding(NamedTuple):
    """What a call's kernel takes, by the positions of its slots."""

    kernel: Kernel
    per_list: list[tuple[int, Any]]  # with the dtype of each
    numbers: list[tuple[int, float]]
    result_dtype: Any
    gives_per_value: bool


@functools.lru_cache(maxsize=1024)
def _binding(
    operation: Operation, dtypes: tuple[Any, ...], wanted: Any, gpu: int | None
) -> _Binding:
    own = signature(operation)
    codes = [dtype_code(dtype) for dtype in dtypes[: len(own.inputs)]]
    kernel = kernel_of(operation, codes, dtype_code(wanted), gpu)
    slots = [kernel.slots[name] for name in own.per_list]
    return _Binding(
        kernel,
        [(slot.position, getattr(torch, DTYPE_NAMES[slot.dtype])) for slot in slots],
        [(kernel.slots[name].position, x) for name, x in operation.numbers_by_name().items()],
        getattr(torch, DTYPE_NAMES[kernel.outputs[0].dtype]),
        own.gives_per_value,
    )


def _view(tensor: Any) -> _core.View:
    """The tensor's own memory, or that of a copy if the kernels cannot read it as it is."""
    tensor = tensor.detach() if tensor.requires_grad else tensor
    view = _LIBRARY.lend_plain(tensor)
    if view is None and tensor.layout is torch.strided:
        view = _LIBRARY.lend_plain(_LIBRARY.tidy(tensor, ""))
    if view is not None:
        return view
    if 0 in tensor.shape[1:]:
        raise ValueError(f"a tensor has shape {tuple(tensor.shape)}, so its rows have no columns")
    raise TypeError(
        f"a tensor is {tensor.layout} on {tensor.device}, but must be dense, on the CPU or CUDA"
    )


def run_kernel(operation: Operation, arrays: Any, lists: Segments, dtype: Any) -> Any:
    first = arrays[0]
    gpu = _LIBRARY.gpu_of(first)
    binding = _binding(operation, tuple([array.dtype for array in arrays]), dtype, gpu)
    inputs = len(arrays) - len(binding.per_list)
    given = [(k, _view(arrays[k])) for k in range(inputs)]
    for k, (position, its_dtype) in enumerate(binding.per_list, inputs):
        given.append((position, _view(arrays[k].detach().to(its_dtype).contiguous())))
    shape = (lists.values if binding.gives_per_value else lists.lists, *first.shape[1:])
    result = first.new_empty(shape, dtype=binding.result_dtype)
    given.append((binding.kernel.outputs[0].position, _view(result)))

    call = _core.Call(binding.kernel.core, False)
    for position, view in given:
        call.set_array(position, view)
    for position, number in binding.numbers:
        call.set_number(position, number)
    call.set_index(lists.kind, _view(lists.entries), None, lists.lists)
    if lists.where is not None:
        call.set_where(_view(lists.where), None)
    if lists.gather is not None:
        call.set_gather(_view(lists.gather))
    if binding.gives_per_value:
        call.clear_outside()
    if operation.empty is not None:
        is_empty = first.new_empty(shape, dtype=torch.bool)
        call.set_empty(_view(is_empty))

    if gpu is None:
        call.run_on_cpu(torch.get_num_threads())
    else:
        run_on_gpu(call, _LIBRARY, first, _LIBRARY.stream_of(first, gpu) or 0, lists.check)
    if operation.empty is not None:
        result.masked_fill_(is_empty, operation.empty)
    return result if binding.result_dtype is dtype else result.to(dtype)
