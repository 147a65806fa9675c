"""The operator torch.ops.jagreduce.run. It is written in Python, so no build depends on PyTorch.

torch.library's own way to give an operator a derivative has no forward mode, and gives a tangent of
zero. So the operator has an autograd kernel of its own, which PyTorch calls once for each level of
differentiation, as it does those of its built-in operators.
"""

from __future__ import annotations

import contextlib
import functools
import operator as operators
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._constants import Check
from .calls import PRODUCTS, Operation, Segments, ShapeAndDtype, as_columns, result_shape
from .composed import composition_of
from .derivatives import Derivative, needed_by
from .torch_kernels import run_kernel

# After the arrays and the dtype come the fields of Segments, and then those of Operation.
_SCHEMA = (
    "(Tensor[] arrays, ScalarType dtype, int kind, Tensor entries, SymInt lists, SymInt values, "
    "Tensor? where, Tensor? gather, int check, Tensor? offsets, Tensor? order, "
    "Tensor? gather_offsets, Tensor? gather_order, str name, str table, str numbers, "
    "bool propagates_nan, float? empty, bool is_per_sample, bool has_global_positions) -> Tensor"
)
_INDEX_ARRAYS = len(Segments(0, None, 0, 0).arrays())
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


class _Differentiable(_SingleLevelFunction):
    """One level of differentiation. `compute` has the signature of `run_kernel`."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Operation, Segments, Any], *arrays: Any) -> Any:
        compute, operation, lists, dtype = call
        output = compute(operation, arrays, lists, dtype)
        needed: set[int] = set()
        for k, has_gradient in enumerate(ctx.needs_input_grad[1:]):
            needed |= needed_by(operation, k, len(arrays)) if has_gradient else set()
        index, floats = lists.arrays(), (*arrays, output)
        ctx.operation, ctx.lists = operation, lists.with_arrays([None] * _INDEX_ARRAYS)
        ctx.outlines = [ShapeAndDtype(own.shape, own.dtype) for own in floats]
        ctx.save_for_backward(
            *index, *[own if k in needed else None for k, own in enumerate(floats)]
        )
        ctx.save_for_forward(*index, *floats)
        ctx.set_materialize_grads(False)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        by = _derivatives(ctx, ctx.saved_tensors)
        needs = ctx.needs_input_grad[1:]
        return None, *[
            by(k).backward(gradient) if need and gradient is not None else None
            for k, need in enumerate(needs)
        ]

    @staticmethod
    def jvp(ctx: Any, _call: None, *tangents: Any) -> Any:
        # PyTorch has switched forward mode off, but an outer level of it has to see these calls.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = ctx.saved_tensors
            floats = saved[_INDEX_ARRAYS:]
            primals = [forward_ad.unpack_dual(own, level=0).primal for own in floats]
            by = _derivatives(ctx, [*saved[:_INDEX_ARRAYS], *primals])
            terms = [by(k).forward(own) for k, own in enumerate(tangents) if own is not None]
            return sum(terms[1:], terms[0])


def _derivatives(ctx: Any, saved: Any) -> Any:
    """A function that gives the derivative by one of the arrays."""
    lists, floats = ctx.lists.with_arrays(saved[:_INDEX_ARRAYS]), saved[_INDEX_ARRAYS:]
    *arrays, output = (
        kept if own is None else own for own, kept in zip(floats, ctx.outlines, strict=True)
    )
    return functools.partial(Derivative, Torch(), ctx.operation, arrays, lists, output)


def _is_differentiated(arrays: Any, may_have_tangents: bool) -> bool:
    if torch.is_grad_enabled() and any(array.requires_grad for array in arrays):
        return True
    return may_have_tangents and any(
        forward_ad.unpack_dual(array, level=0).tangent is not None for array in arrays
    )


def _autograd(operator: Any, keys: Any, arrays: list[Any], dtype: Any, *fields: Any) -> Any:
    def beneath(_operation: Operation, arrays: Any, _lists: Segments, dtype: Any) -> Any:
        # Both modes are switched on again for the outer levels of torch.func.
        with (
            torch.enable_grad(),
            forward_ad._set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return operator.redispatch(
                keys & torch._C._after_autograd_keyset, list(arrays), dtype, *fields
            )

    operation, lists = _unpacked(fields)
    # In a compiled graph, forward_ad's own level does not tell whether there are tangents.
    if (composed := composition_of(operation)) and _is_differentiated(arrays, True):
        return composed(Torch(), operation, arrays, lists, dtype)
    with enable_single_level_autograd_function():
        return _Differentiable.apply((beneath, operation, lists, dtype), *arrays)


def _batched(operator: Any, batch: Any, axes: Any, arrays: list[Any], *others: Any) -> Any:
    """The vmap rule.

    If the batch shares one index, it becomes extra columns of a single call. Otherwise, and for
    PRODUCTS, each member is a call of its own.
    """
    if all(axis is None for axis in axes[1:]) and _unpacked(others[1:])[0] != PRODUCTS:
        columns = as_columns(torch, arrays, axes[0])
        return operator(columns, *others), columns[0].ndim - 1

    def members(k: int, given: Any, its_axes: Any) -> list[Any]:
        return [
            a if axis is None else a.select(axis, k)
            for a, axis in zip(given, its_axes, strict=True)
        ]

    results = [
        operator(members(k, arrays, axes[0]), *members(k, others, axes[1:]))
        for k in range(batch.batch_size)
    ]
    return torch.stack(results), 0


def _define(name: str, tags: list[Any]) -> None:
    _LIBRARY.define(name + _SCHEMA, tags=[torch.Tag.pt2_compliant_tag, *tags])
    operator = getattr(torch.ops.jagreduce, name).default
    _LIBRARY.impl(name, _run, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, functools.partial(_autograd, operator), "Autograd", with_keyset=True)
    torch.library.register_fake(operator, _shape_of_result, lib=_LIBRARY)
    torch.library.register_vmap(operator, functools.partial(_batched, operator), lib=_LIBRARY)


_LIBRARY = torch.library.Library("jagreduce", "DEF")
# The replay of a CUDA graph runs no Python, so it could raise no error. The tag has torch.compile
# keep a call that reports errors out of its graphs.
_define("run", [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else [])
_define("run_quietly", [])


def _is_unobserved(arrays: Any) -> bool:
    """Returns whether no tracer, mode or subclass would see the call, so it can skip dispatch."""
    for array in arrays:
        if array is not None and (
            type(array) not in _PLAIN
            or array.is_meta
            or torch._C._functorch.is_functorch_wrapped_tensor(array)
        ):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.overrides.has_torch_function(arrays)
        or _is_tracing()
    )


class Torch:
    xp: Any = torch
    array_type: Any = torch.Tensor
    name = "torch"

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        """Runs the operation.

        An eager call bypasses PyTorch's dispatcher where it can, because dispatch takes longer than
        a small call does.
        """
        if torch.compiler.is_compiling() or not _is_unobserved((*arrays, *lists.arrays())):
            reports = lists.check in (Check.LATER, Check.NOW)
            operator = torch.ops.jagreduce.run if reports else torch.ops.jagreduce.run_quietly
            return operator(arrays, dtype, *lists, *operation)
        if not _is_differentiated(arrays, forward_ad._current_level >= 0):
            return run_kernel(operation, arrays, lists, dtype)
        if composed := composition_of(operation):
            return composed(self, operation, arrays, lists, dtype)
        return _Differentiable.apply((run_kernel, operation, lists, dtype), *arrays)

    def as_array(self, given: Any, name: str, like: Any = None) -> Any:
        if not isinstance(given, torch.Tensor):
            if like is None:
                raise TypeError(f"{name} must be a tensor, not {type(given).__name__}")
            array = torch.as_tensor(given, device=like.device)
            # as_tensor has rounded Python's floats to its default dtype, so convert them again.
            if like.dtype == torch.float64 and array.is_floating_point():
                return torch.as_tensor(given, dtype=like.dtype, device=like.device)
            return array
        if like is not None and given.device != like.device:
            raise ValueError(f"{name} is on {given.device}, but the values are on {like.device}")
        return given

    def kind_of(self, array: Any) -> str:
        dtype = array.dtype
        if dtype.is_floating_point or dtype.is_complex:
            return "c" if dtype.is_complex else "f"
        return "b" if dtype == torch.bool else "i" if dtype.is_signed else "u"

    def cast(self, array: Any, dtype: Any) -> Any:
        return array if array.dtype == dtype else array.to(dtype)

    def arange(self, count: int, like: Any) -> Any:
        return torch.arange(count, device=like.device)

    def ones(self, count: int, dtype: Any, like: Any) -> Any:
        return torch.ones(count, dtype=dtype, device=like.device)

    def moved(self, array: Any, source: int, destination: int) -> Any:
        return array.movedim(source, destination)  # vmap has no rule for moveaxis.

    def split(self, array: Any, first: Any, second: Any) -> Any:
        # PyTorch 2.11 cannot compile a slice whose bounds only the running graph knows.
        return array.split([first, second])

    def detached(self, array: Any) -> Any:
        return array.detach()

    def taken(self, array: Any, positions: Any) -> Any:
        return array.index_select(0, positions)

    def integers(self) -> Any:
        return torch.int64

    def size_of(self, given: Any, name: str) -> Any:
        if self.is_known(given):
            return operators.index(given)
        if self.kind_of(given) not in "iu":
            raise TypeError(f"{name} must be an integer, not {given.dtype}")
        return given.item()

    def require_size(self, size: Any, name: str) -> None:
        if torch.compiler.is_compiling() or isinstance(size, torch.SymInt):
            torch._check(size >= 0)  # The size may be one that only the running graph knows.
        elif size < 0:
            raise ValueError(f"{name} is {size}, which is no number of lists or values")

    def is_certain(self, comparison: Any) -> bool:
        # A compiled graph may be reused for other sizes. A size may also depend on the data, as the
        # number of edges does once PyG has removed the self-loops.
        return not torch.compiler.is_compiling() and bool(comparison)

    def is_on_cpu(self, array: Any) -> bool:
        return bool(array.device.type == "cpu")

    def may_differentiate(self) -> bool:
        return bool(torch.is_grad_enabled())

    def is_known(self, array: Any) -> bool:
        return self.may_wait(array) and not (
            type(array) is not torch.Tensor
            or array.is_meta
            or torch._C._functorch.is_batchedtensor(array)
            or torch._C._len_torch_dispatch_stack()
        )

    def eagerly(self) -> Any:
        return contextlib.nullcontext()

    def may_wait(self, array: Any) -> bool:
        if torch.compiler.is_compiling():
            return False
        return not (array.is_cuda and torch.cuda.is_current_stream_capturing())
