"""From the dtypes and numbers that Python callers write to those that the C interface takes."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._constants import DTYPE_NAMES, DTYPES, FLOAT64, UINT64


def dtype_code(dtype: Any) -> int:
    """The code of a name, or of any library's dtype."""
    name = str(dtype).removeprefix("torch.").lower()
    if name not in DTYPES:
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = repr(dtype)
    if name not in DTYPES:
        raise TypeError(f"dtype is {name}; jagreduce takes {', '.join(DTYPES)}")
    return DTYPES[name]


def several_numbers(given: Any, name: str) -> list[float] | None:
    """None if `given` is one number."""
    items = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(items, str) or not isinstance(items, Iterable):
        return None
    exact = [exact_number(item, name, FLOAT64) for item in items]
    if any(isinstance(number, complex) for number in exact):
        raise TypeError(f"{name} must hold real numbers")
    return [number.real for number in exact]


def exact_number(given: Any, name: str, dtype: int) -> int | float | complex:
    """`given` as a Python number, with nothing lost that `dtype` could hold."""
    if type(given) is int and -(1 << 63) <= given < 1 << 64:
        return given
    if type(given) is bool:
        return int(given)
    number: Any = given
    if hasattr(given, "item") and math.prod(getattr(given, "shape", ())) == 1:
        number = given.item()
    if not isinstance(number, numbers.Number) or np.ma.is_masked(given):
        raise TypeError(f"{name} must be a number, not {given!r}")
    exact: Any = number
    if exact.imag != 0:
        return complex(exact)
    exact = exact.real
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if exact != 0 and abs(nearest) <= 1 << 64:
        whole = int(exact)
        if whole == exact and -(1 << 63) <= whole < 1 << 64:
            return whole
    if dtype <= UINT64:
        if exact == 0:
            return 0
        raise ValueError(f"{name} is {exact}, which {DTYPE_NAMES[dtype]} cannot hold")
    return nearest
