"""An Arrow list column, through the Arrow C interface, as flat values and an index."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core

if TYPE_CHECKING:
    from ._columns import Reducer

_VALUE_FORMATS = dict(
    zip(
        "bcsilCSILfg",
        ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"],
        strict=True,
    )
)
_OFFSET_FORMATS = {"+l": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}


def _items(column: _core.ArrowColumn, which: int, dtype: str, extra: int = 0) -> Any:
    """The column's own part of a buffer."""
    size = np.dtype(dtype).itemsize
    if column.length == 0:  # then a producer need not give any buffer
        return np.zeros(extra, dtype)
    raw = column.buffer(which, (column.offset + column.length + extra) * size)
    if raw is None:
        raise ValueError("an Arrow buffer is missing")
    return raw[column.offset * size :].view(dtype)


def _bitmap(column: _core.ArrowColumn, which: int) -> Any:
    """A bitmap from the byte of the column's first bit on, or None."""
    raw = column.buffer(which, (column.offset + column.length + 7) // 8) if column.length else None
    return None if raw is None else raw[column.offset // 8 :]


def _unpacked(column: _core.ArrowColumn, bitmap: Any) -> Any:
    if bitmap is None:
        return np.zeros(0, bool)
    return np.unpackbits(bitmap, bitorder="little")[column.offset % 8 :][: column.length].view(bool)


def _validity(column: _core.ArrowColumn) -> Any:
    return None if column.null_count == 0 else _bitmap(column, 0)


def _index(lists: _core.ArrowColumn, form: str) -> dict[str, Any]:
    if form.startswith("+w:"):
        return {"offsets": np.arange(lists.offset, lists.offset + lists.length + 1) * int(form[3:])}
    if form.startswith("+v"):
        starts = _items(lists, 1, _OFFSET_FORMATS[form]).astype("i8")
        return {"starts": starts, "stops": starts + _items(lists, 2, _OFFSET_FORMATS[form])}
    return {"offsets": _items(lists, 1, _OFFSET_FORMATS[form], extra=1)}


def _reduce_chunk(
    lists: _core.ArrowColumn, formats: list[str], reducer: Reducer, centres: Any
) -> tuple[list[Any], Any]:
    child = lists.child()
    if formats[1] == "b":
        values = _unpacked(child, _bitmap(child, 1))
    else:
        values = _items(child, 1, _VALUE_FORMATS[formats[1]])
    piece = _index(lists, formats[0])
    if (present := _validity(child)) is not None:
        piece |= {"where": present, "where_bit_offset": child.offset % 8}
    results, is_null = reducer(values, centres=centres, **piece)
    if (is_list := _validity(lists)) is not None:
        no_list = ~_unpacked(lists, is_list)
        is_null = no_list if is_null is None else is_null | no_list
    return results, is_null


def _wrapped(column: Any, pieces: list[tuple[Any, Any]]) -> Any:
    if type(column).__module__.startswith("polars"):
        polars = importlib.import_module("polars")
        parts = [polars.Series(column.name, result) for result, _ in pieces]
        for k, (_, is_null) in enumerate(pieces):
            if is_null is not None and is_null.any():
                kept = polars.when(polars.Series(~is_null)).then(parts[k])
                parts[k] = polars.select(kept.alias(column.name)).to_series()
        return polars.concat(parts, rechunk=False)
    pyarrow = importlib.import_module("pyarrow")
    parts = [pyarrow.array(result, mask=is_null) for result, is_null in pieces]
    return parts[0] if hasattr(column, "__arrow_c_array__") else pyarrow.chunked_array(parts)


def reduce_arrow(column: Any, reducer: Reducer) -> list[Any]:
    if hasattr(column, "__arrow_c_array__"):
        formats, chunks = _core.import_arrow_array(*column.__arrow_c_array__())
    else:
        formats, chunks = _core.import_arrow_stream(column.__arrow_c_stream__())
    is_list = formats[0] in _OFFSET_FORMATS or formats[0].startswith("+w:")
    if not is_list or len(formats) != 2 or formats[1] not in _VALUE_FORMATS:
        described = getattr(column, "type", getattr(column, "dtype", formats))
        raise TypeError(f"expected one level of lists of numbers, not {described}")

    centres = None if reducer.centres is None else np.asarray(reducer.centres)
    if centres is not None and len(centres) != sum(chunk.length for chunk in chunks):
        raise ValueError(f"centres has length {len(centres)}, but needs one per list")
    reduced = []
    first = 0
    for chunk in chunks:
        own_centres = None if centres is None else centres[first : first + chunk.length]
        reduced.append(_reduce_chunk(chunk, formats, reducer, own_centres))
        first += chunk.length
    if not chunks:  # the result's type still has to be found
        reduced.append(reducer(np.zeros(0, _VALUE_FORMATS[formats[1]]), offsets=np.zeros(1, "i8")))
    return [
        _wrapped(column, [(results[k], is_null) for results, is_null in reduced])
        for k in range(len(reduced[0][0]))
    ]
