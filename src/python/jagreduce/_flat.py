"""One call on flat values: find the kernel, make the results in the caller's library, and run."""

from __future__ import annotations

import functools
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from . import _core
from ._arguments import dtype_code, exact_number
from ._constants import BOOL, DTYPE_NAMES, EMPTY_IS_NULL, FLOAT64, INT64, UINT64
from ._errors import InvalidIndexError
from ._index import restate_unsigned, set_index
from ._kernels import Kernel, Slot, kernel_for
from ._libraries import NUMPY
from ._nulls import Split, split_nulls
from ._request import Lists, Options, Request, is_second_choice, thread_count, truth
from ._workspace import Workspace, workspace_for

Splits = dict[str, Split]


def splits_of(columns: dict[str, Any]) -> Splits:
    return {name: split_nulls(column, name) for name, column in columns.items()} if columns else {}


def reduce_flat(request: Request) -> list[Any]:
    return _run(request, splits_of(request.inputs), splits_of(request.per_list))[0]


def reduce_piece(
    request: Request, inputs: Splits, lists: Lists, per_list: Splits, is_list: Any = None
) -> tuple[list[Any], Any]:
    """Reduces part of a column. Returns the results, and a mask of the null ones or None."""
    piece = replace(request, lists=lists)
    results, is_null = _run(piece, inputs, per_list, is_list, wants_nulls=True)
    if is_list is None:
        return results, is_null
    return results, ~is_list if is_null is None else is_null | ~is_list


def _run(
    request: Request,
    inputs: Splits,
    per_list: Splits,
    is_list: Any = None,
    *,
    wants_nulls: bool = False,
) -> tuple[list[Any], Any]:
    lists, options = request.lists, request.options
    kind, index = lists.index()
    threads = 0 if options.threads is None else thread_count(options.threads)
    wait = truth(options.check, "check")
    wants_empty = truth(options.return_empty, "return_empty")
    with workspace_for(next(iter(inputs.values()))[0], options.stream) as space:
        kernel, call = _start_call(request, space, inputs)
        count = set_index(call, space, kind, index, lists.length)
        for name, given in request.numbers.items():
            slot = kernel.slots[name]
            call.set_number(slot.position, exact_number(given, name, slot.dtype))
        for name, (array, _) in per_list.items():
            slot = kernel.slots[name]
            call.set_array(slot.position, _per_list_view(space, array, slot, wait))
        results = _set_outputs(call, space, kernel, options, count)
        is_empty = is_null = None
        if wants_empty or (per_list and any(mask is not None for _, mask in per_list.values())):
            is_empty, view = space.new(count, BOOL)
            call.set_empty(view)
        if wants_nulls and kernel.flags & EMPTY_IS_NULL and "initial" not in request.numbers:
            is_null, view = space.new(count, BOOL)
            call.set_null(view)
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
        sources = [array for array, _ in (*inputs.values(), *per_list.values())]
        sources += [*index.values(), lists.where, *request.numbers.values()]
        made = [space.home.finish(result, sources) for result in made]
    return made if options.out is None else results + made, is_null


def _start_call(request: Request, space: Workspace, inputs: Splits) -> tuple[Kernel, _core.Call]:
    """The kernel for the inputs' promoted dtype, and a call that has the inputs and their mask."""
    lists, options = request.lists, request.options
    views: list[_core.View] = []
    masks = []
    dtype = 0
    for name, (array, present) in inputs.items():
        view = space.read(array, name)[1]
        if views and view.length != views[0].length:
            raise ValueError(
                f"{name} has length {view.length}, but needs {views[0].length}, one per value"
            )
        dtype = _core.promote(dtype, view.dtype) if views else view.dtype
        views.append(view)
        if present is not None:
            masks.append(present)
    kernel = kernel_for(
        request.table.address(space.gpu),
        request.reduction,
        dtype,
        0 if options.dtype is None else dtype_code(options.dtype),
        is_second_choice(options.nan, "nan", "skip", "propagate"),
    )
    is_global = is_second_choice(options.positions, "positions", "local", "global")
    call = _core.Call(kernel.core, is_global)
    for position, view in enumerate(views):
        call.set_array(position, view)
    if masks or lists.where is not None or lists.where_bit_offset is not None:
        present = functools.reduce(operator.and_, masks) if masks else None
        _set_where(call, space, lists, present, views[0].length)
    return kernel, call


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


def _per_list_view(space: Workspace, given: Any, slot: Slot, may_wait: bool) -> _core.View:
    name, wanted = slot.name, DTYPE_NAMES[slot.dtype]
    array, view = space.read(given, name)
    if view.dtype == slot.dtype:
        return view
    widens = _core.promote(view.dtype, slot.dtype) == slot.dtype
    may_compare = may_wait and hasattr(array, "any")
    if not widens and (view.dtype > FLOAT64 or not may_compare):
        raise TypeError(f"{name} has dtype {DTYPE_NAMES[view.dtype]}, which {wanted} cannot hold")
    with np.errstate(invalid="ignore", over="ignore"):
        converted, converted_view = space.convert(array, name, slot.dtype)
        if may_compare and (not widens or view.dtype in (INT64, UINT64)):
            changed = space.convert(converted, name, view.dtype)[0] != array
            changed |= (converted < 0) != (array < 0)
            if (changed & (converted == converted)).any():  # noqa: PLR0124 - a NaN has not changed
                kind = "an integer" if view.dtype <= UINT64 else "a number"
                raise ValueError(f"{name} has {kind} that {wanted} would round; convert it")
    return converted_view


def _refuse_needed_nulls(name: str, has_value: Any, is_empty: Any, is_list: Any) -> None:
    """The mean of an empty list is null, and may still be passed back as that list's parameter."""
    is_lacking = ~has_value & (is_empty == 0)
    if is_list is not None:
        is_lacking &= is_list
    if is_lacking.any():
        raise ValueError(f"{name} is null for a list that has values; fill the nulls")


def _set_outputs(
    call: _core.Call, space: Workspace, kernel: Kernel, options: Options, count: int
) -> list[Any]:
    outputs = kernel.constant_outputs
    if options.returns:
        asked = {keyword for keyword, flag in options.returns.items() if truth(flag, keyword)}
        outputs = [s for s in kernel.outputs if s in outputs or "return_" + s.name in asked]
    if options.out is None:
        results = []
        for slot in outputs:
            result, view = space.new(count, slot.dtype)
            call.set_array(slot.position, view)
            results.append(result)
        return results

    is_tuple = isinstance(options.out, tuple)
    results = list(options.out) if is_tuple else [options.out]
    if len(results) != len(outputs) or is_tuple != (len(outputs) > 1):
        several = "a tuple of " + ("two", "three", "four")[len(outputs) - 2] + " arrays"
        raise TypeError("out must be " + ("one array" if len(outputs) == 1 else several))
    for k, slot in enumerate(outputs):
        call.set_array(slot.position, space.write(results[k], f"out[{k}]" if is_tuple else "out"))
    return results
