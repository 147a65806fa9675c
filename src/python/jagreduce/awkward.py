"""Makes ak.sum, ak.min, ak.argmax and Awkward Array's other reducers run on jagreduce."""

from __future__ import annotations

import importlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ._request import thread_count

if TYPE_CHECKING:
    from ._awkward_kernel import Key

__all__ = ["call_count", "disable", "enable", "enable_on_cluster", "enabled", "is_enabled"]

_BACKENDS = (("awkward._backends.numpy", "NumpyBackend"), ("awkward._backends.cupy", "CupyBackend"))
_NEWEST_KNOWN = (2, 15, 1)  # of the releases whose kernels are in the table of symbols
_BY_ENABLE = object()  # the holder that stands for all calls of enable()


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.threads = 1
        self.calls = 0
        # Whoever wants jagreduce enabled, with their number of threads. The latest one's counts.
        self.holders: dict[object, int] = {}
        self.originals: dict[tuple[type, str], Any] = {}  # None for a method that was inherited

    def on_call(self) -> int:
        self.calls += 1
        return self.threads


_state = _State()


def _reducer_kernels(functions: dict[Key, Any]) -> dict[Key, Any]:
    """A kernel for each of the installed release's reducers, or an error: never a guess."""
    from ._awkward_kernel import AwkwardKernel, signature_of  # noqa: PLC0415
    from ._awkward_symbols import SYMBOLS  # noqa: PLC0415

    version = importlib.import_module("awkward").__version__
    reducers = {key: f for key, f in functions.items() if key[0].startswith("awkward_reduce_")}
    refusal = f"jagreduce does not support Awkward {version}, which is left as it was: "
    is_older = tuple(map(int, re.findall(r"\d+", version)[:3])) < _NEWEST_KNOWN
    remedy = "Upgrade Awkward." if is_older else "Upgrade jagreduce."
    for function in reducers.values():
        if signature_of(function) not in SYMBOLS:
            name, types = signature_of(function)
            raise RuntimeError(f"{refusal}{name}({types}) is unknown. {remedy}")
    kernels = {key: AwkwardKernel(key, f, _state.on_call) for key, f in reducers.items()}
    if len({kernel.form for kernel in kernels.values()}) != 1:
        raise RuntimeError(f"{refusal}its reducers take no one kind of index. {remedy}")
    return kernels


def _looking_first_in(kernels: dict[Key, Any], original: Any) -> Any:
    def lookup(self: Any, key: Key) -> Any:
        return kernels.get(key) or original(self, key)

    return lookup


def _replacements() -> dict[tuple[type, str], Any]:
    """The methods to put into Awkward's classes."""
    from ._awkward_passes import mask_kernels, position_methods  # noqa: PLC0415

    backends = tuple(getattr(importlib.import_module(module), name) for module, name in _BACKENDS)
    functions = importlib.import_module("awkward_cpp.cpu_kernels").kernel
    reducers = _reducer_kernels(functions)
    methods = {(owner, "apply"): m for owner, m in position_methods(reducers, backends)}
    for backend in backends:
        kernels = reducers | mask_kernels(functions, on_gpu=backend.__name__ == "CupyBackend")
        methods[backend, "__getitem__"] = _looking_first_in(kernels, backend.__getitem__)
    return methods


def _hold(holder: object, threads: int) -> None:
    threads = thread_count(threads)
    with _state.lock:
        if not is_enabled():
            for (owner, name), method in _replacements().items():
                _state.originals[owner, name] = vars(owner).get(name)
                setattr(owner, name, method)
        _state.holders.pop(holder, None)
        _state.holders[holder] = _state.threads = threads


def _let_go(holder: object) -> None:
    with _state.lock:
        _state.holders.pop(holder, None)
        if _state.holders:
            _state.threads = next(reversed(_state.holders.values()))
        else:
            disable()


def enable(threads: int = 1) -> None:
    """Routes the reducer kernels of Awkward's CPU and CUDA backends here, in this process."""
    _hold(_BY_ENABLE, threads)


def disable() -> None:
    """Gives Awkward its own kernels back, whoever has enabled jagreduce."""
    with _state.lock:
        _state.holders.clear()
        while _state.originals:
            (owner, name), original = _state.originals.popitem()
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


def is_enabled() -> bool:
    return bool(_state.originals)


@contextmanager
def enabled(threads: int = 1) -> Iterator[None]:
    """Enables jagreduce for the whole process, until the last of all open blocks has ended."""
    holder = object()
    _hold(holder, threads)
    try:
        yield
    finally:
        _let_go(holder)


def call_count() -> int:
    """How many of Awkward's kernel calls jagreduce has run in this process."""
    return _state.calls


def enable_on_cluster(client: Any, threads: int = 1) -> None:
    """Enables jagreduce on every present and future worker of a Dask `distributed.Client`.

    `client.unregister_worker_plugin("jagreduce")` undoes it.
    """
    from ._dask import Plugin  # noqa: PLC0415 - it imports distributed

    client.register_plugin(Plugin(enabled, thread_count(threads)))
