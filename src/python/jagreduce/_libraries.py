"""What differs between array libraries: lending an array, making one, and streams.

None of them but NumPy is imported unless the caller has passed one of its arrays.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _core
from ._constants import DTYPE_NAMES, DTYPES

# In DLPack: -1 asks the producer not to order anything, and 1 is CUDA's legacy default stream.
_UNORDERED = -1
_LEGACY_STREAM = 1
_GPU_DEVICE_TYPES = (2, 13)  # CUDA memory and CUDA managed memory


def _handle(stream: Any) -> int:
    """The cudaStream_t of an integer, or of any library's stream object."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for attribute in ("ptr", "cuda_stream"):
        if hasattr(stream, attribute):
            return int(getattr(stream, attribute))
    if isinstance(stream, int) and stream >= 0:
        return stream
    raise TypeError(f"stream must be a CUDA stream or its handle, not {stream!r}")


class Library:
    """NumPy, and whatever NumPy can convert."""

    waits = False  # whether a result must be complete before it is returned
    mutable = True

    def lend(self, array: Any, _stream: int) -> _core.View | None:
        """The array as it is, ready on `stream` (-1: its own), or None if it needs `tidy`."""
        return _core.from_buffer(array)

    def tidy(self, array: Any) -> Any:
        """A contiguous, aligned copy in native byte order."""
        array = np.asarray(array)
        return np.array(array, dtype=array.dtype.newbyteorder("="), order="C")

    def astype(self, array: Any, dtype: int) -> Any:
        return np.asarray(array).astype(DTYPE_NAMES[dtype])

    def empty(self, length: int, dtype: int, _like: Any) -> Any:
        return np.empty(length, _NUMPY_DTYPES[dtype])

    def finish(self, result: Any, _like: Any) -> Any:
        return result

    @contextmanager
    def on_stream(self, _like: Any, _stream: Any) -> Iterator[int]:
        """Makes the array's device and the stream current, after the work on the current stream."""
        raise TypeError("values is on a GPU, but is no CuPy, PyTorch or JAX array; convert it")
        yield


_NUMPY_DTYPES = {code: np.dtype(name) for name, code in DTYPES.items()}


class _Masked(Library):
    def lend(self, _array: Any, _stream: int) -> _core.View | None:
        raise TypeError("a masked array would lose its mask; pass its data, and where=~mask")


class _DLPack(Library):
    def lend(self, array: Any, stream: int) -> _core.View | None:
        if not is_on_gpu(array):
            return _core.from_dlpack(array.__dlpack__())
        return _core.from_dlpack(array.__dlpack__(stream=stream or _LEGACY_STREAM))

    def tidy(self, array: Any) -> Any:
        return array if is_on_gpu(array) else super().tidy(np.from_dlpack(array))


class _Unknown(_DLPack):
    def lend(self, array: Any, stream: int) -> _core.View | None:
        if is_on_gpu(array):
            return super().lend(array, stream)
        # NumPy negotiates DLPack's versions, only the later of which can say "read-only".
        return _core.from_buffer(np.from_dlpack(array))


class _CuPy(_DLPack):
    def __init__(self) -> None:
        self._cupy = importlib.import_module("cupy")

    def lend(self, array: Any, stream: int) -> _core.View | None:
        return super().lend(array, stream) if array.flags.c_contiguous else None

    def tidy(self, array: Any) -> Any:
        return array.copy(order="C")

    def astype(self, array: Any, dtype: int) -> Any:
        return array.astype(DTYPE_NAMES[dtype])

    def empty(self, length: int, dtype: int, _like: Any) -> Any:
        return self._cupy.empty(length, _NUMPY_DTYPES[dtype])

    @contextmanager
    def on_stream(self, like: Any, stream: Any) -> Iterator[int]:
        cuda = self._cupy.cuda
        with cuda.Device(like.device.id):
            current = cuda.get_current_stream()
            if stream is None or _handle(stream) == current.ptr:
                yield current.ptr
                return
            if not isinstance(stream, cuda.Stream):
                stream = cuda.ExternalStream(_handle(stream))
            stream.wait_event(current.record())
            with stream:
                yield stream.ptr


