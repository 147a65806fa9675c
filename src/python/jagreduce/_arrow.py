"""Columns that come through the Arrow C interface, as NumPy arrays and masks."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core
from ._levels import Mask, Meaning, Part, both, size_of

_NUMBERS = dict(
    zip(
        "csilCSILefg",
        ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"],
        strict=True,
    )
)
_BOOL, _NULL, _RUNS = "b", "n", "+r"
_MEANINGS = {"ts": "timestamp", "td": "date", "tt": "time", "tD": "duration", "d:": "decimal"}
OFFSET_DTYPES = {"+l": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}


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


def means_its_storage(kind: _core.ArrowType) -> bool:
    """An extension type is read only if it is known to hold what its storage seems to."""
    if kind.extension == "arrow.fixed_shape_tensor":
        return len(json.loads(kind.extension_metadata)["shape"]) == 1
    return kind.extension in ("", "awkward")


def is_list(kind: _core.ArrowType) -> bool:
    has_lists = kind.format in OFFSET_DTYPES or kind.format.startswith("+w:")
    return has_lists and means_its_storage(kind)


def _stored_dtype(form: str) -> str | None:
    if form[0] == "t" and form[:2] in _MEANINGS:
        return "i4" if form in ("tdD", "tts", "ttm") else "i8"
    return _NUMBERS.get(form)


def plain_dtype_of(kind: _core.ArrowType) -> str | None:
    """As `dtype_of`, but None where the numbers are not stored as NumPy would."""
    is_encoded = kind.dictionary is not None or kind.extension == "arrow.bool8"
    return None if is_encoded else _stored_dtype(kind.format)


def meaning_of(kind: _core.ArrowType) -> Meaning | None:
    form = kind.format
    if kind.dictionary is not None or form == _RUNS:
        return meaning_of(kind.dictionary or kind.children[1])
    if (name := _MEANINGS.get(form[:2])) is None:
        return None
    return Meaning(name, form, int(form.split(",")[1]) if name == "decimal" else 0)


def dtype_of(kind: _core.ArrowType) -> str | None:
    """The NumPy dtype that a type's values are read as, or None if there is none."""
    if kind.extension == "arrow.bool8":
        return "?"
    if not means_its_storage(kind):
        return None
    if kind.dictionary is not None:
        return dtype_of(kind.dictionary)
    if kind.format == _RUNS:
        return dtype_of(kind.children[1])
    if kind.format.startswith("d:"):
        return "i8"
    return {_BOOL: "?", _NULL: "f8"}.get(kind.format) or _stored_dtype(kind.format)


def items(array: _core.ArrowArray, which: int, dtype: str, extra: int = 0) -> Any:
    """The array's own part of a buffer, without a copy."""
    size = np.dtype(dtype).itemsize
    if array.length == 0:  # then a producer need not give any buffer
        return np.zeros(extra, dtype)
    raw = array.buffer(which, (array.offset + array.length + extra) * size)
    if raw is None:
        raise ValueError("an Arrow buffer is missing")
    return raw[array.offset * size :].view(dtype)


def _bitmap(array: _core.ArrowArray, which: int) -> Any:
    return array.buffer(which, (array.offset + array.length + 7) // 8)


def whole(array: _core.ArrowArray) -> Part:
    return slice(0, array.length)


def validity_bits(array: _core.ArrowArray) -> Any:
    """None if no entry is null."""
    return None if array.null_count == 0 or array.length == 0 else _bitmap(array, 0)


def _decimals(form: str, array: _core.ArrowArray, part: Part, present: Any) -> Any:
    size = int([*form.split(","), "128"][2]) // 8
    if size <= 8:
        return items(array, 1, f"i{size}")[part].astype("i8", copy=False)
    words = items(array, 1, f"V{size}")[part].view("i8").reshape(-1, size // 8)
    is_large = (words[:, 1:] != words[:, :1] >> 63).any(axis=1)
    if both(is_large, present).any():
        raise OverflowError("a decimal does not fit 64 bits; cast the column to float64")
    return words[:, 0].copy()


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
    count = size_of(part)
    if count == 0 or kind.format == _NULL:
        return np.zeros(count, dtype_of(kind)), np.zeros(count, bool)
    if kind.format == _RUNS:
        ends = numbers(kind.children[0], array.children[0], whole(array.children[0]))[0]
        at = np.arange(part.start, part.stop) if isinstance(part, slice) else part
        runs = np.searchsorted(ends, at + array.offset, side="right")
        return numbers(kind.children[1], array.children[1], runs)
    bits = validity_bits(array)
    present = None if bits is None else Mask(bits, True, array.offset).at(part)
    if kind.format == _BOOL:
        return Mask(_bitmap(array, 1), True, array.offset).at(part), present
    if (dtype := _stored_dtype(kind.format)) is None:
        return _decimals(kind.format, array, part, present), present
    stored = items(array, 1, dtype)[part]
    if kind.dictionary is not None:
        entries = array.dictionary
        if count < entries.length:  # a slice shares the dictionary of the whole column
            codes = stored if present is None else np.where(present, stored, 0)
            values, has_entry = numbers(kind.dictionary, entries, codes.astype("int64"))
            return values, both(present, has_entry)
        return decoded(stored, present, *numbers(kind.dictionary, entries, whole(entries)))
    return stored != 0 if kind.extension == "arrow.bool8" else stored, present


def flat_column(column: Any, name: str) -> tuple[Any, Any]:
    """A column of numbers, and which of them are present or None."""
    kind, chunks = opened(column)
    if (dtype := dtype_of(kind)) is None or meaning_of(kind):
        raise TypeError(f"{name} must be a flat column of numbers, not {described(column, kind)}")
    parts = [numbers(kind, chunk, whole(chunk)) for chunk in chunks]
    if len(parts) == 1:
        return parts[0]
    values = np.concatenate([np.zeros(0, dtype), *(part for part, _ in parts)])
    if all(present is None for _, present in parts):
        return values, None
    masks = [np.ones(len(part), bool) if present is None else present for part, present in parts]
    return values, np.concatenate(masks)
