"""From a public function's arguments to one call of the operator.

torch.compile traces this code, so it asks the library nothing and reads no array's contents.
"""

from __future__ import annotations

import math
import operator
from typing import Any, TypedDict

import numpy as np

from .._constants import ASCENDING_PARENTS, LENGTHS, OFFSETS, PARENTS, Check
from .calls import Framework, Operation, Segments, Signature
from .indexes import run_sorted, ungathered


class Index(TypedDict, total=False):
    """The keywords that every function takes."""

    offsets: Any
    lengths: Any
    parents: Any
    length: int | None
    ascending: bool
    index: Prepared | None
    where: Any
    gather: Any
    dim: int
    check: bool | None


class Prepared:
    """An index that `prepare` has checked and sorted. It refers to the arrays that it was made of,
    so do not change those while it is in use."""

    def __init__(self, segments: Segments) -> None:
        self.segments = segments

    @property
    def without_gather(self) -> Prepared:
        """The same lists, for values that have an entry for each entry of the gather."""
        lists = self.segments.without_gather()
        return Prepared(lists if lists.order is None else lists.replaced(check=Check.NEVER))

    def __repr__(self) -> str:
        lists = self.segments
        gather = "" if lists.gather is None else ", with a gather"
        return f"<prepared index of {lists.lists} lists{gather}>"


_KEYWORDS = tuple(Index.__annotations__)
_INTEGER_RESULTS = ("argmin", "argmax", "count")


def floats(fw: Framework, given: Any, name: str, like: Any = None) -> Any:
    array = fw.as_array(given, name, like)
    if fw.kind_of(array) != "f" or array.dtype.itemsize < 2:
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, not {array.dtype}")
    if array.ndim == 0:
        raise ValueError(f"{name} must have one dimension or more, not 0")
    return array


def _column(fw: Framework, given: Any, name: str, like: Any, count: int | None = None) -> Any:
    array = fw.as_array(given, name, like)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    if count is not None and array.shape[0] != count:
        raise ValueError(f"{name} has length {array.shape[0]}, but needs {count}, one per value")
    return array


def _integers(fw: Framework, given: Any, name: str, like: Any, count: int | None = None) -> Any:
    array = _column(fw, given, name, like, count)
    kind = fw.kind_of(array)
    if kind == "i" and array.dtype.itemsize >= 4:
        return array
    if (kind in "iu" and array.dtype.itemsize < 4) or array.shape[0] == 0:
        return fw.cast(array, fw.xp.int32)
    raise TypeError(f"{name} must be int32 or int64, not {array.dtype}")


def count_of(fw: Framework, given: Any, name: str) -> Any:
    """Converts a size, or an array of one integer, to an int or a compiler's symbolic size."""
    if isinstance(given, fw.array_type):
        given = fw.size_of(given, name)
    elif isinstance(given, (np.generic, np.ndarray, float)):  # Dynamo cannot trace `A | B` here.
        given = operator.index(given)  # type: ignore[arg-type]
    fw.require_size(given, name)
    return given


def _mask(fw: Framework, given: Any, like: Any, count: int | None) -> Any:
    where = _column(fw, given, "where", like, count)
    if fw.kind_of(where) != "b":
        raise TypeError(f"where must hold bools, not {where.dtype}")
    return where


def _of_prepared(fw: Framework, like: Any, count: Any, index: Index) -> Segments:
    given = index["index"]
    if not isinstance(given, Prepared) or not isinstance(given.segments.entries, fw.array_type):
        raise TypeError(
            f"index must come from jagreduce.{fw.name}.prepare, and this {type(given).__name__} "
            "does not; pass the number of each value's list as parents="
        )
    for name in ("offsets", "lengths", "parents", "length"):
        if index.get(name) is not None:
            raise TypeError(f"index= has the lists, so the call takes no {name}=")
    lists = given.segments
    fw.as_array(lists.entries, "index", like)  # It refuses an index on another device.
    if index.get("gather") is not None:
        if lists.gather is not None:
            raise TypeError("index= has a gather already")
        gather = _integers(fw, index["gather"], "gather", like, lists.values)
        lists = lists.replaced(gather=gather, values=gather.shape[0], check=Check.LATER)
    elif lists.values is None:
        lists = lists.replaced(values=count)
    elif lists.gather is None and count is not None and count != lists.values:
        raise ValueError(
            f"values has length {count}, but the index was prepared for {lists.values}"
        )
    if index.get("where") is not None:
        where = _mask(fw, index["where"], like, lists.values)
        count = where.shape[0]
        lists = lists.replaced(
            where=where if lists.where is None else lists.where & where, values=count
        )
    if (waits := index.get("check")) is not None:
        lists = lists.replaced(check=Check.NOW if waits else Check.NEVER)
    return lists


