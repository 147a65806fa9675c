"""Adapters for Numba's arrays, and for any array with DLPack or the CUDA array interface."""

from __future__ import annotations

import functools
import importlib
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from .. import _core
from .._constants import DTYPES
from . import streams
from .base import ANY_GPU, LOSES_MASK, NUMPY, Library, numpy_dtype
from .cupy import CuPy

_GPU_DEVICE_TYPES = (2, 13)  # DLPack's codes for CUDA memory and CUDA managed memory


class Foreign(Library):
    """The adapter for an unknown library. On a GPU, CuPy allocates results and makes copies."""

    @staticmethod
    def _cupy() -> CuPy:
        try:
            return CuPy()
        except ImportError:
            raise TypeError(
                "this GPU array needs CuPy, to make a result or a contiguous copy; install CuPy, "
                "or pass an array of PyTorch or JAX"
            ) from None

    @staticmethod
    def _interface(array: Any) -> Any:
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is not None and interface.get("mask") is not None:
            raise TypeError(LOSES_MASK)
        return interface

    def gpu_of(self, array: Any) -> int | None:
        if (interface := self._interface(array)) is not None:
            address = interface["data"][0]
            return _core.gpu_of_address(address) if address else ANY_GPU
        kind, number = array.__dlpack_device__()
        return int(number) if kind in _GPU_DEVICE_TYPES else None

    def stream_of(self, array: Any, _gpu: int) -> int | None:
        stream = (self._interface(array) or {}).get("stream")
        return None if stream is None else streams.handle_of(stream)

    def on_stream(self, gpu: int, stream: int) -> AbstractContextManager[Any]:
        return self._cupy().on_stream(gpu, stream)

    def lend(self, array: Any, stream: int) -> _core.Column | None:
        if (interface := self._interface(array)) is not None:
            dtype = np.dtype(interface["typestr"])
            code = DTYPES.get(dtype.name, 0) if dtype.isnative else 0
            address, read_only = interface["data"]
            strides = interface.get("strides") or None
            return _core.from_address(
                address or 0,
                code,
                interface["shape"],
                strides,
                dtype.itemsize,
                not read_only,
                array,
            )
        if self.gpu_of(array) is not None:
            export = functools.partial(array.__dlpack__, stream=stream or streams.LEGACY)
            try:  # only DLPack 1.0 and later can say that an array is read-only
                capsule = export(max_version=(1, 0))
            except TypeError:  # A producer from before DLPack 1.0 rejects max_version.
                capsule = export()
            return _core.from_dlpack(capsule)
        return _core.from_numpy(np.from_dlpack(array))

    def make_readable(self, array: Any, name: str) -> Any:
        if self.gpu_of(array) is None:
            return NUMPY.make_readable(np.from_dlpack(array), name)
        return self._cupy().make_readable(self._cupy().adopt(array), name)

    def new(self, like: Any, gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        return (NUMPY if gpu is None else self._cupy()).new(like, gpu, dtype, count)


class Numba(Foreign):
    """The adapter for Numba. Numba allocates results, but has no copy function, so CuPy copies."""

    def __init__(self) -> None:
        self._cuda = importlib.import_module("numba.cuda")
        self._current = threading.local()

    @contextmanager
    def on_stream(self, gpu: int, stream: int) -> Iterator[None]:
        self._current.place = gpu, stream
        with self._cuda.gpus[gpu]:
            yield

    def make_readable(self, array: Any, name: str) -> Any:
        with super().on_stream(*self._current.place):
            return super().make_readable(array, name)

    def new(self, _like: Any, _gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        handle = self._current.place[1]
        stream = self._cuda.external_stream(handle) if handle else 0
        made = self._cuda.device_array(count, numpy_dtype(dtype), stream=stream)
        return made, made.__cuda_array_interface__["data"][0] or 0

    def shaped(self, array: Any, shape: list[int]) -> Any:
        return array.reshape(*shape) if array.size else self._cuda.device_array(shape, array.dtype)
