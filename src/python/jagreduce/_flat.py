"""One call on flat values: find the kernel, make the results in the caller's library, and run."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _core
from ._arguments import dtype_code, exact_number, several_numbers
from ._constants import (
    COUNTS_RESULTS,
    DTYPE_NAMES,
    EMPTY_IS_NULL,
    GIVES_POSITIONS,
    INT64,
    MAY_BE_SEVERAL,
    UINT64,
)
from ._errors import InvalidIndexError, NoKernelError
from ._index import end_of_lists, read_entries, restate_unsigned, set_gather, set_index
from ._kernels import BUILT_IN, Kernel, kernel_for
from ._libraries import NUMPY
from ._nulls import Split, split_nulls
from ._request import Lists, Request, is_second_choice, thread_count, truth, whole_number
from ._results import Results
from ._workspace import Workspace, shape_of, workspace_for

Splits = dict[str, Split]

# On floats in a column, each of these has a twin in the spec, which gives NaN for NaNs alone.
_EXTREMES = ("min", "max", "minmax", "argmin", "argmax", "cummin", "cummax")


def splits_of(columns: dict[str, Any]) -> Splits:
    return {name: split_nulls(column, name) for name, column in columns.items()} if columns else {}


@dataclass(slots=True)
class Reduced:
    outputs: list[Any]
    positions: list[int]  # which of the outputs hold positions
    is_empty: Any  # each of these is None unless the call has asked for it
    is_null: Any
    offsets: Any  # of the groups' results


def reduce_flat(request: Request) -> list[Any]:
    reduced = reduce_splits(request, splits_of(request.inputs), splits_of(request.per_list))
    extras = [extra for extra in (reduced.is_empty, reduced.offsets) if extra is not None]
    return reduced.outputs + extras


def reduce_splits(
    request: Request,
    inputs: Splits,
    per_list: Splits,
    is_list: Any = None,
    *,
    wants_nulls: bool = False,
) -> Reduced:
    """The request's own arrays are not read. A null list needs no parameter of `per_list`."""
    lists, options = request.lists, request.options
    kind, index = lists.index()
    threads = 0 if options.threads is None else thread_count(options.threads)
    wait = truth(options.check, "check")
    wants_empty = truth(options.return_empty, "return_empty")
    is_across = lists.is_across()
    with workspace_for(next(iter(inputs.values()))[0], options.stream) as space:
        kernel, call, row, value_count = _start_call(request, space, inputs)
        count = set_index(call, space, kind, index, lists.length)
        if lists.chunks is not None:
            call.set_chunks(lists.chunks)
            count = lists.chunks.lists
        if request.numbers:
            row += _set_numbers(call, kernel, request.numbers)
        if options.gives_per_value:
            count = value_count
            if options.out is None:
                call.clear_outside()
        results = Results(call, space, kernel, options, row)
        results.wants_empty = wants_empty
        for name, (array, has_value) in per_list.items():
            results.set_parameter(kernel.slots[name], array, wait)
            if has_value is not None and options.gives_per_value:
                raise ValueError(f"{name} has nulls; fill them")
            results.wants_empty |= has_value is not None
        results.wants_null = wants_nulls and _may_be_null(request, kernel)
        offsets = _set_across(call, space, lists.groups) if is_across else None
        index["gather"], index["groups"] = lists.gather, lists.groups
        try:
            if is_across:
                results.run_across(lists.groups is not None, threads, wait)
            else:
                results.run(count, threads, wait)
        except InvalidIndexError as error:
            raise restate_unsigned(error, index) from None
    for name, (_, has_value) in per_list.items():
        if has_value is not None:
            _refuse_needed_nulls(name, has_value, results.is_empty, is_list)
    outputs, extras = results.outputs, [results.is_empty if wants_empty else None, offsets]
    if space.home is not NUMPY:
        sources = [array for array, _ in (*inputs.values(), *per_list.values())]
        sources += [*index.values(), lists.where, *request.numbers.values()]
        extras = [None if made is None else space.home.finish(made, sources) for made in extras]
        if options.out is None:
            outputs = [space.home.finish(made, sources) for made in outputs]
    is_null = results.is_null
    if wants_nulls and options.gives_per_value and request.table is not BUILT_IN:
        is_null = _with_failures_of_where(request, inputs, per_list, is_null)
    return Reduced(outputs, results.positions, extras[0], is_null, extras[1])


def _with_failures_of_where(
    request: Request, inputs: Splits, per_list: Splits, is_null: Any
) -> Any:
    """A value that fails its spec's `where` is missing, so its result is null. The generator makes
    a kernel that tells which pass, if there is such a condition."""
    options = replace(
        request.options,
        method="each",
        dtype=None,
        positions="local",
        returns=None,
        return_empty=False,
    )
    presence = replace(request, reduction=request.reduction + "_Present", options=options)
    try:
        (passes,) = reduce_splits(presence, inputs, per_list).outputs
    except NoKernelError:
        return is_null
    return ~passes if is_null is None else is_null | ~passes


