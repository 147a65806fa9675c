"""Copies of functions in which the global names for PyG's `scatter` and `softmax` mean ours.

Layers, aggregations and pooling functions call those two by name, so no subclass could override
them. A copy has the same code as its original, and a dictionary of globals of its own.
"""

from __future__ import annotations

import builtins
import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

from torch_geometric import utils

from . import functions

_OURS = {utils.scatter: functions.scatter, utils.softmax: functions.softmax}


def _uses_of_globals(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (own for own in dis.get_instructions(code) if own.opname.endswith("_GLOBAL"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _uses_of_globals(constant)


def _is_of_pyg(function: Any) -> bool:
    return isinstance(function, types.FunctionType) and function.__globals__.get(
        "__name__", ""
    ).startswith("torch_geometric.")


class ReadsVariableError(Exception):
    """A user's function has a global variable, whose later values a copy would not see."""


def redirected(function: Any, callers: tuple[Any, ...] = ()) -> Any:
    """The function itself, unless it calls one of the two, directly or through others of PyG."""
    if not isinstance(function, types.FunctionType) or function in callers:
        return function
    if function in _OURS:
        return _OURS[function]
    uses, scope = list(_uses_of_globals(function.__code__)), function.__globals__
    used = {use.argval: scope[use.argval] for use in uses if use.argval in scope}
    changed = {
        name: ours
        for name, value in used.items()
        if _is_of_pyg(value) and (ours := redirected(value, (*callers, function))) is not value
    }
    if not changed:
        return function
    for use in uses if not _is_of_pyg(function) else ():
        value = used.get(use.argval, vars(builtins).get(use.argval))
        if use.opname != "LOAD_GLOBAL" or not (
            callable(value) or isinstance(value, types.ModuleType)
        ):
            raise ReadsVariableError(
                f"{function.__qualname__} uses the global variable {use.argval}"
            )
    own_scope = used | changed | {"__builtins__": vars(builtins)}
    # torch.compile keeps its results with a code object, so the copy needs one of its own.
    copy = types.FunctionType(
        function.__code__.replace(), own_scope, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(copy, function)


class Redirected:
    """Stands for a function that a module holds, such as global_mean_pool. It can be pickled."""

    def __init__(self, function: Any) -> None:
        self._original, self._function = function, redirected(function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return Redirected, (self._original,)

    def __repr__(self) -> str:
        return repr(self._original)


def needs_redirecting(value: Any) -> bool:
    return _is_of_pyg(value) and redirected(value) is not value
