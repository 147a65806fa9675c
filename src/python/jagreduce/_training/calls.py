"""Describes a kernel call for PyTorch and JAX, and the interface that each must provide."""

from __future__ import annotations

import atexit
import contextlib
import functools
from typing import Any, NamedTuple, Protocol

from .. import _core
from .._constants import DTYPES, FLOAT32, GIVES_PER_VALUE, HALVES, INPUT, NUMBER, PER_LIST, Check
from .._kernels import BUILT_IN, Kernel, Table, kernel_for

# The kernel tables, by the key with which a compiled program refers to them. The key of a user's
# spec is the name of its cache folder, which depends on its contents.
TABLES: dict[str, Table] = {"": BUILT_IN}

# A GPU call may leave a bad index for the next call to report. After the last call, report it here.
atexit.register(_core.raise_deferred_error)


def _with_changes(own: Any, places: dict[str, int], changes: dict[str, Any]) -> list[Any]:
    """Serves in place of a named tuple's `_replace`, which PyTorch 2.6 cannot compile."""
    fields = list(own)
    for name, value in changes.items():
        fields[places[name]] = value
    return fields


class Operation(NamedTuple):
    """A kernel's name, without a dtype, together with its scalar arguments."""

    name: str
    table: str = ""
    numbers: str = ""  # such as "cut=30.0 ddof=1.0", because an operator takes no dict
    propagates_nan: bool = False
    empty: float | None = None  # the result of an empty list, in place of the kernel's own
    is_per_sample: bool = False  # The weights have an entry for each entry of the gather.
    has_global_positions: bool = False

    def replaced(self, **changes: Any) -> Operation:
        return Operation(*_with_changes(self, _OPERATION_FIELDS, changes))

    def numbers_by_name(self) -> dict[str, float]:
        """Parses `numbers` into a dict. Integers stay ints, so that they are exact."""
        pairs = (pair.split("=") for pair in self.numbers.split())
        return {name: (int if text.lstrip("-").isdigit() else float)(text) for name, text in pairs}


class Segments(NamedTuple):
    """Which values belong to which list."""

    kind: int
    entries: Any  # the offsets, lengths or parents
    lists: int
    # The number of values that the index covers. With a gather, it is the gather's length.
    values: int
    where: Any = None
    gather: Any = None
    check: int = Check.NEVER
    # The offsets and the sort order that `prepare` has computed from unordered parents, if any.
    offsets: Any = None
    order: Any = None
    # The same two arrays for the gather, sorted as if it were parents. The backward pass uses them
    # to sum the gradients of each gathered row.
    gather_offsets: Any = None
    gather_order: Any = None

    def replaced(self, **changes: Any) -> Segments:
        return Segments(*_with_changes(self, _SEGMENTS_FIELDS, changes))

    def without_gather(self) -> Segments:
        return self.with_arrays(
            (self.entries, self.where, None, self.offsets, self.order, None, None)
        )

    def arrays(self) -> tuple[Any, ...]:
        """The fields that hold arrays. Any but the first may be None."""
        return (self.entries, *self[4:6], *self[7:])

    def with_arrays(self, arrays: Any) -> Segments:
        entries, where, gather, *sorts = arrays
        return Segments(
            self.kind, entries, self.lists, self.values, where, gather, self.check, *sorts
        )


_OPERATION_FIELDS = {name: place for place, name in enumerate(Operation._fields)}
_SEGMENTS_FIELDS = {name: place for place, name in enumerate(Segments._fields)}

# PREPARE, TRANSPOSE and PRODUCTS are not kernels of a spec. The first two sort parents, and return
# the order followed by the offsets, in one array. TRANSPOSE skips a parent that is out of range,
# where PREPARE reports it.
PREPARE, TRANSPOSE = Operation("prepare"), Operation("transpose")
# PRODUCTS takes values [rows, groups, span] and a per-list array [lists, groups, span]. For each
# value and group, it returns the dot product of the value's row with its list's row.
PRODUCTS = Operation("products")
SUM, BROADCAST = Operation("sum"), Operation("broadcast")


class ShapeAndDtype(NamedTuple):
    """The shape and dtype of an array whose contents a derivative does not need."""

    shape: tuple[int, ...]
    dtype: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Signature(NamedTuple):
    """The names that a kernel's spec declares. A call's arrays are the inputs, then `per_list`."""

    inputs: tuple[str, ...]
    per_list: tuple[str, ...]
    numbers: tuple[str, ...]
    gives_per_value: bool
    gives_one_float: bool


