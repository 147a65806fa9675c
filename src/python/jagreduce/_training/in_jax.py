"""One JAX primitive, which is lowered to a call of the handler in xla.cpp.

The tangent of a linear call is a call of the same kind. For a nonlinear call, the primitive has a
second form, which computes the tangent with respect to one array. Both forms are linear in the
tangent, and their transposes are the backward pass, so one rule serves both modes of
differentiation.
"""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _core
from .._arrays.base import dtype_code, numpy_dtype
from .._arrays.jax import enable_x64
from .._constants import DTYPES, PARENTS, PREPARED
from .calls import (
    PREPARE,
    PRODUCTS,
    TRANSPOSE,
    Operation,
    Segments,
    ShapeAndDtype,
    as_columns,
    kernel_of,
    result_shape,
    signature,
)
from .composed import composition_of
from .derivatives import Derivative, is_linear_in
from .preparing import Prepared

_TARGET = "jagreduce_run"
# The fields of a jagreduce_scalar, as the handler reads them.
_SCALAR = np.dtype(
    [("int64", "i8"), ("uint64", "u8"), ("real", "f8"), ("imag", "f8"), ("dtype", "i8")]
)


def _emptied(lists: Segments) -> tuple[list[Any], Segments]:
    """Splits an index into its arrays, and a copy that has True in place of each array."""
    arrays = lists.arrays()
    marked = lists.with_arrays([None if own is None else True for own in arrays])
    return [own for own in arrays if own is not None], marked


def _filled(marked: Segments, arrays: Any) -> Segments:
    rest = iter(arrays)
    return marked.with_arrays([next(rest) if has else None for has in marked.arrays()])


def _prepared_of(marked: Segments, arrays: Any) -> Prepared:
    return Prepared(_filled(marked, arrays))


jax.tree_util.register_pytree_node(Prepared, lambda index: _emptied(index.segments), _prepared_of)


class _Plan(NamedTuple):
    """The primitive's static parameters.

    Its operands are the call's `arrays` float arrays, followed by the arrays of the index.
    """

    operation: Operation
    lists: Segments  # with True in place of each array
    dtype: Any
    arrays: int
    # If this is set, the primitive computes the tangent with respect to array `by`. Its last two
    # float arrays are then the output and the tangent of that array.
    by: int | None = None

    def split(self, operands: Any) -> tuple[list[Any], Segments]:
        return list(operands[: self.arrays]), _filled(self.lists, operands[self.arrays :])

    def derivative(self, operands: Any) -> Derivative:
        (*arrays, output, _), lists = self.split(operands)
        assert self.by is not None
        return Derivative(Jax(), self.operation, arrays, lists, output, self.by)


_RUN = Primitive("jagreduce")


def _handled(
    key: str, results: list[Any], plan: _Plan, arrays: list[Any], lists: Segments, numbers: Any = ()
) -> Any:
    """Emits one call of the XLA handler. `results` has the shape and dtype of each result."""
    operation = plan.operation
    needs_parents = not operation.table and operation.name in ("broadcast", "products")
    is_prepared = lists.kind == PARENTS and lists.order is not None and not needs_parents
    index = [lists.offsets, lists.order] if is_prepared else [lists.entries]
    further = (lists.where, lists.gather)
    settings = [PREPARED if is_prepared else lists.kind, lists.lists]
    settings += [*(own is not None for own in further), lists.check]
    settings += [operation.is_per_sample, operation.has_global_positions]
    return jax.ffi.ffi_call(_TARGET, [jax.ShapeDtypeStruct(*own) for own in results])(
        *arrays,
        *index,
        *(own for own in further if own is not None),
        kernel=key,
        numbers=np.asarray(numbers, "int64"),
        settings=np.array(settings, "int64"),
    )


