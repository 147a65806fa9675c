"""An Awkward array of one level of lists, reduced to an Awkward array."""

from __future__ import annotations

from typing import Any

import awkward as ak

from ._awkward_layout import lists_of, loaded, masked
from ._flat import reduce_piece
from ._libraries import library_of
from ._nulls import split_nulls
from ._request import Request


def _of_real_lists(given: Any, name: str, is_list: Any) -> tuple[Any, Any]:
    """A parameter with a number for each list, less those of the null lists."""
    array, present = split_nulls(given, name)
    if is_list is None:
        return array, present
    array = library_of(array).tidy(array, name)
    if array.shape != is_list.shape:
        raise ValueError(f"{name} has shape {array.shape}, but needs one number per list")
    return array[is_list], None if present is None else present[is_list]


def reduce_awkward(request: Request) -> list[Any]:
    array = loaded(request.values)
    if request.lists.where is not None:
        array = masked(array, request.lists.where)
    # Null lists are left out, and put back afterwards.
    values, lists, is_list = lists_of(array, may_wait=request.options.check)
    per_list = {}
    if "centres" in request.parameters:
        per_list["centres"] = _of_real_lists(request.parameters["centres"], "centres", is_list)
    results, is_null = reduce_piece(request, values, lists, per_list)

    def wrapped(result: Any) -> Any:
        content = ak.contents.NumpyArray(result)
        if is_null is not None:
            mask = ak.index.Index8(is_null.view("int8"))
            content = ak.contents.ByteMaskedArray(mask, content, valid_when=False)
        if is_list is not None:
            index = ak.index.Index64(is_list.cumsum(dtype="int64") * is_list - 1)
            content = ak.contents.IndexedOptionArray.simplified(index, content)
        elif array.layout.is_option:
            content = ak.contents.UnmaskedArray.simplified(content)
        return ak.Array(content)

    return [wrapped(result) for result in results]
