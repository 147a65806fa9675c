"""The commonest call on a chunked column, with the loop over its chunks in C++.

That is one column of lists of plain numbers, reduced within its lists. Describing a chunk in Python
takes longer than reducing a thousand short lists.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from . import _arrow, _core
from ._flat import reduce_splits
from ._levels import Level, Mask, root_of
from ._nested import Result
from ._request import Lists, Request


def _dtype_of_values(kind: _core.ArrowType) -> str | None:
    if kind.format not in ("+l", "+L") or kind.extension:
        return None
    (values,) = kind.children
    return None if values.extension or _arrow.meaning_of(values) else _arrow.plain_dtype_of(values)


def reduce_plain_chunks(request: Request) -> Result | None:
    """None for any other call. The column must be one that can be read twice."""
    lists = request.lists
    is_within = type(lists.axis) is int and lists.axis in (-1, 1) and lists.keepdims is False
    if not is_within or len(request.inputs) > 1 or request.per_list or lists.where is not None:
        return None
    if request.options.method != "reduce":
        return None
    ((name, column),) = request.inputs.items()
    kind, stream = _arrow.opened(column)
    if (dtype := _dtype_of_values(kind)) is None:
        return None
    chunks = _core.ArrowChunks(list(stream))
    if not chunks.is_aligned:
        return None
    own = Lists(offsets=np.zeros(1, _arrow.OFFSET_DTYPES[kind.format]), chunks=chunks)
    inputs = {name: (np.zeros(0, dtype), None)}
    reduced = reduce_splits(replace(request, lists=own), inputs, {}, wants_nulls=True)
    levels: list[Level] = [root_of(chunks.lists)]
    if chunks.has_null_lists:
        is_list = np.empty(chunks.lists, bool)
        chunks.mark_lists(is_list.view("uint8"))
        levels.append(Level(stored=chunks.lists, mask=Mask(is_list), is_option=True))
    return Result(levels, reduced.outputs, reduced.is_null)
