"""A Polars expression gives an expression, which makes the call on each batch of a query."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ._constants import DTYPES
from ._kernels import kernel_for
from ._nested import WHERE
from ._nulls import is_from
from ._request import Request, given, truth, whole_number


def is_expression(column: Any) -> bool:
    if not is_from(type(column), "polars"):
        return False
    return isinstance(column, importlib.import_module("polars").Expr)


def mapped(arguments: dict[str, Any], call: Callable[[dict[str, Any]], Any], by_row: bool) -> Any:
    """`call` takes a Series for each argument. If it works `by_row`, the query can stream."""
    for name, argument in arguments.items():
        if not is_expression(argument):
            raise TypeError(f"{name} must be a Polars expression, as the first argument is")
    polars, columns = importlib.import_module("polars"), list(arguments.values())

    def on_batch(series: list[Any]) -> Any:
        """A literal comes as one row, which stands for every row."""
        rows = next((len(own) for own in series if len(own) != 1), 1)
        whole = [
            own if len(own) == rows or len(own) != 1 else own.new_from_index(0, rows)
            for own in series
        ]
        return call(dict(zip(arguments, whole, strict=True)))

    def on_samples(series: list[Any]) -> Any:
        """Polars finds the result's type by this call, and would hide an error in it. The query
        meets the same error when it runs."""
        try:
            return on_batch([own.clear() for own in series])
        except (TypeError, ValueError):
            return polars.Series(dtype=polars.Null)

    dtype = polars.dtype_of(polars.map_batches(columns, on_samples))
    return polars.map_batches(columns, on_batch, dtype, is_elementwise=by_row)


def _output_count(request: Request) -> int:
    """The values' dtype is not known yet, but all kernels of a reduction have the same outputs."""
    asked = sum(truth(flag, name) for name, flag in (request.options.returns or {}).items())
    for dtype in DTYPES.values():
        with contextlib.suppress(TypeError):
            kernel = kernel_for(request.table.address(None), request.reduction, dtype, 0, False)
            return len(kernel.constant_outputs) + asked
    raise AssertionError(f"{request.reduction} has no kernel")


def reduce_expression(request: Request, reduce: Callable[[Request], list[Any]]) -> list[Any]:
    if request.lists.axis is None:
        raise TypeError("axis=None does not apply to an expression; reduce its Series")
    axis = whole_number(request.lists.axis, "axis")
    arguments = request.inputs | request.per_list | given(WHERE, request.lists.where)

    def output(k: int) -> Any:
        def call(series: dict[str, Any]) -> Any:
            inputs = {name: series[name] for name in request.inputs}
            per_list = {name: series[name] for name in request.per_list}
            lists = replace(request.lists, where=series.get(WHERE))
            return reduce(replace(request, inputs=inputs, per_list=per_list, lists=lists))[k]

        return mapped(arguments, call, by_row=axis == -1 or axis > 0)

    return [output(k) for k in range(_output_count(request))]
