"""From what Python callers write to what the C interface takes."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from typing import Any

import numpy as np

from . import _core
from ._constants import (
    ASCENDING_PARENTS,
    DTYPE_NAMES,
    DTYPES,
    OFFSETS,
    PARENTS,
    STARTS_STOPS,
    UINT64,
)


@functools.lru_cache(maxsize=1024)
def kernel_for(reduction: str, values_dtype: int, dtype: Any, nan: str) -> _core.Kernel:
    if nan not in ("skip", "propagate"):
        raise ValueError(f"nan must be 'skip' or 'propagate', not {nan!r}")
    return _core.Kernel(reduction, values_dtype, _dtype_code(dtype), int(nan == "propagate"))


def _dtype_code(dtype: Any) -> int:
    if dtype is None:
        return 0
    name = str(dtype).removeprefix("torch.").lower()
    if name not in DTYPES:
        name = np.dtype(dtype).name
    if name not in DTYPES:
        raise TypeError(f"dtype is {name}; jagreduce takes {', '.join(DTYPES)}")
    return DTYPES[name]


def index_of(
    offsets: Any, parents: Any, length: Any, ascending: bool, starts: Any, stops: Any
) -> tuple[int, Any, str]:
    """The index's kind, its first array and that array's name."""
    if (offsets is None) + (parents is None) + (starts is None) != 2 or (
        (starts is None) != (stops is None)
    ):
        raise TypeError("give one index: offsets=, parents= with length=, or starts= with stops=")
    if parents is not None:
        if length is None:
            raise TypeError("parents= needs length=, the number of lists")
        if not 0 <= operator.index(length) < 1 << 63:
            raise ValueError(f"length is {length}, which is no number of lists")
        return ASCENDING_PARENTS if ascending else PARENTS, parents, "parents"
    if length is not None or ascending:
        raise TypeError("length= and ascending= go with parents= only")
    return (OFFSETS, offsets, "offsets") if starts is None else (STARTS_STOPS, starts, "starts")


def exact_number(initial: Any, values_dtype: int) -> int | float | complex:
    """`initial` as a Python number, with nothing lost that the values' dtype could hold."""
    number = initial.item() if hasattr(initial, "item") else initial
    if not isinstance(number, numbers.Number):
        raise TypeError(f"initial must be a number, not {initial!r}")
    exact: Any = number
    if exact.imag != 0:
        return complex(exact)
    exact = exact.real
    is_whole = isinstance(exact, int) or (math.isfinite(exact) and exact % 1 == 0)
    if is_whole and exact != 0 and -(1 << 63) <= int(exact) < 1 << 64:
        return int(exact)
    if values_dtype <= UINT64 and exact != 0:
        raise ValueError(f"initial is {exact}, which {DTYPE_NAMES[values_dtype]} cannot hold")
    return float(exact)
