"""Our replacements for Awkward's reducers, from ak.sum to ak.argmax. They may raise `Declined`.

Each function `<name>_of` but `nansum_of` replaces the `_impl` of `ak.<name>`.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

import awkward as ak

from .._arrays.base import dtype_code
from .._errors import Declined
from . import release
from .operation import (
    NUMPY_TYPES,
    ReducerOptions,
    Reduction,
    declines_unknown_arguments,
    values_of,
    with_values,
)

# The kernel that reproduces Awkward's special cases, by reduction and NumPy dtype kind.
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
_LONGEST_PLAIN_SUM = 32  # Up to this length, our float sum is a plain left-to-right loop.


def nan_rule(call: Reduction, *, keeps_lists: bool) -> dict[str, Any]:
    """Returns the `nan` keyword that matches Awkward's min and max.

    With axis=None, Awkward calls NumPy or CuPy, where a NaN propagates. Since 2.16, it uses its own
    kernel, which skips NaN, if the call keeps a dimension of lists.
    """
    if call.axis is not None:
        return {}
    if call.x.dtype.kind in "bcmM":
        raise Declined("the array library has its own rules for the extremes of this dtype")
    skips = keeps_lists and call.x.depth > 1 and release.numbers_of(ak.__version__) >= (2, 16)
    return {"nan": "skip" if skips else "propagate"}


def _exact(initial: Any, dtype: Any) -> int | float:
    """`initial` as a number of the values' type."""
    if dtype.kind == "f" and isinstance(initial, float | np.floating) and not math.isnan(initial):
        return float(initial)
    bounds = np.iinfo(dtype if dtype.kind in "iu" else np.dtype("int64"))
    if (
        dtype.kind != "c"
        and isinstance(initial, numbers.Integral)
        and bounds.min <= int(initial) <= bounds.max
    ):
        return int(initial)
    raise Declined("initial is not a number of the values' type")


def _keywords_for(name: str, call: Reduction, initial: Any, dtype: Any) -> dict[str, Any]:
    kind = call.x.dtype.kind
    if kind in "mM" and name in ("sum", "prod"):
        if name != "sum" or kind != "m" or call.axis is None:
            raise Declined(f"Awkward has its own rules for this reduction of {call.x.dtype}")
    elif name == "sum" and kind != "c" and dtype is not None:
        if np.dtype(dtype).type not in NUMPY_TYPES:
            raise Declined(f"the sum is to be {dtype}")
        return {"dtype": dtype_code(np.dtype(dtype))}
    elif name in ("min", "max"):
        keywords = nan_rule(call, keeps_lists=bool(call.options.keepdims))
        if initial is not None and kind != "b":
            keywords["initial"] = _exact(initial, call.x.dtype)
        elif kind == "c":
            keywords["initial"] = math.inf if name == "min" else -math.inf
        return keywords
    return {}


def _reduce(
    name: str,
    threads: int,
    array: Any,
    options: ReducerOptions,
    initial: Any = None,
    dtype: Any = None,
) -> Any:
    call = Reduction(threads, options, x=array)
    kind, keywords = call.x.dtype.kind, _keywords_for(name, call, initial, dtype)
    if call.axis is None:
        # Awkward has special cases for that result's shape.
        if (count := call.count_of_all()) == 0:
            raise Declined("there are no values")
        if name == "sum" and kind in "fc" and count <= _LONGEST_PLAIN_SUM:
            raise Declined("so few floats keep the bits of the array library's own sum")
    (tree,) = call.run(_QUIRKS.get((name, kind), name), bool(options.mask_identity), **keywords)
    if kind in "mM" and name in ("sum", "min", "max"):
        tree = with_values(tree, values_of(tree).view(call.x.dtype))
    return call.wrapped(tree, keeps_attrs=True)


@declines_unknown_arguments
def sum_of(
    threads: int,
    array: Any,
    axis: Any,
    keepdims: Any,
    mask_identity: Any,
    highlevel: bool,
    behavior: Any,
    attrs: Any,
    dtype: Any = None,
) -> Any:
    return _reduce(
        "sum",
        threads,
        array,
        ReducerOptions(axis, keepdims, mask_identity, highlevel, behavior, attrs),
        dtype=dtype,
    )


@declines_unknown_arguments
def nansum_of(
    threads: int,
    array: Any,
    axis: Any,
    keepdims: Any,
    mask_identity: Any,
    highlevel: bool,
    behavior: Any,
    attrs: Any,
    mean: bool,
) -> Any:
    """Computes `ak.nansum` in one pass that skips NaNs as it adds.

    `ak.nansum` has no `_impl` to replace. It begins by calling `ak_sum.try_reduce_dense` with
    `mean=False`, so this replaces that function. If this declines, Awkward writes a mask of the
    NaNs and sums the rest.
    """
    options = ReducerOptions(axis, keepdims, mask_identity, highlevel, behavior, attrs)
    call = Reduction(threads, options, x=array)
    if mean or mask_identity or call.axis is None or call.x.dtype.char not in "fd":
        raise Declined("one pass serves only float32 and float64 lists, without mask_identity")
    return call.wrapped(*call.run("awkward_nansum", False), keeps_attrs=True)


def _extreme(name: str) -> Callable[..., Any]:
    @declines_unknown_arguments
    def reducer(
        threads: int,
        array: Any,
        axis: Any,
        keepdims: Any,
        initial: Any,
        mask_identity: Any,
        highlevel: bool,
        behavior: Any,
        attrs: Any,
    ) -> Any:
        return _reduce(
            name,
            threads,
            array,
            ReducerOptions(axis, keepdims, mask_identity, highlevel, behavior, attrs),
            initial,
        )

    return reducer


def _plain(name: str) -> Callable[..., Any]:
    @declines_unknown_arguments
    def reducer(
        threads: int,
        array: Any,
        axis: Any,
        keepdims: Any,
        mask_identity: Any,
        highlevel: bool,
        behavior: Any,
        attrs: Any,
    ) -> Any:
        return _reduce(
            name,
            threads,
            array,
            ReducerOptions(axis, keepdims, mask_identity, highlevel, behavior, attrs),
        )

    return reducer


min_of, max_of = map(_extreme, ("min", "max"))
prod_of, argmin_of, argmax_of, any_of, all_of = map(
    _plain, ("prod", "argmin", "argmax", "any", "all")
)
count_of, count_nonzero_of = map(_plain, ("count", "count_nonzero"))
