"""Direct calls on Arrow columns, chunk by chunk."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from . import _arrow, _pandas
from ._arrow_chunks import reduce_plain_chunks
from ._arrow_levels import BUILDER, flat_nulls, items_of, nothing_of, taken, tree_of, under
from ._descent import UnequalListsError
from ._flat import splits_of
from ._levels import Column
from ._nested import WHERE, Result
from ._nulls import is_from
from ._per_value import broadcast_nested
from ._request import Request, given, whole_number
from ._trees import Reduction, Tree, axis_of, choose, cut, leaves_of, reduce_trees

# A chunk smaller than this takes less time to copy than to call a kernel on. Such chunks are
# joined so many at a time, which keeps the copy in the cache.
_SMALL_CHUNK_BYTES = 1 << 18
_CHUNKS_JOINED = 64


def _is_polars(column: Any) -> bool:
    return is_from(type(column), "polars")


def _from_pandas(request: Request) -> Request:
    inputs = {name: _pandas.to_arrow(column) for name, column in request.inputs.items()}
    lists = replace(request.lists, where=_pandas.to_arrow(request.lists.where))
    return replace(request, inputs=inputs, lists=lists)


def _as_one_chunk(column: Any) -> Any:
    if _is_polars(column):
        return column.rechunk()
    if hasattr(column, "__arrow_c_array__"):
        return column
    pyarrow = importlib.import_module("pyarrow")
    chunks = column if isinstance(column, pyarrow.ChunkedArray) else pyarrow.chunked_array(column)
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def _chunk_count(column: Any) -> int:
    """0 where the column does not say."""
    if hasattr(column, "n_chunks") and _is_polars(column):
        return int(column.n_chunks())
    return int(getattr(column, "num_chunks", 0))


def _in_larger_chunks(column: Any) -> Iterator[Any]:
    step = -(-len(column) * _CHUNKS_JOINED // _chunk_count(column))
    for first in range(0, len(column), max(step, 1)):
        part = column.slice(first, step)
        if "list_view" in str(getattr(part, "type", "")):  # each chunk would count all of its child
            yield part
            continue
        size = part.estimated_size() if _is_polars(part) else part.nbytes
        yield _as_one_chunk(part) if size < _SMALL_CHUNK_BYTES * _chunk_count(part) else part


def _trees_of(request: Request, name: str, column: Any) -> Iterator[Tree]:
    """There is at least one, so that a result's type can be found."""
    if not _arrow.is_arrow(type(column)):
        raise TypeError(f"{name} must be an Arrow list column, as the first input is")
    # A stream can be opened only once, and it is not known yet whether its chunks must be joined.
    axis = request.lists.axis
    if (
        not _chunk_count(column)
        and not _is_polars(column)
        and (axis is None or -1 != whole_number(axis, "axis") <= 0)
    ):
        column = _as_one_chunk(column)
    kind, chunks = _arrow.opened(column)
    try:
        nothing = tree_of(kind, nothing_of(kind))
        is_flat = any(leaf.depth == 1 for leaf in leaves_of(nothing))
        if is_flat and name != next(iter(request.inputs)):
            raise TypeError("expected the lists of the first input")
    except TypeError as error:
        raise TypeError(f"{name}: {error}, not {_arrow.described(column, kind)}") from None
    if any(axis_of(request, leaf).number in (0, None) for leaf in leaves_of(nothing)):
        chunks = _arrow.opened(_as_one_chunk(column))[1]
    elif _chunk_count(column) > 1:
        chunks = (chunk for part in _in_larger_chunks(column) for chunk in _arrow.opened(part)[1])
    chunk = None
    for chunk in chunks:
        yield tree_of(kind, chunk)
    if chunk is None:
        yield nothing


def _length(tree: Tree) -> int:
    return int(next(leaves_of(tree)).length)


def _in_step(streams: dict[str, Iterator[Tree]]) -> Iterator[dict[str, Tree]]:
    """Cuts all columns wherever one has the end of a chunk."""
    heads = {name: next(stream) for name, stream in streams.items()}
    while len(heads) == len(streams):
        length = min(map(_length, heads.values()))
        yield {name: cut(tree, 0, length) for name, tree in heads.items()}
        for name, tree in list(heads.items()):
            if length < _length(tree):
                heads[name] = cut(tree, length, _length(tree))
            elif (following := next(streams[name], None)) is not None:
                heads[name] = following
            else:
                del heads[name]
    if any(_length(tree) for name, head in heads.items() for tree in (head, *streams[name])):
        first, *others = streams
        raise UnequalListsError(f"{' and '.join(others)} must have as many lists as {first}")


def _as_series(name: str, reduction: Reduction) -> list[Any]:
    """Plain numbers need no PyArrow."""
    polars = importlib.import_module("polars")
    if not isinstance(reduction, Result) or reduction.depth > 1 or any(reduction.meanings.values()):
        return [polars.Series(name, array) for array in BUILDER.build(reduction)]
    is_null = flat_nulls(reduction.levels, reduction)[1]
    series = [polars.Series(name, output) for output in reduction.outputs]
    if is_null is None or not is_null.any():
        return series
    when_present = polars.when(polars.Series(~is_null))
    return [polars.select(when_present.then(own).alias(name)).to_series() for own in series]


