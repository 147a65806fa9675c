"""What every generated function calls: it tells flat values from a column of lists."""

from __future__ import annotations

from typing import Any

from ._arrow import is_arrow
from ._arrow_column import reduce_arrow
from ._expressions import is_expression, reduce_expression
from ._flat_column import reduce_indexed
from ._nulls import is_awkward
from ._plain import reduce_plain
from ._request import INDEXES, Request, truth


def reduce(request: Request) -> Any:
    if (result := reduce_plain(request)) is not None:
        return result
    if request.lists.ascending is not None:
        _refuse_as_direction(request)
    results = reduce_indexed(request) if request.lists.has_index() else _reduce_column(request)
    return results[0] if len(results) == 1 else tuple(results)


def _refuse_as_direction(request: Request) -> None:
    """In Awkward and pandas, `ascending` is the direction of a sort. Here it describes parents."""
    lists, method = request.lists, request.options.method
    is_true = truth(lists.ascending, "ascending")
    if method in ("sort", "argsort") and (lists.parents is None or not is_true):
        remedy = "leave it out" if is_true else "pass descending=True"
        raise TypeError(
            "ascending= only declares that parents ascend. The direction of a sort is set by "
            f"descending=, so to sort {'upwards' if is_true else 'downwards'}, {remedy}"
        )
    if method == "top_k" and lists.parents is None and is_true:
        raise TypeError(
            "ascending= only declares that parents ascend; pass largest=False for the smallest"
        )


def _reduce_column(request: Request) -> list[Any]:
    kind, lists, options = type(request.first_input), request.lists, request.options
    awkward = is_awkward(kind)
    if not awkward and not is_arrow(kind) and not is_expression(request.first_input):
        raise TypeError(
            f"give an index ({INDEXES}), or pass an Awkward array or an Arrow list column"
        )
    for name, is_given in {
        "length": lists.length is not None,
        "ascending": truth(lists.ascending, "ascending"),
        "where_bit_offset": lists.where_bit_offset is not None,
        "gather": lists.gather is not None,
        "groups": lists.groups is not None,
        "out": options.out is not None,
        "return_empty": truth(options.return_empty, "return_empty"),
        "stream": options.stream is not None,
    }.items():
        if is_given:
            raise TypeError(f"{name}= does not apply to a {kind.__name__} of lists")
    if options.positions == "global":
        raise TypeError("global positions need flat values and an index")
    options.on_column = True
    if is_expression(request.first_input):
        return reduce_expression(request, reduce_arrow)
    if not awkward:
        return reduce_arrow(request)
    from ._awkward_column import reduce_awkward  # noqa: PLC0415 - it imports awkward

    return reduce_awkward(request)
