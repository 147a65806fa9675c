"""NumPy's functions that look an expression up in a small table, such as one of scale factors.

They are written as comparisons with every entry, so their time grows with the table.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Any

import numpy as np

from .numbers import FUNCTIONS, Expression, apply

_LONGEST = 1000


def _entries(table: Any, function: str) -> list[Any]:
    entries = np.asarray(table)
    if entries.ndim > 1:
        raise ValueError(
            f"numpy.{function} of an expression takes a flat table; for a position in two "
            "dimensions, ravel the table and use row * columns + column"
        )
    if entries.ndim == 0 or not 0 < len(entries) <= _LONGEST:
        raise ValueError(f"numpy.{function} of an expression takes 1 to {_LONGEST} numbers")
    return list(entries)


def _joined(parts: list[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Combines the parts with `join` as a balanced tree, which keeps the expression shallow."""
    middle = len(parts) // 2
    return (
        join(_joined(parts[:middle], join), _joined(parts[middle:], join)) if middle else parts[0]
    )


def _isin(element: Expression, test_elements: Any) -> Any:
    table = sorted(test_elements) if isinstance(test_elements, Set) else test_elements
    return _joined([element == own for own in _entries(table, "isin")], np.logical_or)


def _searchsorted(a: Any, v: Expression, side: str = "left") -> Any:
    """Counts the edges that `v` is past, as numpy.searchsorted does. NaN is past every edge."""
    edges = _entries(a, "searchsorted")
    if side not in ("left", "right") or not (np.diff(edges) >= 0).all():
        raise ValueError("the edges must ascend, and side must be 'left' or 'right'")
    is_past = [~(v <= edge if side == "left" else v < edge) for edge in edges]
    return _joined([own.astype("int64") for own in is_past], np.add)


def _digitize(x: Expression, bins: Any, right: bool = False) -> Any:
    return _searchsorted(bins, x, "left" if right else "right")


def _choose(indices: Expression, choices: Any) -> Any:
    """The table's entry at each position. It is missing where the position is outside the table."""
    entries = _entries(choices, "choose")
    if indices.dtype.kind not in "iu":
        raise TypeError(f"positions must be integers, not {indices.dtype}; see numpy.digitize")

    def among(first: int, end: int) -> Any:
        middle = (first + end) // 2
        if middle == first:
            return entries[first]
        return apply("where", indices < middle, among(first, middle), among(middle, end))

    return apply("cut", among(0, len(entries)), (indices >= 0) & (indices < len(entries)))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = apply("where", condition, choice, default)
    return default


FUNCTIONS |= {np.isin: _isin, np.searchsorted: _searchsorted, np.digitize: _digitize}
FUNCTIONS |= {np.choose: _choose, np.select: _select}
