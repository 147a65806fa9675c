"""The columns of PyArrow, Polars and pandas as sources. The library reads them through Arrow."""

from __future__ import annotations

import importlib
from typing import Any

from .._arrays.workspace import Workspace
from .._calls.on_frames import ExportedArray
from .._columns import pandas
from .sources import Part, Source

_NUMPY_NAMES = {
    "boolean": "bool",
    "halffloat": "float16",
    "float": "float32",
    "double": "float64",
    "null": "float64",
}


def _stored(kind: Any) -> Any:
    """An extension type, such as those of ak.to_arrow, is read as the type that it is stored as."""
    return getattr(kind, "storage_type", kind)


def _inner_type(kind: Any) -> Any:
    """The type of the elements of a list type of PyArrow or Polars, and otherwise None."""
    kind = _stored(kind)
    return kind.value_type if hasattr(kind, "value_field") else getattr(kind, "inner", None)


def _fields_of(kind: Any) -> dict[str, Any] | None:
    if (fields := getattr(_stored(kind), "fields", None)) is None:
        return None
    return {field.name: field.type if hasattr(field, "type") else field.dtype for field in fields}


def type_name(kind: Any) -> str:
    kind = _stored(kind)
    if _inner_type(kind) is not None:
        return "lists"
    if hasattr(kind, "value_type"):  # It is encoded with a dictionary or in runs.
        return type_name(kind.value_type)
    return (
        "records"
        if _fields_of(kind) is not None
        else _NUMPY_NAMES.get(name := str(kind).lower(), name)
    )


class ArrowSource(Source):
    takes_arrow = True

    def __init__(self, column: Any, kind: str) -> None:
        self._kind, self._given = kind, column
        self._library = importlib.import_module("polars" if kind == "polars" else "pyarrow")
        if kind == "pandas":
            column = pandas.to_arrow(column)
        elif kind == "pyarrow" and not isinstance(
            column, (self._library.Array, self._library.ChunkedArray)
        ):
            column = (
                self._library.chunked_array(column)
                if hasattr(column, "__arrow_c_stream__")
                else self._library.array(column)
            )
        self._column, self.length = column, len(column)
        outer = column.dtype if kind == "polars" else column.type
        self.has_lists = (inner := _inner_type(outer)) is not None
        self._entries = inner if self.has_lists else outer
        self.fields = self._fields = _fields_of(self._entries)
        self.name = name if isinstance(name := getattr(self._given, "name", ""), str) else ""

    def type_of(self, part: str | Part) -> str:
        return type_name(
            self._fields[part] if self._fields and isinstance(part, str) else self._entries
        )

    def column(self, part: str | Part, _space: Workspace, /) -> Any:
        if not isinstance(part, str):
            return self._column
        if self.has_lists:
            return None
        if self._kind == "polars":
            return self._column.struct.field(part)
        records = self._column.cast(_stored(self._column.type))
        return importlib.import_module("pyarrow.compute").struct_field(records, [part])

    def wrapped(self, result: Any) -> Any:
        exported = ExportedArray(result)
        return self._like_given(
            self._library.Series(exported)
            if self._kind == "polars"
            else self._library.array(exported)
        )

    def _like_given(self, array: Any) -> Any:
        if self._kind == "pandas":
            return pandas.from_arrow(self._given, array, [self._given])
        is_chunked = self._kind == "pyarrow" and isinstance(
            self._column, self._library.ChunkedArray
        )
        return self._library.chunked_array([array]) if is_chunked else array

    def zipped(self, results: dict[str, Any], anchor: Any, _name: str | None, /) -> Any:
        pa = importlib.import_module("pyarrow")

        def plain(column: Any) -> Any:
            column = pandas.to_arrow(column) if self._kind == "pandas" else column
            return pa.chunked_array(
                column if hasattr(column, "__arrow_c_stream__") else [column]
            ).combine_chunks()

        lists, fields = plain(anchor), {name: plain(own) for name, own in results.items()}
        has_lists = _inner_type(lists.type) is not None
        records = pa.StructArray.from_arrays(
            [own.values if has_lists else own for own in fields.values()],
            list(fields),
            mask=(lists.values if has_lists else lists).is_null(),
        )
        if has_lists:
            records = pa.LargeListArray.from_arrays(lists.offsets, records, mask=lists.is_null())
        return self._like_given(
            self._library.Series(records) if self._kind == "polars" else records
        )
