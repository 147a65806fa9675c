"""One of Awkward Array's reducer kernels, run on jagreduce with that release's CPU results."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _core
from ._arguments import kernel_for
from ._awkward_symbols import SYMBOLS
from ._constants import (
    DTYPE_NAMES,
    DTYPES,
    FLOAT64,
    GIVES_POSITIONS,
    IGNORES_VALUES,
    INT64,
    OFFSETS,
    PARENTS,
    UINT8,
)
from ._libraries import NUMPY, library_of, view_of

Key = tuple[Any, ...]  # how Awkward asks for a kernel: its name, then NumPy types

# Awkward's error struct, as its kernels return it on success. Failures here raise instead.
SUCCESS = SimpleNamespace(str=None, filename=None, id=2**63 - 1, attempt=2**63 - 1)


def signature_of(function: Any) -> tuple[str, str]:
    """The key in SYMBOLS of a ctypes function of awkward-cpp."""
    types = [
        np.dtype(kind._type_).name + "*"
        if issubclass(kind, ctypes._Pointer)
        else np.dtype(kind).name
        for kind in function.argtypes
    ]
    return function.__name__, " ".join(types)


def materialized(argument: Any) -> Any:
    return argument.materialize() if hasattr(argument, "materialize") else argument


class AwkwardKernel:
    def __init__(self, key: Key, function: Any, on_call: Callable[[], int]) -> None:
        """`on_call` hears of each call, and returns its number of threads."""
        self.key = key
        self._types = function.argtypes
        self._on_call = on_call
        row = SYMBOLS[signature_of(function)]
        self.form, self._reduction, values, self._result, self._extra, self._negative = row
        self._values = DTYPES[values]

    def __repr__(self) -> str:
        return f"<jagreduce kernel for {self.key[0]}>"

    def __call__(self, *given: Any) -> SimpleNamespace:
        self.run(given)
        return SUCCESS

    def run(self, given: tuple[Any, ...], local_positions: bool = False) -> None:
        if len(given) != len(self._types):
            raise TypeError(
                f"Awkward called {self.key[0]} with {len(given)} arguments, not "
                f"{len(self._types)}; jagreduce does not support this release"
            )
        threads = self._on_call()
        out, *arguments = map(materialized, given)
        extra = arguments.pop() if self._extra else None
        if self._extra in ("identity", "power"):
            extra = self._types[-1](extra).value  # wraps or refuses as Awkward's own call does
        power = extra if self._extra == "power" else 0
        reduction = self._negative if power and power < 0 else self._reduction
        kernel = kernel_for(reduction, self._values, self._result, "skip")
        lists = int(arguments.pop())
        if lists == 0:
            return
        if self._extra == "identity" and extra != extra and self._result.startswith("float"):  # noqa: PLR0124
            out[:lists] = extra  # nothing beats a NaN
            return

        home = library_of(out)
        with nullcontext(0) if home is NUMPY else home.on_stream(out, None) as stream:

            def view(array: Any, dtype: int, length: int, copy: bool = True) -> Any:
                whole = view_of(array, f"an argument of {self.key[0]}", home, stream, copy)
                return whole.reinterpreted(dtype, length)

            values = None if kernel.flags & IGNORES_VALUES else arguments.pop(0)
            index = arguments[0]
            if self.form == "parents":
                count = int(arguments[1])
            elif values is None:
                count = max(int(index[lists]), 0)
            else:
                count = values.nbytes // np.dtype(DTYPE_NAMES[self._values]).itemsize
            scratch = None
            if home is not NUMPY:
                size = kernel.scratch_bytes(count, lists)
                scratch = view(home.empty(size, UINT8, out), UINT8, size)
            _core.run(
                kernel,
                None if values is None else view(values, self._values, count),
                count,
                PARENTS if self.form == "parents" else OFFSETS,
                view(index, INT64, count if self.form == "parents" else lists + 1),
                None,
                lists,
                view(out, kernel.result_dtype, lists, copy=False),
                None,
                None,
                None,
                None,
                view(extra, FLOAT64, lists) if self._extra == "means" else None,
                extra if self._extra == "identity" else None,
                power or 0,
                0.0,
                bool(kernel.flags & GIVES_POSITIONS) and not local_positions,
                threads,
                stream,
                scratch,
                True,
            )
