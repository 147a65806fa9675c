"""Rewrites kernels that have no derivative as operations that can be differentiated repeatedly.

A framework runs these in place of the kernel only while it differentiates the call.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._constants import PARENTS
from .calls import BROADCAST, Framework, Operation, Segments
from .indexes import like_rows, presence, run_sorted, ungathered

Composition = Callable[[Framework, Operation, list[Any], Segments, Any], Any]


def _extreme(
    fw: Framework, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any
) -> Any:
    """Computes min or max as a lookup at argmin or argmax, so a backward pass needs only those."""
    xp, values = fw.xp, arrays[0]
    seeking = Operation(
        "arg" + operation.name, "", "", operation.propagates_nan, has_global_positions=True
    )
    winners = fw.run(seeking, [fw.detached(values)], lists, fw.integers())
    is_empty = winners < 0
    identity = math.inf if operation.name == "min" else -math.inf
    columns = math.prod(values.shape[1:])
    if values.shape[0] == 0 or lists.values == 0:
        chosen = xp.broadcast_to(values[:0].sum(0), winners.shape)
    else:
        # An empty list has no winner, so it reads a dummy row, whose value is discarded below. Each
        # gets another row, because a GPU would serialize the backward pass's atomic additions to a
        # single one.
        dummies = like_rows(fw.arange(lists.lists, winners) % lists.values, winners)
        rows = xp.where(is_empty, fw.cast(dummies, winners.dtype), winners)
        if lists.gather is not None:
            rows = fw.cast(fw.taken(lists.gather, rows.reshape(-1)), rows.dtype).reshape(rows.shape)
            rows = rows.clip(0, values.shape[0] - 1)
        places = (rows * columns + fw.arange(columns, rows).reshape(values.shape[1:])).reshape(-1)
        if lists.gather is None:
            # No value wins twice, so the framework's own scatter adds only zeros to a gradient.
            chosen = fw.taken(values.reshape(-1), places)
        else:
            each = Segments(PARENTS, places, values.shape[0] * columns, places.shape[0])
            chosen = fw.run(BROADCAST, [values.reshape(-1)], each, values.dtype)
        chosen = chosen.reshape(winners.shape)
    if not operation.propagates_nan:
        chosen = xp.where(xp.isnan(chosen), identity, chosen)
    empty = identity if operation.empty is None else operation.empty
    return fw.cast(xp.where(is_empty, empty, chosen), dtype)


def _softmax_gradient(
    fw: Framework, _operation: Operation, arrays: list[Any], lists: Segments, dtype: Any
) -> Any:
    _, gradient, shares = arrays
    gradient = fw.xp.where(like_rows(presence(fw, lists), gradient), gradient, 0)
    wide = fw.xp.promote_types(gradient.dtype, fw.xp.float32)
    means = run_sorted(fw, Operation("weighted_sum"), [gradient, shares], lists, wide)
    return fw.cast(shares * (gradient - fw.run(BROADCAST, [means], lists, wide)), dtype)


def _logsumexp_gradient(
    fw: Framework, _operation: Operation, arrays: list[Any], lists: Segments, dtype: Any
) -> Any:
    xp, (values, gradient, output) = fw.xp, arrays
    (values,), lists = ungathered(fw, [values], lists)
    # A list that has only -inf has no softmax, and gets no gradient.
    is_void = output == -math.inf
    is_in_void = fw.run(BROADCAST, [fw.cast(is_void, xp.float32)], lists, xp.float32) != 0
    shares = fw.run(Operation("softmax"), [xp.where(is_in_void, 0, values)], lists, values.dtype)
    spread = fw.run(BROADCAST, [xp.where(is_void, 0, gradient)], lists, gradient.dtype)
    return fw.cast(shares * spread, dtype)


_COMPOSITIONS: dict[str, Composition] = {
    "min": _extreme,
    "max": _extreme,
    "softmax_gradient_x": _softmax_gradient,
    "logsumexp_gradient_x": _logsumexp_gradient,
}


def composition_of(operation: Operation) -> Composition | None:
    return None if operation.table else _COMPOSITIONS.get(operation.name)