class _Torch(_DLPack):
    def __init__(self) -> None:
        self._torch = importlib.import_module("torch")

    def lend(self, array: Any, stream: int) -> _core.View | None:
        if array.is_conj() or array.is_neg():
            return None
        return super().lend(array.detach() if array.requires_grad else array, stream)

    def tidy(self, array: Any) -> Any:
        return array.resolve_conj().resolve_neg().clone(memory_format=self._torch.contiguous_format)

    def astype(self, array: Any, dtype: int) -> Any:
        return array.to(getattr(self._torch, DTYPE_NAMES[dtype]))

    def empty(self, length: int, dtype: int, like: Any) -> Any:
        kind = getattr(self._torch, DTYPE_NAMES[dtype])
        return self._torch.empty(length, dtype=kind, device=like.device)

    @contextmanager
    def on_stream(self, like: Any, stream: Any) -> Iterator[int]:
        cuda = self._torch.cuda
        with cuda.device(like.device):
            current = cuda.current_stream()
            if stream is None or _handle(stream) == current.cuda_stream:
                yield current.cuda_stream
                return
            if not isinstance(stream, cuda.Stream):
                handle = _handle(stream)
                stream = cuda.ExternalStream(handle) if handle else cuda.default_stream()
            stream.wait_stream(current)
            with cuda.stream(stream):
                yield stream.cuda_stream


class _Jax(_DLPack):
    # JAX shows no stream to order a result on.
    waits = True
    mutable = False

    def __init__(self) -> None:
        self._jax = importlib.import_module("jax")

    def lend(self, array: Any, stream: int) -> _core.View | None:
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError("jagreduce takes JAX arrays only eagerly, not under jit, grad or vmap")
        return super().lend(array.block_until_ready(), max(stream, 0))

    def astype(self, array: Any, dtype: int) -> Any:
        self._require(dtype)
        return array.astype(DTYPE_NAMES[dtype])

    def empty(self, length: int, dtype: int, like: Any) -> Any:
        self._require(dtype)
        if not is_on_gpu(like):
            return super().empty(length, dtype, like)
        # A fresh buffer that nothing else has seen, so filling it breaks no promise of JAX's.
        return self._jax.numpy.zeros(length, DTYPE_NAMES[dtype], device=like.device)

    def finish(self, result: Any, like: Any) -> Any:
        return self._jax.device_put(result, like.device)

    @contextmanager
    def on_stream(self, _like: Any, stream: Any) -> Iterator[int]:
        yield 0 if stream is None else _handle(stream)

    def _require(self, dtype: int) -> None:
        wanted = _NUMPY_DTYPES[dtype]
        if self._jax.dtypes.canonicalize_dtype(wanted) != wanted:
            raise TypeError(
                f"this call needs {wanted}, which JAX would narrow; call "
                "jax.config.update('jax_enable_x64', True), or ask sum or prod for a 32-bit dtype"
            )


NUMPY = Library()
_BY_TYPE: dict[type, Library] = {np.ndarray: NUMPY}
_BY_MODULE = {"cupy": _CuPy, "torch": _Torch, "jax": _Jax, "jaxlib": _Jax}
_INSTANCES: dict[type, Library] = {Library: NUMPY}


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _GPU_DEVICE_TYPES


def library_of(array: Any) -> Library:
    kind = type(array)
    if kind not in _BY_TYPE:
        chosen = _choose(kind)
        _BY_TYPE[kind] = _INSTANCES.setdefault(chosen, chosen())
    return _BY_TYPE[kind]


def _choose(kind: type) -> type[Library]:
    if issubclass(kind, np.ma.MaskedArray):
        return _Masked
    for base in kind.__mro__:
        if library := _BY_MODULE.get(base.__module__.partition(".")[0]):
            return library
    only_dlpack = hasattr(kind, "__dlpack__") and not issubclass(kind, np.ndarray)
    return _Unknown if only_dlpack else Library


def view_of(array: Any, name: str, home: Library, stream: int, copy: bool = True) -> _core.View:
    """An argument's memory. `home` is the library whose current stream is `stream`."""
    library = library_of(array)
    order = _UNORDERED if library is home else stream
    if (view := library.lend(array, order)) is not None:
        return view
    if not copy:
        raise ValueError(f"{name} must be a contiguous one-dimensional array in native byte order")
    if getattr(array, "ndim", 1) == 1:
        array = library.tidy(array)
    if (view := library_of(array).lend(array, order)) is not None:
        return view
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    raise TypeError(f"{name} has dtype {array.dtype}; jagreduce takes {', '.join(DTYPES)}")
