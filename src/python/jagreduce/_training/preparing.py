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
from .indexes import gathered, grouped, in_range, offsets_of


class Index(TypedDict, total=False):
    """The keywords that every function takes."""

    offsets: Any
    lengths: Any
    parents: Any
    length: int | None
    ascending: bool
    where: Any
    gather: Any
    check: bool | None


_KEYWORDS = tuple(Index.__annotations__)
_FEW_OFFSETS = 1 << 16  # making so many takes no time beside a sort, even if most lists are empty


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
    """An int, or one of a compiler's symbolic sizes, from either or from an array of one
    integer."""
    if not isinstance(given, fw.array_type):
        is_number = isinstance(given, (np.generic, np.ndarray, float))  # Dynamo traces no union
        return operator.index(given) if is_number else given
    if not fw.is_known(given):
        raise TypeError(f"in compiled code, {name} must be a Python int, not an array")
    return operator.index(given)


def segments_of(fw: Framework, like: Any, count: int, index: Index) -> Segments:
    """`count` is the number of values, unless there is a gather."""
    for keyword in index:
        if keyword not in _KEYWORDS:
            raise TypeError(f"unexpected keyword argument {keyword!r}")
    offsets, lengths, parents = index.get("offsets"), index.get("lengths"), index.get("parents")
    where, gather, waits = index.get("where"), index.get("gather"), index.get("check")
    length, ascending = index.get("length"), index.get("ascending", False)
    if (offsets is None) + (lengths is None) + (parents is None) != 2:
        raise TypeError("give one index: offsets=, lengths=, or parents= with length=")
    if (parents is None) != (length is None) or (ascending and parents is None):
        raise TypeError("parents= needs length=, the number of lists, and no other index takes it")
    if gather is not None:
        gather = _integers(fw, gather, "gather", like)
        count = gather.shape[0]
    if where is not None:
        where = _column(fw, where, "where", like, count)
        if fw.kind_of(where) != "b":
            raise TypeError(f"where must hold bools, not {where.dtype}")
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
    if length < 0:
        raise ValueError(f"length is {length}, which is no number of lists")
    parents = _integers(fw, parents, "parents", like, count)
    # A call that waits anyway can spare itself a sort.
    if not ascending and check == Check.NOW and where is None and fw.is_known(parents):
        with fw.eagerly():
            ascending = bool((parents[1:] >= parents[:-1]).all())
    kind = ASCENDING_PARENTS if ascending else PARENTS
    return Segments(kind, parents, length, count, where, gather, check)


def in_order(fw: Framework, lists: Segments, is_per_value: bool = False) -> tuple[Any, Segments]:
    """The order that brings the values of each list together, or None, and their index then.

    `is_per_value` says that no array of the call has an entry for each list.
    """
    if lists.kind != PARENTS:
        return None, lists
    count = lists.lists
    order, parents = grouped(fw, lists.entries, count, in_range(fw, lists))
    where = None if lists.where is None else lists.where[order]
    gather = None if lists.gather is None else lists.gather[order]
    # What has been sorted here is valid, but the gather is still to be checked.
    check = Check.NEVER if gather is None else lists.check
    if (
        is_per_value and count > _FEW_OFFSETS + 4 * lists.values
    ):  # the extra list is for values in none
        return order, Segments(
            ASCENDING_PARENTS, parents, count + 1, lists.values, where, gather, check
        )
    return order, Segments(
        OFFSETS, offsets_of(fw, parents, count), count, lists.values, where, gather, check
    )


def _beside(fw: Framework, given: Any, name: str, values: Any) -> Any:
    """An input after the first has that one's shape, or one number for each row."""
    array = floats(fw, given, name, values)
    if array.shape[0] == values.shape[0] and array.shape[1:] == values.shape[1:]:
        return array
    if array.shape[0] == values.shape[0] and math.prod(array.shape[1:]) == 1:
        return array.reshape(-1)
    raise ValueError(
        f"{name} has shape {tuple(array.shape)}, but needs {tuple(values.shape)}, "
        "or one number per row"
    )


def call(
    fw: Framework, operation: Operation, own: Signature, given: list[Any], index: Index
) -> Any:
    """`given` are the inputs, and then the parameters per list."""
    values, count = floats(fw, given[0], "values"), len(own.inputs)
    inputs = [values] + [_beside(fw, given[k], own.inputs[k], values) for k in range(1, count)]
    per_list = [floats(fw, given[count + k], name, values) for k, name in enumerate(own.per_list)]
    lists = segments_of(fw, values, values.shape[0], index)
    for k, array in enumerate(per_list):
        if tuple(array.shape) != (needed := (lists.lists, *values.shape[1:])):
            raise ValueError(f"{own.per_list[k]} has shape {tuple(array.shape)}, not {needed}")
    if own.gives_per_value and lists.gather is not None:
        # The gradient kernel reads the results beside the inputs, so both need the same places.
        inputs = [gathered(fw, array, lists) for array in inputs]
        where = lists.gather >= 0 if lists.where is None else lists.where & (lists.gather >= 0)
        lists = Segments(
            lists.kind, lists.entries, lists.lists, lists.values, where, None, lists.check
        )
    order, lists = in_order(fw, lists, own.gives_per_value and not per_list)
    if order is not None and lists.gather is None:
        inputs = [fw.permuted(array, order) for array in inputs]
    result = fw.run(operation, inputs + per_list, lists, values.dtype)
    return fw.restored(result, order) if order is not None and own.gives_per_value else result
