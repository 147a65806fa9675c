"""A one-level Awkward array, on either backend, as flat values and an index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import awkward as ak

from ._libraries import library_of

if TYPE_CHECKING:
    from ._columns import Reducer


def _lists_of(layout: Any, array: Any) -> Any:
    if layout.is_indexed:
        layout = layout.project()
    if layout.is_numpy:
        layout = layout.to_RegularArray()
    if not layout.is_list or layout.parameter("__array__") in ("string", "bytestring"):
        raise TypeError(f"expected lists of numbers, not {array.type}")
    return layout.to_ListOffsetArray64() if layout.is_regular else layout


def _values_of(content: Any, array: Any) -> tuple[Any, Any]:
    """The values, and which are present or None."""
    present = None
    if content.is_option:
        present = content.mask_as_bool(True)
        if not content.is_indexed:
            content = content.content[: content.length]
        elif content.content.length:
            content = ak.contents.IndexedArray(
                ak.index.Index64(content.index.data.astype("int64") * present), content.content
            )
        else:  # every value is missing, so any will do
            dtype = (
                "float64"
                if content.content.is_unknown
                else _values_of(content.content, array)[0].dtype
            )
            return present.astype(dtype), present
    if content.is_indexed:
        content = content.project()
    if content.is_unknown:
        content = content.to_NumpyArray("float64")
    if not content.is_numpy or content.data.ndim != 1:
        raise TypeError(f"expected one level of lists of numbers, not {array.type}")
    return content.data, present


def reduce_awkward(array: Any, where: Any, reducer: Reducer) -> list[Any]:
    if ak.backend(array) not in ("cpu", "cuda"):
        raise TypeError(f"the array is on Awkward's {ak.backend(array)} backend, not cpu or cuda")
    array = ak.Array(array)
    if hasattr(ak, "materialize"):
        array = ak.materialize(array)
    layout = (array if where is None else ak.mask(array, where)).layout

    # Null lists are left out, and put back afterwards.
    is_list = layout.mask_as_bool(True) if layout.is_option else None
    lists = _lists_of(layout.project() if layout.is_option else layout, array)
    values, present = _values_of(lists.content, array)
    piece = {"where": present, "centres": reducer.centres}
    if isinstance(reducer.centres, ak.Array):
        piece["centres"] = ak.fill_none(reducer.centres, 0.0).layout.to_backend_array()
    if is_list is not None and piece["centres"] is not None:
        piece["centres"] = library_of(piece["centres"]).tidy(piece["centres"])[is_list]
    if isinstance(lists, ak.contents.ListOffsetArray):
        piece["offsets"] = lists.offsets.data
    else:
        piece |= {"starts": lists.starts.data, "stops": lists.stops.data[: lists.length]}
    results, is_null = reducer(values, **piece)

    def wrapped(result: Any) -> Any:
        content = ak.contents.NumpyArray(result)
        if is_null is not None:
            mask = ak.index.Index8(is_null.view("int8"))
            content = ak.contents.ByteMaskedArray(mask, content, valid_when=False)
        if is_list is not None:
            index = ak.index.Index64(is_list.cumsum(dtype="int64") * is_list - 1)
            content = ak.contents.IndexedOptionArray.simplified(index, content)
        return ak.Array(content)

    return [wrapped(result) for result in results]
