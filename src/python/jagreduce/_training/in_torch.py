"""The operator torch.ops.jagreduce.run. It is written in Python, so no build depends on PyTorch."""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd import forward_ad

from .calls import Operation, Segments, result_shape
from .derivatives import Derivative
from .torch_call import run_kernel

# After the arrays and the dtype come the fields of Segments, and then those of Operation.
_SCHEMA = (
    "(Tensor[] arrays, ScalarType dtype, int kind, Tensor entries, SymInt lists, SymInt values, "
    "Tensor? where, Tensor? gather, bool check, str name, str table, str numbers, "
    "bool propagates_nan, float? empty) -> Tensor"
)
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_is_tracing = getattr(torch.jit, "is_tracing", bool)  # PyTorch is retiring TorchScript


def _unpacked(fields: Any) -> tuple[Operation, Segments]:
    count = len(Segments._fields)
    return Operation(*fields[count:]), Segments(*fields[:count])


def _run(arrays: list[Any], dtype: Any, *fields: Any) -> Any:
    operation, lists = _unpacked(fields)
    return run_kernel(operation, arrays, lists, dtype)


def _shape_of_result(arrays: list[Any], dtype: Any, *fields: Any) -> Any:
    operation, segments = _unpacked(fields)
    return arrays[0].new_empty(result_shape(operation, arrays[0], segments), dtype=dtype)


def _save(ctx: Any, operation: Operation, arrays: Any, lists: Segments, output: Any) -> None:
    ctx.operation, ctx.lists = operation, lists._replace(entries=None, where=None, gather=None)
    ctx.save_for_backward(lists.entries, lists.where, lists.gather, output, *arrays)


def _set_up(ctx: Any, inputs: Any, output: Any) -> None:
    operation, lists = _unpacked(inputs[2:])
    _save(ctx, operation, inputs[0], lists, output)


def _gradients(ctx: Any, gradient: Any, needed: Any) -> list[Any]:
    entries, where, gather, output, *arrays = ctx.saved_tensors
    lists = ctx.lists._replace(entries=entries, where=where, gather=gather)
    return [
        Derivative(Torch(), ctx.operation, arrays, lists, output, k).backward(gradient)
        if is_needed
        else None
        for k, is_needed in enumerate(needed)
    ]


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    others = 1 + len(Segments._fields) + len(Operation._fields)
    return _gradients(ctx, gradient, ctx.needs_input_grad[0]), *[None] * others


_OPERATOR = torch.library.custom_op("jagreduce::run", _run, mutates_args=(), schema=_SCHEMA)
_OPERATOR.register_fake(_shape_of_result)
_OPERATOR.register_autograd(_backward, setup_context=_set_up)


def _is_unobserved(arrays: list[Any], lists: Segments) -> bool:
    """Whether no tracer, mode or subclass would see the operator, which can then be passed over."""
    for array in (*arrays, lists.entries, lists.where, lists.gather):
        if array is not None and (type(array) not in _PLAIN or array.is_meta):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.overrides.has_torch_function(arrays)
        or _is_tracing()
    )


class _Eager(torch.autograd.Function):
    """The operator's own autograd. PyTorch takes longer to dispatch it than the call takes."""

    @staticmethod
    def forward(ctx: Any, others: tuple[Operation, Segments, Any], *arrays: Any) -> Any:
        operation, lists, dtype = others
        output = run_kernel(operation, arrays, lists, dtype)
        _save(ctx, operation, arrays, lists, output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        return None, *_gradients(ctx, gradient, ctx.needs_input_grad[1:])


class Torch:
    xp: Any = torch

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.ops.jagreduce.run(arrays, dtype, *lists, *operation)
        # An operator of torch.library would drop the tangents of forward-mode differentiation.
        duals = [forward_ad.unpack_dual(array) for array in arrays]
        primals = [dual.primal for dual in duals]
        if not _is_unobserved(primals, lists):
            result = torch.ops.jagreduce.run(primals, dtype, *lists, *operation)
        elif torch.is_grad_enabled() and any(array.requires_grad for array in primals):
            result = _Eager.apply((operation, lists, dtype), *primals)
        else:
            result = run_kernel(operation, primals, lists, dtype)
        terms = [
            Derivative(self, operation, primals, lists, result, k).forward(dual.tangent)
            for k, dual in enumerate(duals)
            if dual.tangent is not None
        ]
        return forward_ad.make_dual(result, sum(terms[1:], terms[0])) if terms else result

    def as_array(self, given: Any, name: str, like: Any = None) -> Any:
        if not isinstance(given, torch.Tensor):
            if like is None:
                raise TypeError(f"{name} must be a tensor, not {type(given).__name__}")
            return torch.as_tensor(given, device=like.device)
        if like is not None and given.device != like.device:
            raise ValueError(f"{name} is on {given.device}, but the values are on {like.device}")
        return given

    def kind_of(self, array: Any) -> str:
        dtype = array.dtype
        if dtype.is_floating_point or dtype.is_complex:
            return "c" if dtype.is_complex else "f"
        return "b" if dtype == torch.bool else "i" if dtype.is_signed else "u"

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.to(dtype)

    def arange(self, count: int, like: Any) -> Any:
        return torch.arange(count, device=like.device)

    def ones(self, count: int, dtype: Any, like: Any) -> Any:
        return torch.ones(count, dtype=dtype, device=like.device)

    def permuted(self, array: Any, order: Any) -> Any:
        return array.index_select(0, order)

    def restored(self, array: Any, order: Any) -> Any:
        return torch.zeros_like(array).index_copy(0, order, array)

    def is_known(self, array: Any) -> bool:
        if torch.compiler.is_compiling() or type(array) is not torch.Tensor or array.is_meta:
            return False
        return not (array.is_cuda and torch.cuda.is_current_stream_capturing())

    def checks_by_default(self, array: Any) -> bool:
        if torch.compiler.is_compiling():
            return False
        return not (array.is_cuda and torch.cuda.is_current_stream_capturing())