def _called(plan: _Plan, *operands: Any) -> Any:
    operation, (arrays, lists) = plan.operation, plan.split(operands)
    shape = result_shape(operation, arrays[0], lists)
    if operation in (PREPARE, TRANSPOSE):
        parts = [((size,), plan.dtype) for size in (lists.lists + 1, lists.values)]
        return jnp.concatenate(_handled(operation.name, parts, plan, [], lists)[::-1])
    if operation == PRODUCTS:
        return _handled(operation.name, [(shape, plan.dtype)], plan, arrays, lists)[0]
    own = signature(operation)
    dtypes = [dtype_code(array.dtype) for array in arrays[: len(own.inputs)]]
    kernel = kernel_of(operation, dtypes, dtype_code(plan.dtype))
    for k, name in enumerate(own.per_list, len(own.inputs)):
        arrays[k] = arrays[k].astype(numpy_dtype(kernel.slots[name].dtype))
    key = f"{operation.table}/{kernel.core.name}"
    _core.keep_for_xla(key, kernel.core)

    numbers = np.zeros(len(kernel.slots), _SCALAR)
    for name, number in operation.numbers_by_name().items():
        kind = "float64" if isinstance(number, float) else "int64" if number < 0 else "uint64"
        scalar = numbers[kernel.slots[name].position]
        scalar["real" if kind == "float64" else kind], scalar["dtype"] = number, DTYPES[kind]
    results = [numpy_dtype(kernel.outputs[0].dtype)] + [bool] * (operation.empty is not None)
    result, *is_empty = _handled(
        key, [(shape, own) for own in results], plan, arrays, lists, numbers.view("int64")
    )
    return (jnp.where(is_empty[0], operation.empty, result) if is_empty else result).astype(
        plan.dtype
    )


def _tangent(plan: _Plan, *operands: Any) -> Any:
    return plan.derivative(operands).forward(operands[plan.arrays - 1])


def _lowered(context: Any, *operands: Any, plan: _Plan) -> Any:
    if plan.by is not None:
        return mlir.lower_fun(functools.partial(_tangent, plan), False)(context, *operands)
    # A kernel may return float64 or int64. The result is cast before the caller's code sees it.
    with enable_x64(True):
        return mlir.lower_fun(functools.partial(_called, plan), False)(context, *operands)


@functools.lru_cache(maxsize=1024)
def _compiled(plan: _Plan) -> Any:
    return jax.jit(functools.partial(_RUN.bind, plan=plan))


def _eagerly(*operands: Any, plan: _Plan) -> Any:
    with jax.disable_jit(False):
        return _compiled(plan)(*operands)


def _type_of_result(*operands: Any, plan: _Plan) -> Any:
    """Returns the result's abstract value. Under shard_map, it varies as the operands do."""
    first = operands[0]
    changed = {"shape": result_shape(plan.operation, first, plan.lists), "dtype": plan.dtype}
    if hasattr(first.sharding, "update"):  # XLA gathers a sharded operand for the call
        changed["sharding"] = first.sharding.update(spec=jax.sharding.PartitionSpec())
    return first.update(weak_type=False, **changed)


def _varying_axes(array: Any) -> frozenset[Any]:
    """The axes of shard_map's mesh along which an array differs. JAX has moved this attribute."""
    kind: Any = getattr(array, "aval", None)
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else getattr(kind, "vma", ()))


def _bind(operands: Any, plan: _Plan) -> Any:
    """Binds the primitive, after making all operands vary over the same axes of shard_map.

    An operand that all devices share is marked as varying if another one varies. The transpose of
    that mark sums its gradient over the devices.
    """
    own = [_varying_axes(operand) for operand in operands]
    if any(own):
        vary = (
            functools.partial(jax.lax.pcast, to="varying")
            if hasattr(jax.lax, "pcast")
            else jax.lax.pvary
        )
        every = frozenset().union(*own)
        operands = [
            vary(a, tuple(every - axes)) if every - axes else a
            for a, axes in zip(operands, own, strict=True)
        ]
    return _RUN.bind(*operands, plan=plan)


def _differentiated(primals: Any, tangents: Any, *, plan: _Plan) -> tuple[Any, Any]:
    moving = [k for k in range(plan.arrays) if type(tangents[k]) is not ad.Zero]
    composed = composition_of(plan.operation)
    if plan.by is not None or composed:

        def of_moving(*moved: Any) -> Any:
            own = dict(zip(moving, moved, strict=True))
            operands = [own.get(k, primal) for k, primal in enumerate(primals)]
            if composed and plan.by is None:
                return composed(Jax(), plan.operation, *plan.split(operands), plan.dtype)
            return _tangent(plan, *operands)

        pair: tuple[Any, Any] = jax.jvp(
            of_moving, *([own[k] for k in moving] for own in (primals, tangents))
        )
        return pair
    output, terms = _RUN.bind(*primals, plan=plan), []
    arrays, lists = plan.split(primals)
    for k in moving:
        derivative = Derivative(Jax(), plan.operation, arrays, lists, output, k)  # it may refuse
        if is_linear_in(plan.operation, k):
            terms.append(derivative.forward(tangents[k]))
            continue
        operands = (*primals[: plan.arrays], output, tangents[k], *primals[plan.arrays :])
        terms.append(_bind(operands, plan._replace(arrays=plan.arrays + 2, by=k)))
    return output, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(output)


