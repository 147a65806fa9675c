"""NumPy, which also states what is asked of every other library."""

from __future__ import annotations

import functools
import importlib
import numbers
import operator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .. import _core
from .._constants import BFLOAT16, DTYPE_NAMES

ANY_GPU = -1  # where an empty GPU array is, if it has no address to tell by
NO_SCOPE = nullcontext()
LOSES_MASK = "a masked array would lose its mask; pass its data, and where=~mask"

Shape = int | tuple[int, ...]


@functools.cache
def numpy_dtype(code: int) -> Any:
    """NumPy has no bfloat16. Whoever has such a NumPy, CuPy or JAX array has ml_dtypes."""
    return np.dtype(
        importlib.import_module("ml_dtypes").bfloat16 if code == BFLOAT16 else DTYPE_NAMES[code]
    )


class Library:
    """NumPy, and whatever NumPy can convert. The other libraries override what differs."""

    waits = False  # whether a call must be complete before it returns

    def gpu_of(self, _array: Any) -> int | None:
        """The number of the GPU that holds the array, or None for host memory."""
        return None

    def stream_of(self, _array: Any, _gpu: int) -> int | None:
        """The stream that the array's pending work is on, or None if `lend` sees to that."""
        return None

    def on_stream(self, _gpu: int, _stream: int) -> AbstractContextManager[Any]:
        """Makes the library allocate and compute on this device and stream."""
        return NO_SCOPE

    def lend(self, array: Any, _stream: int) -> _core.View | None:
        """The array's memory as it is, or None if it needs `tidy`."""
        view = _core.from_buffer(array)
        if view is None and isinstance(array, np.ndarray) and array.dtype.name == "bfloat16":
            bits = _core.from_buffer(array.view(np.uint16))
            return bits and bits.with_dtype(BFLOAT16)
        return view

    def is_undisturbed(self) -> bool:
        """False while the library may be tracing or differentiating, which only `lend` heeds."""
        return True

    def lend_plain(self, array: Any) -> _core.View | None:
        """As `lend`, for the library's own class of arrays. It never warns."""
        return self.lend(array, 0)

    def new_like(self, _array: Any, length: int, dtype: int) -> tuple[Any, _core.View]:
        """As `empty`, on the device of one of the library's own arrays, and with its memory."""
        made = self.empty(length, dtype, None)
        view = self.lend_plain(made)
        assert view is not None
        return made, view

    def tidy(self, array: Any, name: str) -> Any:
        """A contiguous, aligned copy in native byte order."""
        try:
            converted = np.asanyarray(array)
        except ValueError as error:
            raise ValueError(f"{name} is not a regular array: {error}") from None
        if isinstance(converted, np.ma.MaskedArray):
            raise TypeError(LOSES_MASK)
        if isinstance(array, list | tuple) and converted.dtype.kind in "fc":
            _refuse_rounded_integers(array, converted, name)
        return np.array(converted, dtype=converted.dtype.newbyteorder("="), order="C")

    def astype(self, array: Any, dtype: int) -> Any:
        return np.asarray(array).astype(numpy_dtype(dtype))

    def empty(self, shape: Shape, dtype: int, _gpu: int | None) -> Any:
        return np.empty(shape, numpy_dtype(dtype))

    def will_write(self, _array: Any) -> None:
        """Hears that an array of the caller's is about to be overwritten."""

    def graph_owns_memory(self) -> bool:
        """Whether what the library allocates during a capture belongs to the graph."""
        return False

    def finish(self, result: Any, _given: list[Any]) -> Any:
        """A result that `empty` made, as the caller gets it. `given` are the call's arrays."""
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
    def lend(self, _array: Any, _stream: int) -> _core.View | None:
        raise TypeError(LOSES_MASK)


NUMPY = Library()
