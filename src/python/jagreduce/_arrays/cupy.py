"""CuPy's arrays."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .. import _core
from .._constants import DTYPES
from . import streams
from .base import NO_SCOPE, Library, Place, numpy_dtype


@functools.lru_cache(maxsize=64)
def _code_of(dtype: Any) -> int:
    """Returns our code for a dtype, or 0. It is cached because `dtype.name` takes microseconds."""
    return DTYPES.get(dtype.name, 0) if dtype.isnative else 0


class CuPy(Library):
    has_one_stream = True

    def __init__(self) -> None:
        self._cupy = importlib.import_module("cupy")

    def gpu_of(self, array: Any) -> int | None:
        return int(array.data.device_id)

    def stream_of(self, _array: Any, gpu: int) -> int | None:
        return int(self._cupy.cuda.get_current_stream(gpu).ptr)

    def on_stream(self, gpu: int, stream: int) -> AbstractContextManager[Any]:
        cuda = self._cupy.cuda
        if cuda.runtime.getDevice() == gpu and cuda.get_current_stream(gpu).ptr == stream:
            return NO_SCOPE
        return self._switched_to(gpu, stream)

    @contextmanager
    def _switched_to(self, gpu: int, stream: int) -> Iterator[None]:
        cuda = self._cupy.cuda
        with cuda.Device(gpu):
            if cuda.get_current_stream().ptr == stream:
                yield
                return
            if stream in (0, streams.PER_THREAD):
                chosen = cuda.Stream.ptds if stream else cuda.Stream.null
            elif hasattr(cuda.Stream, "from_external"):
                chosen = cuda.Stream.from_external(streams.Lent(stream))
            else:
                chosen = cuda.ExternalStream(stream)
            with chosen:
                yield

    def lend(self, array: Any, _stream: int = 0) -> _core.Column | None:
        return _core.from_address(
            array.data.ptr,
            _code_of(array.dtype),
            array.shape,
            array.strides,
            array.itemsize,
            True,
            array,
        )

    def place_of(self, array: Any) -> Place | None:
        cuda, gpu = self._cupy.cuda, array.data.device_id
        stream = cuda.get_current_stream(gpu).ptr
        if (
            type(array) is not self._cupy.ndarray
            or cuda.runtime.getDevice() != gpu
            or _core.is_capturing(stream)
        ):
            return None
        return self.lend, functools.partial(self.new, array, gpu), stream

    def make_readable(self, array: Any, _name: str) -> Any:
        return array.copy(order="C")

    def new(self, _like: Any, _gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        made = self._cupy.ndarray(count, numpy_dtype(dtype))
        return made, made.data.ptr

    def adopt(self, array: Any) -> Any:
        """Wraps another library's GPU array as a CuPy array, without a copy."""
        has_interface = hasattr(array, "__cuda_array_interface__")
        return self._cupy.asarray(array) if has_interface else self._cupy.from_dlpack(array)
