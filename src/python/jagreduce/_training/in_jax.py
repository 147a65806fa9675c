"""One JAX primitive, which is lowered to a call of the handler in xla.cpp.

The primitive also stands for the tangent of a call by one of its arrays. That is linear, and its
transpose is the backward pass, so one rule serves both modes of differentiation.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _core
from .._arguments import dtype_code
from .._libraries.base import numpy_dtype
from .._libraries.jax import enable_x64
from .calls import Operation, Segments, kernel_of, result_shape, signature
from .derivatives import Derivative

_TARGET = "jagreduce_run"

if not hasattr(_core, "xla_handler"):
    raise ImportError(
        "this jagreduce was built without XLA's headers. Install jaxlib, and then build it again."
    )


class _Plan(NamedTuple):
    """All but the operands, which are the arrays and then those of the index that it has."""

    operation: Operation
    lists: Segments  # with True in place of each array
    dtype: Any
    arrays: int
    by: int | None = (
        None  # for a tangent, whose last two arrays are the output and array by's tangent
    )

    def split(self, operands: Any) -> tuple[list[Any], Segments]:
        rest = iter(operands[self.arrays :])
        own = {name: next(rest) for name in _INDEX if getattr(self.lists, name)}
        return list(operands[: self.arrays]), self.lists._replace(**own)

    def derivative(self, operands: Any) -> Derivative:
        (*arrays, output, _), lists = self.split(operands)
        assert self.by is not None
        return Derivative(Jax(), self.operation, arrays, lists, output, self.by)


_INDEX = ("entries", "where", "gather")
_RUN = Primitive("jagreduce")


def _called(gpu: int | None, plan: _Plan, *operands: Any) -> Any:
    operation, (arrays, lists) = plan.operation, plan.split(operands)
    own = signature(operation)
    dtypes = [dtype_code(array.dtype) for array in arrays[: len(own.inputs)]]
    kernel = kernel_of(operation, dtypes, dtype_code(plan.dtype), gpu)
    for k, name in enumerate(own.per_list, len(own.inputs)):
        arrays[k] = arrays[k].astype(numpy_dtype(kernel.slots[name].dtype))
    key = f"{operation.table}/{kernel.core.name}/{gpu}"
    _core.keep_for_xla(key, kernel.core)

    numbers, given = np.zeros(len(kernel.slots)), 0
    for name, number in operation.numbers_by_name().items():
        numbers[kernel.slots[name].position] = number
        given |= 1 << kernel.slots[name].position
    has = [lists.where is not None, lists.gather is not None]
    settings = np.array([lists.kind, lists.lists, *has, lists.check, given], "int64")
    shape = result_shape(operation, arrays[0], lists)
    results = [numpy_dtype(kernel.outputs[0].dtype)] + [bool] * (operation.empty is not None)
    result, *is_empty = jax.ffi.ffi_call(
        _TARGET, [jax.ShapeDtypeStruct(shape, r) for r in results]
    )(*arrays, *operands[plan.arrays :], kernel=key, numbers=numbers, settings=settings)
    return (jnp.where(is_empty[0], operation.empty, result) if is_empty else result).astype(
        plan.dtype
    )


def _tangent(plan: _Plan, *operands: Any) -> Any:
    return plan.derivative(operands).forward(operands[plan.arrays - 1])


def _lowered(gpu: int | None, context: Any, *operands: Any, plan: _Plan) -> Any:
    if plan.by is not None:
        return mlir.lower_fun(functools.partial(_tangent, plan), False)(context, *operands)
    # A kernel may give float64 or int64, which only this code sees.
    with enable_x64(True):
        return mlir.lower_fun(functools.partial(_called, gpu, plan), False)(context, *operands)


@functools.lru_cache(maxsize=1024)
def _compiled(plan: _Plan) -> Any:
    return jax.jit(functools.partial(_RUN.bind, plan=plan))


def _eagerly(*operands: Any, plan: _Plan) -> Any:
    with jax.disable_jit(False):
        return _compiled(plan)(*operands)


def _type_of_result(*operands: Any, plan: _Plan) -> Any:
    return jax.core.ShapedArray(result_shape(plan.operation, operands[0], plan.lists), plan.dtype)


def _differentiated(primals: Any, tangents: Any, *, plan: _Plan) -> tuple[Any, Any]:
    moving = [k for k in range(plan.arrays) if type(tangents[k]) is not ad.Zero]
    if plan.by is not None:

        def of_moving(*moved: Any) -> Any:
            own = dict(zip(moving, moved, strict=True))
            return _tangent(plan, *(own.get(k, primal) for k, primal in enumerate(primals)))

        pair: tuple[Any, Any] = jax.jvp(
            of_moving, *([own[k] for k in moving] for own in (primals, tangents))
        )
        return pair
    output, terms = _RUN.bind(*primals, plan=plan), []
    for k in moving:
        operands = (*primals[: plan.arrays], output, tangents[k], *primals[plan.arrays :])
        linear = plan._replace(arrays=plan.arrays + 2, by=k)
        linear.derivative(operands)  # it refuses one that does not exist
        terms.append(_RUN.bind(*operands, plan=linear))
    return output, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(output)


def _transposed(gradient: Any, *operands: Any, plan: _Plan) -> list[Any]:
    gradients = [None] * len(operands)
    if type(gradient) is not ad.Zero:
        gradients[plan.arrays - 1] = plan.derivative(operands).backward(gradient)
    return gradients


def _batched(operands: Any, axes: Any, *, plan: _Plan) -> tuple[Any, int]:
    """Under one index, the batch becomes further columns. Other batches go one member at a time."""
    batched = {
        k: jnp.moveaxis(operands[k], axis, 0) for k, axis in enumerate(axes) if axis is not None
    }
    if max(batched) >= plan.arrays:

        def member(own: dict[int, Any]) -> Any:
            return _RUN.bind(*(own.get(k, each) for k, each in enumerate(operands)), plan=plan)

        return jax.lax.map(member, batched), 0
    size = len(next(iter(batched.values())))
    arrays = [
        jnp.moveaxis(batched[k], 0, -1) if k in batched else operands[k][..., None]
        for k in range(plan.arrays)
    ]
    row = (*arrays[0].shape[1:-1], size)
    for k, array in enumerate(arrays):
        columns = array.reshape(len(array), *[1] * (len(row) + 1 - array.ndim), *array.shape[1:])
        arrays[k] = jnp.broadcast_to(columns, (len(array), *row))
    return _RUN.bind(*arrays, *operands[plan.arrays :], plan=plan), len(row)


_RUN.def_impl(_eagerly)
_RUN.def_abstract_eval(_type_of_result)
ad.primitive_jvps[_RUN] = _differentiated
ad.primitive_transposes[_RUN] = _transposed
batching.primitive_batchers[_RUN] = _batched
for _platform, _gpu in (("cpu", None), ("CUDA", 0)):
    jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(_gpu is not None), platform=_platform)
    mlir.register_lowering(_RUN, functools.partial(_lowered, _gpu), platform=_platform.lower())


class Jax:
    xp: Any = jnp

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        index = {name: own for name in _INDEX if (own := getattr(lists, name)) is not None}
        marked = lists._replace(**dict.fromkeys(index, True))
        plan = _Plan(operation, marked, jnp.dtype(dtype), len(arrays))
        return _RUN.bind(*arrays, *index.values(), plan=plan)

    def as_array(self, given: Any, name: str, like: Any = None) -> Any:  # noqa: ARG002
        array = jnp.asarray(given)
        if isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.size:
            bounds = np.iinfo(array.dtype)
            if given.min() < bounds.min or given.max() > bounds.max:
                raise ValueError(f"{name} does not fit {array.dtype}; turn jax_enable_x64 on")
        return array

    def kind_of(self, array: Any) -> str:
        return "f" if jnp.issubdtype(array.dtype, jnp.floating) else str(array.dtype.kind)

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.astype(dtype)

    def arange(self, count: int, like: Any) -> Any:  # noqa: ARG002
        return jnp.arange(count)

    def ones(self, count: int, dtype: Any, like: Any) -> Any:  # noqa: ARG002
        return jnp.ones(count, dtype)

    def permuted(self, array: Any, order: Any) -> Any:
        return array.at[order].get(unique_indices=True, mode="promise_in_bounds")

    def restored(self, array: Any, order: Any) -> Any:
        places = jnp.zeros_like(array).at[order]
        return places.set(array, unique_indices=True, mode="promise_in_bounds")

    def is_known(self, array: Any) -> bool:
        return not isinstance(array, jax.core.Tracer)

    def checks_by_default(self, array: Any) -> bool:
        return self.is_known(array)
