"""Whole calls of Awkward's reducers, from ak.sum to ak.argmax, each as one kernel call.

Whatever would not give Awkward's own answer raises `Declined`, which says why. Awkward's code then
runs, and raises its own errors. Any other exception reaches the caller.
"""

from __future__ import annotations

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import awkward as ak

from . import _awkward_release
from ._awkward_layout import PlaceholderError, column_of, layout_of
from ._constants import DTYPES
from ._descent import UnequalListsError
from ._errors import Declined, NoKernelError
from ._flat import Reduced, Splits, reduce_splits
from ._kernels import BUILT_IN
from ._levels import Column, Dimension
from ._nested import Axis, Result, reduce_nested
from ._request import Lists, Options, Request

_NAMES = {
    "Sum": "sum",
    "Prod": "prod",
    "Min": "min",
    "Max": "max",
    "ArgMin": "argmin",
    "ArgMax": "argmax",
    "Any": "any",
    "All": "all",
    "Count": "count",
    "CountNonzero": "count_nonzero",
    "SumOfSquares": "sum_of_squares",
    "SumOfPowers": "sum_of_powers",
}
# By the reduction and the dtype's kind: the kernel that has Awkward's quirks.
_QUIRKS = {
    ("min", "b"): "all",
    ("max", "b"): "any",
    ("min", "c"): "awkward_offsets_complex_min",
    ("max", "c"): "awkward_offsets_complex_max",
    ("argmin", "f"): "awkward_argmin",
    ("argmax", "f"): "awkward_argmax",
    ("argmin", "c"): "awkward_complex_argmin",
    ("argmax", "c"): "awkward_complex_argmax",
}
_DTYPES = {np.dtype(name).type for name in (*DTYPES, "M8", "m8", "q", "Q") if name != "bfloat16"}
_SETTINGS = {"_initial", "_dtype", "_n"}  # all that a reducer is known to hold
_LONGEST_PLAIN_SUM = 32  # up to here the one order is a plain loop


@dataclass(slots=True)
class Call:
    """A kernel, and what Awkward's caller has asked of it."""

    reduction: str
    axis: Axis
    masks: bool  # an empty list gives None
    options: Options
    numbers: dict[str, Any] = field(default_factory=dict)

    def on(self, columns: dict[str, Column]) -> Result:
        try:
            return reduce_nested(columns, self.axis, self._run)
        except (UnequalListsError, NoKernelError) as error:
            raise Declined(str(error)) from None

    def _run(self, inputs: Splits, lists: Lists, _is_list: Any, is_global: bool) -> Reduced:
        values, is_single = inputs["x"][0], self.axis.number is None
        count = len(values if lists.gather is None else lists.gather)
        if count == 0 and (is_single or len(inputs) > 1):  # the result's shape then has quirks
            raise Declined("there are no values")
        is_float_sum = self.reduction == "sum" and values.dtype.kind in "fc"
        if is_single and is_float_sum and count <= _LONGEST_PLAIN_SUM:
            raise Declined("so few floats keep the bits of the array library's own sum")
        if (
            self.reduction == "count"
            and values.ndim == 1
            and (lengths := _lengths_of(lists)) is not None
        ):
            return Reduced([lengths], [], None, lengths == 0 if self.masks else None, None)
        self.options.return_empty, self.options.global_if_any = self.masks, is_global
        request = Request(BUILT_IN, self.reduction, {}, self.numbers, {}, lists, self.options)
        reduced = reduce_splits(request, inputs, {})
        reduced.is_null = reduced.is_empty
        return reduced


def _lengths_of(lists: Lists) -> Any:
    """If they are the counts. Like Awkward, this takes the bounds of the lists on trust."""
    if not (lists.where is lists.gather is lists.parents is None) or lists.is_across():
        return None
    offsets = lists.offsets
    starts, stops = (lists.starts, lists.stops) if offsets is None else (offsets[:-1], offsets[1:])
    return (stops - starts).astype("int64", copy=False)


def understood(layout: Any) -> Column:
    """Looks at the whole layout before it loads any buffer."""
    if layout.backend.name not in ("cpu", "cuda"):
        raise Declined(f"the array is on Awkward's {layout.backend.name} backend")
    node = layout
    while True:
        if node.is_record or node.is_union or node.is_unknown:
            kinds = "records" if node.is_record else "a union" if node.is_union else "no dtype"
            raise Declined(f"the array has {kinds}")
        if parameters := node._parameters:
            is_kept = node.is_indexed and node.is_option and node.purelist_depth > 1
            if is_kept or "__array__" in parameters or "__list__" in parameters:
                raise Declined(f"the array has the parameters {parameters}")
        if node.is_numpy:
            break
        node = node.content
    if node.dtype.type not in _DTYPES:
        raise Declined(f"the values are {node.dtype}")
    try:
        return column_of(layout)
    except PlaceholderError as error:
        raise Declined(str(error)) from None


