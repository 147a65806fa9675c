"""Reductions of timestamps, dates, times, durations and decimals, which kernels see as integers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ._kernels import BUILT_IN
from ._levels import Column, Leaf, Meaning, Part
from ._request import Request

_ORDERED: tuple[str, ...] = (
    "min",
    "max",
    "minmax",
    "argmin",
    "argmax",
    "count",
    "cummin",
    "cummax",
)
_ORDERED += ("sort", "argsort", "top_k", "n_unique")
_AMOUNTS = (*_ORDERED, "sum", "mean", "std", "any", "all", "count_nonzero", "median", "quantile")
_ALLOWED = {
    "date": _ORDERED,
    "time": _ORDERED,
    "timestamp": (*_ORDERED, "mean"),
    "duration": _AMOUNTS,
    "decimal": (*_AMOUNTS, "var"),
}
_NAT = np.iinfo(np.int64).min


def meaning_for(request: Request, columns: dict[str, Column]) -> Meaning | None:
    """That of the one input. Refuses a request that makes no sense for it."""
    for name, column in columns.items():
        if (meaning := column.leaf.meaning) is None:
            continue
        allowed = _ALLOWED[meaning.kind]
        if request.table is not BUILT_IN or request.reduction not in allowed or name != "values":
            raise TypeError(
                f"{name} holds {meaning.kind}s, for which there are only {', '.join(allowed)}, "
                "without weights"
            )
        if "initial" in request.numbers or request.options.dtype is not None:
            raise TypeError(f"initial= and dtype= do not apply to {meaning.kind}s")
        return meaning
    return None


def without_nat(column: Column) -> Column:
    """NumPy's not-a-time is a missing value."""
    leaf = column.leaf
    if leaf.meaning is None or not isinstance(leaf.meaning.type, np.dtype):
        return column

    def decode(places: Part) -> tuple[Any, Any]:
        values = leaf.values[places]
        return values, values != _NAT

    decoded: Leaf = replace(leaf, decode=decode)
    return Column(column.dimensions, decoded, column.xp)


def _nearest(floats: Any) -> Any:
    return np.rint(np.nan_to_num(floats)).clip(max=np.nextafter(2.0**63, 0)).astype("int64")


def exact_means(approximate: Any, wrapped_sums: Any, counts: Any) -> Any:
    """A float64 cannot tell today's nanoseconds apart. What it leaves of the sum is small, so the
    int64 sum gives that exactly, even where it has wrapped."""
    nearest, counts = _nearest(approximate), counts.clip(min=1)
    return nearest + (wrapped_sums - nearest * counts + counts // 2) // counts


def restored(meaning: Meaning, reduction: str, output: Any) -> tuple[Any, Meaning | None]:
    """An output that holds no positions, and what it stands for."""
    if reduction in ("count", "any", "all", "count_nonzero", "n_unique"):
        return output, None
    if meaning.kind == "decimal" and reduction in ("mean", "std", "var", "median", "quantile"):
        return output / 10.0 ** (meaning.scale * (2 if reduction == "var" else 1)), None
    if reduction == "std":
        return _nearest(output), meaning
    if meaning.kind == "decimal" and reduction == "sum":
        return output, replace(meaning, type=f"d:38,{meaning.scale}")
    return output, meaning


def refuse_overflow(meaning: Meaning, wrapped: Any, approximate: Any) -> None:
    """Takes the same sums as int64 and as float64."""
    if (abs(approximate - wrapped) > 2.0**62).any():
        raise OverflowError(f"a sum of {meaning.kind}s does not fit 64 bits; cast them to float64")
