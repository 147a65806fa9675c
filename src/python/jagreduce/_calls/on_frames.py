"""Calls on the columns of PyArrow, Polars and pandas, and of any other producer of Arrow."""

from __future__ import annotations

import importlib
from typing import Any

from .. import _core
from .._arrays.workspace import flat_result, workspace_for
from .._columns import pandas
from .arguments import keywords_of, kind_of
from .declared import Arguments, Declared, has_index


class _Stream:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._capsule


class _Array:
    def __init__(self, capsules: Any) -> None:
        self._capsules = capsules

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self._capsules


def _name_of_lists(function: Declared, arguments: Arguments) -> str:
    """The argument whose library the results are of."""
    return "like" if function.broadcasts and "like" in arguments else function.positional[0]


def call_on_arrow(function: Declared, arguments: Arguments) -> list[Any]:
    name = _name_of_lists(function, arguments)
    own: type = type(arguments[name])
    is_polars = kind_of(own) == "polars"
    library = importlib.import_module("polars" if is_polars else "pyarrow")
    if name == "like":  # the values become Arrow's, because only that can describe their times
        values = arguments["values"]
        given: type = type(values)
        if kind_of(given) == "awkward":
            arguments["values"] = importlib.import_module("awkward").to_arrow(
                values, extensionarray=False
            )
        elif kind_of(given) == "array":
            arguments["values"] = library.Series(values) if is_polars else library.array(values)
    keywords = keywords_of(function, arguments, workspace_for(None, arguments.get("stream")))
    has_chunks = is_polars or not hasattr(own, "__arrow_c_array__")
    exported = _core.apply_arrow(function.name, function.table.address(None), keywords, has_chunks)
    if is_polars:
        results = [library.Series(_Stream(capsule)) for capsule in exported]
    elif has_chunks:
        results = [library.chunked_array(_Stream(capsule)) for capsule in exported]
    else:
        results = [library.array(_Array(capsules)) for capsules in exported]
    return [result[0] for result in results] if function.gives_one_value(keywords) else results


def _depth_of(kind: Any) -> int:
    """Of a PyArrow type, along the first field of any struct."""
    is_list = importlib.import_module("pyarrow").types.is_nested(kind) and hasattr(
        kind, "value_type"
    )
    return is_list + _depth_of(kind.field(0).type) if kind.num_fields else 1


def _rows_of_results(function: Declared, arguments: Arguments, like: Any, depth: int) -> list[Any]:
    """The arguments that have a row for each result, so that one of them can lend its index."""
    if not has_index(arguments):
        return [like] * (
            function.gives_per_value or arguments.get("axis", -1) not in (0, -depth, None)
        )
    if not function.gives_per_value:
        return []
    if function.broadcasts:
        return [arguments.get("parents"), arguments.get("where")]
    return [arguments.get("gather", like)]


def call_on_pandas(function: Declared, arguments: Arguments) -> list[Any]:
    like = arguments[name := _name_of_lists(function, arguments)]
    if has_index(arguments) and not pandas.needs_arrow(like):
        space, rows = (
            workspace_for(None, arguments.get("stream")),
            _rows_of_results(function, arguments, like, 1),
        )
        trees = space.apply(function.name, function.table, keywords_of(function, arguments, space))
        return [pandas.flat_in_pandas(like, *flat_result(tree), rows) for tree in trees]
    column = pandas.to_arrow(like)
    depth = _depth_of(column.type if like.ndim == 1 else column.schema.field(0).type)
    rows = _rows_of_results(function, arguments, like, depth)
    results = call_on_arrow(function, arguments | {name: column})
    if isinstance(results[0], importlib.import_module("pyarrow").Scalar):
        repeat = importlib.import_module("pyarrow").repeat
        return [pandas.from_arrow(like, repeat(result, 1), []).iloc[0] for result in results]
    return [pandas.from_arrow(like, result, rows) for result in results]