def standing_in(ours: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function decline a call with an argument that a later Awkward has added."""
    _threads, *names = inspect.signature(ours).parameters
    known = frozenset(names)

    @functools.wraps(ours)
    def checked(threads: int, /, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > len(names) or not known.issuperset(keywords):
            raise Declined("the call has an argument that jagreduce does not know")
        return ours(threads, *arguments, **keywords)

    return checked


def checked_axis(axis: Any, depth: int) -> int:
    if not isinstance(axis, int | np.integer) or not -depth <= axis < depth:
        raise Declined(f"the array has no axis {axis!r}")
    return int(axis) % depth


def axis_of(axis: Any, keepdims: Any, depth: int) -> Axis:
    """Awkward reduces a flat array as it does all values of any other."""
    number = None if axis is None else checked_axis(axis, depth)
    return Axis(None if depth == 1 else number, bool(keepdims))


def extreme_options(column: Column, axis: Axis, threads: int, *, keeps_lists: bool) -> Options:
    """Awkward leaves the extreme of all values to NumPy or CuPy, where a NaN wins. Since 2.16, it
    uses its own kernel, which skips NaN, if the call keeps a dimension of lists."""
    if axis.number is not None:
        return Options(threads=threads)
    if column.leaf.values.dtype.kind in "bc" or column.leaf.meaning:
        raise Declined("the array library has its own rules for the extremes of this dtype")
    skips = (
        keeps_lists and column.depth > 1 and _awkward_release.numbers_of(ak.__version__) >= (2, 16)
    )
    return Options(threads=threads, nan="skip" if skips else "propagate")


def _fits(initial: Any, dtype: Any) -> bool:
    if dtype.kind == "f":
        return isinstance(initial, float | np.floating | np.integer | int) and not math.isnan(initial)
    if dtype.kind == "c" or not isinstance(initial, numbers.Integral):
        return False
    return bool(np.iinfo(dtype).min <= int(initial) <= np.iinfo(dtype).max)


def output_of(result: Result, values: Any) -> Any:
    """A layout, or what Awkward gives for one value."""
    if result.levels and isinstance(result.levels[0], Dimension):
        return layout_of(result.levels[1:], values, result, as_awkward_does=True)
    return layout_of([], values, result)[0]


def _call_for(name: str, reducer: Any, column: Column, axis: Axis, threads: int) -> Call:
    kind, meaning = column.leaf.values.dtype.kind, column.leaf.meaning
    call = Call(_QUIRKS.get((name, kind), name), axis, False, Options(threads=threads))
    if meaning and name in ("sum", "prod", "sum_of_squares", "sum_of_powers"):
        if name != "sum" or meaning.kind != "duration" or axis.number is None:
            raise Declined(f"Awkward has its own rules for this reduction of {meaning.type}")
    elif name == "sum" and kind != "c":
        if reducer._dtype is not None and np.dtype(reducer._dtype).type not in _DTYPES:
            raise Declined(f"the sum is to be {reducer._dtype}")
        call.options.dtype = reducer._dtype
    elif name == "sum_of_powers":
        call.numbers["power"] = reducer._n
    elif name in ("min", "max"):
        call.options = extreme_options(column, axis, threads, keeps_lists=axis.keepdims)
        if reducer.initial is not None and kind != "b":
            if not _fits(reducer.initial, column.leaf.values.dtype):
                raise Declined("initial is not a number of the values' type")
            call.numbers["initial"] = reducer.initial
        elif kind == "c":
            call.numbers["initial"] = np.inf if name == "min" else -np.inf
    return call


@standing_in
def reduce(
    threads: int,
    layout: Any,
    reducer: Any,
    axis: Any = -1,
    mask: Any = True,
    keepdims: Any = False,
    behavior: Any = None,  # noqa: ARG001 - it overrides only the reducers of records
) -> Any:
    """Stands for awkward._do.reduce."""
    kind = type(reducer)
    if kind.__module__ != ak._reducers.__name__ or (name := _NAMES.get(kind.__name__)) is None:
        raise Declined(f"the reducer is {kind.__name__}")
    if not vars(reducer).keys() <= _SETTINGS:
        raise Declined("the reducer has a setting that jagreduce does not know")
    column = understood(layout)
    call = _call_for(name, reducer, column, axis_of(axis, keepdims, column.depth), threads)
    call.masks = bool(mask)
    result = call.on({"x": column})
    (values,) = result.outputs
    if column.leaf.meaning and name in ("sum", "min", "max"):
        values = values.view(column.leaf.meaning.type)
    return output_of(result, values)
