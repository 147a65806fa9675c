"""Flat arrays as sources, with or without an index. Their results are NumPy's arrays."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .. import _core, _reductions
from .._arrays.libraries import library_of
from .._arrays.workspace import ON_HOST
from .._calls.arguments import kind_of
from .._constants import Node
from .sources import Part, Source


def _as_numpy(array: Any, name: str) -> Any:
    """A flat column of any library. One with nulls becomes a masked array."""
    own: type = type(array)
    kind = kind_of(own)
    if kind == "awkward":
        return importlib.import_module("awkward").to_numpy(array)
    if kind == "polars":
        return (
            np.ma.array(
                array.fill_null(strategy="zero").to_numpy(), mask=array.is_null().to_numpy()
            )
            if array.null_count()
            else array.to_numpy()
        )
    if kind == "pandas" and not isinstance(array.dtype, np.dtype) and array.hasnans:
        return np.ma.array(
            array.to_numpy(array.dtype.numpy_dtype, na_value=0), mask=array.isna().to_numpy()
        )
    if kind == "pyarrow" and array.null_count:
        zero = importlib.import_module("pyarrow").scalar(0).cast(array.type)
        return np.ma.array(np.asarray(array.fill_null(zero)), mask=np.asarray(array.is_null()))
    if kind == "array" and library_of(array).gpu_of(array) is not None:
        raise TypeError(f"expressions are computed only on the CPU, but {name} is on the GPU")
    try:
        return np.asanyarray(array)
    except ValueError:
        raise TypeError(f"{name} is ragged; make it an Awkward or Arrow array first") from None


def _column_of(array: Any) -> _core.Column:
    if array.ndim == 2:
        return _core.Column(
            Node.REGULAR, len(array), _column_of(array.reshape(-1)), size=array.shape[1]
        )
    values = ON_HOST.read(np.ma.getdata(array))
    if np.ma.getmask(array) is np.ma.nomask:
        return values
    return _core.Column(
        Node.MASKED,
        len(array),
        values,
        ON_HOST.read(np.ascontiguousarray(array.mask)),
        flags=Node.MARKS_NULLS,
    )


def _integers(array: Any, name: str) -> Any:
    integers = _as_numpy(array, name)
    if (
        np.ma.is_masked(integers)
        or integers.ndim != 1
        or (integers.dtype.kind not in "iu" and integers.size)
    ):
        raise TypeError(f"{name} must be a flat array of integers without nulls")
    return np.ascontiguousarray(
        integers, integers.dtype.newbyteorder("=") if integers.size else "int64"
    )


class Index:
    """Which flat values belong to which list. Lengths and parents are turned into offsets."""

    def __init__(self, given: dict[str, Any]) -> None:
        length = given.pop("length", None)
        if set(given) not in ({"offsets"}, {"lengths"}, {"parents"}, {"starts", "stops"}) or (
            length is None
        ) == ("parents" in given):
            raise TypeError(
                "give one index: offsets, lengths, starts with stops, or parents with length"
            )
        arrays = {name: _integers(own, name) for name, own in given.items()}
        self.stops, self.order, self.values = arrays.get("stops"), None, None
        if (parents := arrays.get("parents")) is not None:
            arrays["lengths"] = _reductions.count(parents, parents=parents, length=length)
            self.values = len(parents)
            if (parents[1:] < parents[:-1]).any():
                self.order = np.argsort(parents, kind="stable")
        if "lengths" in arrays:
            arrays["offsets"] = np.concatenate([[0], arrays["lengths"].cumsum(dtype="int64")])
        self.starts = arrays["offsets" if self.stops is None else "starts"]
        self.lists = len(self.starts) - (self.stops is None)
        if self.lists < 0 or (self.stops is not None and len(self.stops) != self.lists):
            raise ValueError(
                "offsets needs at least one entry, and starts and stops need equally many"
            )

    def lists_of(self, content: _core.Column, count: int) -> _core.Column:
        if self.values not in (None, count):
            raise ValueError(f"parents has length {self.values}, but needs {count}, one per value")
        if self.order is not None:
            content = _core.Column(Node.INDEXED, count, content, ON_HOST.read(self.order))
        kind, stops = (
            (Node.OFFSETS, None)
            if self.stops is None
            else (Node.STARTS_STOPS, ON_HOST.read(self.stops))
        )
        return _core.Column(kind, self.lists, content, ON_HOST.read(self.starts), stops)


class ArraySource(Source):
    def __init__(self, array: Any, index: Index | None = None) -> None:
        self._array, self.index = _as_numpy(array, "the array"), index
        dimensions = self._array.ndim + (index is not None)
        if dimensions not in (1, 2) or self._array.ndim == 0 or self._array.dtype == object:
            raise TypeError(
                "expected a flat array of numbers or one level of lists, not this "
                f"{type(array).__name__} of {self._array.dtype}; None needs an Awkward or Arrow "
                "array"
            )
        self.has_lists, self.length = (
            dimensions == 2,
            len(self._array) if index is None else index.lists,
        )
        self.fields = self._array.dtype.names

    def _values(self, part: str | Part) -> Any:
        return self._array[part] if isinstance(part, str) else self._array

    def type_of(self, part: str | Part) -> str:
        values = self._values(part)
        return (
            "records"
            if values.dtype.names
            else "lists"
            if values.ndim > self._array.ndim
            else str(values.dtype.name)
        )

    def column(self, part: str | Part) -> Any:
        shape = self._array.shape
        if part is Part.LISTS:
            content = _core.Column(Node.OPAQUE, self._array.size)
            if self.index is None:
                return _core.Column(Node.REGULAR, shape[0], content, size=shape[1])
        else:
            content = _column_of(self._values(part))
        return content if self.index is None else self.index.lists_of(content, shape[0])

    def wrapped(self, result: _core.Tree) -> Any:
        """The entries of all lists come end to end, so a list that is missing has none."""
        if type(result) is not tuple:
            return result
        kind, _, nulls, content = result
        return (
            np.ma.array(content, mask=nulls)
            if kind == Node.MASKED and type(content) is not tuple
            else self.wrapped(content)
        )

    def zipped(self, results: dict[str, Any], _anchor: Any, _name: str | None, /) -> Any:
        return results
