"""Converts Awkward's layouts to columns, and results back to layouts, on the CPU or a GPU."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

import awkward as ak

from .. import _core
from .._constants import FLOAT64, Node

_contents, _index = ak.contents, ak.index
_NO_VALUES = _core.from_address(0, FLOAT64, (0,), None, 1, False, None)


class PlaceholderError(TypeError):
    """A buffer has only a shape, because its column was not read."""


def loaded(array: Any) -> Any:
    """Returns a buffer's data, and loads it first if it is virtual. Raises for a placeholder."""
    if type(array) is not np.ndarray:
        array = array.materialize() if hasattr(array, "materialize") else array
        if not hasattr(array, "flags"):
            raise PlaceholderError("a buffer of the array is a placeholder, which holds no data")
    return array


def array_on_device_of(layout: Any) -> Any:
    """A CuPy array on the layout's GPU, or None for the CPU."""
    if (backend := layout.backend.name) == "cpu":
        return None
    if backend != "cuda":
        raise TypeError(f"the array is on Awkward's {backend} backend, not cpu or cuda")
    while layout.is_regular or (layout.is_record and layout.contents):
        layout = layout.contents[0] if layout.is_record else layout.content
    own = next(
        (
            getattr(layout, n)
            for n in ("offsets", "starts", "index", "mask")
            if hasattr(type(layout), n)
        ),
        layout,
    )
    return loaded(own.data) if hasattr(own, "data") else importlib.import_module("cupy").empty(0)


def _is_list(layout: Any) -> bool:
    return layout.is_list and layout.parameter("__array__") not in ("string", "bytestring")


class Describer:
    """Describes layouts as columns. `read` describes one buffer, and `node` builds one node."""

    def __init__(self, read: Callable[[Any], Any], node: Callable[..., Any] = _core.Column) -> None:
        self._read, self._node = read, node

    def column(
        self, layout: Any, depth: int = 0, *, only_counts: bool = False, field: str | None = None
    ) -> Any:
        """Describes a layout as a column.

        The entries at `depth` (1 is the top level) become opaque, and nothing beneath them is
        loaded. With `only_counts`, numbers become opaque too, but keep their nulls. With `field`,
        that one field takes the place of the outermost records.
        """
        node, read, length = self._node, self._read, layout.length
        keeps_nulls = only_counts and (layout.is_option or layout.is_indexed)
        if (depth == 1 and not keeps_nulls) or layout.is_union:
            return node(Node.OPAQUE, length, format="unions" if depth != 1 else None)
        if layout.is_numpy:
            if layout.data.ndim > 1 and (depth > 1 or only_counts):
                return self.column(layout.to_RegularArray(), depth, only_counts=only_counts)
            is_needed = not only_counts or layout.dtype.kind in "mM"  # a NaT is not counted
            return read(layout.data) if is_needed else node(Node.OPAQUE, length)
        if layout.is_unknown:
            return _NO_VALUES
        if layout.is_record and field is not None:
            return self.column(layout.content(field))
        if layout.is_record:
            fields = {
                n: self.column(layout.content(n), only_counts=only_counts) for n in layout.fields
            }
            return node(Node.RECORDS, length, fields, flags=Node.UNNAMED_FIELDS * layout.is_tuple)
        if layout.is_list and not _is_list(layout):
            return node(Node.OPAQUE, length, format="strings")
        content = self.column(
            layout.content, depth - layout.is_list, only_counts=only_counts, field=field
        )
        if isinstance(layout, _contents.ListOffsetArray):
            return node(Node.OFFSETS, length, content, read(layout.offsets.data))
        if layout.is_regular:
            return node(Node.REGULAR, length, content, size=layout.size)
        if layout.is_list:
            return node(
                Node.STARTS_STOPS,
                length,
                content,
                read(layout.starts.data),
                read(layout.stops.data),
            )
        if layout.is_indexed:
            flags = Node.NEGATIVE_IS_NULL * layout.is_option
            return node(Node.INDEXED, length, content, read(layout.index.data), flags=flags)
        if isinstance(layout, _contents.UnmaskedArray):
            return node(Node.MASKED, length, content)
        flags = 0 if layout.valid_when else Node.MARKS_NULLS
        if isinstance(layout, _contents.BitMaskedArray):
            flags |= Node.HAS_BITS | (0 if layout.lsb_order else Node.HIGH_BIT_FIRST)
        return node(Node.MASKED, length, content, read(layout.mask.data), flags=flags)


def without_strided_rows(layout: Any) -> Any:
    """Packs a layout whose values are a non-contiguous array of several dimensions.

    Reading such an array may copy it, and packing first drops the rows that are not used.
    """
    leaf = layout
    while leaf.is_list or leaf.is_option or leaf.is_indexed:
        leaf = leaf.content
    is_strided = leaf.is_numpy and leaf.data.ndim > 1 and not leaf.is_contiguous
    return layout.to_packed() if is_strided else layout


def elements_of(layout: Any, depth: int) -> Any:
    """Returns the layout at `depth`, whose entries `Describer.column` makes opaque."""
    while depth > 1:
        layout = layout.to_RegularArray() if layout.is_numpy else layout
        depth, layout = depth - layout.is_list, layout.content
    return layout


def layout_of(tree: _core.Tree, elements: Any = None, by_offsets: int = -1) -> Any:
    """Converts a result tree to a layout.

    `elements` is the content that the index from min_by or max_by points into. If `by_offsets` is
    not negative, only that many outer dimensions use offsets. Deeper lists use starts and stops, as
    Awkward's own reducers return them beneath the reduced axis.
    """
    if type(tree) is not tuple:
        return _contents.NumpyArray(tree)
    kind, length, own, inner = tree
    if kind == Node.RECORDS:
        fields = [layout_of(field) for field in inner.values()]
        return _contents.RecordArray(fields, None if own else list(inner), length)
    if inner is None:
        return _contents.IndexedOptionArray.simplified(_index.Index64(own), elements)
    is_list = kind in (Node.OFFSETS, Node.REGULAR)
    content = layout_of(inner, elements, by_offsets - (is_list and by_offsets > 0))
    if kind == Node.MASKED and own is None:
        return _contents.UnmaskedArray(content)
    if kind == Node.MASKED:
        return _contents.ByteMaskedArray(_index.Index8(own.view("int8")), content, False)
    if kind == Node.INDEXED:
        return _contents.IndexedOptionArray(_index.Index64(own), content)
    if kind == Node.REGULAR:
        return _contents.RegularArray(content, own, length)
    if by_offsets == 0:
        return _contents.ListArray(_index.Index64(own[:-1]), _index.Index64(own[1:]), content)
    return _contents.ListOffsetArray(_index.Index64(own), content)