def _set_numbers(call: _core.Call, kernel: Kernel, numbers: dict[str, Any]) -> tuple[int, ...]:
    """Returns the shape that they give to each list's results."""
    shape: tuple[int, ...] = ()
    for name, given in numbers.items():
        slot = kernel.slots[name]
        if slot.flags & MAY_BE_SEVERAL and (several := several_numbers(given, name)) is not None:
            call.set_several(slot.position, several)
            shape = (len(several),)
        else:
            call.set_number(slot.position, exact_number(given, name, slot.dtype))
        if slot.flags & COUNTS_RESULTS:
            shape = (whole_number(given, name),)
        if shape and shape[0] < 1:
            raise ValueError(f"{name} is {given!r}, but each list needs at least one result")
    return shape


def _may_be_null(request: Request, kernel: Kernel) -> bool:
    """Whether the kernel can give a null. That of a scan for a missing value is not counted."""
    method, numbers = request.options.method, request.numbers
    if request.table is BUILT_IN and (
        "initial" in numbers or (method == "scan" and not numbers["exclusive"])
    ):
        return False
    return method == "sort" or kernel.flags & EMPTY_IS_NULL != 0


def _set_across(call: _core.Call, space: Workspace, groups: Any) -> Any:
    """Returns the offsets of the groups' results, if there are groups."""
    if groups is None:
        call.set_across(None, None)
        return None
    ((_, view),) = read_entries(space, {"groups": groups})
    offsets, offsets_view = space.new(view.length, INT64)
    call.set_across(view, offsets_view)
    return offsets


def _read_inputs(space: Workspace, inputs: Splits) -> tuple[list[_core.View], tuple[int, ...]]:
    """The inputs, and the shape of a row of the first. The others may have one number for a row."""
    views: list[_core.View] = []
    row: tuple[int, ...] = ()
    for name, (given, _) in inputs.items():
        array, view = space.read(given, name, rows=not views or bool(row))
        own = shape_of(array)[1:] if view.columns else ()
        if not views:
            row = own
        elif view.length != views[0].length:
            raise ValueError(
                f"{name} has length {view.length}, but needs {views[0].length}, one per value"
            )
        elif own not in ((), row):
            if view.columns != 1:
                raise ValueError(
                    f"{name} has rows of shape {own}, but needs {row}, or one number per row"
                )
            if view.has_gaps:
                view = space.read(space.copy(array, name), name, rows=True)[1]
            view = view.reinterpreted(view.dtype, view.length)
        views.append(view)
    return views, row


def _start_call(
    request: Request, space: Workspace, inputs: Splits
) -> tuple[Kernel, _core.Call, tuple[int, ...], int]:
    """The kernel for the inputs' promoted dtype, a call that has the inputs, a row's shape, and the
    number of values."""
    lists, options = request.lists, request.options
    views, row = _read_inputs(space, inputs)
    dtype = options.values_dtype or functools.reduce(_core.promote, [view.dtype for view in views])
    has_twin = options.on_column and request.table is BUILT_IN and request.reduction in _EXTREMES
    takes_twin = (
        has_twin and dtype > UINT64 and not options.nan_wins() and "initial" not in request.numbers
    )
    kernel = kernel_for(
        request.table.address(space.gpu),
        "column_" * takes_twin + request.reduction,
        dtype,
        0 if options.dtype is None else dtype_code(options.dtype),
        options.nan_wins(),
    )
    is_global = is_second_choice(options.positions, "positions", "local", "global")
    is_global |= options.global_if_any and kernel.flags & GIVES_POSITIONS != 0
    call = _core.Call(kernel.core, is_global)
    if not truth(options.same_bits, "same_bits"):
        call.allow_any_order()
    for position, view in enumerate(views):
        call.set_array(position, view)
    masks = [present for _, present in inputs.values() if present is not None]
    present = functools.reduce(operator.and_, masks) if masks else None
    count = _broadcast_size(request, space) if options.method == "broadcast" else views[0].length
    if lists.gather is not None:
        count, present = set_gather(call, space, lists.gather, present), None
    if present is not None or lists.where is not None or lists.where_bit_offset is not None:
        _set_where(call, space, lists, present, count)
    return kernel, call, row, count


def _broadcast_size(request: Request, space: Workspace) -> int:
    lists = request.lists
    if lists.output_size is not None:
        if (size := whole_number(lists.output_size, "output_size")) < 0:
            raise ValueError(f"output_size is {size}, which is negative")
        return size
    for array in (request.options.out, lists.where if lists.where_bit_offset is None else None):
        if array is not None:
            return next(iter(shape_of(array)), 0)
    return end_of_lists(space, *lists.index())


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


def _refuse_needed_nulls(name: str, has_value: Any, is_empty: Any, is_list: Any) -> None:
    """The mean of an empty list is null, and may still be passed back as that list's parameter."""
    is_lacking = ~has_value & (is_empty == 0)
    if is_list is not None:
        is_lacking &= is_list
    if is_lacking.any():
        raise ValueError(f"{name} is null for a list that has values; fill the nulls")
