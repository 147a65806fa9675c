"""Calls with an index whose values are a flat column of Awkward, Arrow, Polars or pandas.

Their results are columns of that library too, with nulls where a plain array has identities.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ._arrow_column import flat_results
from ._constants import LENGTHS, OFFSETS
from ._flat import Splits, reduce_flat, reduce_splits, splits_of
from ._kernels import BUILT_IN
from ._levels import both, root_of
from ._nested import Result, flattened
from ._nulls import is_awkward, is_column, is_from, without_nulls
from ._pandas import flat_in_pandas
from ._request import Lists, Options, Request, truth


def reduce_indexed(request: Request) -> list[Any]:
    """Any call with an index. An `out` array cannot hold nulls, so it is filled as for an array."""
    lists, options, like = request.lists, request.options, request.first_input
    if lists.keepdims is not False and truth(lists.keepdims, "keepdims"):
        raise TypeError("keepdims= needs an Awkward array or an Arrow column, and no index")
    if options.out is not None or not is_column(like):
        return reduce_flat(request)
    options.on_column = True
    inputs = splits_of(request.inputs)
    if options.method == "broadcast":
        outputs, is_null, extras = _broadcast(request, *inputs["values"])
    else:
        reduced = reduce_splits(request, inputs, splits_of(request.per_list), wants_nulls=True)
        outputs, is_null, extras = (
            reduced.outputs,
            reduced.is_null,
            [reduced.is_empty, reduced.offsets],
        )
    if options.method in ("scan", "each"):
        is_null = _either(is_null, _missing(request, inputs, outputs[0]))
    if options.gives_per_value and options.method != "broadcast":
        is_null = _either(is_null, _outside(lists, outputs[0]))
    parts = [(outputs, is_null), *(([extra], None) for extra in extras if extra is not None)]
    return [column for part in parts for column in _in_library(request, *part)]


def _either(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a | b


def _broadcast(request: Request, values: Any, present: Any) -> tuple[list[Any], Any, list[Any]]:
    """A result is null unless it has been broadcast from a value that is present."""
    is_present = np.ones_like(values, bool)
    is_present &= True if present is None else present
    results = [
        reduce_splits(request, {"values": (own, None)}, {}).outputs[0]
        for own in (values, is_present)
    ]
    return results[:1], None if present is None and results[1].all() else ~results[1], []


def _missing(request: Request, inputs: Splits, output: Any) -> Any:
    """Which values are missing, or None. Those are the empty ones among lists of one value each."""
    lists = request.lists
    present = functools.reduce(both, [mask for _, mask in inputs.values()])
    if present is None and lists.where is None and lists.gather is None:
        return None
    singles = Lists(where=lists.where, where_bit_offset=lists.where_bit_offset, gather=lists.gather)
    singles.lengths = np.ones_like(output, "int32", shape=len(output))
    own = request.options
    options = Options(return_empty=True, threads=own.threads, stream=own.stream, check=own.check)
    values = next(iter(inputs.values()))[0]
    return reduce_splits(
        Request(BUILT_IN, "count", {}, {}, {}, singles, options), {"values": (values, present)}, {}
    ).is_empty


def _outside(lists: Lists, output: Any) -> Any:
    """Which values are in no list, or None if there are none."""
    kind, arrays = lists.index()
    if kind not in (OFFSETS, LENGTHS):
        return None
    ((name, given),) = arrays.items()
    entries = without_nulls(given, name)
    entries = entries if hasattr(entries, "sum") else np.asarray(entries)
    first, last = (
        (int(entries[0]), int(entries[-1])) if kind == OFFSETS else (0, int(entries.sum()))
    )
    if (first, last) == (0, len(output)):
        return None
    is_outside = np.ones_like(output, bool)
    is_outside[first:last] = False
    return is_outside


def _in_library(request: Request, outputs: list[Any], is_null: Any) -> list[Any]:
    like, lists = request.first_input, request.lists
    if is_from(type(like), "pandas"):
        # A result for each value belongs to the rows of whichever argument has one for each value.
        sources = [lists.parents, lists.where] if request.options.method == "broadcast" else [like]
        rows = (
            sources if lists.gather is None else [lists.gather]
        ) * request.options.gives_per_value
        return [flat_in_pandas(like, output, is_null, rows) for output in outputs]
    result: Result = flattened([root_of(len(outputs[0]))], outputs, is_null, np)
    if not is_awkward(type(like)):
        return flat_results(like, result)
    from ._awkward_column import flat_results as in_awkward  # noqa: PLC0415 - it imports awkward

    return in_awkward(like, result)
