"""From the arguments that Python callers write to the keywords that the library takes."""

from __future__ import annotations

import functools
import importlib
import math
import numbers
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._arrays.base import dtype_code
from .._arrays.workspace import Workspace
from .._columns import pandas
from .._constants import ALL_AXES
from .declared import Arguments, Declared, has_index

_INTEGERS = ("length", "where_bit_offset", "output_size", "axis")
_TEXTS = ("nan", "positions")


@functools.lru_cache(maxsize=256)
def kind_of(own: type) -> str:
    """Returns the name of the adapter that takes objects of this type."""
    if own.__module__.startswith("jagreduce._expressions."):
        return "symbolic"
    packages = {base.__module__.partition(".")[0] for base in own.__mro__}
    if "polars" in packages and any(base.__name__ == "Expr" for base in own.__mro__):
        return "expression"
    # PyArrow comes first, because ak.to_arrow gives an Arrow array whose class is Awkward's.
    for package in ("pyarrow", "polars", "pandas", "dask_awkward", "awkward"):
        if package in packages:
            return package
    is_arrow = hasattr(own, "__arrow_c_array__") or hasattr(own, "__arrow_c_stream__")
    return "pyarrow" if is_arrow and not hasattr(own, "__cuda_array_interface__") else "array"


def whole_number(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def thread_count(threads: Any) -> int:
    if (count := whole_number(threads, "threads")) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return min(count, 1 << 16)


def _number(given: Any, name: str) -> int | float | complex | tuple[float, str]:
    """Converts a numeric argument to a Python int, float or complex.

    A number that may have been rounded is returned as (nearest float, exact text), so that an
    integer parameter can refuse it.
    """
    number: Any = given
    if hasattr(given, "item") and math.prod(getattr(given, "shape", ())) == 1:
        number = given.item()
    if not isinstance(number, numbers.Number) or np.ma.is_masked(given):
        raise TypeError(f"{name} must be a number, not {given!r}")
    exact: Any = number
    if exact.imag != 0:
        return complex(exact)
    if type(exact := exact.real) is float:
        return exact
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if abs(nearest) <= 1 << 64 and int(exact) == exact and -(1 << 63) <= int(exact) < 1 << 64:
        return int(exact)
    return nearest, str(exact)[:80]


def several_numbers(given: Any, name: str) -> list[float] | None:
    """Returns a sequence of real numbers as a list, or None if `given` is a single value."""
    items = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(items, str) or not isinstance(items, Iterable):
        return None
    exact = [_number(item, name) for item in items]
    if any(isinstance(number, complex) for number in exact):
        raise TypeError(f"{name} must hold real numbers")
    return [number[0] if isinstance(number, tuple) else number.real for number in exact]


def plain_keyword(function: Declared, name: str, value: Any) -> Any:
    """Checks and converts one argument that is neither an array nor a stream."""
    if name in function.several and (several := several_numbers(value, name)) is not None:
        return _core.from_numpy(np.array(several, "float64"))
    if name in function.numbers:
        return _number(value, name)
    if name == "axis" and value is None:
        return ALL_AXES
    if name in _INTEGERS:
        return min(max(whole_number(value, name), ALL_AXES + 1), (1 << 64) - 1)
    if name in _TEXTS:
        return value if isinstance(value, str) else repr(value)
    if name in ("dtype", "threads"):
        return dtype_code(value) if name == "dtype" else thread_count(value)
    if isinstance(value, str) or getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _column(space: Workspace, name: str, array: Any, is_flat: bool) -> Any:
    own: type = type(array)
    if (kind := kind_of(own)) == "awkward":
        layouts = importlib.import_module("jagreduce._columns.awkward")
        read = layouts.Describer(lambda buffer: space.read(layouts.loaded(buffer), name))
        return read.column(importlib.import_module("awkward").to_layout(array))
    if kind == "symbolic":
        raise TypeError(f"{name} is an expression, so the first input has to be one too")
    if kind == "pandas" and is_flat and not pandas.needs_arrow(array):
        return pandas.flat_column(array, name, space.read)
    array = pandas.to_arrow(array) if kind == "pandas" else array
    if not hasattr(array, "__arrow_c_array__") and not hasattr(array, "__arrow_c_stream__"):
        raise TypeError(f"{name} is lazy, so the first input has to be of its kind too")
    if space.gpu is not None:
        raise ValueError(
            f"{name} is host memory, but the call is on the GPU; put all arrays on one device"
        )
    return array


def keywords_of(function: Declared, arguments: Arguments, space: Workspace) -> dict[str, Any]:
    """Converts a call's arguments to the library's keywords. A `_core.Column` passes unchanged."""
    keywords = {}
    for name, value in arguments.items():
        own: type = type(value)
        if own is _core.Column or (own is str and function.chooses and name == "key"):
            keywords[name] = value
        elif name in function.arrays and kind_of(own) == "array":
            keywords[name] = space.read(value, name)
        elif name in function.arrays:
            keywords[name] = _column(
                space, name, value, name not in function.columns or has_index(arguments)
            )
        elif name == "out":
            several = isinstance(value, tuple)
            if several and len(value) < 2:
                raise TypeError("out must be one array, or a tuple of two or more")
            named = (
                {f"out[{k}]": each for k, each in enumerate(value)} if several else {name: value}
            )
            keywords[name] = tuple(space.write(array, called) for called, array in named.items())
        elif name != "stream":
            keywords[name] = plain_keyword(function, name, value)
    return keywords