def segments_of(fw: Framework, like: Any, count: Any, index: Index) -> Segments:
    """Checks the index keywords, and returns them as Segments.

    `count` is the number of values, and a gather's length overrides it. If it is None, and no array
    of the index gives it, the result's `values` is None too.
    """
    for keyword in index:
        if keyword not in _KEYWORDS:
            raise TypeError(f"unexpected keyword argument {keyword!r}")
    if index.get("index") is not None:
        return _of_prepared(fw, like, count, index)
    offsets, lengths, parents = index.get("offsets"), index.get("lengths"), index.get("parents")
    where, gather, waits = index.get("where"), index.get("gather"), index.get("check")
    length, ascending = index.get("length"), index.get("ascending", False)
    if (offsets is None) + (lengths is None) + (parents is None) != 2:
        raise TypeError("give one index: offsets=, lengths=, parents= with length=, or index=")
    if (parents is None) != (length is None) or (ascending and parents is None):
        raise TypeError("parents= needs length=, the number of lists, and no other index takes it")
    if gather is not None:
        gather = _integers(fw, gather, "gather", like)
        count = gather.shape[0]
    if where is not None:
        where = _mask(fw, where, like, count)
        count = where.shape[0]
    if waits is None:
        check = Check.NOW if fw.may_wait(like) else Check.LATER
    else:
        check = Check.NOW if waits else Check.NEVER
    if lengths is not None:
        lengths = _integers(fw, lengths, "lengths", like)
        return Segments(LENGTHS, lengths, lengths.shape[0], count, where, gather, check)
    if length is None:
        offsets = _integers(fw, offsets, "offsets", like)
        if offsets.shape[0] == 0:
            raise ValueError("offsets is empty, but even zero lists need one offset")
        return Segments(OFFSETS, offsets, offsets.shape[0] - 1, count, where, gather, check)
    length = count_of(fw, length, "length")
    parents = _integers(fw, parents, "parents", like, count)
    kind = ASCENDING_PARENTS if ascending else PARENTS
    return Segments(kind, parents, length, parents.shape[0], where, gather, check)


def along_first(fw: Framework, array: Any, dim: int) -> Any:
    if not isinstance(dim, int) or not -array.ndim <= dim < array.ndim:
        raise ValueError(f"dim is {dim!r}, but the values have {array.ndim} dimensions")
    return array if dim in (0, -array.ndim) else fw.moved(array, dim, 0)


def _beside(name: str, array: Any, values: Any) -> Any:
    """Checks that a further input has the shape of `values`, or one number for each row."""
    if array.shape[0] == values.shape[0] and array.shape[1:] == values.shape[1:]:
        return array
    if array.shape[0] == values.shape[0] and math.prod(array.shape[1:]) == 1:
        return array.reshape(-1)
    raise ValueError(
        f"{name} has shape {tuple(array.shape)}, but needs {tuple(values.shape)}, "
        "or one number per row"
    )


def _per_sample(fw: Framework, weights: Any, values: Any, count: int) -> Any:
    """Checks per_sample_weights, and gives them a shape that the kernel takes.

    Their rows must match the values' rows, except for trailing sizes of 1: for rows of shape (4,
    8), that allows (4, 8) and (4, 1). Any other shape that broadcasts, such as (1, 8), is expanded.
    """
    own, row = tuple(weights.shape[1:]), tuple(values.shape[1:])
    if weights.shape[0] == count and math.prod(own) == 1:
        return weights.reshape(count)
    if (
        weights.shape[0] != count
        or len(own) != len(row)
        or any(own[k] != 1 and own[k] != row[k] for k in range(len(row)))
    ):
        raise ValueError(
            f"per_sample_weights has shape {tuple(weights.shape)}, but needs ({count},), or "
            f"{(count, *row)} with any sizes of the row replaced by 1"
        )
    matching = max(k + 1 for k in range(len(own)) if own[k] != 1)
    if own[:matching] == row[:matching]:
        return weights
    return fw.xp.broadcast_to(weights, (count, *row[:matching], *own[matching:]))


def call(
    fw: Framework, operation: Operation, own: Signature, given: list[Any], index: Index
) -> Any:
    """Checks the arguments and runs the operation.

    `given` has the inputs, followed by the per-list parameters.
    """
    dim, names = index.get("dim", 0), ("values", *own.inputs[1:], *own.per_list)
    values = along_first(fw, floats(fw, given[0], "values"), dim)
    lists = segments_of(fw, values, values.shape[0], index)
    arrays = [values]
    for k in range(1, len(names)):
        array = floats(
            fw, given[k], "per_sample_weights" if operation.is_per_sample else names[k], values
        )
        array = along_first(fw, array, dim) if array.ndim == values.ndim else array
        if operation.is_per_sample:
            array = _per_sample(fw, array, values, lists.values)
        elif k < len(own.inputs):
            array = _beside(names[k], array, values)
        elif tuple(array.shape) != (needed := (lists.lists, *values.shape[1:])):
            raise ValueError(f"{names[k]} has shape {tuple(array.shape)}, not {needed}")
        arrays.append(array)
    if own.gives_per_value:
        # The gradient kernel reads inputs and results at the same positions, so apply any gather
        # first.
        inputs, lists = ungathered(fw, arrays[: len(own.inputs)], lists)
        result = fw.run(operation, inputs + arrays[len(own.inputs) :], lists, values.dtype)
    elif not operation.table and operation.name in _INTEGER_RESULTS:
        result = run_sorted(fw, operation, [fw.detached(values)], lists, fw.integers())
    else:
        result = run_sorted(fw, operation, arrays, lists, values.dtype)
    return result if dim in (0, -result.ndim) else fw.moved(result, 0, dim)
