"""Whole calls of ak.top_k, ak.top_k_values and ak.top_k_indices, along the last axis.

Awkward's rules differ from those of our own top_k. NaN is the largest number, -0.0 is less than
0.0, a list shorter than k gives all its entries, and a None is kept where the selection reaches it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from awkward._layout import HighLevelContext
from awkward.operations.ak_top_k import TopKResult

import awkward as ak
from awkward import _namedaxis

from ._awkward_layout import under
from ._awkward_reducers import checked_axis, standing_in, understood
from ._descent import Descent, index_of_present, offsets_of
from ._errors import Declined
from ._flat import reduce_splits
from ._kernels import BUILT_IN
from ._levels import Level, Mask
from ._request import Lists, Options, Request

# Our kernel makes room for k results of every list. Where that is this many times the lists and
# values, Awkward's own code needs less memory, and it still sorts by jagreduce.
_MOST_PADDING = 4


def _flipped(bits: Any) -> Any:
    """Turns the bits of floats into integers that have the floats' order, and back."""
    flips = bits >> (8 * bits.itemsize - 1)
    flips &= np.iinfo(bits.dtype).max
    flips ^= bits
    return flips


def _keys_of(values: Any, xp: Any) -> Any:
    """Integers in the order that Awkward gives to these values. All NaNs become the same one."""
    if values.dtype.kind != "f":
        return values
    keys = _flipped(values.view(f"i{values.itemsize}"))
    xp.copyto(keys, np.array(np.nan, values.dtype).view(keys.dtype).item(), where=xp.isnan(values))
    return keys


def _has_parameters(layout: Any) -> bool:
    return bool(layout._parameters) or (not layout.is_numpy and _has_parameters(layout.content))


@standing_in
def top_k(
    threads: int,
    array: Any,
    k: Any,
    axis: Any,
    mode: Any,
    highlevel: bool,
    behavior: Any,
    attrs: Any,
    output: str,
) -> Any:
    """Stands for the `_impl` of Awkward's three modules. `output` says which one has called."""
    if type(k) is not int or not 0 < k < 1 << 62 or mode not in ("largest", "smallest"):
        raise Declined("k is not a positive int, or the mode is unknown")
    with HighLevelContext(behavior=behavior, attrs=attrs) as context:
        layout = context.unwrap(array, allow_record=False, primitive_policy="error")
    column = understood(layout)
    leaf, xp = column.leaf, column.xp
    if leaf.meaning or leaf.values.dtype.kind == "c" or _has_parameters(layout):
        raise Declined("the values are not plain real numbers")
    axis = _namedaxis._named_axis_to_positional_axis(_namedaxis._get_named_axis(context), axis)
    if checked_axis(axis, column.depth) != column.depth - 1:
        raise Declined("the axis is not the last")
    options = [level for level in (*column.dimensions, leaf) if level.is_option]
    if any(level.is_plain for level in options):
        raise Declined("Awkward has its own rules for the type of an UnmaskedArray")

    descent = Descent({"x": column})
    *outer, lists = [descent.descend() for _ in range(column.depth)]
    values, present = leaf.read(descent.parts[0])
    if lists.stored * k > _MOST_PADDING * (lists.stored + len(values)):
        raise Declined("k is much more than most lists have")
    offsets, keys = lists.own_offsets(xp), _keys_of(values, xp)
    asked = Options(threads=threads, method="top_k", returns={"return_values": output != "indices"})
    numbers = {"k": k, "largest": mode == "largest"}
    request = Request(BUILT_IN, "top_k", {}, numbers, {}, Lists(offsets, where=present), asked)
    padded = reduce_splits(request, {"x": (keys, None)}, {}).outputs
    counts = xp.diff(offsets).clip(max=k)
    kept = xp.flatnonzero(xp.arange(k) < counts[:, None])
    positions, *best = (own.reshape(-1).take(kept) for own in padded)

    lists.size = None if lists.size is None else min(lists.size, k)
    lists.offsets = offsets_of(counts, xp)
    nulls = Level(stored=len(kept), index=index_of_present(positions >= 0, xp) if options else None)

    def wrapped(numbers: Any, is_option: bool) -> Any:
        levels: list[Level] = [*outer, lists, *[nulls] * is_option]
        if numbers is positions and is_option:
            levels[-1] = Level(stored=len(kept), mask=Mask(positions >= 0))
        layout = under(levels[1:], ak.contents.NumpyArray(numbers), xp)
        return context.wrap(layout, highlevel=highlevel)

    indices = None if output == "values" else wrapped(positions, bool(options))
    if output == "indices":
        return indices
    is_float = values.dtype.kind == "f"
    chosen = wrapped(_flipped(best[0]).view(values.dtype) if is_float else best[0], leaf.is_option)
    return chosen if output == "values" else TopKResult(chosen, indices)
