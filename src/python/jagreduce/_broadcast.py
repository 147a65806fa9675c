"""Repeats each list's one value or row, for each of its values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypedDict, overload

from ._arrow import is_arrow
from ._arrow_column import broadcast_arrow
from ._expressions import is_expression, mapped
from ._flat_column import reduce_indexed
from ._kernels import BUILT_IN
from ._nulls import is_awkward, is_column, without_nulls
from ._request import Lists, Options, Request
from ._types import Anything, Listed, NumPy, OnHost, Polars, Tensor
from ._workspace import shape_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Keywords(TypedDict, total=False):
    offsets: Any
    lengths: Any
    parents: Any
    length: int | None
    ascending: bool
    where: Any
    where_bit_offset: int | None
    output_size: int | None
    out: Any
    threads: int | None
    stream: Any
    check: bool


@overload
def broadcast(values: OnHost, **options: Unpack[_Keywords]) -> NumPy: ...
@overload
def broadcast(values: Listed, **options: Unpack[_Keywords]) -> NumPy: ...
@overload
def broadcast(values: Tensor, **options: Unpack[_Keywords]) -> Tensor: ...
@overload
def broadcast(values: Anything, *, like: Polars, **options: Unpack[_Keywords]) -> Polars: ...
@overload
def broadcast(values: Anything, *, like: Any = None, **options: Unpack[_Keywords]) -> Any: ...
def broadcast(
    values: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    parents: Any = None,
    length: int | None = None,
    ascending: bool = False,
    like: Any = None,
    where: Any = None,
    where_bit_offset: int | None = None,
    output_size: int | None = None,
    out: Any = None,
    threads: int | None = None,
    stream: Any = None,
    check: bool = True,
) -> Any:
    """Each list's one value or row, repeated for each of its values.

    Args:
        values: One value or row for each list.
        offsets, lengths, parents, length, ascending: The index, as for cumsum.
        like: In place of an index, an Awkward array or an Arrow column that has the lists.
        where, where_bit_offset: A mask of the results. One that it excludes is 0.
        output_size: The number of results. By default that is the length of `out` or `where`, or
            else the end of the last list.
        out, threads, stream, check: As for cumsum.

    Example:
        broadcast([7, 8, 9], offsets=[0, 2, 2, 3])  # [7, 7, 9]
    """
    lists = Lists(
        offsets, parents, length, ascending, None, None, where, where_bit_offset, lengths=lengths
    )
    options = Options(out, False, threads, stream, check, method="broadcast")
    if like is None:
        if parents is not None and length is None:
            lists.length = len(values) if is_column(values) else next(iter(shape_of(values)), 0)
        lists.output_size = output_size
        values = values if out is None else without_nulls(values, "values")
        return _of_flat(values, lists, options)
    if lists.has_index() or ascending or not length is where is where_bit_offset is None:
        raise TypeError("like= has the lists, so it takes no index and no where=")
    if not out is output_size is stream is None:
        raise TypeError("out=, output_size= and stream= need an index, not like=")
    return _of_nested(values, like, options)


def _of_flat(values: Any, lists: Lists, options: Options) -> Any:
    request = Request(BUILT_IN, "broadcast", {"values": values}, {}, {}, lists, options)
    return reduce_indexed(request)[0]


def _of_nested(values: Any, like: Any, options: Options) -> Any:
    def run(numbers: Any, offsets: Any) -> Any:
        return _of_flat(numbers, Lists(offsets), options)

    if is_expression(like):
        arguments = {"like": like, "values": values}
        return mapped(arguments, lambda own: _of_nested(**own, options=options), by_row=True)
    if is_awkward(type(like)):
        from ._awkward_column import broadcast_awkward  # noqa: PLC0415 - it imports awkward

        return broadcast_awkward(values, like, run)
    if is_arrow(type(like)):
        return broadcast_arrow(values, like, run)
    raise TypeError(f"like must be an Awkward array or an Arrow list column, not {type(like)}")
