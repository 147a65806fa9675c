"""Flat arrays as sources, with or without an index.

On the CPU, inputs and results are NumPy arrays. On a GPU they stay in their own library.
"""

from __future__ import annotations

import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _reductions
from .._arrays.libraries import library_of
from .._arrays.workspace import Workspace
from .._calls.arguments import kind_of
from .._constants import Node
from .sources import Part, Source


class Masked(NamedTuple):
    """Holds a GPU result and its nulls, because GPU array libraries have no masked arrays."""

    data: Any
    mask: Any  # This is true where the result is missing.


def _is_on_gpu(array: Any) -> bool:
    return library_of(array).gpu_of(array) is not None


def _dtype_name(array: Any) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")


def _as_array(array: Any, name: str) -> Any:
    """Converts a flat column of any library to a NumPy array, unless it is on a GPU.

    A column with nulls becomes a masked array.
    """
    own: type = type(array)
    kind = kind_of(own)
    if kind == "awkward" and array.layout.backend.name == "cuda":
        return importlib.import_module("awkward").to_cupy(array)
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
    if kind == "array" and _is_on_gpu(array):
        return array
    try:
        return np.asanyarray(array)
    except ValueError:
        raise TypeError(f"{name} is ragged; make it an Awkward or Arrow array first") from None


def _column_of(array: Any, space: Workspace) -> _core.Column:
    if array.ndim == 2:
        content = _column_of(array.reshape(-1), space)
        return _core.Column(Node.REGULAR, len(array), content, size=array.shape[1])
    if not isinstance(array, np.ma.MaskedArray):
        return space.read(array, "a column")
    values = space.read(array.data, "a column")
    if array.mask is np.ma.nomask:
        return values
    mask = space.read(np.ascontiguousarray(array.mask))
    return _core.Column(Node.MASKED, len(array), values, mask, flags=Node.MARKS_NULLS)


def _integers(array: Any, name: str) -> Any:
    integers = _as_array(array, name)
    is_flat = integers.ndim == 1 and not np.ma.is_masked(integers)
    if not is_flat or ("int" not in _dtype_name(integers) and len(integers)):
        raise TypeError(f"{name} must be a flat array of integers without nulls")
    if _is_on_gpu(integers):
        return integers
    return np.ascontiguousarray(
        integers, integers.dtype.newbyteorder("=") if len(integers) else "int64"
    )


def _contiguous(array: Any, space: Workspace, name: str) -> _core.Column:
    column = space.read(array, name)
    return (
        column
        if column.is_contiguous
        else space.read(library_of(array).make_readable(array, name), name)
    )


class Index:
    """Which flat values belong to which list. Lengths and parents become starts and sizes."""

    def __init__(self, given: dict[str, Any]) -> None:
        length = given.pop("length", None)
        if set(given) not in ({"offsets"}, {"lengths"}, {"parents"}, {"starts", "stops"}) or (
            length is None
        ) == ("parents" in given):
            raise TypeError(
                "give one index: offsets, lengths, starts with stops, or parents with length"
            )
        arrays = {name: _integers(own, name) for name, own in given.items()}
        self.order = self.values = None
        if (parents := arrays.get("parents")) is not None:
            arrays["lengths"] = _reductions.count(parents, parents=parents, length=length)
            self.values = len(parents)
            if (parents[1:] < parents[:-1]).any():
                self.order = _reductions.argsort(parents, axis=None)
        if (lengths := arrays.get("lengths")) is not None:
            starts = _reductions.cumsum(lengths, axis=None, exclusive=True)
            self._kind, self._bounds = Node.STARTS_SIZES, {"starts": starts, "lengths": lengths}
        else:
            self._kind = Node.OFFSETS if "offsets" in arrays else Node.STARTS_STOPS
            self._bounds = arrays
        first, *others = self._bounds.values()
        self.lists = len(first) - (self._kind == Node.OFFSETS)
        if self.lists < 0 or any(len(own) != self.lists for own in others):
            raise ValueError(
                "offsets needs at least one entry, and starts and stops need equally many"
            )

    def lists_of(self, content: _core.Column, count: int, space: Workspace) -> _core.Column:
        if self.values not in (None, count):
            raise ValueError(f"parents has length {self.values}, but needs {count}, one per value")
        if self.order is not None:
            content = _core.Column(Node.INDEXED, count, content, space.read(self.order, "parents"))
        first, *second = (_contiguous(own, space, name) for name, own in self._bounds.items())
        return _core.Column(self._kind, self.lists, content, first, next(iter(second), None))


class ArraySource(Source):
    def __init__(self, array: Any, index: Index | None = None) -> None:
        self._array, self.index = _as_array(array, "the array"), index
        dimensions = self._array.ndim + (index is not None)
        if (
            dimensions not in (1, 2)
            or self._array.ndim == 0
            or _dtype_name(self._array) == "object"
        ):
            raise TypeError(
                "expected a flat array of numbers or one level of lists, not this "
                f"{type(array).__name__} of {self._array.dtype}; None needs an Awkward or Arrow "
                "array"
            )
        self.has_lists, self.length = (
            dimensions == 2,
            len(self._array) if index is None else index.lists,
        )
        self.fields = getattr(self._array.dtype, "names", None)

    def _values(self, part: str | Part) -> Any:
        return self._array[part] if isinstance(part, str) else self._array

    def type_of(self, part: str | Part) -> str:
        values = self._values(part)
        if getattr(values.dtype, "names", None):
            return "records"
        return "lists" if values.ndim > self._array.ndim else _dtype_name(values)

    def on_gpu(self) -> Any:
        return self._array if _is_on_gpu(self._array) else None

    def column(self, part: str | Part, space: Workspace, /) -> Any:
        shape = self._array.shape
        if part is Part.LISTS:
            content = _core.Column(Node.OPAQUE, math.prod(shape))
            if self.index is None:
                return _core.Column(Node.REGULAR, shape[0], content, size=shape[1])
        else:
            content = _column_of(self._values(part), space)
        return content if self.index is None else self.index.lists_of(content, shape[0], space)

    def wrapped(self, result: _core.Tree) -> Any:
        """Converts a result to a flat array. Lists are concatenated, and a null one is skipped."""
        if type(result) is not tuple:
            return library_of(self._array).finish(result, [self._array])
        kind, _, nulls, content = result
        if kind != Node.MASKED or type(content) is tuple:
            return self.wrapped(content)
        if isinstance(content, np.ndarray):
            return np.ma.array(content, mask=nulls)
        return Masked(self.wrapped(content), self.wrapped(nulls))

    def zipped(self, results: dict[str, Any], _anchor: Any, _name: str | None, /) -> Any:
        return results
