"""Whole calls of ak.mean, ak.var and the others that Awkward composes of several reducers.

Each function stands for the `_impl` of Awkward's module of its name. Like the reducers, it may
raise `Declined`.
"""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from awkward._layout import HighLevelContext

import awkward as ak
from awkward import _namedaxis

from ._awkward_reducers import Call, axis_of, extreme_options, output_of, understood
from ._constants import FLOAT64
from ._descent import is_same
from ._errors import Declined
from ._levels import Column, Level
from ._nested import Result
from ._request import Options

_OF_FLOAT64 = (
    "awkward_weighted_moment",
    "awkward_weighted_covar",
    "awkward_weighted_corr",
    "awkward_linear_fit",
    "awkward_weighted_linear_fit",
)
_FIT = ["intercept", "slope", "intercept_error", "slope_error"]


def _have_same_nulls(a: Level, b: Level) -> bool:
    if not a.is_option and not b.is_option:
        return True
    return is_same(*(level.pick(slice(0, level.length))[1] for level in (a, b)))


class Asked(NamedTuple):
    """The arguments that end every signature."""

    axis: Any
    keepdims: Any
    mask_identity: Any
    highlevel: bool
    behavior: Any
    attrs: Any


def with_asked(ours: Callable[..., Any]) -> Callable[..., Any]:
    """Takes Awkward's arguments, and gives a function the last six of them as one `Asked`."""
    names = [*list(inspect.signature(ours).parameters)[2:], *Asked._fields]
    known = frozenset(names)

    @functools.wraps(ours)
    def call(threads: int, /, *arguments: Any, **keywords: Any) -> Any:
        given = dict(zip(names, arguments, strict=False), **keywords)
        if len(arguments) > len(names) or given.keys() != known:
            raise Declined("the call has other arguments than jagreduce knows")
        return ours(threads, Asked(*map(given.pop, Asked._fields)), **given)

    return call


class _Operation:
    def __init__(self, threads: int, asked: Asked, **given: Any) -> None:
        """`given` are x, y and weights. The last may be None."""
        arrays = {name: array for name, array in given.items() if array is not None}
        if any(array is None for name, array in given.items() if name != "weights"):
            raise Declined("an array is None")
        with HighLevelContext(behavior=asked.behavior, attrs=asked.attrs) as context:
            layouts = {
                name: context.unwrap(array, allow_record=False, primitive_policy="error")
                for name, array in arrays.items()
            }
        self.threads, self.asked, self.context = threads, asked, context
        self.names = _namedaxis._get_named_axis(context)
        if self.names and any(_namedaxis._get_named_axis(a) != self.names for a in arrays.values()):
            raise Declined("the arrays name their axes differently")
        self.columns = {name: understood(layout) for name, layout in layouts.items()}
        self.x = self.columns["x"]
        if "weights" in layouts and self.columns["weights"].depth < self.x.depth:
            try:
                spread = ak.broadcast_arrays(layouts["x"], layouts["weights"], highlevel=False)[1]
            except ValueError:
                raise Declined("the weights cannot be broadcast") from None
            self.columns["weights"] = understood(spread)
        self.number = _namedaxis._named_axis_to_positional_axis(self.names, asked.axis)
        self.axis = axis_of(self.number, asked.keepdims, self.x.depth)
        for name, column in self.columns.items():
            if name != "x":
                self._check_alike(column, has_own_nulls=len(self.columns) == 2 and name != "y")

    def _check_alike(self, other: Column, *, has_own_nulls: bool) -> None:
        """With two inputs, Awkward takes some sums over the values that either one alone has."""
        if other.xp is not self.x.xp:
            raise Declined("the arrays are on different backends")
        if [d.size for d in other.dimensions] != [d.size for d in self.x.dimensions]:
            raise Declined("the arrays differ in their dimensions")
        for depth in range(1, self.x.depth + 1):
            ours, theirs = self.x.level(depth), other.level(depth)
            if any(level.is_option and level.is_plain for level in (ours, theirs)):
                if ours.is_option != theirs.is_option or ours.is_plain != theirs.is_plain:
                    raise Declined("only one array has an UnmaskedArray")
            elif not has_own_nulls and not _have_same_nulls(ours, theirs):
                raise Declined("the arrays may miss different values")

    @property
    def is_weighted(self) -> bool:
        return "weights" in self.columns

    def dtype(self, *names: str) -> Any:
        """Of the product of these inputs, of which Awkward makes integer values floats first."""
        dtypes = [self.columns[name].leaf.values.dtype for name in names]
        floats = [dtype if dtype.kind == "f" else np.float64 for dtype in dtypes]
        return np.result_type(*floats, self.columns["weights"].leaf.values.dtype)

    def run(self, reduction: str, inputs: dict[str, Column] | None = None, **given: Any) -> Result:
        columns = inputs or self.columns
        if any(c.leaf.meaning or c.leaf.values.dtype.kind == "c" for c in columns.values()):
            raise Declined("the values are not real numbers")
        options = Options(threads=self.threads)
        is_narrow = all(c.leaf.values.dtype == np.float32 for c in columns.values())
        if reduction in _OF_FLOAT64 or (reduction == "awkward_weighted_mean" and not is_narrow):
            options.values_dtype = FLOAT64
        return self.result_of(Call(reduction, self.axis, False, options, given), columns)

    def result_of(self, call: Call, columns: dict[str, Column]) -> Result:
        is_single = self.axis.number is None
        call.masks |= is_single or bool(self.asked.mask_identity)
        result = call.on(columns)
        if is_single and result.is_null.any():
            raise Declined("there are no values")
        if is_single and not self.asked.mask_identity:
            result.is_null = None
        return result

    def wrapped(self, result: Result, values: Any) -> Any:
        names = self.names
        if names and not self.asked.keepdims:
            names = _namedaxis._remove_named_axis(names, self.number, self.x.depth)
        return self.named(output_of(result, values), names)

    def named(self, output: Any, names: Any) -> Any:
        context = self.context.without_attr(_namedaxis.NAMED_AXIS_KEY)
        wrapped = context.wrap(output, highlevel=self.asked.highlevel, allow_other=True)
        with_names = ak.operations.ak_with_named_axis._impl
        return with_names(wrapped, names, self.asked.highlevel, None, None)

    def variances(self, ddof: Any) -> tuple[Result, Any]:
        if not isinstance(ddof, numbers.Real):
            raise Declined("ddof is not a number")
        if self.is_weighted:
            columns = {"x": self.x, "y": self.x, "weights": self.columns["weights"]}
            result = self.run("awkward_weighted_covar", columns, ddof=ddof)
            return result, result.outputs[0]
        result = self.run("var", ddof=ddof if ddof == 1 else 0)
        (values,) = result.outputs
        if ddof not in (0, 1):  # Awkward's is infinite or negative where ours would be NaN
            (counts,) = self.run("count").outputs
            with np.errstate(invalid="ignore", divide="ignore"):
                values *= counts / (counts - ddof)
        return result, values


