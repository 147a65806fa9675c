"""The operator torch.ops.jagreduce.run. It is written in Python, so no build depends on PyTorch."""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd import forward_ad

from .._arguments import dtype_code
from .._constants import ASCENDING_PARENTS, DTYPE_NAMES, LENGTHS, OFFSETS
from .._flat import reduce_flat
from .._request import Lists, Options, Request
from .calls import TABLES, Operation, Segments, kernel_of, result_shape, signature
from .derivatives import Derivative

# After the arrays and the dtype come the fields of Segments, and then those of Operation.
_SCHEMA = (
    "(Tensor[] arrays, ScalarType dtype, int kind, Tensor entries, SymInt lists, SymInt values, "
    "Tensor? where, Tensor? gather, bool check, str name, str table, str numbers, "
    "bool propagates_nan, float? empty) -> Tensor"
)


def _unpacked(fields: Any) -> tuple[Operation, Segments]:
    count = len(Segments._fields)
    return Operation(*fields[count:]), Segments(*fields[:count])


def _lists_of(segments: Segments) -> Lists:
    lists = Lists(where=segments.where, gather=segments.gather, output_size=segments.values)
    if segments.kind == OFFSETS:
        lists.offsets = segments.entries
    elif segments.kind == LENGTHS:
        lists.lengths = segments.entries
    else:
        lists.parents, lists.length = segments.entries, segments.lists
        lists.ascending = segments.kind == ASCENDING_PARENTS
    return lists


def _run(arrays: list[Any], dtype: Any, *fields: Any) -> Any:
    operation, segments = _unpacked(fields)
    own, first = signature(operation), arrays[0]
    inputs = {name: array.detach() for name, array in zip(own.inputs, arrays, strict=False)}
    dtypes = [dtype_code(array.dtype) for array in inputs.values()]
    kernel = kernel_of(
        operation, dtypes, dtype_code(dtype), first.device.index if first.is_cuda else None
    )
    per_list = {
        name: array.detach().to(getattr(torch, DTYPE_NAMES[kernel.slots[name].dtype]))
        for name, array in zip(own.per_list, arrays[len(inputs) :], strict=True)
    }
    options = Options(
        return_empty=operation.empty is not None,
        threads=torch.get_num_threads(),
        check=segments.check,
        nan="propagate" if operation.propagates_nan else "skip",
        dtype=DTYPE_NAMES[kernel.outputs[0].dtype],
    )
    if own.gives_per_value:
        options.method = "broadcast" if operation[:2] == ("broadcast", "") else "each"
    numbers = operation.numbers_by_name()
    table, lists = TABLES[operation.table], _lists_of(segments)
    result, *is_empty = reduce_flat(
        Request(table, operation.name, inputs, numbers, per_list, lists, options)
    )
    return (result.masked_fill_(is_empty[0], operation.empty) if is_empty else result).to(dtype)


def _shape_of_result(arrays: list[Any], dtype: Any, *fields: Any) -> Any:
    operation, segments = _unpacked(fields)
    return arrays[0].new_empty(result_shape(operation, arrays[0], segments), dtype=dtype)


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    arrays, _, *fields = inputs
    ctx.operation, lists = _unpacked(fields)
    ctx.lists, ctx.fields = lists._replace(entries=None, where=None, gather=None), len(fields)
    ctx.save_for_backward(lists.entries, lists.where, lists.gather, output, *arrays)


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
    return _gradients(ctx, gradient, ctx.needs_input_grad[0]), None, *[None] * ctx.fields


_OPERATOR = torch.library.custom_op("jagreduce::run", _run, mutates_args=(), schema=_SCHEMA)
_OPERATOR.register_fake(_shape_of_result)
_OPERATOR.register_autograd(_backward, setup_context=_save)


class _Eager(torch.autograd.Function):
    """The operator's own autograd, less the flattening of arguments that doubles its time."""

    @staticmethod
    def forward(ctx: Any, others: tuple[Any, ...], *arrays: Any) -> Any:
        output = torch.ops.jagreduce.run(list(arrays), *others)
        _save(ctx, (arrays, *others), output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        return None, *_gradients(ctx, gradient, ctx.needs_input_grad[1:])


class Torch:
    xp: Any = torch

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        fields = (*lists, *operation)
        if torch.compiler.is_compiling():
            return torch.ops.jagreduce.run(arrays, dtype, *fields)
        # An operator of torch.library would drop the tangents of forward-mode differentiation.
        duals = [forward_ad.unpack_dual(array) for array in arrays]
        primals = [dual.primal for dual in duals]
        if torch.is_grad_enabled() and any(array.requires_grad for array in primals):
            result = _Eager.apply((dtype, *fields), *primals)
        else:
            result = torch.ops.jagreduce.run(primals, dtype, *fields)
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
