"""JAX's arrays, outside of any transformation."""

from __future__ import annotations

import importlib
from typing import Any

from .. import _core
from . import streams
from .base import Library, numpy_dtype


def enable_x64(is_on: bool) -> Any:
    """Returns JAX's `enable_x64` context manager, whose module depends on the JAX release."""
    has_moved = hasattr(importlib.import_module("jax"), "enable_x64")
    return importlib.import_module("jax" if has_moved else "jax.experimental").enable_x64(is_on)


class Jax(Library):
    waits = True  # JAX exposes no stream on which to order a result, so every call waits.

    def __init__(self) -> None:
        self._jax = importlib.import_module("jax")

    def gpu_of(self, array: Any) -> int | None:
        device = self._first_device(array)
        return None if device.platform == "cpu" else int(device.local_hardware_id)

    def lend(self, array: Any, stream: int) -> _core.Column | None:
        if len(array.devices()) > 1:
            return None
        order = {} if self.gpu_of(array) is None else {"stream": stream or streams.LEGACY}
        return _core.from_dlpack(array.block_until_ready().__dlpack__(**order))

    def make_readable(self, array: Any, _name: str) -> Any:
        """Gathers a sharded array on the first of its devices."""
        return self._jax.device_put(array, self._first_device(array))

    def new(self, like: Any, gpu: int | None, dtype: int, count: int) -> tuple[Any, int]:
        wanted = numpy_dtype(dtype)
        if self._jax.dtypes.canonicalize_dtype(wanted) != wanted:
            raise TypeError(
                f"this call needs {wanted}, which JAX would narrow; call "
                "jax.config.update('jax_enable_x64', True), or ask sum or prod for a 32-bit dtype"
            )
        if gpu is None:
            return super().new(like, gpu, dtype, count)
        # JAX arrays are immutable, but nothing else has seen this new one, so it is safe to fill.
        devices = self._jax.local_devices(backend="cuda")
        with self._jax.default_device(next(d for d in devices if d.local_hardware_id == gpu)):
            made = self._jax.numpy.zeros(count, wanted).block_until_ready()
        return made, made.unsafe_buffer_pointer()

    def will_write(self, _array: Any) -> None:
        raise TypeError("out cannot be a JAX array, because those never change")

    def finish(self, result: Any, given: list[Any]) -> Any:
        """As in JAX's own functions, a result is committed to a device only if an input is."""
        device = self._first_device(given[0])
        if any(isinstance(array, self._jax.Array) and array.committed for array in given):
            return self._jax.device_put(result, device)
        with self._jax.default_device(device):
            return self._jax.numpy.asarray(result)

    def _first_device(self, array: Any) -> Any:
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError("jagreduce takes JAX arrays only eagerly, not under jit, grad or vmap")
        return min(array.devices(), key=lambda device: device.id)
