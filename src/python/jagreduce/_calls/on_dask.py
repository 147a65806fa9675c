"""Direct calls on dask-awkward arrays, which make the same call on each partition."""

from __future__ import annotations

import functools
from typing import Any

import dask_awkward

import awkward as ak

from . import on_awkward
from .arguments import plain_keyword
from .declared import Arguments, Declared


def _on_partition(
    function: Declared, names: list[str], others: Arguments, k: int, *arrays: Any
) -> Any:
    given = dict(zip(names, arrays, strict=True)) | others
    return on_awkward.call(function, {function.positional[0]: None} | given)[k]


def _in_a_list(call: Any, *arrays: Any) -> Any:
    """Calls `call`, and flattens its `keepdims` result to an array of one value.

    A partition has to be an array, so it cannot be the bare value.
    """
    result = call(*arrays)
    for _ in range(result.ndim - 1):
        result = ak.flatten(result, axis=1)
    return result


def call(function: Declared, arguments: Arguments) -> list[Any]:
    lazy = {
        n: own for n, own in arguments.items() if n in function.arrays and not isinstance(own, str)
    }
    for name, array in lazy.items():
        if not isinstance(array, dask_awkward.Array):
            raise TypeError(f"{name} must be a dask-awkward array, as the first argument is")
    others = {name: own for name, own in arguments.items() if name not in lazy}
    lists = lazy["like" if function.broadcasts else function.positional[0]]
    axis = on_awkward.numbered_axis(lists, others.get("axis", -1))
    depth = lazy["key"].ndim if function.chooses and "key" in lazy else lists.ndim
    keywords = {
        name: plain_keyword(function, name, own)
        for name, own in (others | {"axis": axis}).items()
        if name not in function.arrays
    }
    fields = 0 if function.chooses else on_awkward.depth_of_fields(lists.layout)
    is_one = function.gives_one_value(keywords, fields)
    keeps_rows = axis not in (0, -(fields or depth), None)
    if not keeps_rows:  # the order of a sum must not depend on the partitions
        lazy = {name: array.repartition(npartitions=1) for name, array in lazy.items()}
    results = []
    for k in range(function.output_count(arguments)):
        task = functools.partial(
            _on_partition, function, list(lazy), others | ({"keepdims": True} if is_one else {}), k
        )
        result = dask_awkward.map_partitions(
            functools.partial(_in_a_list, task) if is_one else task,
            *lazy.values(),
            label="jagreduce-" + function.name,
            output_divisions=1 if keeps_rows else None,
        )
        if not keeps_rows:
            result.clear_divisions()
        results.append(result[0] if is_one else result)
    return results
