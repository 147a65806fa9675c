"""Columns that come through the Arrow C interface, as NumPy arrays and masks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core

_NUMBERS = dict(
    zip(
        "csilCSILefg",
        ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"],
        strict=True,
    )
)
_BOOL, _NULL, _RUNS = "b", "n", "+r"
OFFSET_DTYPES = {"+l": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}

Part = Any  # some entries of a column: a slice without a step, or an array of positions


def is_arrow(kind: type) -> bool:
    return hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")


def opened(column: Any) -> tuple[_core.ArrowType, Iterator[_core.ArrowArray]]:
    """The type, and the chunks. Nothing is read from a stream until those are asked for."""
    if hasattr(column, "__arrow_c_array__"):
        kind, array = _core.import_arrow_array(*column.__arrow_c_array__())
        return kind, iter([array])
    stream = _core.ArrowStream(column.__arrow_c_stream__())
    return stream.type(), iter(stream.next, None)


def described(column: Any, kind: _core.ArrowType) -> Any:
    return getattr(column, "type", getattr(column, "dtype", f"Arrow's format {kind.format!r}"))


def _means_its_storage(kind: _core.ArrowType) -> bool:
    """An extension type is read only if it is known to hold what its storage seems to."""
    if kind.extension == "arrow.fixed_shape_tensor":
        return len(json.loads(kind.extension_metadata)["shape"]) == 1
    return kind.extension in ("", "awkward")


def is_list(kind: _core.ArrowType) -> bool:
    has_lists = kind.format in OFFSET_DTYPES or kind.format.startswith("+w:")
    return has_lists and _means_its_storage(kind)


def dtype_of(kind: _core.ArrowType) -> str | None:
    """The NumPy dtype of a type of numbers, or None for any other type."""
    if kind.extension == "arrow.bool8":
        return "?"
    if not _means_its_storage(kind):
        return None
    if kind.dictionary is not None:
        return dtype_of(kind.dictionary)
    if kind.format == _RUNS:
        return dtype_of(kind.children[1])
    return {_BOOL: "?", _NULL: "f8", **_NUMBERS}.get(kind.format)


def items(array: _core.ArrowArray, which: int, dtype: str, extra: int = 0) -> Any:
    """The array's own part of a buffer, without a copy."""
    size = np.dtype(dtype).itemsize
    if array.length == 0:  # then a producer need not give any buffer
        return np.zeros(extra, dtype)
    raw = array.buffer(which, (array.offset + array.length + extra) * size)
    if raw is None:
        raise ValueError("an Arrow buffer is missing")
    return raw[array.offset * size :].view(dtype)


def _bits(array: _core.ArrowArray, which: int, part: Part) -> Any:
    """Some bits of a bitmap, as bools, or None if there is no such buffer."""
    raw = array.buffer(which, (array.offset + array.length + 7) // 8)
    if raw is None:
        return None
    if not isinstance(part, slice):
        at = part + array.offset
        return (raw[at >> 3] >> (at & 7)) & 1 != 0
    first, last = array.offset + part.start, array.offset + part.stop
    unpacked = np.unpackbits(raw[first // 8 : (last + 7) // 8], bitorder="little")
    return unpacked[first % 8 :][: last - first].view(bool)


def whole(array: _core.ArrowArray) -> Part:
    return slice(0, array.length)


def validity(array: _core.ArrowArray, part: Part) -> Any:
    return None if array.null_count == 0 or array.length == 0 else _bits(array, 0, part)


def decoded(codes: Any, has_code: Any, entries: Any, has_entry: Any) -> tuple[Any, Any]:
    """The values and mask of a dictionary-encoded column."""
    if len(entries) == 0:
        return np.zeros(len(codes), entries.dtype), np.zeros(len(codes), bool)
    if has_code is not None:
        codes = np.where(has_code, codes, 0)
    if has_entry is not None:
        has_code = has_entry[codes] if has_code is None else has_code & has_entry[codes]
    return entries[codes], has_code


def numbers(kind: _core.ArrowType, array: _core.ArrowArray, part: Part) -> tuple[Any, Any]:
    """Some entries of an array of numbers, and which are present or None."""
    count = part.stop - part.start if isinstance(part, slice) else len(part)
    if count == 0 or kind.format == _NULL:
        return np.zeros(count, dtype_of(kind)), np.zeros(count, bool)
    if kind.format == _RUNS:
        ends = numbers(kind.children[0], array.children[0], whole(array.children[0]))[0]
        at = np.arange(part.start, part.stop) if isinstance(part, slice) else part
        runs = np.searchsorted(ends, at + array.offset, side="right")
        return numbers(kind.children[1], array.children[1], runs)
    present = validity(array, part)
    if kind.format == _BOOL:
        return _bits(array, 1, part), present
    stored = items(array, 1, _NUMBERS[kind.format])[part]
    if kind.dictionary is not None:
        entries = array.dictionary
        return decoded(stored, present, *numbers(kind.dictionary, entries, whole(entries)))
    return stored != 0 if kind.extension == "arrow.bool8" else stored, present


def flat_column(column: Any, name: str) -> tuple[Any, Any]:
    """A column of numbers, and which of them are present or None."""
    kind, chunks = opened(column)
    if (dtype := dtype_of(kind)) is None:
        raise TypeError(f"{name} must be a flat column of numbers, not {described(column, kind)}")
    parts = [numbers(kind, chunk, whole(chunk)) for chunk in chunks]
    if len(parts) == 1:
        return parts[0]
    values = np.concatenate([np.zeros(0, dtype), *(part for part, _ in parts)])
    if all(present is None for _, present in parts):
        return values, None
    masks = [np.ones(len(part), bool) if present is None else present for part, present in parts]
    return values, np.concatenate(masks)
