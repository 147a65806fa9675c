"""Turns a signature into a public function, and picks the adapter for each call."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .. import _core
from .._arrays.base import Place
from .._arrays.libraries import library_of, library_of_type
from .._arrays.workspace import flat_result
from .._kernels import BUILT_IN, Table
from . import expressions, on_arrays, on_frames
from .arguments import kind_of
from .declared import INDEXES, Arguments, Declared, one_or_tuple
from .prepared import unpack_index

Signature = TypeVar("Signature", bound=Callable[..., Any])
_PLAIN, _ARRAY, _INDEX = range(3)  # the roles of keywords, as in function.cpp
_ADAPTERS: dict[str, Callable[[Declared, Arguments], list[Any]]] = {
    "array": on_arrays.call,
    "pyarrow": on_frames.call_on_arrow,
    "polars": on_frames.call_on_arrow,
    "pandas": on_frames.call_on_pandas,
    "expression": expressions.call,
}
_LAZY_ADAPTERS = {"awkward": ".on_awkward", "dask_awkward": ".on_dask"}  # these import Awkward


def _lazy_adapter(kind: str) -> Callable[[Declared, Arguments], list[Any]]:
    _ADAPTERS[kind] = importlib.import_module(_LAZY_ADAPTERS[kind], __package__).call
    return _ADAPTERS[kind]


def _symbolic_among(arguments: Arguments) -> Any:
    """Returns the first jagreduce expression among the arguments, or None.

    Its `_reduce` method then handles the call.
    """
    for value in arguments.values():
        one = value[0] if type(value) in (tuple, list) and value else value
        own: type = type(one)
        if kind_of(own) == "symbolic":
            return one
    return None


class Function(_core.Function):
    """A public function, such as jagreduce.sum.

    The C++ base class handles calls on flat arrays of one library, with the help of `_place` and
    `_assembled`. It passes every other call to `_adapted`.
    """

    __name__: str

    def __init__(self, table: Table, name: str, signature: Callable[..., Any]) -> None:
        code = signature.__code__
        positional = code.co_varnames[: code.co_argcount]
        self._declared, self._signature = Declared(table, name, positional), signature
        defaults = signature.__kwdefaults__ or {}
        self._optional = {own for own, default in defaults.items() if default is None}
        self._keywords = set(code.co_varnames[code.co_argcount :])
        self._required = self._keywords - defaults.keys()
        roles = {
            own: _INDEX if own in INDEXES else _ARRAY if own in self._declared.arrays else _PLAIN
            for own in code.co_varnames[code.co_argcount :]
            if own not in ("dtype", "out", "stream", *("over",) * (table is BUILT_IN))
            and not (own == "index" and self._declared.takes_prepared)
        }
        super().__init__(name, table.address, positional, roles)
        functools.update_wrapper(self, signature)

    def _place(self, first: Any) -> Place | None:
        own: type = type(first)
        library = library_of_type(own)
        place = None if library is None else library.place_of(first)
        if place is None or place[2] is None:
            return place
        _core.release_after_graphs()
        # A user's spec has a separate table for the GPU, which only an adapter finds.
        return place if self._declared.table is BUILT_IN else None

    def _assembled(self, trees: list[_core.Tree], first: Any) -> Any:
        return one_or_tuple([flat_result(tree, library_of(first))[0] for tree in trees])

    def _adapted(self, /, *inputs: Any, **keywords: Any) -> Any:
        function = self._declared
        if (
            len(inputs) == len(function.positional)
            and self._required <= keywords.keys() <= self._keywords
        ):
            arguments = dict(zip(function.positional, inputs))  # noqa: B905
        else:
            self._signature(*inputs, **keywords)  # This raises Python's own error for a wrong call.
            given = dict(zip(function.positional, inputs, strict=False)) | keywords
            arguments = {name: given[name] for name in function.positional}
        for name, value in keywords.items():
            if value is not None or name not in self._optional:
                arguments[name] = value
        if function.takes_prepared and "index" in arguments:
            unpack_index(arguments)
        first = arguments[function.positional[0]]
        like: type = type(arguments.get("like", first) if function.broadcasts else first)
        kind = kind_of(like)
        if kind in ("array", "symbolic") and (symbolic := _symbolic_among(arguments)) is not None:
            return symbolic._reduce(function, arguments)
        if "over" in arguments and function.table is BUILT_IN:
            raise TypeError("over= is for expressions; make a variable with jagreduce.each")
        if "out" in arguments and kind != "awkward":  # an array cannot hold nulls
            kind = "array"
        return one_or_tuple((_ADAPTERS.get(kind) or _lazy_adapter(kind))(function, arguments))

    def __get__(self, _instance: Any, _owner: Any = None) -> Function:
        """Exists so that `inspect` and `help` treat the object as a function."""
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self._declared.table.pickled(self.__name__)

    def __repr__(self) -> str:
        return f"<jagreduce function {self.__name__}>"


def function_in(table: Table, name: str) -> Callable[[Signature], Signature]:
    """Returns a decorator that turns a stub into a call of the function `name` in `table`.

    The stub supplies only the signature and the docstring.
    """

    def decorate(signature: Signature) -> Signature:
        return cast("Signature", Function(table, name, signature))

    return decorate