def _transposed(gradient: Any, *operands: Any, plan: _Plan) -> list[Any]:
    gradients = [None] * len(operands)
    if type(gradient) is ad.Zero:
        return gradients
    if plan.by is not None:
        gradients[plan.arrays - 1] = plan.derivative(operands).backward(gradient)
        return gradients
    arrays, lists = plan.split(operands)
    by, *others = (k for k, array in enumerate(arrays) if ad.is_undefined_primal(array))
    if others or not is_linear_in(plan.operation, by):
        raise NotImplementedError(f"{plan.operation.name} is not linear, so it has no transpose")
    arrays[by] = ShapeAndDtype(arrays[by].aval.shape, arrays[by].aval.dtype)
    gradients[by] = Derivative(Jax(), plan.operation, arrays, lists, gradient, by).backward(
        gradient
    )
    return gradients


def _batched(operands: Any, axes: Any, *, plan: _Plan) -> tuple[Any, int]:
    """The vmap rule.

    If the batch shares one index, it becomes extra columns of a single call. Otherwise, and for
    PRODUCTS, each member is a call of its own.
    """
    batched = {
        k: jnp.moveaxis(operands[k], axis, 0) for k, axis in enumerate(axes) if axis is not None
    }
    if max(batched) >= plan.arrays or plan.operation == PRODUCTS:

        def member(own: dict[int, Any]) -> Any:
            return _RUN.bind(*(own.get(k, each) for k, each in enumerate(operands)), plan=plan)

        return jax.lax.map(member, batched), 0
    arrays = as_columns(jnp, operands[: plan.arrays], axes[: plan.arrays])
    return _RUN.bind(*arrays, *operands[plan.arrays :], plan=plan), arrays[0].ndim - 1


_RUN.def_impl(_eagerly)
_RUN.def_abstract_eval(_type_of_result)
ad.primitive_jvps[_RUN] = _differentiated
ad.primitive_transposes[_RUN] = _transposed
batching.primitive_batchers[_RUN] = _batched
for _platform in ("cpu", "CUDA"):
    jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(_platform == "CUDA"), platform=_platform)
    mlir.register_lowering(_RUN, _lowered, platform=_platform.lower())


class Jax:
    xp: Any = jnp
    array_type: Any = jax.Array
    name = "jax"

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        index, marked = _emptied(lists)
        return _bind([*arrays, *index], _Plan(operation, marked, jnp.dtype(dtype), len(arrays)))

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

    def moved(self, array: Any, source: int, destination: int) -> Any:
        return jnp.moveaxis(array, source, destination)

    def split(self, array: Any, first: Any, second: Any) -> Any:
        return array[:first], array[first : first + second]

    def detached(self, array: Any) -> Any:
        return jax.lax.stop_gradient(array)

    def taken(self, array: Any, positions: Any) -> Any:
        return jnp.asarray(array).at[positions].get(mode="promise_in_bounds")

    def integers(self) -> Any:
        return jax.dtypes.canonicalize_dtype(jnp.int64)

    def size_of(self, given: Any, name: str) -> Any:
        if not self.is_known(given):
            raise TypeError(f"in compiled code, {name} must be a Python int, not an array")
        return operator.index(given)

    def require_size(self, size: Any, name: str) -> None:
        if size < 0:
            raise ValueError(f"{name} is {size}, which is no number of lists or values")

    def is_certain(self, comparison: Any) -> bool:
        return bool(comparison)

    def is_on_cpu(self, array: Any) -> bool:  # noqa: ARG002
        """Guesses from JAX's default backend, because a traced array has no device yet.

        A wrong guess costs time, but changes no result.
        """
        return bool(jax.default_backend() == "cpu")

    def may_differentiate(self) -> bool:
        return True

    def is_known(self, array: Any) -> bool:
        return not isinstance(array, jax.core.Tracer)

    def eagerly(self) -> Any:
        return jax.ensure_compile_time_eval()

    def may_wait(self, array: Any) -> bool:
        return self.is_known(array)
