"""One call of a kernel as a framework sees it, and what is asked of the framework."""

from __future__ import annotations

import atexit
import contextlib
import functools
from typing import Any, NamedTuple, Protocol

from .. import _core
from .._constants import DTYPES, FLOAT32, GIVES_PER_VALUE, HALVES, INPUT, NUMBER, PER_LIST, Check
from .._kernels import BUILT_IN, Kernel, Table, kernel_for

# A compiled program names a table by its key. That of a user's spec stands for its contents.
TABLES: dict[str, Table] = {"": BUILT_IN}

# A bad index in the last step of a job has no later call to report it.
atexit.register(_core.raise_deferred_error)


class Operation(NamedTuple):
    """A kernel of any dtype, and the numbers that it is given."""

    name: str
    table: str = ""
    numbers: str = ""  # such as "cut=30.0 ddof=1.0", because an operator takes no dict
    propagates_nan: bool = False
    empty: float | None = None  # the result of an empty list, in place of the kernel's own
    is_per_sample: bool = False  # The weights have an entry for each entry of the gather.
    has_global_positions: bool = False

    def numbers_by_name(self) -> dict[str, float]:
        """Integers stay exact."""
        pairs = (pair.split("=") for pair in self.numbers.split())
        return {name: (int if text.lstrip("-").isdigit() else float)(text) for name, text in pairs}


class Segments(NamedTuple):
    """Which values belong to which list."""

    kind: int
    entries: Any  # the offsets, lengths or parents
    lists: int
    values: int  # that the index counts
    where: Any = None
    gather: Any = None
    check: int = Check.NEVER
    # What `prepare` has made of unordered parents, if it has.
    offsets: Any = None
    order: Any = None
    # The same for the gather, taken as parents. A backward pass sums by these.
    gather_offsets: Any = None
    gather_order: Any = None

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


# Three operations are no kernels. The first two sort parents, and give the order and then the
# offsets as one array. To the second, a parent that is out of range is no error.
PREPARE, TRANSPOSE = Operation("prepare"), Operation("transpose")
# From values [rows, groups, span] and [lists, groups, span], this gives the dot product of each
# value's row with its list's, for each group.
PRODUCTS = Operation("products")
SUM, BROADCAST = Operation("sum"), Operation("broadcast")


class Outline(NamedTuple):
    """Stands for an array whose contents a derivative does not need."""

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
        """The kernel's first output, as `dtype`. It is differentiable."""

    def as_array(self, given: Any, name: str, like: Any = None) -> Any: ...
    def kind_of(self, array: Any) -> str:
        """NumPy's letter for the kind of its dtype."""

    def cast(self, array: Any, dtype: Any) -> Any: ...
    def arange(self, count: int, like: Any) -> Any: ...
    def ones(self, count: int, dtype: Any, like: Any) -> Any: ...
    def moved(self, array: Any, source: int, destination: int) -> Any:
        """As NumPy's moveaxis."""

    def detached(self, array: Any) -> Any:
        """The same numbers, through which no derivative flows."""

    def taken(self, array: Any, positions: Any) -> Any:
        """Entries of a flat array. The positions are in range."""

    def integers(self) -> Any:
        """The dtype of counts and positions."""

    def size_of(self, given: Any, name: str) -> Any:
        """An int, or one of a compiler's symbolic sizes, from an array of one integer."""

    def require_size(self, size: Any, name: str) -> None:
        """Raises an error if it is negative."""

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
    """None if there is no such kernel for floats."""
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
    """Makes one call of a batch of calls that share an index: the batch becomes the last dimension
    of every array's rows. `axes` has the batch's dimension in each array, or None."""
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
    """For inputs of these dtypes. It rounds to half precision only if that is what is wanted."""
    address, promoted = (
        TABLES[operation.table].address,
        functools.reduce(_core.promote, dtypes),
    )
    kernel = kernel_for(address, operation.name, promoted, 0, operation.propagates_nan)
    if kernel.outputs[0].dtype in HALVES and kernel.outputs[0].dtype != wanted:
        return kernel_for(address, operation.name, promoted, FLOAT32, operation.propagates_nan)
    return kernel