class Framework(Protocol):
    xp: Any  # torch or jax.numpy, for the functions that they have in common
    array_type: Any
    name: str

    def run(self, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any) -> Any:
        """Runs the operation differentiably, and returns its first output as `dtype`."""

    def as_array(self, given: Any, name: str, like: Any = None) -> Any: ...
    def kind_of(self, array: Any) -> str:
        """Returns NumPy's letter for the kind of the array's dtype, such as "f" or "i"."""

    def cast(self, array: Any, dtype: Any) -> Any: ...
    def arange(self, count: int, like: Any) -> Any: ...
    def ones(self, count: int, dtype: Any, like: Any) -> Any: ...
    def moved(self, array: Any, source: int, destination: int) -> Any:
        """Moves one dimension, as numpy.moveaxis does."""

    def split(self, array: Any, first: Any, second: Any) -> Any:
        """Splits a flat array into two parts, whose lengths are `first` and `second`."""

    def detached(self, array: Any) -> Any:
        """The same numbers, through which no derivative flows."""

    def taken(self, array: Any, positions: Any) -> Any:
        """Returns `array[positions]` for a flat array. The positions must be in range."""

    def integers(self) -> Any:
        """The dtype of counts and positions."""

    def size_of(self, given: Any, name: str) -> Any:
        """Converts an array of one integer to an int, or to a compiler's symbolic size."""

    def require_size(self, size: Any, name: str) -> None:
        """Raises an error if `size` is negative."""

    def is_certain(self, comparison: Any) -> bool:
        """Returns True only if a comparison of array sizes, such as `n <= 100`, is sure to hold.

        Under torch.compile it always returns False, because the sizes may not be known yet.
        """

    def is_on_cpu(self, array: Any) -> bool: ...
    def may_differentiate(self) -> bool:
        """False if no backward pass can follow a call that is made now."""

    def is_known(self, array: Any) -> bool:
        """Whether Python can read the array's contents now."""

    def eagerly(self) -> contextlib.AbstractContextManager[Any]:
        """A context in which operations on concrete arrays run at once, even during tracing."""

    def may_wait(self, array: Any) -> bool:
        """Whether a call on this array runs at once, and is not being compiled or captured."""


@functools.cache
def signature_of(table: str, name: str) -> Signature | None:
    """Returns the signature of a reduction, or None if it has no kernel for floats."""
    for dtype in ("float32", "float64"):
        with contextlib.suppress(TypeError, ValueError):
            kernel = kernel_for(TABLES[table].address, name, DTYPES[dtype], 0, False)
            inputs, per_list, numbers = (
                tuple(slot.name for slot in kernel.slots.values() if slot.kind == kind)
                for kind in (INPUT, PER_LIST, NUMBER)
            )
            floats = [DTYPES["float32"], DTYPES["float64"]]
            is_one_float = [slot.dtype in floats for slot in kernel.constant_outputs] == [True]
            gives_per_value = kernel.flags & GIVES_PER_VALUE != 0
            return Signature(inputs, per_list, numbers, gives_per_value, is_one_float)
    return None


def signature(operation: Operation) -> Signature:
    if operation == PRODUCTS:
        return Signature(("values", "per_list"), (), (), True, True)
    found = signature_of(operation.table, operation.name)
    assert found is not None
    return found


def result_shape(operation: Operation, values: Any, lists: Segments) -> tuple[int, ...]:
    if operation in (PREPARE, TRANSPOSE):
        return (lists.values + lists.lists + 1,)
    if operation == PRODUCTS:
        return (lists.values, values.shape[1])
    count = lists.values if signature(operation).gives_per_value else lists.lists
    return (count, *values.shape[1:])


def as_columns(xp: Any, arrays: Any, axes: Any) -> list[Any]:
    """Rearranges the arrays of a vmapped call, so that one call computes the whole batch.

    The batch becomes the last dimension of every array, so its members must share one index. `axes`
    gives the batch dimension of each array, or None.
    """
    size = next(array.shape[k] for array, k in zip(arrays, axes, strict=True) if k is not None)
    moved = [
        a[..., None] if k is None else xp.moveaxis(a, k, -1)
        for a, k in zip(arrays, axes, strict=True)
    ]
    row = (*moved[0].shape[1:-1], size)
    return [
        xp.broadcast_to(
            a.reshape(a.shape[0], *[1] * (len(row) + 1 - a.ndim), *a.shape[1:]), (a.shape[0], *row)
        )
        for a in moved
    ]


def kernel_of(operation: Operation, dtypes: list[int], wanted: int) -> Kernel:
    """Returns the kernel for inputs of these dtypes.

    Its result is in half precision only if `wanted` is that dtype, and is float32 otherwise.
    """
    address, promoted = (
        TABLES[operation.table].address,
        functools.reduce(_core.promote, dtypes),
    )
    kernel = kernel_for(address, operation.name, promoted, 0, operation.propagates_nan)
    if kernel.outputs[0].dtype in HALVES and kernel.outputs[0].dtype != wanted:
        return kernel_for(address, operation.name, promoted, FLOAT32, operation.propagates_nan)
    return kernel
