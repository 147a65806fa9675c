"""NumPy, which also states what is asked of every other library."""

from __future__ import annotations

import numbers
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .. import _core
from .._constants import DTYPE_NAMES, DTYPES

ANY_GPU = -1  # where an empty GPU array is, if it has no address to tell by
NUMPY_DTYPES = {code: np.dtype(name) for name, code in DTYPES.items()}
LOSES_MASK = "a masked array would lose its mask; pass its data, and where=~mask"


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
        return nullcontext()

    def lend(self, array: Any, _stream: int) -> _core.View | None:
        """The array's memory as it is, or None if it needs `tidy`."""
        return _core.from_buffer(array)

    def tidy(self, array: Any, name: str) -> Any:
        """A contiguous, aligned copy in native byte order."""
        try:
            converted = np.asanyarray(array)
        except ValueError as error:
            raise ValueError(f"{name} is not an array of one dimension: {error}") from None
        if isinstance(converted, np.ma.MaskedArray):
            raise TypeError(LOSES_MASK)
        if isinstance(array, list | tuple) and converted.ndim == 1 and converted.dtype.kind in "fc":
            _refuse_rounded_integers(array, converted, name)
        return np.array(converted, dtype=converted.dtype.newbyteorder("="), order="C")

    def astype(self, array: Any, dtype: int) -> Any:
        return np.asarray(array).astype(DTYPE_NAMES[dtype])

    def empty(self, length: int, dtype: int, _gpu: int | None) -> Any:
        return np.empty(length, NUMPY_DTYPES[dtype])

    def will_write(self, _array: Any) -> None:
        """Hears that an array of the caller's is about to be overwritten."""

    def graph_owns_memory(self) -> bool:
        """Whether what the library allocates during a capture belongs to the graph."""
        return False

    def finish(self, result: Any, _given: list[Any]) -> Any:
        """A result that `empty` made, as the caller gets it. `given` are the call's arrays."""
        return result


def _refuse_rounded_integers(items: Any, converted: Any, name: str) -> None:
    for at in np.flatnonzero(abs(converted) >= 2**53):
        if isinstance(items[at], numbers.Integral) and int(items[at]) != converted[at].item():
            raise ValueError(
                f"{name}[{at}] is {items[at]}, which would be rounded in a list that NumPy reads "
                f"as {converted.dtype}; pass an array of the dtype that you mean"
            )


class Masked(Library):
    def lend(self, _array: Any, _stream: int) -> _core.View | None:
        raise TypeError(LOSES_MASK)


NUMPY = Library()
