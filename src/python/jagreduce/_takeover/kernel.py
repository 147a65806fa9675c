"""Runs one of Awkward's reducer kernels on jagreduce, with the results of its CPU kernel."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _core
from .._arrays.workspace import workspace_for
from .._awkward_symbols import SYMBOLS
from .._constants import DTYPE_NAMES, DTYPES, FLOAT64, IGNORES_VALUES, INT64, Node
from .._kernels import BUILT_IN, kernel_for

Key = tuple[Any, ...]  # how Awkward asks for a kernel: its name, then NumPy types

# Awkward's error struct, as its kernels return it on success. Failures here raise instead.
SUCCESS = SimpleNamespace(str=None, filename=None, id=2**63 - 1, attempt=2**63 - 1)

_FASTER_ON_CPU = [f"awkward_reduce_{name}" for name in ("sum", "min", "max", "argmin", "argmax")]
_TUNED = ("int32", "int64", "float32", "float64")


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
        """`on_call` is called once for each call, and returns the number of threads to use."""
        self.key = key
        self._types = function.argtypes
        self._on_call = on_call
        row = SYMBOLS[signature_of(function)]
        self.form, self._reduction, values, self._result, self._extra, self._negative = row
        self._values = DTYPES[values]

    def gains(self, *, on_gpu: bool) -> bool:
        """Whether this is at least as fast as Awkward's own, for short and for long lists.

        By offsets, Awkward's count is one subtraction for each list. On the CPU, its any and all
        stop at the first value that decides them, and its plain loops beat ours for rare dtypes.
        """
        if on_gpu:
            return (self.form, self._reduction) != ("offsets", "count")
        return self.key[0] in _FASTER_ON_CPU and DTYPE_NAMES[self._values] in _TUNED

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
        extra: Any = arguments.pop() if self._extra else None
        if self._extra in ("identity", "power"):
            try:
                extra = self._types[-1](extra).value  # wraps or refuses as Awkward's own call does
            except TypeError as error:
                raise ctypes.ArgumentError(f"argument {len(given)}: TypeError: {error}") from None
        power = extra if self._extra == "power" else 0
        reduction = self._negative if power and power < 0 else self._reduction
        kernel = kernel_for(0, reduction, self._values, DTYPES[self._result], False)
        lists = int(arguments.pop())
        if lists == 0:
            return
        if self._extra == "identity" and extra != extra and self._result.startswith("float"):  # noqa: PLR0124
            out[:lists] = extra  # No value compares less or greater than a NaN identity.
            return

        with workspace_for(out) as space:
            name = f"an argument of {self.key[0]}"

            def view(column: _core.Column, dtype: int, length: int) -> _core.Column:
                column.reinterpret(dtype, length)
                return column

            values = None if kernel.flags & IGNORES_VALUES else arguments.pop(0)
            index = arguments[0]
            if self.form == "parents":
                count = int(arguments[1])
            elif values is None:
                count = max(int(index[lists]), 0)
            else:
                count = values.nbytes // np.dtype(DTYPE_NAMES[self._values]).itemsize
            keywords: dict[str, Any] = {
                "values": _core.Column(Node.OPAQUE, count)
                if values is None
                else view(space.read(values, name), self._values, count),
                self.form: view(
                    space.read(index, name), INT64, count if self.form == "parents" else lists + 1
                ),
                "out": (view(space.write(out, name), kernel.outputs[0].dtype, lists),),
                "dtype": kernel.outputs[0].dtype,
                "positions": "local" if local_positions else "global",
                "threads": threads,
            }
            if self.form == "parents":
                keywords["length"] = lists
            if self._extra == "means":
                extra = view(space.read(_padded(extra, lists), name), FLOAT64, lists)
            if self._extra:  # Awkward's extra argument is the kernel's one parameter
                keywords[list(kernel.slots)[1]] = extra
            space.apply(reduction, BUILT_IN, keywords)


def _padded(means: Any, lists: int) -> Any:
    """Pads `means` with zeros to one for each list.

    Awkward also reduces any content that is left over after regular lists, and then drops those
    results. It has no means for them, and its own kernel reads past the array's end.
    """
    return np.pad(means, (0, lists - len(means))) if len(means) < lists else means
