"""Whole calls of ak.top_k, ak.top_k_values and ak.top_k_indices, along the last axis.

Awkward's rules differ from those of our own top_k. NaN is the largest number, -0.0 is less than
0.0, a list shorter than k gives all its entries, and a None is kept where the selection reaches it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from awkward.operations.ak_top_k import TopKResult

import awkward as ak

from .. import _core
from .._columns.awkward import layout_of
from .._errors import Declined
from .operation import ReducerOptions, Reduction, declines_unknown_arguments, values_of
from .orders import index_of_present

# Our kernel allocates k results for every list. If that total exceeds this many times the number of
# lists plus values, the call is declined. Awkward's own code then needs less memory, and its sort
# still runs on jagreduce.
_MOST_PADDING = 4


def _flipped(bits: Any) -> Any:
    """Maps the bits of floats to integers that sort in the same order. It is its own inverse."""
    flips = bits >> (8 * bits.itemsize - 1)
    flips &= np.iinfo(bits.dtype).max
    flips ^= bits
    return flips


def _keys_of(floats: Any) -> Any:
    """Returns integer keys that sort as Awkward sorts these floats. All NaNs get the same key."""
    keys = _flipped(floats.view(f"i{floats.itemsize}"))
    np.copyto(keys, np.array(np.nan, floats.dtype).view(keys.dtype).item(), where=np.isnan(floats))
    return keys


def _above(tree: _core.Tree, content: Any) -> Any:
    """The layouts of a tree's nodes, with `content` in place of its values."""
    layout = layout_of(tree)

    def replaced(own: Any) -> Any:
        return content if own.is_numpy else own.copy(content=replaced(own.content))

    return replaced(layout)


def _has_parameters(layout: Any) -> bool:
    return bool(layout._parameters) or (not layout.is_numpy and _has_parameters(layout.content))


@declines_unknown_arguments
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
    """Replaces the `_impl` of the three top_k functions. `output` says which one was called."""
    if type(k) is not int or not 0 < k < 1 << 62 or mode not in ("largest", "smallest"):
        raise Declined("k is not a positive int, or the mode is unknown")
    call = Reduction(
        threads, ReducerOptions(axis, False, False, highlevel, behavior, attrs), x=array
    )
    known = call.x
    if known.dtype.kind in "cmM" or _has_parameters(known.layout):
        raise Declined("the values are not plain real numbers")
    if call.number is None or known.checked_axis(call.number) != known.depth - 1:
        raise Declined("the axis is not the last")
    if any(isinstance(own, ak.contents.UnmaskedArray) for own in known.option_nodes):
        raise Declined("Awkward has its own rules for the type of an UnmaskedArray")

    (lists,) = call.run("count", False, depth=known.depth)
    lengths = values_of(lists)
    if len(lengths) * k > _MOST_PADDING * (len(lengths) + int(lengths.sum())):
        raise Declined("k is much more than most lists have")
    keywords = {"k": k, "largest": mode == "largest", "return_values": output != "indices"}
    padded = call.run("top_k", False, leaf=_keys_of, **keywords)
    # In a regular dimension, even a null list has entries.
    is_regular = known.depth > 1 and known.sizes[-1] is not None
    counts = (np.full_like(lengths, known.sizes[-1]) if is_regular else lengths).clip(max=k)
    kept = np.flatnonzero(np.arange(k, like=counts) < counts[:, None])
    positions, *best = (values_of(tree).take(kept) for tree in padded)
    offsets = np.zeros_like(counts, shape=len(counts) + 1)
    counts.cumsum(out=offsets[1:])

    def wrapped(content: Any) -> Any:
        if known.depth > 1 and (size := known.sizes[-1]) is not None:
            content = _above(lists, ak.contents.RegularArray(content, min(size, k), len(counts)))
        elif known.depth > 1:
            content = _above(lists, ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))
        return call.context.wrap(content, highlevel=highlevel)

    indices = ak.contents.NumpyArray(positions)
    if any(own is not None for own in known.option_nodes):
        indices = ak.contents.ByteMaskedArray(
            ak.index.Index8((positions >= 0).view("int8")), indices, True
        )
    if output == "indices":
        return wrapped(indices)
    values = ak.contents.NumpyArray(
        _flipped(best[0]).view(known.dtype) if known.dtype.kind == "f" else best[0]
    )
    if known.option_nodes[-1] is not None:
        values = ak.contents.IndexedOptionArray(index_of_present(positions < 0), values)
    return wrapped(values) if output == "values" else TopKResult(wrapped(values), wrapped(indices))
