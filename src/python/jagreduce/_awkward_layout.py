"""The buffers of an Awkward array of numbers, or of one level of lists, on either backend."""

from __future__ import annotations

from typing import Any

import awkward as ak

from ._request import Lists

_MEAN_LENGTH_WORTH_TRIMMING = 64  # above it, the values outweigh a look at the offsets


def loaded(array: Any) -> Any:
    if ak.backend(array) not in ("cpu", "cuda"):
        raise TypeError(f"the array is on Awkward's {ak.backend(array)} backend, not cpu or cuda")
    array = ak.Array(array)
    return ak.materialize(array) if hasattr(ak, "materialize") else array


def _bare(layout: Any) -> Any:
    """Without an option type that cannot hold a null, which ak.from_arrow puts on every level."""
    return layout.content if isinstance(layout, ak.contents.UnmaskedArray) else layout


def masked(array: Any, where: Any) -> Any:
    """ak.mask, where a null condition excludes its value."""

    def prepared(given: Any) -> Any:
        layout = _bare(ak.to_packed(given, highlevel=False))
        if layout.is_list:
            return layout.copy(content=_bare(layout.content))
        if layout.is_option and layout.content.is_list:
            return layout.copy(content=prepared(layout.content))
        return layout

    condition = ak.fill_none(prepared(ak.Array(where)), False, axis=-1)
    return ak.mask(prepared(array), condition)


def numbers_of(content: Any) -> tuple[Any, Any] | None:
    """The values, and which are present or None. None for anything but numbers."""
    content, present = _bare(content), None
    if content.is_option:
        present = content.mask_as_bool(True)
        if not content.is_indexed:
            content = content.content[: content.length]
        elif content.content.length:
            index = ak.index.Index64(content.index.data.astype("int64") * present)
            content = ak.contents.IndexedArray(index, content.content)
        else:  # every value is missing, so any will do
            nothing = numbers_of(content.content)
            return None if nothing is None else (present.astype(nothing[0].dtype), present)
    if content.is_indexed:
        content = content.project()
    if content.is_unknown:
        content = content.to_NumpyArray("float64")
    return (content.data, present) if content.is_numpy and content.data.ndim == 1 else None


def flat_column(array: Any, name: str) -> tuple[Any, Any]:
    array = loaded(array)
    if (numbers := numbers_of(array.layout)) is None:
        raise TypeError(f"{name} must be a flat array of numbers, not {array.type}")
    return numbers


def _range_of(content: Any, first: int, last: int) -> tuple[Any, int]:
    """Entries up to `last`, from `first` or a little before it, and where they begin."""
    if not isinstance(content, ak.contents.BitMaskedArray):
        return content[first:last], first
    # Awkward's own slice would unpack every bit.
    first -= first % 8
    mask = content.mask[first // 8 : (last + 7) // 8]
    return content.copy(mask=mask, content=content.content[first:last], length=last - first), first


def _trimmed(lists: Any) -> Any:
    """The same lists over little more content than they hold. A bad index stays, to be reported."""
    available = lists.content.length
    if isinstance(lists, ak.contents.ListOffsetArray):
        offsets = lists.offsets.data
        first, last = int(offsets[0]), int(offsets[-1])
        if not 0 <= first <= last <= available or last - first == available:
            return lists
        content, first = _range_of(lists.content, first, last)
        return lists.copy(offsets=ak.index.Index(offsets - first), content=content)

    starts = lists.starts.data.astype("int64")
    sizes = lists.stops.data[: lists.length] - starts
    starts *= sizes != 0
    is_valid = ((starts >= 0) & (sizes >= 0) & (starts + sizes <= available)).all()
    if not is_valid or 2 * int(sizes.sum()) >= available:
        return lists
    last = int((starts + sizes).max()) if lists.length else 0
    content, first = _range_of(lists.content, int(starts[sizes != 0].min()) if last else 0, last)
    starts -= first * (sizes != 0)
    bounds = (ak.index.Index64(starts), ak.index.Index64(starts + sizes))
    return ak.contents.ListArray(*bounds, content).to_ListOffsetArray64(True)


def lists_of(array: Any, *, may_wait: bool) -> tuple[Any, Lists, Any]:
    """The values and index of the lists that are not null, and which those are or None."""
    layout = _bare(array.layout)
    is_list = layout.mask_as_bool(True) if layout.is_option else None
    if layout.is_option or layout.is_indexed:
        layout = layout.project()
    if layout.is_numpy:
        layout = layout.to_RegularArray()
    if not layout.is_list or layout.parameter("__array__") in ("string", "bytestring"):
        raise TypeError(f"expected lists of numbers, not {array.type}")
    if layout.is_regular:
        layout = layout.to_ListOffsetArray64()

    # A slice shares its content with the array that it was cut from, and must not pay for all of
    # it. The CPU kernels see to that themselves, where they can read the content in place.
    content = _bare(layout.content)
    in_place = content.is_numpy and content.is_contiguous
    if not in_place or (
        may_wait
        and ak.backend(array) == "cuda"
        and content.length > _MEAN_LENGTH_WORTH_TRIMMING * layout.length
    ):
        layout = _trimmed(layout)
    if (numbers := numbers_of(layout.content)) is None:
        raise TypeError(f"expected one level of lists of numbers, not {array.type}")
    values, present = numbers
    if isinstance(layout, ak.contents.ListOffsetArray):
        return values, Lists(offsets=layout.offsets.data, where=present), is_list
    stops = layout.stops.data[: layout.length]
    return values, Lists(starts=layout.starts.data, stops=stops, where=present), is_list
