"""The three functions whose signatures no spec states: min_by, max_by and broadcast."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from ._calls import function_in
from ._kernels import BUILT_IN
from ._types import Anything, Listed, NumPy, OnHost, Polars, Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _ByKeywords(TypedDict, total=False):
    where: Any
    over: Any
    axis: int | str | None
    keepdims: bool
    nan: Literal["skip", "propagate"]
    threads: int | None


@overload
def min_by(values: Polars, key: Any, **options: Unpack[_ByKeywords]) -> Polars: ...
@overload
def min_by(values: Any, key: Any, **options: Unpack[_ByKeywords]) -> Any: ...
@function_in(BUILT_IN, "min_by")
def min_by(
    values: Any,
    key: Any,
    *,
    where: Any = None,
    over: Any = None,
    axis: int | str | None = -1,
    keepdims: bool = False,
    nan: Literal["skip", "propagate"] = "skip",
    threads: int | None = None,
) -> Any:
    """The element of each list whose key is the least, or null.

    Args:
        values: An Awkward array or an Arrow column, whose lists may hold elements of any type.
            It may also be an expression, a record of them, or a tuple of those.
        key: A column of numbers with the same lists, or the name of a field. The first wins a tie.
        where: A column of bools with the same lists. An element with a false one is passed over.
        over: For expressions, the variable or variables to choose among.
        axis: The dimension of `key` to choose along, or its name. The last is within each list.
        keepdims: Whether the result keeps that dimension, with length 1.
        nan: Whether a key that is NaN is passed over, or wins.
        threads: The most CPU threads to use; by default, OpenMP's count.

    Example:
        min_by(awkward.Array([["a", "b"], []]), awkward.Array([[3, 1], []]))
    """


@overload
def max_by(values: Polars, key: Any, **options: Unpack[_ByKeywords]) -> Polars: ...
@overload
def max_by(values: Any, key: Any, **options: Unpack[_ByKeywords]) -> Any: ...
@function_in(BUILT_IN, "max_by")
def max_by(
    values: Any,
    key: Any,
    *,
    where: Any = None,
    over: Any = None,
    axis: int | str | None = -1,
    keepdims: bool = False,
    nan: Literal["skip", "propagate"] = "skip",
    threads: int | None = None,
) -> Any:
    """The element of each list whose key is the greatest, or null.

    Args:
        values: An Awkward array or an Arrow column, whose lists may hold elements of any type.
            It may also be an expression, a record of them, or a tuple of those.
        key: A column of numbers with the same lists, or the name of a field. The first wins a tie.
        where: A column of bools with the same lists. An element with a false one is passed over.
        over: For expressions, the variable or variables to choose among.
        axis: The dimension of `key` to choose along, or its name. The last is within each list.
        keepdims: Whether the result keeps that dimension, with length 1.
        nan: Whether a key that is NaN is passed over, or wins.
        threads: The most CPU threads to use; by default, OpenMP's count.

    Example:
        max_by(awkward.Array([["a", "b"], []]), awkward.Array([[3, 1], []]))
    """


class _BroadcastKeywords(TypedDict, total=False):
    offsets: Any
    lengths: Any
    parents: Any
    length: int | None
    ascending: bool
    where: Any
    where_bit_offset: int | None
    index: Any
    output_size: int | None
    out: Any
    threads: int | None
    stream: Any
    check: bool


@overload
def broadcast(values: OnHost, **options: Unpack[_BroadcastKeywords]) -> NumPy: ...
@overload
def broadcast(values: Listed, **options: Unpack[_BroadcastKeywords]) -> NumPy: ...
@overload
def broadcast(values: Tensor, **options: Unpack[_BroadcastKeywords]) -> Tensor: ...
@overload
def broadcast(
    values: Anything, *, like: Polars, **options: Unpack[_BroadcastKeywords]
) -> Polars: ...
@overload
def broadcast(
    values: Anything, *, like: Any = None, **options: Unpack[_BroadcastKeywords]
) -> Any: ...
@function_in(BUILT_IN, "broadcast")
def broadcast(
    values: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    parents: Any = None,
    length: int | None = None,
    ascending: bool = False,
    index: Any = None,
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
        offsets, lengths, parents, length, ascending, index: The index, as for cumsum.
        like: In place of an index, an Awkward array or an Arrow column that has the lists.
        where, where_bit_offset: A mask of the results. One that it excludes is 0.
        output_size: The number of results. By default that is the length of `out` or `where`, or
            else the end of the last list.
        out, threads, stream, check: As for cumsum.

    Example:
        broadcast([7, 8, 9], offsets=[0, 2, 2, 3])  # [7, 7, 9]
    """
