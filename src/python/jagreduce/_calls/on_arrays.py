"""Calls that return plain arrays. These have no nulls, so they hold the identity instead."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arrays.workspace import Workspace, flat_result, workspace_for
from .._constants import IDENTITIES
from .arguments import keywords_of, kind_of
from .declared import Arguments, Declared, has_index


def _check_without_index(function: Declared, arguments: Arguments) -> None:
    if function.chooses:
        raise TypeError(
            "values must be an Awkward array or an Arrow list column; for flat values, "
            f'arg{function.name[:3]} with positions="global" gives the place of each list\'s best'
        )
    if "out" in arguments or arguments.get("axis", -1) is None:
        return  # the library takes the call, or says what is wrong with it
    if function.broadcasts and "like" in arguments:
        raise TypeError(
            f"like must be an Awkward array or an Arrow list column, not {type(arguments['like'])}"
        )
    raise TypeError(
        "give an index (offsets=, lengths=, parents= with length=, or starts= with stops=), "
        "or pass an Awkward array or an Arrow list column"
    )


def call(function: Declared, arguments: Arguments) -> list[Any]:
    first = arguments[function.positional[0]]
    if not has_index(arguments):
        _check_without_index(function, arguments)
    own: type = type(first)
    return call_in(
        workspace_for(first if kind_of(own) == "array" else None, arguments.get("stream")),
        function,
        arguments,
    )


def call_in(space: Workspace, function: Declared, arguments: Arguments) -> list[Any]:
    first, home = arguments[function.positional[0]], space.home
    with space:
        keywords = keywords_of(function, arguments, space)
        has_nat = isinstance(first, np.ndarray) and first.dtype.kind in "mM"
        if not has_nat:  # Datetimes and timedeltas can hold a null, as NaT.
            keywords["_nulls"] = IDENTITIES
        results = []
        for tree in space.apply(function.name, function.table, keywords):
            values, is_null = flat_result(tree, home)
            if is_null is not None and values.dtype.kind in "mM":
                values[is_null] = "NaT"
            results.append(values)
    if home.waits:
        given = [array for name, array in arguments.items() if name != "out"]
        results = [None if made is None else home.finish(made, given) for made in results]
    if (out := arguments.get("out")) is not None:
        filled = list(out) if isinstance(out, tuple) else [out]
        return filled + results[len(filled) :]
    return [own[0] for own in results] if function.gives_one_value(keywords) else results
