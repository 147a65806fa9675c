"""One call: find the kernel, make the outputs in the caller's library, and run."""

from __future__ import annotations

import operator
from contextlib import nullcontext
from typing import Any

from . import _core
from ._arguments import exact_number, index_of, kernel_for
from ._constants import (
    BOOL,
    DTYPE_NAMES,
    FLOAT64,
    GIVES_PAIR,
    INT32,
    INT64,
    OFFSETS,
    STARTS_STOPS,
    UINT8,
    UINT32,
    UINT64,
)
from ._libraries import NUMPY, Library, is_on_gpu, library_of, view_of


def reduce(
    reduction: str,
    values: Any,
    offsets: Any,
    parents: Any,
    length: int | None,
    ascending: bool,
    starts: Any,
    stops: Any,
    where: Any,
    where_bit_offset: int | None,
    out: Any,
    return_empty: bool,
    threads: int | None,
    stream: Any,
    check: bool,
    *,
    initial: Any = None,
    nan: str = "skip",
    dtype: Any = None,
    positions: str = "local",
    return_values: bool = False,
    power: int = 0,
    centres: Any = None,
    ddof: float = 0,
) -> Any:
    """What every generated function calls. It is one body because each further call would show
    in the time for a few lists."""
    if offsets is None and parents is None and starts is None and stops is None:
        arguments = dict(locals())
        from ._columns import reduce_column  # noqa: PLC0415 - it calls back into this module

        return reduce_column(arguments)

    kind, index, index_name = index_of(offsets, parents, length, ascending, starts, stops)
    if positions not in ("local", "global"):
        raise ValueError(f"positions must be 'local' or 'global', not {positions!r}")
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if where is None and where_bit_offset is not None:
        raise TypeError("where_bit_offset= needs where=, a bitmap")
    home = library_of(values)
    on_gpu = home is not NUMPY and _checked_on_gpu(home, values)
    if stream is not None and not on_gpu:
        raise ValueError("stream was given, but values is on the CPU")

    with home.on_stream(values, stream) if on_gpu else _NO_STREAM as handle:
        values_view = view_of(values, "values", home, handle)
        index_view = view_of(index, index_name, home, handle)
        stops_view = None if stops is None else view_of(stops, "stops", home, handle)
        if index_view.dtype != INT64 or stops_view is not None:
            index_view, stops_view = _fit_index(
                kind, [(index, index_name, index_view), (stops, "stops", stops_view)], home, handle
            )
        lists = max(index_view.length - (kind == OFFSETS), 0) if length is None else length
        kernel = kernel_for(reduction, values_view.dtype, dtype, nan)

        has_second = return_values or kernel.flags & GIVES_PAIR
        if out is None:
            result = home.empty(lists, kernel.result_dtype, values)
            second = home.empty(lists, kernel.second_dtype, values) if has_second else None
        else:
            result, second = _given_outputs(out, bool(has_second))
        empty = home.empty(lists, BOOL, values) if return_empty else None
        scratch = None
        if on_gpu:
            scratch = home.empty(kernel.scratch_bytes(values_view.length, lists), UINT8, values)

        _core.run(
            kernel,
            values_view,
            0,
            kind,
            index_view,
            stops_view,
            lists,
            view_of(result, "out", home, handle, False),
            None if second is None else _second_view(second, on_gpu, home, handle),
            None if empty is None else view_of(empty, "empty", home, handle),
            None if where is None else view_of(where, "where", home, handle),
            where_bit_offset,
            None if centres is None else _as_dtype(centres, "centres", FLOAT64, home, handle),
            None if initial is None else exact_number(initial, values_view.dtype),
            power,
            ddof,
            positions == "global",
            threads or 0,
            handle,
            None if scratch is None else view_of(scratch, "scratch", home, handle),
            check or home.waits,
        )
    if second is None and empty is None:
        return result if home is NUMPY else home.finish(result, values)
    return tuple(home.finish(part, values) for part in (result, second, empty) if part is not None)


_NO_STREAM = nullcontext(0)


def _checked_on_gpu(home: Library, values: Any) -> bool:
    if not home.mutable:
        home.lend(values, 0)  # refuses a JAX tracer, which cannot say where it is
    return is_on_gpu(values)


def _second_view(second: Any, on_gpu: bool, home: Library, stream: int) -> _core.View:
    view = view_of(second, "out[1]", home, stream, False)
    if view.on_gpu != on_gpu:
        raise ValueError("out[1] is on another device than values")
    return view


def _given_outputs(out: Any, has_second: bool) -> tuple[Any, Any]:
    if has_second != isinstance(out, tuple) or (has_second and len(out) != 2):
        raise TypeError("out must be " + ("a tuple of two arrays" if has_second else "one array"))
    result, second = out if has_second else (out, None)
    if not (library_of(result).mutable and library_of(second).mutable):
        raise TypeError("out cannot be a JAX array, because those never change")
    return result, second


def _as_dtype(array: Any, name: str, dtype: int, home: Library, stream: int) -> _core.View:
    view = view_of(array, name, home, stream)
    if view.dtype == dtype:
        return view
    return view_of(library_of(array).astype(array, dtype), name, home, stream)


def _fit_index(
    kind: int, arrays: list[tuple[Any, str, _core.View | None]], home: Library, stream: int
) -> tuple[_core.View, _core.View | None]:
    """Integers of a width that the kernels do not take, or of two widths, become int64."""
    present = [(array, name, view) for array, name, view in arrays if view is not None]
    for _, name, view in present:
        if view.length and not BOOL < view.dtype <= UINT64:
            raise TypeError(f"{name} must hold integers, not {DTYPE_NAMES[view.dtype]}")
    native = (INT32, INT64, UINT32) if kind in (OFFSETS, STARTS_STOPS) else (INT32, INT64)
    first = present[0][2].dtype
    dtype = first if first in native and first == present[-1][2].dtype else INT64
    views = [
        view if view.dtype == dtype else _as_dtype(array, name, dtype, home, stream)
        for array, name, view in present
    ]
    return views[0], views[1] if len(views) > 1 else None
