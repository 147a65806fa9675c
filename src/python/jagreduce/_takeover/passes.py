"""Replaces the passes that Awkward runs after a reducer, where they are slow or racy.

These passes mask empty lists, and make positions local. They take longer than the reducer itself,
or race on a GPU. A release in which one of them has another signature keeps its own.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from .kernel import SUCCESS, AwkwardKernel, Key, materialized, signature_of

_MASK = "awkward_NumpyArray_reduce_mask_ByteMaskedArray_64"
_APPLY_PARAMETERS = ["self", "array", "offsets", "starts", "shifts", "outlength"]


def _mask_by_offsets(mask: Any, offsets: Any, lists: int) -> SimpleNamespace:
    """Marks the empty lists with one comparison. NumPy dispatches it to CuPy for CuPy's arrays."""
    mask, offsets = materialized(mask), materialized(offsets)
    np.less_equal(offsets[1 : lists + 1], offsets[:lists], out=mask[:lists].view(np.bool_))
    return SUCCESS


def _mask_by_parents(mask: Any, parents: Any, count: int, lists: int) -> SimpleNamespace:
    """Marks the empty lists in two launches: fill with ones, then clear each parent's entry.

    Awkward's CUDA kernel does both in one launch, so its fill can overwrite a cleared entry.
    """
    mask, parents = materialized(mask), materialized(parents)
    mask[: int(lists)] = 1
    mask[parents[: int(count)]] = 0
    return SUCCESS


def mask_kernels(functions: dict[Key, Any], *, on_gpu: bool) -> dict[Key, Any]:
    """Returns our replacements for the mask kernels among awkward-cpp's `functions`, by key."""
    ours: dict[tuple[str, str], Any] = {(_MASK, "int8* int64* int64"): _mask_by_offsets}
    if on_gpu:  # Awkward's CPU loop is right, and faster than NumPy's scatter
        ours[_MASK, "int8* int64* int64 int64"] = _mask_by_parents
    return {
        key: ours[signature_of(function)]
        for key, function in functions.items()
        if key[0] == _MASK and signature_of(function) in ours
    }


def _with_local_positions(
    original: Callable[..., Any], kernels: dict[Key, AwkwardKernel], backends: tuple[type, ...]
) -> Callable[..., Any]:
    contents = importlib.import_module("awkward.contents")

    def apply(self: Any, array: Any, offsets: Any, starts: Any, shifts: Any, outlength: int) -> Any:
        types = (part.dtype.type for part in (array, offsets, starts))
        key = (f"awkward_reduce_{self.name}", np.int64, *types)
        is_ours = key in kernels and isinstance(array.backend, backends)
        is_ours = is_ours and kernels[key].gains(on_gpu=array.backend.name == "cuda")
        # Awkward subtracts `starts` from global positions. If those are the offsets themselves,
        # and no missing value shifts a position, that leaves the local ones.
        if not is_ours or shifts is not None or starts.ptr != offsets.ptr:
            return original(self, array, offsets, starts, shifts, outlength)
        out = array.backend.nplike.empty(outlength, dtype=np.int64)
        arguments = (out, array.data, offsets.data, starts.data, outlength)
        kernels[key].run(arguments, local_positions=True)
        return contents.NumpyArray(out, backend=array.backend)

    return apply


def position_methods(
    kernels: dict[Key, AwkwardKernel], backends: tuple[type, ...]
) -> Iterator[tuple[type, Callable[..., Any]]]:
    """Awkward's classes for argmin and argmax, each with an `apply` that needs no second pass."""
    module = importlib.import_module("awkward._reducers")
    for reducer in (module.ArgMin, module.ArgMax):
        if list(inspect.signature(reducer.apply).parameters) == _APPLY_PARAMETERS:
            yield reducer, _with_local_positions(reducer.apply, kernels, backends)
