"""PyTorch's tensors."""

from __future__ import annotations

import functools
import importlib
import inspect
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .. import _core
from .._constants import DTYPES
from .base import LOSES_MASK, NO_SCOPE, Library, Place

_UNORDERED = -1  # As the stream of a DLPack export, -1 asks the producer not to synchronize.


class Torch(Library):
    has_one_stream = True

    def __init__(self) -> None:
        self._torch = importlib.import_module("torch")
        self._codes = {getattr(self._torch, name, None): code for name, code in DTYPES.items()}
        self._dtypes = {code: dtype for dtype, code in self._codes.items()} | {0: self._torch.uint8}
        # PyTorch is retiring TorchScript, so this function may be absent.
        self._is_tracing = getattr(self._torch._C, "_is_tracing", bool)
        self._exchange_api = getattr(self._torch.Tensor, "__dlpack_c_exchange_api__", None)
        self._forward_mode, self._native = self._torch.autograd.forward_ad, self._torch._C

    def gpu_of(self, array: Any) -> int | None:
        return int(array.get_device()) if array.is_cuda else None

    def stream_of(self, _array: Any, gpu: int) -> int | None:
        # torch.cuda.current_stream builds an object, which takes as long as a small kernel.
        return int(self._native._cuda_getCurrentRawStream(gpu))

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

    def lend_plain(self, array: Any) -> _core.Column | None:
        """Describes a tensor as `lend` does, but ignores PyTorch's modes and `requires_grad`."""
        if array.is_neg() or array.is_conj():
            return None
        if self._exchange_api and (column := _core.from_exchange_api(self._exchange_api, array)):
            return column
        if (
            array.is_nested
            or array._is_zerotensor()  # autograd makes these, which have no memory
            or array.layout is not self._torch.strided
            or not (array.is_cpu or array.is_cuda)
        ):
            return None
        code = self._codes.get(array.dtype, 0)
        return _core.from_address(
            array.data_ptr(), code, array.shape, array.stride(), 1, True, array
        )

    def _lend_without_gradient(self, array: Any) -> _core.Column | None:
        return None if array.requires_grad else self.lend_plain(array)

    def place_of(self, array: Any) -> Place | None:
        if type(array) is not self._torch.Tensor or not self.is_undisturbed():
            return None
        stream = None if (gpu := self.gpu_of(array)) is None else self.stream_of(array, gpu)
        if stream and _core.is_capturing(stream):
            return None
        return self._lend_without_gradient, functools.partial(self.new, array, gpu), stream

    def new(self, like: Any, gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        if type(like) is self._torch.Tensor:  # new_empty is quicker, but would keep a subclass.
            made = like.new_empty(count, dtype=self._dtypes[dtype])
        else:
            made = self._torch.empty(
                count, dtype=self._dtypes[dtype], device="cpu" if gpu is None else gpu
            )
        return made, made.data_ptr()

    def shaped(self, array: Any, shape: list[int]) -> Any:
        """Resizes in place, because autograd would forbid in-place changes to a reshaped view."""
        return array.resize_(shape)

    def is_undisturbed(self) -> bool:
        """False while PyTorch may be tracing, or differentiating in forward mode."""
        core = self._native
        return not (
            core._len_torch_dispatch_stack()
            or core._is_torch_function_mode_enabled()
            or self._is_tracing()
            or self._forward_mode._current_level >= 0
        )

    def _refuse_what_would_be_lost(self, array: Any) -> None:
        """Raises TypeError if PyTorch is tracing, or if the tensor has a forward-mode tangent.

        A tracer would record that the result is allocated, but not that a kernel fills it.
        """
        proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
        if self._is_tracing() or proxies.get_proxy_mode() is not None:
            raise TypeError("PyTorch cannot trace this function; use the one in jagreduce.torch")
        if self._torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise TypeError("this function would drop a tangent; use the one in jagreduce.torch")

    def lend(self, array: Any, _stream: int) -> _core.Column | None:
        if not self.is_undisturbed():
            self._refuse_what_would_be_lost(array)
        is_plain = type(array) is self._torch.Tensor and not array.requires_grad
        if is_plain and (column := self.lend_plain(array)) is not None:
            return column
        if array.is_conj() or array.is_neg() or array._is_zerotensor():
            return None
        if hasattr(array, "get_mask"):
            raise TypeError(LOSES_MASK)
        array = self._without_gradient(array)
        return _core.from_dlpack(array.__dlpack__(stream=_UNORDERED if array.is_cuda else None))

    def make_readable(self, array: Any, _name: str) -> Any:
        array = self._without_gradient(array).resolve_conj().resolve_neg()
        return array.clone(memory_format=self._torch.contiguous_format)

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
