"""Replaces ak.mean, ak.var and the other statistics that Awkward builds from several reducers.

Each function marked `@with_reducer_options` replaces the `_impl` of Awkward's function of the same
name. Like the reducers, it may raise `Declined`.
"""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

import awkward as ak

from .. import _core
from .._constants import FLOAT64
from .._errors import Declined
from .operation import (
    CheckedLayout,
    ReducerOptions,
    Reduction,
    values_of,
    with_values,
    without_masks,
)
from .reducers import nan_rule

_OF_FLOAT64 = (
    "awkward_weighted_moment",
    "awkward_weighted_covar",
    "awkward_weighted_corr",
    "awkward_linear_fit",
    "awkward_weighted_linear_fit",
)
_FIT = ["intercept", "slope", "intercept_error", "slope_error"]


def _have_same_nulls(a: Any, b: Any) -> bool:
    """Returns whether two option layouts have the same nulls. None means a non-option layout."""
    if a is None or b is None:
        return a is b
    ours, theirs = a.mask_as_bool(True), b.mask_as_bool(True)
    return ours.shape == theirs.shape and bool((ours == theirs).all())


def with_reducer_options(ours: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a replacement so that it gets Awkward's last six arguments as one `ReducerOptions`.

    Calls with other arguments than expected are declined.
    """
    names = [*list(inspect.signature(ours).parameters)[2:], *ReducerOptions._fields]
    known = frozenset(names)

    @functools.wraps(ours)
    def call(threads: int, /, *arguments: Any, **keywords: Any) -> Any:
        given = dict(zip(names, arguments, strict=False), **keywords)
        if len(arguments) > len(names) or given.keys() != known:
            raise Declined("the call has other arguments than jagreduce knows")
        return ours(threads, ReducerOptions(*map(given.pop, ReducerOptions._fields)), **given)

    return call


class _Statistic(Reduction):
    def __init__(self, threads: int, options: ReducerOptions, **given: Any) -> None:
        """`given` are x, y and weights. The last may be None."""
        if any(array is None for name, array in given.items() if name != "weights"):
            raise Declined("an array is None")
        super().__init__(
            threads, options, **{n: own for n, own in given.items() if own is not None}
        )
        self.is_weighted = "weights" in self.inputs
        if (weights := self.inputs.get("weights")) and self._needs_broadcast(weights):
            try:
                spread = ak.broadcast_arrays(self.x.layout, weights.layout, highlevel=False)[1]
            except ValueError:
                raise Declined("the weights cannot be broadcast") from None
            self.inputs["weights"] = CheckedLayout(spread)
        for name, other in self.inputs.items():
            if name != "x" and not (name == "weights" and self._are_of_lists(other)):
                self._check_alike(other, has_own_nulls=len(self.inputs) == 2 and name != "y")

    def _are_of_lists(self, weights: CheckedLayout) -> bool:
        """Whether the library reads these as they are, as one weight for each innermost list.

        Awkward has rules of its own for regular lists, nulls and arrays without values.
        """
        return (
            weights.depth + 1 == self.x.depth
            and weights.layout.backend is self.x.layout.backend
            and all(own is None for own in (*self.x.sizes, *weights.sizes, *weights.option_nodes))
            and all(own is None for own in self.x.option_nodes)
            and self.x.entries.length > 0
        )

    def _needs_broadcast(self, weights: CheckedLayout) -> bool:
        return weights.depth < self.x.depth and not self._are_of_lists(weights)

    def _check_alike(self, other: CheckedLayout, *, has_own_nulls: bool) -> None:
        """Declines unless `other` has the same backend, dimensions and nulls as x.

        With two data inputs, Awkward takes some sums over each input's own present values, so the
        nulls must agree. `has_own_nulls` waives that, for the weights of a single input.
        """
        if other.layout.backend is not self.x.layout.backend:
            raise Declined("the arrays are on different backends")
        if other.sizes != self.x.sizes:
            raise Declined("the arrays differ in their dimensions")
        # Without values, Awkward has special cases for the result's shape.
        if 0 in (
            other.entries.length,
            self.x.entries.length,
            *other.sizes,
        ):
            raise Declined("there are no values")
        for ours, theirs in zip(self.x.option_nodes, other.option_nodes, strict=True):
            unmasked = [isinstance(own, ak.contents.UnmaskedArray) for own in (ours, theirs)]
            if unmasked[0] != unmasked[1]:
                raise Declined("only one array has an UnmaskedArray")
            if not unmasked[0] and not has_own_nulls and not _have_same_nulls(ours, theirs):
                raise Declined("the arrays may miss different values")

    def dtype(self, *names: str) -> Any:
        """Returns the dtype of the product of these inputs and the weights.

        Awkward converts integer inputs to float64 first.
        """
        dtypes = [self.inputs[name].dtype for name in names]
        floats = [dtype if dtype.kind == "f" else np.float64 for dtype in dtypes]
        return np.result_type(*floats, self.inputs["weights"].dtype)

    def of_reals(
        self, name: str, inputs: dict[str, CheckedLayout] | None = None, **keywords: Any
    ) -> list[_core.Tree]:
        dtypes = [known.dtype for known in self.inputs.values()]
        if any(dtype.kind in "cmM" for dtype in dtypes):
            raise Declined("the values are not real numbers")
        is_narrow = all(dtype == np.float32 for dtype in dtypes)
        if name in _OF_FLOAT64 or (name == "awkward_weighted_mean" and not is_narrow):
            keywords["_values_dtype"] = FLOAT64
        return self.of_any(name, inputs, **keywords)

    def of_any(
        self, name: str, inputs: dict[str, CheckedLayout] | None = None, **keywords: Any
    ) -> list[_core.Tree]:
        masks = bool(self.options.mask_identity)
        trees = self.run(name, masks or self.axis is None, inputs, _weighs_lists=True, **keywords)
        if self.axis is not None:
            return trees
        bare = [without_masks(tree) for tree in trees]
        if bare[0][1]:
            raise Declined("there are no values")
        return trees if masks else [tree for tree, _ in bare]

    def variances(self, ddof: Any) -> _core.Tree:
        if not isinstance(ddof, numbers.Real):
            raise Declined("ddof is not a number")
        if self.is_weighted:
            inputs = {"x": self.x, "y": self.x, "weights": self.inputs["weights"]}
            return self.of_reals("awkward_weighted_covar", inputs, ddof=float(ddof))[0]
        (tree,) = self.of_reals("var", ddof=int(ddof == 1))
        if ddof not in (0, 1):  # Awkward's result can be infinite or negative where ours is NaN.
            values, counts = values_of(tree), values_of(self.of_reals("count")[0])
            with np.errstate(invalid="ignore", divide="ignore"):
                values *= counts / (counts - ddof)
        return tree


@with_reducer_options
def mean(threads: int, options: ReducerOptions, x: Any, weight: Any) -> Any:
    call = _Statistic(threads, options, x=x, weights=weight)
    return call.wrapped(*call.of_reals("awkward_weighted_mean" if call.is_weighted else "mean"))


@with_reducer_options
def var(threads: int, options: ReducerOptions, x: Any, weight: Any, ddof: Any) -> Any:
    call = _Statistic(threads, options, x=x, weights=weight)
    return call.wrapped(call.variances(ddof))


@with_reducer_options
def std(threads: int, options: ReducerOptions, x: Any, weight: Any, ddof: Any) -> Any:
    call = _Statistic(threads, options, x=x, weights=weight)
    if weight is None and isinstance(ddof, numbers.Real) and ddof in (0, 1):
        return call.wrapped(*call.of_reals("std", ddof=float(ddof)))
    tree = call.variances(ddof)
    with np.errstate(invalid="ignore"):
        np.sqrt(values_of(tree), out=values_of(tree))
    return call.wrapped(tree)


@with_reducer_options
def moment(threads: int, options: ReducerOptions, x: Any, n: Any, weight: Any) -> Any:
    if type(n) is not int or abs(n) >= 1 << 63:
        raise Declined("n is not an int64")
    call = _Statistic(threads, options, x=x, weights=weight)
    if not call.is_weighted:
        return call.wrapped(*call.of_reals("awkward_moment", power=n))
    return call.wrapped(
        _narrowed(call.of_reals("awkward_weighted_moment", power=n)[0], call.dtype("x"))
    )


@with_reducer_options
def ptp(threads: int, options: ReducerOptions, array: Any) -> Any:
    call = _Statistic(threads, options, x=array)
    dtype = call.x.dtype
    if dtype.kind in "bc" or (dtype.kind in "mM" and not options.mask_identity):
        raise Declined("the values have no difference that is a number")
    least, most = call.of_any("minmax", **nan_rule(call, keeps_lists=True))
    with np.errstate(invalid="ignore", over="ignore"):
        highest, lowest = values_of(most).view(dtype), values_of(least).view(dtype)
        values = (
            highest - lowest if dtype.kind == "M" else np.subtract(highest, lowest, out=highest)
        )
    if not options.mask_identity:  # Awkward fills the results of empty lists with an int64 zero.
        values = values.astype(np.result_type(values.dtype, np.int64))
        values[values_of(call.run("count", False)[0]) == 0] = 0
    return call.wrapped(with_values(most, values))


def _of_pairs(threads: int, options: ReducerOptions, x: Any, y: Any, weight: Any) -> _Statistic:
    if not (options.axis is None or isinstance(options.axis, numbers.Integral)):
        raise Declined("the axis is a name")
    return _Statistic(threads, options, x=x, y=y, weights=weight)


@with_reducer_options
def covar(threads: int, options: ReducerOptions, x: Any, y: Any, weight: Any) -> Any:
    call = _of_pairs(threads, options, x, y, weight)
    return call.wrapped(*call.of_reals("awkward_weighted_covar" if call.is_weighted else "covar"))


@with_reducer_options
def corr(threads: int, options: ReducerOptions, x: Any, y: Any, weight: Any) -> Any:
    call = _of_pairs(threads, options, x, y, weight)
    if call.names and not options.keepdims:
        raise Declined("ak.corr has its own rule for the names of axes")
    return call.wrapped(*call.of_reals("awkward_weighted_corr" if call.is_weighted else "corr"))


@with_reducer_options
def linear_fit(threads: int, options: ReducerOptions, x: Any, y: Any, weight: Any) -> Any:
    call = _Statistic(threads, options, x=x, y=y, weights=weight)
    trees = call.of_reals(f"awkward_{'weighted_' * call.is_weighted}linear_fit")
    if call.is_weighted:
        trees = list(map(_narrowed, trees, [call.dtype("x", "y")] * 2 + [call.dtype("x")] * 2))
    is_single = call.axis is None and not options.keepdims
    fields = [
        ak.contents.NumpyArray(values_of(own)) if is_single else call.output(own) for own in trees
    ]
    fits = ak.contents.RecordArray(fields, _FIT, parameters={"__record__": "LinearFit"})
    return call.named(fits[0] if is_single else fits, {})


def _narrowed(tree: _core.Tree, dtype: Any) -> _core.Tree:
    with np.errstate(over="ignore"):
        return with_values(tree, values_of(tree).astype(dtype, copy=False))
