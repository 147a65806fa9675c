"""Whole calls of ak.sort, ak.argsort and ak.softmax. They may raise `Declined`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from awkward._layout import HighLevelContext

import awkward as ak
from awkward import _namedaxis

from ._awkward_layout import under
from ._awkward_reducers import checked_axis, standing_in, understood
from ._awkward_statistics import Asked, with_asked
from ._descent import index_of_present
from ._errors import Declined
from ._flat import Reduced, Splits, reduce_splits
from ._kernels import BUILT_IN
from ._levels import Column, Dimension, Level
from ._nested import Result
from ._per_value import map_nested
from ._request import Lists, Options, Request

# NumPy's exponential of a narrower integer is a float32 or a float16, where ours is a float64.
_SOFTMAX_DTYPES = ("float32", "float64", "int32", "int64", "uint32", "uint64")


def _parameters_of_lists(layout: Any) -> list[Any]:
    """For each dimension after the first. Awkward has its own rules for those of selections."""
    found = []
    while not layout.is_numpy:
        is_selection = layout.is_option or (layout.is_indexed and layout.purelist_depth > 1)
        if is_selection and layout._parameters:
            raise Declined(f"a selection has the parameters {layout._parameters}")
        found += [layout._parameters] * layout.is_list
        layout = layout.content
    return found + [None] * len(layout.inner_shape)


def _mapped(name: str, column: Column, axis: Any, options: Options, **numbers: Any) -> Result:
    if column.leaf.values.dtype.kind == "c":
        raise Declined("the values are complex")
    if axis is None or checked_axis(axis, column.depth) != column.depth - 1:
        raise Declined("the axis is not the last")

    def run(inputs: Splits, lists: Lists, _is_list: Any, _is_global: bool) -> Reduced:
        request = Request(BUILT_IN, name, {}, numbers, {}, lists, options)
        return reduce_splits(request, inputs, {}, wants_nulls=column.leaf.is_option)

    return map_nested({"x": column}, options.method, run)


def _layout_of(values: Any, result: Result, parameters: list[Any], keeps_unmasked: bool) -> Any:
    """In Awkward's own classes: every list is of variable length, and nulls are indexed."""
    of_values = result.levels[len(parameters) + 1 :]
    if result.is_null is not None:
        of_values = [Level(stored=len(values), index=index_of_present(~result.is_null, result.xp))]
    content = under(of_values, ak.contents.NumpyArray(values), result.xp)
    for lists, own in zip(result.levels[len(parameters) : 0 : -1], parameters[::-1], strict=True):
        assert isinstance(lists, Dimension)
        offsets = ak.index.Index64(lists.own_offsets(result.xp).astype("int64", copy=False))
        content = ak.contents.ListOffsetArray(offsets, content, parameters=own)
        content = under([lists.selection()], content, result.xp, as_awkward_does=not keeps_unmasked)
    return content


def _ordered(name: str, threads: int, layout: Any, axis: Any, ascending: Any) -> Any:
    column, parameters = understood(layout), _parameters_of_lists(layout)
    if column.leaf.is_option and column.leaf.is_plain:  # Awkward drops an UnmaskedArray
        column.leaf = replace(column.leaf, is_option=False)
    options = Options(threads=threads, nan="first", method=name)
    result = _mapped(name, column, axis, options, descending=not ascending)
    (values,) = result.outputs
    if column.leaf.meaning and name == "sort":
        values = values.view(column.leaf.meaning.type)
    return _layout_of(values, result, parameters, False)


@standing_in
def sort(
    threads: int,
    layout: Any,
    axis: Any = -1,
    ascending: Any = True,
    stable: Any = False,  # noqa: ARG001
) -> Any:
    """Stands for awkward._do.sort. Ours is always stable."""
    return _ordered("sort", threads, layout, axis, ascending)


@standing_in
def argsort(
    threads: int,
    layout: Any,
    axis: Any = -1,
    ascending: Any = True,
    stable: Any = False,  # noqa: ARG001
) -> Any:
    """Stands for awkward._do.argsort. Ours is always stable."""
    return _ordered("argsort", threads, layout, axis, ascending)


@with_asked
def softmax(threads: int, asked: Asked, x: Any) -> Any:
    """Stands for the `_impl` of Awkward's module."""
    with HighLevelContext(behavior=asked.behavior, attrs=asked.attrs) as context:
        layout = context.unwrap(x, allow_record=False, primitive_policy="error")
    column, parameters = understood(layout), _parameters_of_lists(layout)
    if column.leaf.values.dtype.name not in _SOFTMAX_DTYPES or column.leaf.meaning:
        raise Declined("Awkward has its own rules for the exponential of this dtype")
    if asked.mask_identity or not parameters or any(parameters[:-1]):
        raise Declined("Awkward's sums would change the type of the lists")
    if any(lists.size is not None for lists in column.dimensions[1:]):
        raise Declined("Awkward has its own rules for broadcasting regular dimensions")
    axis = _namedaxis._named_axis_to_positional_axis(
        _namedaxis._get_named_axis(context), asked.axis
    )
    result = _mapped("softmax", column, axis, Options(threads=threads, method="each"))
    if asked.keepdims:  # then the lists are broadcast with those of the sums, which have none
        parameters[-1] = None
    output = _layout_of(result.outputs[0], result, parameters, True)
    return context.wrap(output, highlevel=asked.highlevel)
