"""Arrow list columns, reduced piece by piece."""

from __future__ import annotations

import importlib
from typing import Any

from ._arrow_lists import pieces_of
from ._flat import reduce_piece, splits_of
from ._nulls import is_from
from ._request import Request


def _wrapped(column: Any, pieces: list[tuple[Any, Any]]) -> Any:
    if is_from(type(column), "polars"):
        polars = importlib.import_module("polars")
        parts = [polars.Series(column.name, result) for result, _ in pieces]
        for k, (_, is_null) in enumerate(pieces):
            if is_null is not None and is_null.any():
                kept = polars.when(polars.Series(~is_null)).then(parts[k])
                parts[k] = polars.select(kept.alias(column.name)).to_series()
        return polars.concat(parts, rechunk=False)
    pyarrow = importlib.import_module("pyarrow")
    parts = [pyarrow.array(result, mask=is_null) for result, is_null in pieces]
    if not hasattr(column, "__arrow_c_array__"):
        return pyarrow.chunked_array(parts)
    return parts[0] if len(parts) == 1 else pyarrow.concat_arrays(parts)


def reduce_arrow(request: Request) -> list[Any]:
    per_list = splits_of(request.per_list)
    reduced = []
    done = 0
    for piece in pieces_of(request.inputs):
        own = slice(done, done + piece.length)
        done = own.stop
        _check_lengths(per_list, done, is_last=False)
        own_parameters = {
            name: (array[own], None if present is None else present[own])
            for name, (array, present) in per_list.items()
        }
        reduced.append(
            reduce_piece(request, piece.inputs, piece.lists, own_parameters, piece.is_list)
        )
    _check_lengths(per_list, done, is_last=True)
    return [
        _wrapped(request.first_input, [(results[k], is_null) for results, is_null in reduced])
        for k in range(len(reduced[0][0]))
    ]


def _check_lengths(per_list: dict[str, tuple[Any, Any]], lists: int, *, is_last: bool) -> None:
    for name, (array, _) in per_list.items():
        if not hasattr(array, "__len__"):
            raise TypeError(f"{name} must be an array with one number per list, not {array!r}")
        if len(array) < lists or (is_last and len(array) > lists):
            raise ValueError(f"{name} has length {len(array)}, but needs one per list")