@with_asked
def mean(threads: int, asked: Asked, x: Any, weight: Any) -> Any:
    operation = _Operation(threads, asked, x=x, weights=weight)
    result = operation.run("awkward_weighted_mean" if operation.is_weighted else "mean")
    return operation.wrapped(result, result.outputs[0])


@with_asked
def var(threads: int, asked: Asked, x: Any, weight: Any, ddof: Any) -> Any:
    operation = _Operation(threads, asked, x=x, weights=weight)
    return operation.wrapped(*operation.variances(ddof))


@with_asked
def std(threads: int, asked: Asked, x: Any, weight: Any, ddof: Any) -> Any:
    operation = _Operation(threads, asked, x=x, weights=weight)
    if weight is None and isinstance(ddof, numbers.Real) and ddof in (0, 1):
        result = operation.run("std", ddof=ddof)
        return operation.wrapped(result, result.outputs[0])
    result, values = operation.variances(ddof)
    with np.errstate(invalid="ignore"):
        return operation.wrapped(result, np.sqrt(values, out=values))


@with_asked
def moment(threads: int, asked: Asked, x: Any, n: Any, weight: Any) -> Any:
    if type(n) is not int or abs(n) >= 1 << 63:
        raise Declined("n is not an int64")
    operation = _Operation(threads, asked, x=x, weights=weight)
    if not operation.is_weighted:
        result = operation.run("awkward_moment", power=n)
        return operation.wrapped(result, result.outputs[0])
    result = operation.run("awkward_weighted_moment", power=n)
    return operation.wrapped(result, _narrowed(result.outputs[0], operation.dtype("x")))


@with_asked
def ptp(threads: int, asked: Asked, array: Any) -> Any:
    operation = _Operation(threads, asked, x=array)
    leaf = operation.x.leaf
    if leaf.values.dtype.kind in "bc" or (leaf.meaning and not asked.mask_identity):
        raise Declined("the values have no difference that is a number")
    options = extreme_options(operation.x, operation.axis, threads, keeps_lists=True)
    result = operation.result_of(Call("minmax", operation.axis, True, options), operation.columns)
    least, most = (a.view(leaf.meaning.type) if leaf.meaning else a for a in result.outputs)
    with np.errstate(invalid="ignore", over="ignore"):
        values = most - least
    if not asked.mask_identity:  # Awkward fills the gaps with an int64
        values = values.astype(np.result_type(values.dtype, np.int64))
        if result.is_null is not None:
            values[result.is_null], result.is_null = 0, None
    return operation.wrapped(result, values)


def _of_pairs(threads: int, asked: Asked, x: Any, y: Any, weight: Any) -> _Operation:
    if not (asked.axis is None or isinstance(asked.axis, numbers.Integral)):
        raise Declined("the axis is a name")
    return _Operation(threads, asked, x=x, y=y, weights=weight)


@with_asked
def covar(threads: int, asked: Asked, x: Any, y: Any, weight: Any) -> Any:
    operation = _of_pairs(threads, asked, x, y, weight)
    result = operation.run("awkward_weighted_covar" if operation.is_weighted else "covar")
    return operation.wrapped(result, result.outputs[0])


@with_asked
def corr(threads: int, asked: Asked, x: Any, y: Any, weight: Any) -> Any:
    operation = _of_pairs(threads, asked, x, y, weight)
    if operation.names and not asked.keepdims:
        raise Declined("ak.corr has its own rule for the names of axes")
    result = operation.run("awkward_weighted_corr" if operation.is_weighted else "corr")
    return operation.wrapped(result, result.outputs[0])


@with_asked
def linear_fit(threads: int, asked: Asked, x: Any, y: Any, weight: Any) -> Any:
    operation = _Operation(threads, asked, x=x, y=y, weights=weight)
    result = operation.run(f"awkward_{'weighted_' * operation.is_weighted}linear_fit")
    outputs = result.outputs
    if operation.is_weighted:
        dtypes = [operation.dtype("x", "y")] * 2 + [operation.dtype("x")] * 2
        outputs = list(map(_narrowed, outputs, dtypes))
    is_single = result.depth == 0
    fields = [ak.contents.NumpyArray(a) if is_single else output_of(result, a) for a in outputs]
    fits = ak.contents.RecordArray(fields, _FIT, parameters={"__record__": "LinearFit"})
    return operation.named(fits[0] if is_single else fits, {})


def _narrowed(values: Any, dtype: Any) -> Any:
    with np.errstate(over="ignore"):
        return values.astype(dtype, copy=False)
