"""Awkward arrays of one level of lists, reduced to an Awkward array."""

from __future__ import annotations

from typing import Any

import awkward as ak

from ._awkward_layout import lists_of, loaded, masked
from ._flat import reduce_piece
from ._libraries import library_of
from ._nulls import Split, is_awkward, split_nulls
from ._request import Lists, Request


def _of_real_lists(given: Any, name: str, is_list: Any) -> tuple[Any, Any]:
    """A parameter with a number for each list, less those of the null lists."""
    array, present = split_nulls(given, name)
    if is_list is None:
        return array, present
    array = library_of(array).tidy(array, name)
    if array.shape != is_list.shape:
        raise ValueError(f"{name} has shape {array.shape}, but needs one number per list")
    return array[is_list], None if present is None else present[is_list]


def _same(a: Any, b: Any) -> bool:
    """Either may be None."""
    return a is b or (a is not None and b is not None and a.shape == b.shape and (a == b).all())


def _on_one_index(arrays: list[Any], may_wait: bool) -> tuple[list[Split], Lists, Any] | None:
    """The values of each array, if they are laid out alike, as the fields of one record are."""
    values, lists, is_list = lists_of(arrays[0], may_wait=may_wait)
    columns = [(values, lists.where)]
    lists.where = None
    for array in arrays[1:]:
        if not isinstance(array, ak.Array) or array.ndim != arrays[0].ndim:
            return None
        other_values, other_lists, is_other_list = lists_of(array, may_wait=may_wait)
        ours = is_list, lists.offsets, lists.starts, lists.stops
        theirs = is_other_list, other_lists.offsets, other_lists.starts, other_lists.stops
        if len(other_values) != len(values) or not all(map(_same, ours, theirs)):
            return None
        columns.append((other_values, other_lists.where))
    return columns, lists, is_list


def _broadcast(names: list[str], arrays: list[Any]) -> list[Any]:
    try:
        return [ak.to_packed(array) for array in ak.broadcast_arrays(*arrays)]
    except ValueError as error:
        raise ValueError(f"the lists of {' and '.join(names)} must have equal lengths") from error


def reduce_awkward(request: Request) -> list[Any]:
    names, may_wait = list(request.inputs), request.options.check
    arrays = [loaded(a) if is_awkward(type(a)) else a for a in request.inputs.values()]
    if request.lists.where is not None:
        arrays[0] = masked(arrays[0], request.lists.where)
    # Null lists are left out, and put back afterwards.
    if (aligned := _on_one_index(arrays, may_wait)) is None:
        arrays = _broadcast(names, arrays)
        aligned = _on_one_index(arrays, may_wait)
        assert aligned is not None
    columns, lists, is_list = aligned
    per_list = {name: _of_real_lists(a, name, is_list) for name, a in request.per_list.items()}
    inputs = dict(zip(names, columns, strict=True))
    results, is_null = reduce_piece(request, inputs, lists, per_list)

    def wrapped(result: Any) -> Any:
        content = ak.contents.NumpyArray(result)
        if is_null is not None:
            mask = ak.index.Index8(is_null.view("int8"))
            content = ak.contents.ByteMaskedArray(mask, content, valid_when=False)
        if is_list is not None:
            index = ak.index.Index64(is_list.cumsum(dtype="int64") * is_list - 1)
            content = ak.contents.IndexedOptionArray.simplified(index, content)
        elif any(array.layout.is_option for array in arrays):
            content = ak.contents.UnmaskedArray.simplified(content)
        return ak.Array(content)

    return [wrapped(result) for result in results]
