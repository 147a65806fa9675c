"""One call on flat values: find the kernel, make the results in the caller's library, and run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from . import _core
from ._arguments import dtype_code, exact_number, kernel_for
from ._constants import BOOL, DTYPE_NAMES, EMPTY_IS_NULL, FLOAT64, GIVES_PAIR, INT64, UINT64
from ._errors import InvalidIndexError
from ._index import restate_unsigned, set_index
from ._libraries import NUMPY
from ._nulls import Split, split_nulls
from ._request import Lists, Options, Request, is_second_choice, thread_count, truth
from ._workspace import Workspace, workspace_for


def reduce_flat(request: Request) -> list[Any]:
    values, present = split_nulls(request.values, "values")
    per_list = {}
    if "centres" in request.parameters:
        per_list["centres"] = split_nulls(request.parameters["centres"], "centres")
    return _run(request, (values, present), per_list)[1]


def reduce_piece(
    request: Request, values: Any, lists: Lists, per_list: dict[str, Split], is_list: Any = None
) -> tuple[list[Any], Any]:
    """Reduces part of a column. Returns the results, and a mask of the null ones or None."""
    piece = replace(request, lists=lists, options=replace(request.options, return_empty=True))
    kernel, (*results, is_empty) = _run(piece, (values, None), per_list, is_list)
    has_nulls = kernel.flags & EMPTY_IS_NULL and request.parameters.get("initial") is None
    if is_list is None:
        return results, is_empty if has_nulls else None
    return results, is_empty | ~is_list if has_nulls else ~is_list


def _run(
    request: Request, column: Split, per_list: dict[str, Split], is_list: Any = None
) -> tuple[_core.Kernel, list[Any]]:
    lists, options = request.lists, request.options
    kind, index = lists.index()
    threads = 0 if options.threads is None else thread_count(options.threads)
    wait = truth(options.check, "check")
    wants_empty = truth(options.return_empty, "return_empty")
    values, present = column
    with workspace_for(values, options.stream) as space:
        view = space.read(values, "values")[1]
        kernel = kernel_for(
            request.reduction,
            view.dtype,
            0 if options.dtype is None else dtype_code(options.dtype),
            is_second_choice(options.nan, "nan", "skip", "propagate"),
        )
        call = _core.Call(
            kernel, is_second_choice(options.positions, "positions", "local", "global")
        )
        call.set_array("values", view)
        count = set_index(call, space, kind, index, lists.length)
        if present is not None or lists.where is not None or lists.where_bit_offset is not None:
            _set_where(call, space, lists, present, view.length)
        for name, given in request.parameters.items():
            if name in per_list:
                call.set_array(name, _per_list_view(space, per_list[name][0], name, wait))
            elif given is not None or name != "initial":
                dtype = {"power": INT64, "ddof": FLOAT64}.get(name, view.dtype)
                call.set_number(name, exact_number(given, name, dtype))
        results = _set_outputs(call, space, kernel, options, count)
        is_empty = None
        if wants_empty or any(has_value is not None for _, has_value in per_list.values()):
            is_empty, empty_view = space.new(count, BOOL)
            call.set_array("empty", empty_view)
        try:
            space.run(call, threads, wait)
        except InvalidIndexError as error:
            raise restate_unsigned(error, index) from None
    for name, (_, has_value) in per_list.items():
        if has_value is not None:
            _refuse_needed_nulls(name, has_value, is_empty, is_list)
    made = results if options.out is None else []
    if wants_empty:
        made = [*made, is_empty]
    if space.home is not NUMPY:
        given = [values, *index.values(), lists.where, *request.parameters.values()]
        made = [space.home.finish(result, given) for result in made]
    return kernel, made if options.out is None else results + made


def _set_where(call: _core.Call, space: Workspace, lists: Lists, present: Any, count: int) -> None:
    """A value takes part if it is not null, and its condition is true and not null."""
    bit_offset = lists.bit_offset()
    if lists.where is None:
        call.set_where(space.read(present, "where")[1], None)
        return
    where, is_known = split_nulls(lists.where, "where")
    where, view = space.read(where, "where")
    masks = [mask for mask in (present, is_known) if mask is not None]
    # Anything else is a mistake, which the library names.
    if masks and DTYPE_NAMES[view.dtype] in ("bool", "int8", "uint8"):
        if bit_offset is not None:
            if is_known is not None:
                raise ValueError("where is a bitmap, so it cannot have nulls")
            bits = np.unpackbits(np.asarray(where).view("u1"), bitorder="little")
            where, bit_offset = bits[bit_offset : bit_offset + count], None
        elif space.gpu is None:
            where = np.asarray(where)
        if len(where) == count:
            for mask in masks:
                where = mask & (where != 0)
        view = space.read(where, "where")[1]
    call.set_where(view, bit_offset)


def _per_list_view(space: Workspace, given: Any, name: str, may_wait: bool) -> _core.View:
    array, view = space.read(given, name)
    if view.dtype == FLOAT64:
        return view
    if view.dtype > FLOAT64:
        raise TypeError(f"{name} has dtype {DTYPE_NAMES[view.dtype]}, which float64 cannot hold")
    converted, converted_view = space.convert(array, name, FLOAT64)
    if view.dtype in (INT64, UINT64) and may_wait and hasattr(converted, "any"):
        with np.errstate(invalid="ignore"):
            if (space.convert(converted, name, view.dtype)[0] != array).any():
                raise ValueError(f"{name} has an integer that float64 would round; convert it")
    return converted_view


def _refuse_needed_nulls(name: str, has_value: Any, is_empty: Any, is_list: Any) -> None:
    """The mean of an empty list is null, and may still be passed back as that list's parameter."""
    is_lacking = ~has_value & (is_empty == 0)
    if is_list is not None:
        is_lacking &= is_list
    if is_lacking.any():
        raise ValueError(f"{name} is null for a list that has values; fill the nulls")


def _set_outputs(
    call: _core.Call, space: Workspace, kernel: _core.Kernel, options: Options, count: int
) -> list[Any]:
    outputs = {"out": kernel.result_dtype}
    if truth(options.return_values, "return_values") or kernel.flags & GIVES_PAIR:
        outputs["second"] = kernel.second_dtype
    if options.out is None:
        results = []
        for name, dtype in outputs.items():
            result, view = space.new(count, dtype)
            call.set_array(name, view)
            results.append(result)
        return results

    is_tuple = isinstance(options.out, tuple)
    results = list(options.out) if is_tuple else [options.out]
    if len(results) != len(outputs) or is_tuple != (len(outputs) > 1):
        raise TypeError(
            "out must be " + ("one array" if len(outputs) == 1 else "a tuple of two arrays")
        )
    for k, name in enumerate(outputs):
        call.set_array(name, space.write(results[k], f"out[{k}]" if is_tuple else "out"))
    return results
