"""Our replacements for ak.sort, ak.argsort and ak.softmax.

Each raises `Declined` for a call that it leaves to Awkward.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import awkward as ak

from .. import _core
from .._constants import ALL_AXES, Node
from .._errors import Declined
from .operation import (
    CheckedLayout,
    ReducerOptions,
    Reduction,
    apply,
    declines_unknown_arguments,
    values_of,
    with_values,
)
from .statistics import with_reducer_options

# NumPy's exponential of a narrower integer is a float32 or a float16, where ours is a float64.
_SOFTMAX_DTYPES = ("float32", "float64", "int32", "int64", "uint32", "uint64")


def _parameters_of_lists(layout: Any) -> list[Any]:
    """Returns the parameters of each dimension after the first.

    Declines a layout whose option nodes or indexed lists have parameters, because Awkward has its
    own rules for those.
    """
    found = []
    while not layout.is_numpy:
        is_selection = layout.is_option or (layout.is_indexed and layout.purelist_depth > 1)
        if is_selection and layout._parameters:
            raise Declined(f"a selection has the parameters {layout._parameters}")
        found += [layout._parameters] * layout.is_list
        layout = layout.content
    return found + [None] * len(layout.inner_shape)


def _mapped(name: str, known: CheckedLayout, axis: Any, **keywords: Any) -> _core.Tree:
    if known.dtype.kind == "c":
        raise Declined("the values are complex")
    if axis is None or known.checked_axis(axis) != known.depth - 1:
        raise Declined("the axis is not the last")
    return apply(name, {"x": known}, {"axis": -1 if known.depth > 1 else ALL_AXES, **keywords})[0]


def index_of_present(is_null: Any) -> Any:
    """Returns an index with each entry's position, or -1 for a null. The mask may be CuPy's."""
    index = np.arange(len(is_null), like=is_null)
    index |= -is_null.view("int8")
    return ak.index.Index64(index)


def _layout_of(tree: _core.Tree, parameters: list[Any], keeps_unmasked: bool) -> Any:
    """Converts a result to the layout classes that Awkward would return.

    Every list has a variable length, and nulls use an IndexedOptionArray.
    """
    if type(tree) is not tuple:
        return ak.contents.NumpyArray(tree)
    kind, length, own, inner = tree
    content = _layout_of(inner, parameters[kind != Node.MASKED :], keeps_unmasked)
    if kind == Node.MASKED and own is None:
        return ak.contents.UnmaskedArray(content) if keeps_unmasked else content
    if kind == Node.MASKED:
        return ak.contents.IndexedOptionArray(index_of_present(own), content)
    offsets = own if kind == Node.OFFSETS else np.arange(length + 1, like=values_of(tree)) * own
    return ak.contents.ListOffsetArray(ak.index.Index64(offsets), content, parameters=parameters[0])


def _ordered(name: str, threads: int, layout: Any, axis: Any, ascending: Any) -> Any:
    known, parameters = CheckedLayout(layout), _parameters_of_lists(layout)
    tree = _mapped(name, known, axis, threads=threads, nan="first", descending=not ascending)
    if known.dtype.kind in "mM" and name == "sort":
        tree = with_values(tree, values_of(tree).view(known.dtype))
    return _layout_of(tree, parameters, False)


@declines_unknown_arguments
def sort(
    threads: int,
    layout: Any,
    axis: Any = -1,
    ascending: Any = True,
    stable: Any = False,  # noqa: ARG001
) -> Any:
    """Replaces awkward._do.sort. Our sort is always stable."""
    return _ordered("sort", threads, layout, axis, ascending)


@declines_unknown_arguments
def argsort(
    threads: int,
    layout: Any,
    axis: Any = -1,
    ascending: Any = True,
    stable: Any = False,  # noqa: ARG001
) -> Any:
    """Replaces awkward._do.argsort. Our sort is always stable."""
    return _ordered("argsort", threads, layout, axis, ascending)


@with_reducer_options
def softmax(threads: int, options: ReducerOptions, x: Any) -> Any:
    """Replaces the `_impl` of ak.softmax."""
    call = Reduction(threads, options, x=x)
    parameters = _parameters_of_lists(call.x.layout)
    if call.x.dtype.name not in _SOFTMAX_DTYPES:
        raise Declined("Awkward has its own rules for the exponential of this dtype")
    if options.mask_identity or not parameters or any(parameters[:-1]):
        raise Declined("Awkward's sums would change the type of the lists")
    if any(size is not None for size in call.x.sizes):
        raise Declined("Awkward has its own rules for broadcasting regular dimensions")
    tree = _mapped("softmax", call.x, call.number, threads=threads)
    # Awkward then broadcasts the lists with the sums' lists, which have no parameters.
    if options.keepdims:
        parameters[-1] = None
    return call.context.wrap(_layout_of(tree, parameters, True), highlevel=options.highlevel)