def _joined(like: Any, parts: list[Any]) -> Any:
    if _is_polars(like):
        return importlib.import_module("polars").concat(parts, rechunk=False)
    pyarrow = importlib.import_module("pyarrow")
    if not hasattr(like, "__arrow_c_array__"):
        return pyarrow.chunked_array(parts)
    return parts[0] if len(parts) == 1 else pyarrow.concat_arrays(parts)


def _reductions(request: Request) -> Iterator[Reduction]:
    """Of successive parts of the columns."""
    if _chunk_count(request.first_input) > 1 and (whole := reduce_plain_chunks(request)):
        yield whole
        return
    columns = request.inputs | given(WHERE, request.lists.where)
    per_list, done = splits_of(request.per_list), 0
    for trees in _in_step({name: _trees_of(request, name, c) for name, c in columns.items()}):
        own = slice(done, done + _length(next(iter(trees.values()))))
        _check_lengths(per_list, own.stop, is_last=False)
        own_parameters = {
            name: (array[own], None if present is None else present[own])
            for name, (array, present) in per_list.items()
        }
        yield reduce_trees(request, trees, own_parameters, done)
        done = own.stop
    _check_lengths(per_list, done, is_last=True)


def reduce_arrow(request: Request) -> list[Any]:
    original, request = request.first_input, _from_pandas(request)
    like, pieces = request.first_input, []
    build = partial(_as_series, getattr(like, "name", "")) if _is_polars(like) else BUILDER.build
    for reduction in _reductions(request):
        pieces.append(build(reduction))
    results = [_joined(like, list(parts)) for parts in zip(*pieces, strict=True)]
    if original is not like:
        keeps_rows = axis_of(
            request, next(leaves_of(tree_of(kind := _arrow.opened(like)[0], nothing_of(kind))))
        ).number not in (0, None)
        results = [
            _pandas.from_arrow(original, result, keeps_rows=keeps_rows) for result in results
        ]
        return results if reduction.depth else [result.iloc[0] for result in results]
    return results if reduction.depth else [result[0] for result in results]


def flat_results(like: Any, result: Result) -> list[Any]:
    """Of a call with an index."""
    if _is_polars(like):
        return _as_series(like.name, result)
    return [_joined(like, [array]) for array in BUILDER.build(result)]


def _as_array(column: Any) -> Any:
    """As one PyArrow array."""
    whole = _as_one_chunk(column)
    return (
        whole.to_arrow() if _is_polars(whole) else importlib.import_module("pyarrow").array(whole)
    )


def _in_library_of(like: Any, array: Any) -> Any:
    if is_from(type(like), "pandas"):
        return _pandas.from_arrow(like, array)
    if _is_polars(like):
        return importlib.import_module("polars").Series(like.name, array)
    return _joined(like, [array])


def broadcast_arrow(values: Any, like: Any, run: Callable[[Any, Any], Any]) -> Any:
    original, like, values = like, _pandas.to_arrow(like), _pandas.to_arrow(values)
    if not _arrow.is_arrow(type(values)):
        values = importlib.import_module("pyarrow").array(values)
    kind, (array,) = _arrow.opened(_as_array(values))
    if not isinstance(column := tree_of(kind, array), Column):
        raise TypeError("values must hold numbers, not records")
    result = broadcast_nested(column, items_of(_as_array(like), column.depth + 1)[0], run)
    return _in_library_of(original, BUILDER.build(result)[0])


def choose_arrow(request: Request, values: Any) -> Any:
    original, values, columns = values, _pandas.to_arrow(values), {}
    request = _from_pandas(request)
    for name, column in ({"key": request.first_input} | given(WHERE, request.lists.where)).items():
        if not _arrow.is_arrow(type(column)):
            raise TypeError(f"{name} must be an Arrow list column, as values is")
        (columns[name],) = _trees_of(request, name, _as_one_chunk(column))
    items, content = items_of(_as_array(values), next(leaves_of(columns["key"])).depth)
    result = choose(request, items, columns)
    chosen = _in_library_of(original, under(result.levels[1:], taken(content, result.outputs[0])))
    return (
        chosen.cast(_without_last_lists(values.dtype, items.depth - 1))
        if _is_polars(values)
        else chosen
    )


def _without_last_lists(dtype: Any, depth: int) -> Any:
    """A Polars dtype less the lists at this depth. Arrow has no type for an Enum and its kin."""
    if depth == 1:
        return dtype.inner
    inner, polars = _without_last_lists(dtype.inner, depth - 1), importlib.import_module("polars")
    return (
        polars.Array(inner, dtype.size) if isinstance(dtype, polars.Array) else polars.List(inner)
    )


def _check_lengths(per_list: dict[str, tuple[Any, Any]], lists: int, *, is_last: bool) -> None:
    for name, (array, _) in per_list.items():
        if not hasattr(array, "__len__"):
            raise TypeError(f"{name} must be an array with one number per list, not {array!r}")
        if len(array) < lists or (is_last and len(array) > lists):
            raise ValueError(f"{name} has length {len(array)}, but needs one per list")
