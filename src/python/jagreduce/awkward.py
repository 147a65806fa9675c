"""Makes ak.sum, ak.min, ak.argsort and Awkward Array's other list operations run on jagreduce."""

from __future__ import annotations

import functools
import importlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ._calls.arguments import thread_count
from ._errors import Declined
from ._takeover import release
from ._takeover.hooks import find_hooks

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
        # The active `enable()` and `enabled()` requests, with their thread counts. The most recent
        # count applies.
        self.holders: dict[object, int] = {}
        self.originals: dict[tuple[Any, str], Any] = {}  # None for a method that was inherited
        self.listeners: dict[object, list[Decision]] = {}
        # By Awkward's version and an operation: why it is left to Awkward, or "" if it is not.
        self.objections: dict[tuple[str, str], str] = {}

    def on_call(self) -> int:
        self.calls += 1
        return self.threads


_state = _State()
# A child must not begin with Awkward half patched, or with a lock that another thread was holding.
os.register_at_fork(
    before=_state.lock.acquire,
    after_in_parent=_state.lock.release,
    after_in_child=_state.lock.release,
)


def _record(objections: dict[str, str]) -> None:
    """Records why operations are left to Awkward, and warns of reasons that are new."""
    version = release.version()
    with _state.lock:
        new = {n: why for n, why in objections.items() if (version, n) not in _state.objections}
        _state.objections |= {(version, name): why for name, why in new.items()}
    if reasons := dict.fromkeys(filter(None, new.values())):
        warnings.warn(
            f"jagreduce leaves {', '.join(new)} to Awkward {version}, because "
            f"{'; '.join(reasons)}. {release.remedy()}",
            RuntimeWarning,
            stacklevel=2,
        )


def _objection_to(name: str) -> str:
    """Returns why an untested release of Awkward keeps this operation, or "" if it does not.

    The first call for each operation runs its trial.
    """
    key = release.version(), name
    if key not in _state.objections:
        _record({name: importlib.import_module("._takeover.trial", __package__).objection_to(name)})
    return _state.objections[key]


def _trying_first(ours: Callable[..., Any], name: str, original: Any) -> Any:
    """Wraps one of Awkward's private functions, so that ours runs first.

    If ours raises `Declined`, the original runs instead.
    """
    is_unseen = release.is_unseen()
    trials = importlib.import_module("._takeover.trial", __package__).running if is_unseen else None

    @functools.wraps(original)
    def operation(*arguments: Any, **keywords: Any) -> Any:
        if trials is not None and (trial := trials.trial) is not None:
            if name != trial.ours:
                return original(*arguments, **keywords)
            trial.was_taken_over = True
            return ours(1, *arguments, **keywords)
        try:
            if is_unseen and (why := _objection_to(name)):
                raise Declined(why)
            result, reason = ours(_state.threads, *arguments, **keywords), None
            _state.calls += 1
        except Declined as declined:
            reason = str(declined)
        for decisions in list(_state.listeners.values()):
            decisions.append(Decision(name, reason is None, reason or ""))
        return result if reason is None else original(*arguments, **keywords)

    return operation


def _install() -> None:
    hooks = find_hooks(_state.on_call)
    _record(hooks.lost)
    whole = {at: _trying_first(*ours, getattr(*at)) for at, ours in hooks.whole.items()}
    for (owner, name), method in (hooks.kernels | whole).items():
        _state.originals[owner, name] = vars(owner).get(name)
        setattr(owner, name, method)


def _report() -> str:
    """The lines of the `doctor` command that say which operations `enable()` takes over."""
    with enabled():
        hooks = find_hooks(_state.on_call)
        is_old = release.numbers_of(release.version()) < release.OLDEST_WHOLE
        whole = [name for _, name in hooks.whole.values() if not is_old]
        is_unseen = release.is_unseen()
        found = {name: _objection_to(name) if is_unseen else "" for name in whole} | hooks.lost
    taken = [name for name, why in found.items() if not why] + ["kernels"] * bool(hooks.kernels)
    lines = [f"Awkward {release.version()}: enable() takes over {', '.join(taken) or 'nothing'}"]
    return "\n".join(lines + [f"  but not {name}: {why}" for name, why in found.items() if why])


def _hold(holder: object, threads: int) -> None:
    threads = thread_count(threads)
    with _state.lock:
        if not is_enabled():
            _install()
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
    return bool(_state.holders)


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
    from ._takeover.cluster import Plugin  # noqa: PLC0415 - it imports distributed

    client.register_plugin(Plugin(enabled, thread_count(threads)))
