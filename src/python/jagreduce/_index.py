"""An index, a gather or groups, in a width that the kernels take."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from . import _core
from ._constants import (
    ASCENDING_PARENTS,
    BOOL,
    DTYPE_NAMES,
    INT32,
    INT64,
    LENGTHS,
    OFFSETS,
    PARENTS,
    STARTS_STOPS,
    UINT32,
    UINT64,
)
from ._errors import InvalidIndexError
from ._libraries import NUMPY, library_of
from ._nulls import split_nulls, without_nulls
from ._workspace import Workspace

_LARGEST = (1 << 63) - 1
_FIT_INT32 = {DTYPE_NAMES.index(name) for name in ("int8", "int16", "int32", "uint8", "uint16")}


def read_entries(
    space: Workspace, arrays: dict[str, Any], may_be_unsigned: bool = True
) -> list[tuple[Any, _core.View]]:
    """One or two arrays of integers, in one dtype."""
    read = [space.read(without_nulls(array, name), name) for name, array in arrays.items()]
    if read[0][1].dtype == read[-1][1].dtype == INT64:
        return read
    dtypes = {view.dtype for _, view in read}
    wanted = INT32 if dtypes <= _FIT_INT32 else INT64
    if dtypes == {UINT32} and may_be_unsigned:
        wanted = UINT32
    for k, (name, (array, view)) in enumerate(zip(arrays, read, strict=True)):
        if view.length and not BOOL < view.dtype <= UINT64:
            hint = "; pass a mask as where=" if name == "gather" and view.dtype == BOOL else ""
            raise TypeError(f"{name} must hold integers, not {DTYPE_NAMES[view.dtype]}{hint}")
        if view.dtype != wanted:
            read[k] = space.convert(array, name, wanted)
    return read


def set_index(
    call: _core.Call, space: Workspace, kind: int, arrays: dict[str, Any], length: Any
) -> int:
    """Returns the number of lists."""
    read = read_entries(space, arrays, kind not in (PARENTS, ASCENDING_PARENTS))
    first, last = read[0][1], read[-1][1]
    count = max(first.length - (kind == OFFSETS), 0) if length is None else operator.index(length)
    call.set_index(kind, first, last if kind == STARTS_STOPS else None, count)
    return count


def end_of_lists(space: Workspace, kind: int, arrays: dict[str, Any]) -> int:
    """Where the last list ends, by offsets, lengths or parents. On a GPU, the first two wait."""
    ((array, view),) = read_entries(space, arrays)
    if kind not in (OFFSETS, LENGTHS) or view.length == 0:
        return view.length
    if space.gpu is not None and _core.is_capturing(space.stream):
        raise ValueError("the stream is being captured in a graph, so pass output_size=")
    library = library_of(array)
    if library is NUMPY:
        array = np.asarray(array)
    elif not hasattr(array, "sum"):
        raise TypeError(f"pass output_size= with an index of the type {type(array).__name__}")
    with space.computing_in(library):
        # A negative length counts as none here, so that the call refuses it at its own position.
        return max(int(array[-1] if kind == OFFSETS else array.clip(0).sum()), 0)


def set_gather(call: _core.Call, space: Workspace, given: Any, is_stored: Any) -> int:
    """Returns the number of entries. A null entry is missing, and so is one that names a null."""
    array, is_known = split_nulls(given, "gather")
    array, view = space.read(array, "gather")
    if view.dtype == INT64 and is_known is is_stored is None:
        call.set_gather(view)
        return view.length
    is_unsigned = view.dtype == UINT64
    ((array, view),) = read_entries(space, {"gather": array})
    if is_unsigned:
        # An entry past int64's range has become negative, and must not pass for a missing value.
        with space.computing_in(library_of(array)):
            array = space.keep(space.keep(array | space.keep(array >> 63)) & _LARGEST)
    if is_known is not None or is_stored is not None:
        # Only NumPy's and CuPy's arrays stand behind columns that have nulls.
        array = array.astype("int64") if hasattr(array, "astype") else np.array(array, "int64")
        if is_known is not None:
            array[~is_known] = -1
        if is_stored is not None:
            is_inside = (array >= 0) & (array < len(is_stored))
            array[is_inside & ~is_stored[array * is_inside]] = -1
    view = space.read(array, "gather")[1]
    call.set_gather(view)
    return view.length


def restate_unsigned(error: InvalidIndexError, arrays: dict[str, Any]) -> InvalidIndexError:
    """A uint64 entry past int64's range reaches the kernel as negative. Quotes it as it was."""
    name = str(error).partition("[")[0]
    if not str(getattr(arrays[name], "dtype", "")).lower().endswith("uint64"):
        return error
    if name == "gather" and error.value == _LARGEST:
        entry = arrays[name][error.position]
        error.value = entry.item() if hasattr(entry, "item") else int(entry)
    elif error.value < 0:
        error.value += 1 << 64
    else:
        return error
    error.args = (f"{name}[{error.position}] is {error.value}, which is past any array's end",)
    return error
