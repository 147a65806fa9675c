"""PyTorch's tensors."""

from __future__ import annotations

import importlib
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._constants import DTYPE_NAMES
from .base import LOSES_MASK, Library

_UNORDERED = -1  # as a DLPack stream, it asks the producer not to order anything


class Torch(Library):
    def __init__(self) -> None:
        self._torch = importlib.import_module("torch")

    def gpu_of(self, array: Any) -> int | None:
        return int(array.device.index) if array.is_cuda else None

    def stream_of(self, _array: Any, gpu: int) -> int | None:
        return int(self._torch.cuda.current_stream(gpu).cuda_stream)

    @contextmanager
    def on_stream(self, gpu: int, stream: int) -> Iterator[None]:
        cuda = self._torch.cuda
        with cuda.device(gpu):
            if cuda.current_stream().cuda_stream == stream:
                yield
                return
            with cuda.stream(cuda.ExternalStream(stream) if stream else cuda.default_stream()):
                yield

    def lend(self, array: Any, _stream: int) -> _core.View | None:
        if array.is_conj() or array.is_neg():
            return None
        if hasattr(array, "get_mask"):
            raise TypeError(LOSES_MASK)
        array = self._without_gradient(array)
        return _core.from_dlpack(array.__dlpack__(stream=_UNORDERED if array.is_cuda else None))

    def tidy(self, array: Any, _name: str) -> Any:
        array = self._without_gradient(array).resolve_conj().resolve_neg()
        return array.clone(memory_format=self._torch.contiguous_format)

    def astype(self, array: Any, dtype: int) -> Any:
        return array.detach().to(getattr(self._torch, DTYPE_NAMES[dtype]))

    def empty(self, length: int, dtype: int, gpu: int | None) -> Any:
        kind = getattr(self._torch, DTYPE_NAMES[dtype])
        return self._torch.empty(length, dtype=kind, device="cpu" if gpu is None else gpu)

    def will_write(self, array: Any) -> None:
        if not array.is_inference():
            self._torch.autograd.graph.increment_version(array)

    def graph_owns_memory(self) -> bool:
        return bool(self._torch.cuda.get_allocator_backend() == "cudaMallocAsync")

    def _without_gradient(self, array: Any) -> Any:
        if not array.requires_grad:
            return array
        if self._torch.is_grad_enabled():
            _warn_caller(
                "a tensor requires a gradient, which jagreduce drops: none flows through this "
                "call. Pass tensor.detach(), or use torch.no_grad(), if that is what you mean."
            )
        return array.detach()


def _warn_caller(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("jagreduce."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
