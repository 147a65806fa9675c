"""Calls on the columns of PyArrow, Polars and pandas, and of any other producer of Arrow."""

from __future__ import annotations

import importlib
from typing import Any

from .. import _core
from .._arrays.workspace import flat_result, workspace_for
from .._columns import pandas
from .arguments import keywords_of, kind_of
from .declared import Arguments, Declared, has_index

_MANY_CHUNKS = 64
_SMALL_CHUNK_BYTES = 1 << 13  # copying this much takes about as long as a call on one chunk


class _Stream:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._capsule


class ExportedArray:
    def __init__(self, capsules: Any) -> None:
        self._capsules = capsules

    def __arrow_c_array__(self, requested_schema: Any = None) -> Any:
        return self._capsules


def _name_of_lists(function: Declared, arguments: Arguments) -> str:
    """Returns the name of the argument that decides which library the results belong to."""
    return "like" if function.broadcasts and "like" in arguments else function.positional[0]


def call_on_arrow(function: Declared, arguments: Arguments) -> list[Any]:
    name = _name_of_lists(function, arguments)
    own: type = type(arguments[name])
    is_polars = kind_of(own) == "polars"
    library = importlib.import_module("polars" if is_polars else "pyarrow")
    # Convert `values` to Arrow too, because only Arrow can describe its time types.
    if name == "like":
        values = arguments["values"]
        given: type = type(values)
        if kind_of(given) == "awkward":
            arguments["values"] = importlib.import_module("awkward").to_arrow(
                values, extensionarray=False
            )
        elif kind_of(given) == "array":
            arguments["values"] = library.Series(values) if is_polars else library.array(values)
    keywords = keywords_of(function, arguments, workspace_for(None, arguments.get("stream")))
    is_chunked = is_polars or not hasattr(own, "__arrow_c_array__")
    as_streams = is_chunked and not _has_small_chunks(arguments[name])
    exported = _core.apply_arrow(function.name, function.table.address, keywords, as_streams)
    results: list[Any] = [
        (_Stream if as_streams else ExportedArray)(capsules) for capsules in exported
    ]
    if is_polars or not as_streams:
        results = list(map(library.Series if is_polars else library.array, results))
    if is_chunked and not is_polars:
        results = [library.chunked_array(result if as_streams else [result]) for result in results]
    is_within = keywords.get("axis", -1) == -1 or function.chooses
    is_one = function.gives_one_value(
        keywords, 0 if is_within else _depth_of_fields(arguments[name], is_polars)
    )
    return [result[0] for result in results] if is_one else results


def _has_small_chunks(column: Any) -> bool:
    """Returns whether merging the chunks is quicker than making a call for each of them."""
    is_series = hasattr(type(column), "n_chunks")
    count = column.n_chunks() if is_series else getattr(column, "num_chunks", 0)
    if count < _MANY_CHUNKS:
        return False
    return bool(
        (column.estimated_size() if is_series else column.get_total_buffer_size())
        < count * _SMALL_CHUNK_BYTES
    )


def _depth_of(kind: Any) -> int:
    """Returns the number of dimensions of a PyArrow or Polars type.

    For a struct, it follows the first field.
    """
    if hasattr(kind, "num_fields"):
        return (
            hasattr(kind, "value_field") + _depth_of(kind.field(0).type) if kind.num_fields else 1
        )
    if fields := getattr(kind, "fields", None):
        return _depth_of(fields[0].dtype)
    return 1 + _depth_of(kind.inner) if hasattr(kind, "inner") else 1


def _depth_of_fields(column: Any, is_polars: bool) -> int:
    """Returns the depth of the fields if the column is a table or struct of lists, or else 0."""
    library = importlib.import_module("polars" if is_polars else "pyarrow")
    if hasattr(type(column), "schema"):
        kind = (library.Struct if is_polars else library.struct)(column.schema)
    else:
        kind = getattr(column, "dtype" if is_polars else "type", None)
    is_struct = isinstance(kind, library.Struct if is_polars else library.StructType)
    return depth if is_struct and (depth := _depth_of(kind)) > 1 else 0


def _rows_of_results(function: Declared, arguments: Arguments, like: Any, depth: int) -> list[Any]:
    """Returns the arguments that have a row for each result, whose pandas index it can take."""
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
