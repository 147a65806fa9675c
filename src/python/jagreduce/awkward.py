"""Makes ak.sum, ak.min, ak.argsort and Awkward Array's other list operations run on jagreduce."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from ._request import thread_count

if TYPE_CHECKING:
    from ._awkward_kernel import Key

__all__ = [
    "Decision",
    "call_count",
    "disable",
    "enable",
    "enable_on_cluster",
    "enabled",
    "explained",
    "is_enabled",
]

_BACKENDS = (("awkward._backends.numpy", "NumpyBackend"), ("awkward._backends.cupy", "CupyBackend"))
_NEWEST_KNOWN = (2, 15, 1)  # of the releases whose kernels are in the table of symbols
_OLDEST_WHOLE = (2, 15, 0)  # of the releases whose whole operations are taken over
_BY_ENABLE = object()  # the holder that stands for all calls of enable()


class Decision(NamedTuple):
    """What became of one operation, such as "sum" or "mean"."""

    operation: str
    taken_over: bool
    reason: str = ""  # why Awkward's own code ran


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.threads = 1
        self.calls = 0
        # Whoever wants jagreduce enabled, with their number of threads. The latest one's counts.
        self.holders: dict[object, int] = {}
        self.originals: dict[tuple[Any, str], Any] = {}  # None for a method that was inherited
        self.listeners: dict[object, list[Decision]] = {}

    def on_call(self) -> int:
        self.calls += 1
        return self.threads


_state = _State()


def _release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", importlib.import_module("awkward").__version__)[:3]))


def _reducer_kernels(functions: dict[Key, Any]) -> dict[Key, Any]:
    """A kernel for each of the installed release's reducers, or an error: never a guess."""
    from ._awkward_kernel import AwkwardKernel, signature_of  # noqa: PLC0415
    from ._awkward_symbols import SYMBOLS  # noqa: PLC0415

    version = importlib.import_module("awkward").__version__
    reducers = {key: f for key, f in functions.items() if key[0].startswith("awkward_reduce_")}
    refusal = f"jagreduce does not support Awkward {version}, which is left as it was: "
    remedy = "Upgrade Awkward." if _release() < _NEWEST_KNOWN else "Upgrade jagreduce."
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


def _trying_first(ours: Callable[..., Any], original: Any, name: str | None = None) -> Any:
    """Without a name, it is that of the reducer, which is the second argument."""

    @functools.wraps(original)
    def operation(*arguments: Any, **keywords: Any) -> Any:
        try:
            result, reason = ours(_state.threads, *arguments, **keywords), None
            _state.calls += 1
        except (TypeError, ValueError, IndexError) as declined:
            reason = str(declined)
        for decisions in list(_state.listeners.values()):
            own = name or (keywords["reducer"] if "reducer" in keywords else arguments[1]).name
            decisions.append(Decision(own, reason is None, reason or ""))
        return result if reason is None else original(*arguments, **keywords)

    return operation


def _refusing(*_arguments: Any, **_keywords: Any) -> Any:
    known = " to ".join(".".join(map(str, end)) for end in (_OLDEST_WHOLE, _NEWEST_KNOWN))
    raise TypeError(f"whole operations are for Awkward {known}")


def _whole_operations() -> dict[tuple[Any, str], Any]:
    """The functions to put into Awkward's modules."""
    core = importlib.import_module("awkward._do")
    if not _OLDEST_WHOLE <= _release() <= _NEWEST_KNOWN:
        return {(core, "reduce"): _trying_first(_refusing, core.reduce)}
    from ._awkward_orders import argsort, softmax, sort  # noqa: PLC0415
    from ._awkward_reducers import reduce  # noqa: PLC0415
    from ._awkward_statistics import OPERATIONS, Asked  # noqa: PLC0415

    def adapted(ours: Callable[..., Any], original: Any) -> Any:
        names = list(inspect.signature(original).parameters)

        def call(threads: int, *arguments: Any, **keywords: Any) -> Any:
            given = dict(zip(names, arguments, strict=False), **keywords)
            return ours(threads, Asked(*map(given.pop, Asked._fields)), **given)

        return _trying_first(call, original, ours.__name__)

    functions = {(core, "reduce"): _trying_first(reduce, core.reduce)}
    for name, ordered in (("sort", sort), ("argsort", argsort)):
        functions[core, name] = _trying_first(ordered, getattr(core, name), name)
    for ours in (*OPERATIONS, softmax):
        module = importlib.import_module(f"awkward.operations.ak_{ours.__name__}")
        functions[module, "_impl"] = adapted(ours, module._impl)
    return functions


def _replacements() -> dict[tuple[Any, str], Any]:
    """What to put into Awkward's classes and modules."""
    from ._awkward_passes import mask_kernels, position_methods  # noqa: PLC0415

    backends = tuple(getattr(importlib.import_module(module), name) for module, name in _BACKENDS)
    functions = importlib.import_module("awkward_cpp.cpu_kernels").kernel
    reducers = _reducer_kernels(functions)
    methods = {(owner, "apply"): m for owner, m in position_methods(reducers, backends)}
    for backend in backends:
        kernels = reducers | mask_kernels(functions, on_gpu=backend.__name__ == "CupyBackend")
        methods[backend, "__getitem__"] = _looking_first_in(kernels, backend.__getitem__)
    return methods | _whole_operations()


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
    """Routes the reductions of Awkward's CPU and CUDA backends here, in this process.

    Args:
        threads: The most CPU threads that one call may use.

    Example:
        enable()
        awkward.sum(awkward.Array([[3, 1], []]), axis=-1)
    """
    _hold(_BY_ENABLE, threads)


def disable() -> None:
    """Gives Awkward its own code back, whoever has enabled jagreduce."""
    with _state.lock:
        _state.holders.clear()
        while _state.originals:
            (owner, name), original = _state.originals.popitem()
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


def is_enabled() -> bool:
    """Whether Awkward's reductions are routed here at present."""
    return bool(_state.originals)


@contextmanager
def enabled(threads: int = 1) -> Iterator[None]:
    """Enables jagreduce for the whole process, until the last of all open blocks has ended.

    Args:
        threads: The most CPU threads that one call may use.

    Example:
        with enabled():
            awkward.sum(awkward.Array([[3, 1], []]), axis=-1)
    """
    holder = object()
    _hold(holder, threads)
    try:
        yield
    finally:
        _let_go(holder)


def call_count() -> int:
    """How many of Awkward's operations and kernel calls jagreduce has run in this process."""
    return _state.calls


@contextmanager
def explained() -> Iterator[list[Decision]]:
    """Gives a list that gains a Decision for each operation of any thread, while it is open."""
    decisions: list[Decision] = []
    _state.listeners[key := object()] = decisions
    try:
        yield decisions
    finally:
        del _state.listeners[key]


def enable_on_cluster(client: Any, threads: int = 1) -> None:
    """Enables jagreduce on every present and future worker of a Dask `distributed.Client`.

    `client.unregister_worker_plugin("jagreduce")` undoes it.

    Args:
        client: The client of the cluster.
        threads: The most CPU threads that one call may use.
    """
    from ._dask import Plugin  # noqa: PLC0415 - it imports distributed

    client.register_plugin(Plugin(enabled, thread_count(threads)))
