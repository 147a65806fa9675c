"""An Arrow list column, reduced chunk by chunk."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from . import _arrow, _core
from ._flat import reduce_piece
from ._nulls import is_from, split_nulls
from ._request import Lists, Request


def _own_lists(lists: _core.ArrowArray, form: str) -> tuple[Lists, _arrow.Part]:
    """The index of a chunk, counted within the part of its child that the chunk covers.

    A slice shares its child with the column that it was cut from, and must not pay for all of it.
    """
    available = lists.children[0].length
    if form.startswith("+w:"):
        size = int(form[3:])
        part = slice(lists.offset * size, (lists.offset + lists.length) * size)
        return Lists(offsets=np.arange(lists.length + 1) * size), part
    dtype = _arrow.OFFSET_DTYPES[form]
    if not form.startswith("+v"):
        offsets = _arrow.items(lists, 1, dtype, extra=1)
        first, last = int(offsets[0]), int(offsets[-1])
        if not 0 <= first <= last <= available:  # the kernel will say which offset is wrong
            return Lists(offsets=offsets), slice(0, available)
        return Lists(offsets=offsets - first if first else offsets), slice(first, last)

    starts, sizes = (_arrow.items(lists, which, dtype).astype("i8") for which in (1, 2))
    if (is_list := _arrow.validity(lists, _arrow.whole(lists))) is not None:
        sizes *= is_list
    stops = starts + sizes
    is_valid = ((sizes == 0) | ((starts >= 0) & (sizes > 0) & (stops <= available))).all()
    if not is_valid or 2 * sizes.sum() >= available:
        return Lists(starts=starts, stops=stops), slice(0, available)
    offsets = np.concatenate([[0], sizes.cumsum()])
    return Lists(offsets=offsets), np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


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
    return parts[0] if hasattr(column, "__arrow_c_array__") else pyarrow.chunked_array(parts)


def reduce_arrow(request: Request) -> list[Any]:
    column = request.values
    kind, chunks = _arrow.opened(column)
    dtype = _arrow.dtype_of(kind.children[0]) if _arrow.is_list(kind) else None
    if dtype is None:
        described = _arrow.described(column, kind)
        raise TypeError(f"expected one level of lists of numbers, not {described}")

    per_list = {}
    if "centres" in request.parameters:
        per_list["centres"] = split_nulls(request.parameters["centres"], "centres")
    reduced = []
    done = 0
    for chunk in chunks:
        lists, part = _own_lists(chunk, kind.format)
        values, lists.where = _arrow.numbers(kind.children[0], chunk.children[0], part)
        own = slice(done, done + chunk.length)
        done = own.stop
        _check_lengths(per_list, done, is_last=False)
        own_parameters = {
            name: (array[own], None if present is None else present[own])
            for name, (array, present) in per_list.items()
        }
        is_list = _arrow.validity(chunk, _arrow.whole(chunk))
        reduced.append(reduce_piece(request, values, lists, own_parameters, is_list))
    _check_lengths(per_list, done, is_last=True)
    if not reduced:  # the result's type still has to be found
        nothing = Lists(offsets=np.zeros(1, "i8"))
        reduced.append(reduce_piece(request, np.zeros(0, dtype), nothing, per_list))
    return [
        _wrapped(column, [(results[k], is_null) for results, is_null in reduced])
        for k in range(len(reduced[0][0]))
    ]


def _check_lengths(per_list: dict[str, tuple[Any, Any]], lists: int, *, is_last: bool) -> None:
    for name, (array, _) in per_list.items():
        if not hasattr(array, "__len__"):
            raise TypeError(f"{name} must be an array with one number per list, not {array!r}")
        if len(array) < lists or (is_last and len(array) > lists):
            raise ValueError(f"{name} has length {len(array)}, but needs one per list")
