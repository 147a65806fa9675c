"""Offsets, parents, or starts and stops, in a width that the kernels take."""

from __future__ import annotations

import operator
from typing import Any

from . import _core
from ._constants import BOOL, DTYPE_NAMES, INT32, INT64, OFFSETS, STARTS_STOPS, UINT32, UINT64
from ._errors import InvalidIndexError
from ._nulls import without_nulls
from ._workspace import Workspace

_FIT_INT32 = {DTYPE_NAMES.index(name) for name in ("int8", "int16", "int32", "uint8", "uint16")}


def set_index(
    call: _core.Call, space: Workspace, kind: int, arrays: dict[str, Any], length: Any
) -> int:
    """Returns the number of lists."""
    read = [space.read(without_nulls(array, name), name) for name, array in arrays.items()]
    first, last = read[0][1], read[-1][1]
    if first.dtype != INT64 or last.dtype != INT64:
        dtypes = {first.dtype, last.dtype}
        wanted = INT32 if dtypes <= _FIT_INT32 else INT64
        if dtypes == {UINT32} and kind in (OFFSETS, STARTS_STOPS):
            wanted = UINT32
        for k, (name, (array, view)) in enumerate(zip(arrays, read, strict=True)):
            if view.length and not BOOL < view.dtype <= UINT64:
                raise TypeError(f"{name} must hold integers, not {DTYPE_NAMES[view.dtype]}")
            if view.dtype != wanted:
                read[k] = space.convert(array, name, wanted)
        first, last = read[0][1], read[-1][1]
    count = max(first.length - (kind == OFFSETS), 0) if length is None else operator.index(length)
    call.set_index(kind, first, last if kind == STARTS_STOPS else None, count)
    return count


def restate_unsigned(error: InvalidIndexError, arrays: dict[str, Any]) -> InvalidIndexError:
    """A uint64 entry past int64's range reaches the kernel as negative. Quotes it as it was."""
    name = str(error).partition("[")[0]
    if error.value < 0 and str(getattr(arrays[name], "dtype", "")).lower().endswith("uint64"):
        error.value += 1 << 64
        error.args = (f"{name}[{error.position}] is {error.value}, which is past any array's end",)
    return error
