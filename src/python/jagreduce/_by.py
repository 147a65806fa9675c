"""Each list's best element, by a key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from ._arrow import is_arrow
from ._arrow_column import choose_arrow
from ._expressions import is_expression, mapped
from ._kernels import BUILT_IN
from ._nulls import is_awkward
from ._request import Lists, Options, Request, given
from ._types import Polars

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Keywords(TypedDict, total=False):
    where: Any
    nan: Literal["skip", "propagate"]
    threads: int | None


@overload
def min_by(values: Polars, key: Any, **options: Unpack[_Keywords]) -> Polars: ...
@overload
def min_by(values: Any, key: Any, **options: Unpack[_Keywords]) -> Any: ...
def min_by(
    values: Any,
    key: Any,
    *,
    where: Any = None,
    nan: Literal["skip", "propagate"] = "skip",
    threads: int | None = None,
) -> Any:
    """The element of each list whose key is the least, or null.

    Args:
        values: An Awkward array or an Arrow column, whose lists may hold elements of any type.
        key: A column of numbers with the same lists. The first wins a tie.
        where: A column of bools with the same lists. An element with a false one is passed over.
        nan: Whether a key that is NaN is passed over, or wins.
        threads: The most CPU threads to use; by default, OpenMP's count.

    Example:
        min_by(awkward.Array([["a", "b"], []]), awkward.Array([[3, 1], []]))
    """
    return _chosen("argmin", Options(nan=nan, threads=threads), values, key, where)


@overload
def max_by(values: Polars, key: Any, **options: Unpack[_Keywords]) -> Polars: ...
@overload
def max_by(values: Any, key: Any, **options: Unpack[_Keywords]) -> Any: ...
def max_by(
    values: Any,
    key: Any,
    *,
    where: Any = None,
    nan: Literal["skip", "propagate"] = "skip",
    threads: int | None = None,
) -> Any:
    """The element of each list whose key is the greatest, or null.

    Args:
        values: An Awkward array or an Arrow column, whose lists may hold elements of any type.
        key: A column of numbers with the same lists. The first wins a tie.
        where: A column of bools with the same lists. An element with a false one is passed over.
        nan: Whether a key that is NaN is passed over, or wins.
        threads: The most CPU threads to use; by default, OpenMP's count.

    Example:
        max_by(awkward.Array([["a", "b"], []]), awkward.Array([[3, 1], []]))
    """
    return _chosen("argmax", Options(nan=nan, threads=threads), values, key, where)


def _chosen(reduction: str, options: Options, values: Any, key: Any, where: Any = None) -> Any:
    if is_expression(values):
        arguments = {"values": values, "key": key} | given("where", where)
        return mapped(arguments, lambda series: _chosen(reduction, options, **series), by_row=True)
    request = Request(BUILT_IN, reduction, {"key": key}, {}, {}, Lists(where=where), options)
    if is_awkward(type(values)):
        from ._awkward_column import choose_awkward  # noqa: PLC0415 - it imports awkward

        return choose_awkward(request, values)
    if is_arrow(type(values)):
        return choose_arrow(request, values)
    raise TypeError(
        "values must be an Awkward array or an Arrow list column; for flat values, "
        f'{reduction} with positions="global" gives the place of each list\'s best'
    )
