"""PyTorch's tensors."""

from __future__ import annotations

import importlib
import inspect
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .. import _core
from .._constants import DTYPE_NAMES, DTYPES
from .base import LOSES_MASK, NO_SCOPE, Library, Shape

_UNORDERED = -1  # as a DLPack stream, it asks the producer not to order anything


class Torch(Library):
    def __init__(self) -> None:
        self._torch = importlib.import_module("torch")
        self._codes = {getattr(self._torch, name, None): code for name, code in DTYPES.items()}
        self._dtypes = {code: dtype for dtype, code in self._codes.items()}
        self._is_tracing = getattr(self._torch._C, "_is_tracing", bool)  # TorchScript is retiring

    def gpu_of(self, array: Any) -> int | None:
        return int(array.get_device()) if array.is_cuda else None

    def stream_of(self, _array: Any, gpu: int) -> int | None:
        # torch.cuda.current_stream builds an object, which takes as long as a small kernel.
        return int(self._torch._C._cuda_getCurrentRawStream(gpu))

    def on_stream(self, gpu: int, stream: int) -> AbstractContextManager[Any]:
        """PyTorch's functions follow their tensors' device, so only the stream must be current."""
        if self.stream_of(None, gpu) == stream:
            return NO_SCOPE
        return self._switched_to(gpu, stream)

    @contextmanager
    def _switched_to(self, gpu: int, stream: int) -> Iterator[None]:
        cuda = self._torch.cuda
        with (
            cuda.device(gpu),
            cuda.stream(cuda.ExternalStream(stream) if stream else cuda.default_stream()),
        ):
            yield

    def lend_plain(self, array: Any) -> _core.View | None:
        if (
            array.requires_grad
            or array.is_conj()
            or array.is_neg()
            or array.is_nested
            or array._is_zerotensor()  # autograd makes these, which have no memory
            or array.layout is not self._torch.strided
        ):
            return None
        if not (array.is_cuda or array.is_cpu):
            return None
        code = self._codes.get(array.dtype, 0)
        return _core.from_address(
            array.data_ptr(), code, array.shape, array.stride(), 1, True, array
        )

    def new_like(self, array: Any, length: int, dtype: int) -> tuple[Any, _core.View]:
        made = array.new_empty(length, dtype=self._dtypes[dtype])
        view = _core.from_address(made.data_ptr(), dtype, (length,), None, 1, True, made)
        assert view is not None
        return made, view

    def is_undisturbed(self) -> bool:
        core = self._torch._C
        return not (
            core._len_torch_dispatch_stack()
            or core._is_torch_function_mode_enabled()
            or self._is_tracing()
            or self._torch.autograd.forward_ad._current_level >= 0
        )

    def _refuse_what_would_be_lost(self, array: Any) -> None:
        """A tracer would record that the result is allocated, but not that a kernel fills it."""
        proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
        if self._is_tracing() or proxies.get_proxy_mode() is not None:
            raise TypeError("PyTorch cannot trace this function; use the one in jagreduce.torch")
        if self._torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise TypeError("this function would drop a tangent; use the one in jagreduce.torch")

    def lend(self, array: Any, _stream: int) -> _core.View | None:
        if not self.is_undisturbed():
            self._refuse_what_would_be_lost(array)
        if type(array) is self._torch.Tensor and (view := self.lend_plain(array)) is not None:
            return view
        if array.is_conj() or array.is_neg() or array._is_zerotensor():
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

    def empty(self, shape: Shape, dtype: int, gpu: int | None) -> Any:
        kind = getattr(self._torch, DTYPE_NAMES[dtype])
        return self._torch.empty(shape, dtype=kind, device="cpu" if gpu is None else gpu)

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
                "call. Use jagreduce.torch for one, or else pass tensor.detach()."
            )
        return array.detach()


def _warn_caller(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("jagreduce."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
