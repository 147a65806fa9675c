"""Finds the attributes of Awkward that jagreduce replaces, and the replacement for each."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._awkward_symbols import SYMBOLS
from .._errors import Declined
from . import release
from .kernel import AwkwardKernel, signature_of
from .passes import mask_kernels, position_methods

Place = tuple[Any, str]  # a class or a module, and the name of its attribute

_REDUCERS = (
    "sum",
    "prod",
    "min",
    "max",
    "argmin",
    "argmax",
    "any",
    "all",
    "count",
    "count_nonzero",
)
_STATISTICS = ("mean", "var", "std", "moment", "ptp", "covar", "corr", "linear_fit")
_BACKENDS = (("awkward._backends.numpy", "NumpyBackend"), ("awkward._backends.cupy", "CupyBackend"))

# Each row has Awkward's module and function, the public operation that they implement, and the
# module and function of our replacement.
_WHOLE = [
    *[(f"operations.ak_{name}", "_impl", name, "reducers", name + "_of") for name in _REDUCERS],
    *[("_do", name, name, "orders", name) for name in ("sort", "argsort")],
    *[(f"operations.ak_{name}", "_impl", name, "statistics", name) for name in _STATISTICS],
    ("operations.ak_sum", "try_reduce_dense", "nansum", "reducers", "nansum_of"),
    ("operations.ak_softmax", "_impl", "softmax", "orders", "softmax"),
    *[
        (f"operations.ak_top_k{ending}", "_impl", "top_k", "top_k", "top_k")
        for ending in ("", "_values", "_indices")
    ],
]


@dataclass(slots=True)
class Hooks:
    # For each whole operation: our function, and the operation's name. Our function takes the
    # number of threads, followed by Awkward's own arguments.
    whole: dict[Place, tuple[Callable[..., Any], str]] = field(default_factory=dict)
    kernels: dict[Place, Any] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)  # what cannot be hooked, and why


def _too_old(*_arguments: Any, **_keywords: Any) -> Any:
    raise Declined("whole operations are for Awkward 2.15 and later")


def _add_whole_operations(hooks: Hooks) -> None:
    awkward = importlib.import_module("awkward")
    version = release.numbers_of(awkward.__version__)
    if version < release.OLDEST_WHOLE:
        for name in _REDUCERS:
            hooks.whole[importlib.import_module("awkward.operations.ak_" + name), "_impl"] = (
                _too_old,
                name,
            )
        return
    for module, function, name, our_module, our_function in _WHOLE:
        if not hasattr(awkward, name) or (name == "nansum" and version < (2, 16)):
            continue
        try:
            owner = importlib.import_module("awkward." + module)
            getattr(owner, function)
            ours = getattr(importlib.import_module("." + our_module, __package__), our_function)
        except (ImportError, AttributeError) as error:
            hooks.lost[name] = f"a private name has gone: {error}"
        else:
            hooks.whole[owner, function] = ours, name


def _looking_first_in(kernels: dict[Any, Any], original: Any) -> Any:
    def lookup(self: Any, key: Any) -> Any:
        return kernels.get(key) or original(self, key)

    return lookup


def _add_kernels(hooks: Hooks, on_call: Callable[[], int]) -> None:
    """Replaces all of the reducers' kernels, or none."""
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
    """Returns the replacements for the installed release of Awkward.

    `on_call` is called once for each kernel call, and returns the number of threads to use. An
    untested release keeps its own kernels, so that an operation that we decline runs none of our
    code.
    """
    hooks = Hooks()
    _add_whole_operations(hooks)
    if not release.is_unseen():
        _add_kernels(hooks, on_call)
    return hooks
