"""CUDA streams, as the handles that the C interface takes."""

from __future__ import annotations

import ctypes
import importlib
import numbers
from typing import Any

# CUDA's handles for its two kinds of default stream. A handle of 0 is the legacy one too.
LEGACY = 1
PER_THREAD = 2


class Lent:
    """Wraps a stream handle in an object that follows the CUDA stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


def handle_of(stream: Any) -> int:
    """Returns the cudaStream_t handle of a stream, given as an integer or any library's object."""
    handle = _as_handle(stream)
    if not isinstance(handle, numbers.Integral) or isinstance(handle, bool):
        raise TypeError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    if not 0 <= int(handle) < 1 << 64:
        raise TypeError(f"stream is {stream!r}, which is no handle of a CUDA stream")
    return 0 if handle == LEGACY else int(handle)


def _as_handle(stream: Any) -> Any:
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        return (protocol() if callable(protocol) else protocol)[1]
    if hasattr(stream, "stream_id") and stream.device.type == "cuda":
        # The generic torch.Stream does not expose its handle, so convert it to a torch.cuda.Stream.
        names = ("stream_id", "device_index", "device_type")
        cuda = importlib.import_module("torch").cuda
        return cuda.Stream(**{name: getattr(stream, name) for name in names}).cuda_stream
    for attribute in ("ptr", "cuda_stream", "handle"):
        if hasattr(stream, attribute):
            return _as_handle(getattr(stream, attribute))
    if isinstance(stream, ctypes.c_void_p):
        return stream.value or 0
    # The handle classes of NVIDIA's cuda-python.
    return int(stream) if hasattr(stream, "getPtr") else stream
