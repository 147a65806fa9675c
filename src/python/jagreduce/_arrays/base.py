"""The adapter for NumPy, which is also the base class of the other libraries' adapters."""

from __future__ import annotations

import functools
import importlib
import numbers
import operator
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .. import _core
from .._constants import BFLOAT16, DTYPE_NAMES, DTYPES, INT64

ANY_GPU = -1  # The GPU number of an empty array that has no address from which to find its GPU.
NO_SCOPE = nullcontext()
LOSES_MASK = "a masked array would lose its mask; pass its data, and where=~mask"
_TIMES = {"M": "ts", "m": "tD"}  # NumPy's kinds, and how Arrow's formats for them begin

# What the C++ fast path needs for a library's arrays: a function that describes an array as a
# Column, an allocator `(dtype, count) -> (array, address)`, and the stream, or None on the CPU.
Place = tuple[
    Callable[[Any], _core.Column | None], Callable[[int, int], tuple[Any, int]], int | None
]


@functools.cache
def numpy_dtype(code: int) -> Any:
    """Returns the NumPy dtype for a dtype code, or uint8 for code 0, which means raw bytes.

    NumPy has no bfloat16, but a caller with such an array has ml_dtypes installed.
    """
    if code == BFLOAT16:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    return np.dtype(DTYPE_NAMES[code] if code else "uint8")


def dtype_code(dtype: Any) -> int:
    """Returns our code for a dtype, given as a name or as any library's dtype object."""
    name = str(dtype).removeprefix("torch.").lower()
    if name not in DTYPES:
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = repr(dtype)
    if name not in DTYPES:
        raise TypeError(f"dtype is {name}; jagreduce takes {', '.join(DTYPES)}")
    return DTYPES[name]


class Library:
    """The adapter for NumPy arrays, and anything that NumPy can convert.

    The adapters of other libraries override what differs.
    """

    waits = False  # whether a call must be complete before it returns
    has_one_stream = False  # whether `stream_of` is the same for all of its arrays

    def gpu_of(self, _array: Any) -> int | None:
        """The number of the GPU that holds the array, or None for host memory."""
        return None

    def stream_of(self, _array: Any, _gpu: int) -> int | None:
        """Returns the stream of the array's pending work, or None if `lend` synchronizes it."""
        return None

    def on_stream(self, _gpu: int, _stream: int) -> AbstractContextManager[Any]:
        """Makes the library allocate and compute on this device and stream."""
        return NO_SCOPE

    def lend(self, array: Any, _stream: int) -> _core.Column | None:
        """Describes the array as a Column without a copy. None means it needs `make_readable`."""
        column = _core.from_numpy(array)
        if column is not None or not isinstance(array, np.ndarray) or not array.dtype.isnative:
            return column
        if (prefix := _TIMES.get(array.dtype.kind)) and (
            column := _core.from_numpy(array.view("i8"))
        ):
            column.set_dtype(INT64, prefix + array.dtype.str)
        elif array.dtype.name == "bfloat16" and (column := _core.from_numpy(array.view("u2"))):
            column.set_dtype(BFLOAT16)
        return column

    def place_of(self, _array: Any) -> Place | None:
        """Returns what the C++ fast path needs for a call whose arrays all have this type.

        Returns None if the call needs a Workspace: to switch the device, to keep memory alive for a
        CUDA graph, or to raise an error.
        """
        return None

    def make_readable(self, array: Any, name: str) -> Any:
        """Converts or copies an array into one that `lend` can describe."""
        try:
            converted = np.asanyarray(array)
        except ValueError as error:
            raise ValueError(f"{name} is not a regular array: {error}") from None
        if isinstance(converted, np.ma.MaskedArray):
            raise TypeError(LOSES_MASK)
        if isinstance(array, list | tuple) and converted.dtype.kind in "fc":
            _refuse_rounded_integers(array, converted, name)
        # Converting a buffer object may already give a readable array, which needs no copy.
        is_tidy = converted is not array and self.lend(converted, 0) is not None
        return (
            converted
            if is_tidy
            else np.array(converted, converted.dtype.newbyteorder("="), order="C")
        )

    def new(self, _like: Any, _gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        """Allocates a flat array on the device of `_like`, and returns it with its address."""
        made = np.empty(count, numpy_dtype(dtype))
        return made, made.ctypes.data

    def shaped(self, array: Any, shape: list[int]) -> Any:
        """Reshapes a flat array that `new` has allocated."""
        return array.reshape(shape)

    def will_write(self, _array: Any) -> None:
        """Is called before one of the caller's arrays is overwritten with a result."""

    def graph_owns_memory(self) -> bool:
        """Whether what the library allocates during a capture belongs to the graph."""
        return False

    def finish(self, result: Any, _given: list[Any]) -> Any:
        """Converts a result from `new` to what the caller gets. `_given` are the inputs."""
        return result


def _refuse_rounded_integers(items: Any, converted: Any, name: str) -> None:
    for place in np.argwhere(abs(converted) >= np.float64(2**53)).tolist():
        item = functools.reduce(operator.getitem, place, items)
        if isinstance(item, numbers.Integral) and int(item) != converted[tuple(place)].item():
            raise ValueError(
                f"{name}{place} is {item}, which would be rounded in a list that NumPy reads "
                f"as {converted.dtype}; pass an array of the dtype that you mean"
            )


class Masked(Library):
    def lend(self, _array: Any, _stream: int) -> _core.Column | None:
        raise TypeError(LOSES_MASK)


NUMPY = Library()
