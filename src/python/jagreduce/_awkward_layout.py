"""From Awkward's layouts to columns, and from results back to layouts, on either backend."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

import awkward as ak

from ._descent import index_of_present
from ._levels import Column, Dimension, Fields, Leaf, Level, Mask, Meaning, both, root_of
from ._nested import Result

_contents = ak.contents
_MEANINGS = {"M": "timestamp", "m": "duration"}


class PlaceholderError(TypeError):
    """A buffer has only a shape, because its column was not read."""


def _buffer(array: Any) -> Any:
    """Loads a virtual array."""
    if type(array) is not np.ndarray:
        array = array.materialize() if hasattr(array, "materialize") else array
        if not hasattr(array, "flags"):
            raise PlaceholderError("a buffer of the array is a placeholder, which holds no data")
    return array


def _selection(layout: Any) -> dict[str, Any]:
    """The keywords of a Level, for a layout that chooses among the entries of its content."""
    chosen = {"is_option": layout.is_option, "stored": layout.length}
    if layout.is_indexed:
        return {**chosen, "index": _buffer(layout.index.data), "stored": layout.content.length}
    if isinstance(layout, _contents.UnmaskedArray):
        return chosen
    is_bitmap = isinstance(layout, _contents.BitMaskedArray)
    mask = Mask(_buffer(layout.mask.data), layout.valid_when, 0 if is_bitmap else None)
    mask.is_reversed = is_bitmap and not layout.lsb_order
    return {**chosen, "mask": mask}


def _dimension(lists: Any, chosen: dict[str, Any]) -> Dimension:
    if lists.is_regular:
        return Dimension(size=lists.size, **chosen)
    if isinstance(lists, _contents.ListOffsetArray):
        return Dimension(offsets=_buffer(lists.offsets.data), **chosen)
    starts = _buffer(lists.starts.data)
    return Dimension(starts=starts, stops=_buffer(lists.stops.data)[: len(starts)], **chosen)


def _is_list(layout: Any) -> bool:
    return layout.is_list and layout.parameter("__array__") not in ("string", "bytestring")


def _namespace(layout: Any) -> Any:
    if (backend := layout.backend.name) not in ("cpu", "cuda"):
        raise TypeError(f"the array is on Awkward's {backend} backend, not cpu or cuda")
    return np if backend == "cpu" else importlib.import_module("cupy")


def _has_strided_rows(layout: Any) -> bool:
    while layout.is_list or layout.is_option or layout.is_indexed:
        layout = layout.content
    return layout.is_numpy and bool(layout.inner_shape) and not layout.is_contiguous


def _opened(layout: Any, depth: int = -1) -> tuple[list[Dimension], dict[str, Any], Any]:
    """The dimensions, up to `depth` of them, and the selection and content of what they hold."""
    if _has_strided_rows(
        layout
    ):  # reading those as lists copies them, so first drop what is not used
        layout = layout.to_packed()
    dimensions = [root_of(layout.length)]
    while len(dimensions) != depth:
        if layout.is_option or layout.is_indexed:
            chosen, layout = _selection(layout), layout.content
        else:
            chosen = {"stored": layout.length}
        if layout.is_numpy and layout.inner_shape:
            layout = layout.to_RegularArray()
        if not _is_list(layout):
            return dimensions, chosen, layout
        dimensions.append(_dimension(layout, chosen))
        layout = layout.content
    return dimensions, {"stored": layout.length}, layout


def column_of(layout: Any, *, reads_values: bool = True) -> Column:
    """Without `reads_values`, the values are not loaded, and arbitrary bytes stand for them."""
    xp = _namespace(layout)
    dimensions, chosen, content = _opened(layout)
    if content.is_unknown:
        return Column(dimensions, Leaf(values=xp.zeros(0), **chosen), xp)
    if not content.is_numpy:
        raise TypeError(f"expected lists of numbers, not {layout.form.type}")
    if not reads_values and content.dtype.kind not in _MEANINGS:  # a NaT is not counted
        return Column(dimensions, Leaf(values=xp.empty(content.length, "uint8"), **chosen), xp)
    values, meaning = _buffer(content.data)[: chosen["stored"]], None
    if values.dtype.kind in _MEANINGS:
        values, meaning = values.view("int64"), Meaning(_MEANINGS[values.dtype.kind], values.dtype)
    return Column(dimensions, Leaf(values=values, meaning=meaning, **chosen), xp)


def tree_of(layout: Any, *, reads_values: bool = True) -> Column | Fields:
    if layout.is_union or not layout.fields:
        return column_of(layout, reads_values=reads_values)
    fields = {name: tree_of(layout[name], reads_values=reads_values) for name in layout.fields}
    return Fields(layout.purelist_depth, fields, layout.is_tuple)


def items_of(layout: Any, depth: int) -> tuple[Column, Any]:
    """The first `depth` dimensions over a leaf that is never read, and the layout in them."""
    xp = _namespace(layout)
    dimensions, chosen, content = _opened(layout, depth)
    return Column(dimensions, Leaf(values=xp.empty(0), **chosen), xp), content


def flat_column(array: Any, name: str) -> tuple[Any, Any]:
    array = ak.Array(array)
    leaf = column_of(array.layout).leaf if array.ndim == 1 and not array.fields else None
    if leaf is None or leaf.meaning is not None:
        raise TypeError(f"{name} must be a flat array of numbers, not {array.type}")
    return leaf.read(slice(0, leaf.length))


def _with_nulls(content: Any, level: Level, xp: Any, as_awkward_does: bool) -> Any:
    index = level.index
    if level.mask is not None and as_awkward_does:
        index = index_of_present(level.mask.data, xp)
    elif level.mask is not None:
        mask = ak.index.Index8(level.mask.data.view("int8"))
        return _contents.ByteMaskedArray.simplified(mask, content, valid_when=True)
    if index is not None:
        return _contents.IndexedOptionArray.simplified(ak.index.Index64(index), content)
    is_kept = level.is_option and not as_awkward_does
    return _contents.UnmaskedArray.simplified(content) if is_kept else content


def under(levels: list[Level], content: Any, xp: Any, *, as_awkward_does: bool = False) -> Any:
    """`as_awkward_does` gives the very classes that Awkward's reducers would."""

    def index(entries: Any) -> Any:
        return ak.index.Index64(entries.astype("int64", copy=False))

    for level in reversed(levels):
        if isinstance(level, Dimension):
            if level.size is not None:
                content = _contents.RegularArray(content, level.size, level.stored)
            elif level.is_contiguous:
                content = _contents.ListOffsetArray(index(level.offsets), content)
            else:
                content = _contents.ListArray(index(level.starts), index(level.stops), content)
        content = _with_nulls(content, level, xp, as_awkward_does)
    return content


def layout_of(
    levels: list[Level], values: Any, result: Result, *, as_awkward_does: bool = False
) -> Any:
    """One output of a result, under some of its levels."""
    content, is_null = _contents.NumpyArray(values), result.is_null
    if is_null is not None and levels and type(levels[-1]) is Level and levels[-1].mask:
        present = both(levels[-1].mask.data, ~is_null)
        levels = [*levels[:-1], Level(stored=len(present), mask=Mask(present), is_option=True)]
    elif is_null is not None:
        content = _contents.ByteMaskedArray(ak.index.Index8(is_null.view("int8")), content, False)
    return under(levels, content, result.xp, as_awkward_does=as_awkward_does)
