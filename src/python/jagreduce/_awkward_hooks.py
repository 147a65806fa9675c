"""Finds the places in Awkward where jagreduce steps in, and what goes there."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import _awkward_release
from ._errors import Declined

Place = tuple[Any, str]  # a class or a module, and the name of its attribute

REDUCERS = ("sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "count", "count_nonzero")
_STATISTICS = ("mean", "var", "std", "moment", "ptp", "covar", "corr", "linear_fit")
_BACKENDS = (("awkward._backends.numpy", "NumpyBackend"), ("awkward._backends.cupy", "CupyBackend"))

# Awkward's module and function, the operations that it serves, and our module and function.
_WHOLE = [
    ("_do", "reduce", REDUCERS, "_awkward_reducers", "reduce"),
    *[("_do", name, (name,), "_awkward_orders", name) for name in ("sort", "argsort")],
    *[(f"operations.ak_{n}", "_impl", (n,), "_awkward_statistics", n) for n in _STATISTICS],
    ("operations.ak_softmax", "_impl", ("softmax",), "_awkward_orders", "softmax"),
    *[
        (f"operations.ak_top_k{ending}", "_impl", ("top_k",), "_awkward_top_k", "top_k")
        for ending in ("", "_values", "_indices")
    ],
]


@dataclass(slots=True)
class Hooks:
    # Our function for each whole operation, which takes the number of threads and then Awkward's
    # own arguments, and the names of the operations that it serves.
    whole: dict[Place, tuple[Callable[..., Any], tuple[str, ...]]] = field(default_factory=dict)
    kernels: dict[Place, Any] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)  # what cannot be hooked, and why


def _too_old(*_arguments: Any, **_keywords: Any) -> Any:
    raise Declined("whole operations are for Awkward 2.15 and later")


def _add_whole_operations(hooks: Hooks) -> None:
    awkward = importlib.import_module("awkward")
    if _awkward_release.numbers_of(awkward.__version__) < _awkward_release.OLDEST_WHOLE:
        hooks.whole[awkward._do, "reduce"] = _too_old, REDUCERS
        return
    for module, function, names, our_module, our_function in _WHOLE:
        if not hasattr(awkward, names[0]):
            continue
        try:
            owner = importlib.import_module("awkward." + module)
            getattr(owner, function)
            ours = getattr(importlib.import_module("." + our_module, __package__), our_function)
        except (ImportError, AttributeError) as error:
            hooks.lost |= dict.fromkeys(names, f"a private name has gone: {error}")
        else:
            hooks.whole[owner, function] = ours, names


def _looking_first_in(kernels: dict[Any, Any], original: Any) -> Any:
    def lookup(self: Any, key: Any) -> Any:
        return kernels.get(key) or original(self, key)

    return lookup


def _add_kernels(hooks: Hooks, on_call: Callable[[], int]) -> None:
    """Replaces all of the reducers' kernels, or none."""
    from ._awkward_kernel import AwkwardKernel, signature_of  # noqa: PLC0415
    from ._awkward_passes import mask_kernels, position_methods  # noqa: PLC0415
    from ._awkward_symbols import SYMBOLS  # noqa: PLC0415

    functions = importlib.import_module("awkward_cpp.cpu_kernels").kernel
    theirs = {key: f for key, f in functions.items() if key[0].startswith("awkward_reduce_")}
    for name, types in map(signature_of, theirs.values()):
        if (name, types) not in SYMBOLS:
            hooks.lost["kernels"] = f"{name}({types}) is unknown"
            return
    reducers = {key: AwkwardKernel(key, f, on_call) for key, f in theirs.items()}
    if len({kernel.form for kernel in reducers.values()}) != 1:
        hooks.lost["kernels"] = "they take no one kind of index"
        return
    backends = tuple(getattr(importlib.import_module(module), name) for module, name in _BACKENDS)
    hooks.kernels |= {(owner, "apply"): m for owner, m in position_methods(reducers, backends)}
    for backend in backends:
        on_gpu = backend.__name__ == "CupyBackend"
        kernels = {key: kernel for key, kernel in reducers.items() if kernel.gains(on_gpu=on_gpu)}
        kernels |= mask_kernels(functions, on_gpu=on_gpu)
        hooks.kernels[backend, "__getitem__"] = _looking_first_in(kernels, backend.__getitem__)


def find_hooks(on_call: Callable[[], int]) -> Hooks:
    """`on_call` hears of each call of a kernel, and returns its number of threads.

    A release that we have not seen keeps its kernels, so that an operation that is left to it runs
    none of our code.
    """
    hooks = Hooks()
    _add_whole_operations(hooks)
    if not _awkward_release.is_unseen():
        _add_kernels(hooks, on_call)
    return hooks
