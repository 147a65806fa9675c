"""Awkward arrays as sources, in any layout. A virtual array loads only the buffers in use."""

from __future__ import annotations

import functools
from typing import Any

import awkward as ak

from .. import _core
from .._arrays.workspace import Workspace
from .._columns.awkward import Describer, array_on_device_of, layout_of, loaded
from .sources import Part, Source

_TOUCHER = Describer(lambda buffer: buffer.touch_data(), lambda *_, **__: None)


def _beneath_selections(layout: Any) -> Any:
    while layout.is_option or layout.is_indexed:
        layout = layout.content
    return layout


@functools.lru_cache(maxsize=64)
def _name_of(dtype: Any) -> str:
    """The name is cached because NumPy takes microseconds to make it."""
    return str(dtype.name)


def _type_of(layout: Any) -> str:
    layout = _beneath_selections(layout)
    if layout.is_numpy and layout.purelist_depth == 1:
        return _name_of(layout.dtype)
    if layout.is_unknown:
        return "float64"
    if layout.parameter("__array__") in ("string", "bytestring"):
        return "strings"
    return "records" if layout.is_record else "unions" if layout.is_union else "lists"


class AwkwardSource(Source):
    def __init__(self, array: Any) -> None:
        """`array` may also be a dask-awkward array, whose layout is a typetracer."""
        self.is_lazy = hasattr(type(array), "npartitions")
        self.array = array if self.is_lazy or isinstance(array, ak.Array) else ak.Array(array)
        layout = self.array.layout
        backend = layout.backend.name
        if backend not in ("cpu", "cuda", "typetracer"):
            raise TypeError(f"the array is on Awkward's {backend} backend, not cpu or cuda")
        self._is_on_gpu = backend == "cuda"
        self.is_traced = backend == "typetracer"
        self.length = -1 if self.is_traced else layout.length
        outer = _beneath_selections(layout)
        self.has_lists = _type_of(outer) == "lists"
        if self.has_lists:
            outer = _beneath_selections(
                (outer.to_RegularArray() if outer.is_numpy else outer).content
            )
        self._entries = outer
        if outer.is_record:
            self.fields = dict.fromkeys(outer.fields)
            name = outer.parameter("collection_name") or outer.parameter("__record__") or ""
            self.name = "" if name.startswith("Momentum") else name

    def holds_columns(self) -> bool:
        """Returns whether the array should be read as a dict of its fields.

        That applies to a record of lists, and to the union of records that ak.concatenate makes of
        different particle types.
        """
        if self._entries.is_union:
            return bool(self._entries.fields)
        return (
            not self.has_lists
            and bool(self.fields)
            and all(self.type_of(name) == "lists" for name in self.fields or ())
        )

    def type_of(self, part: str | Part) -> str:
        return _type_of(
            self._entries.contents[self._entries.field_to_index(part)]
            if isinstance(part, str)
            else self._entries
        )

    def _described(self, describer: Describer, part: str | Part) -> Any:
        layout = self.array.layout
        if part is Part.LISTS:
            # Null records are part of the variable's lists. Null numbers are read with the values.
            return describer.column(layout, 2, only_counts=self.fields is not None)
        return describer.column(layout, field=part if isinstance(part, str) else None)

    def on_gpu(self) -> Any:
        return array_on_device_of(self.array.layout) if self._is_on_gpu else None

    def column(self, part: str | Part, space: Workspace, /) -> Any:
        return self._described(Describer(lambda buffer: space.read(loaded(buffer))), part)

    def touch(self, part: str | Part) -> None:
        """Tells a typetracer which buffers the part needs."""
        self._described(_TOUCHER, part)

    def wrapped(self, result: _core.Tree) -> Any:
        return ak.Array(layout_of(result), behavior=self.array.behavior)

    def zipped(self, results: dict[str, Any], anchor: Any, name: str | None, /) -> Any:
        fields = {field: own.layout for field, own in results.items()}
        return ak.Array(
            _with_records(anchor.layout, fields), behavior=self.array.behavior, with_name=name
        )


def _with_records(anchor: Any, fields: dict[str, Any]) -> Any:
    """Joins results with the same lists as records, which are null where the anchor is."""
    if anchor.is_numpy:
        return ak.contents.RecordArray(list(fields.values()), list(fields), anchor.length)
    if anchor.is_list:
        fields = {name: _beneath_selections(own).content for name, own in fields.items()}
    return anchor.copy(content=_with_records(anchor.content, fields))
