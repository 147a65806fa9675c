"""The public function `histogram`, for expressions and for arrays."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .axes import axes_of
from .computing import compute
from .histograms import PendingHistogram, Shape
from .nodes import Call, Operands, Symbolic, calls_under, operand_of
from .reductions import range_operands
from .sources import Source, Zipped
from .variables import source_of, values_of, variable_over


def _is_array(value: Any) -> bool:
    return value is not None and not isinstance(value, (Symbolic, numbers.Number, np.generic))


def _is_matrix(column: Any) -> bool:
    """Whether a column of lists is a plain array, such as NumPy's or CuPy's."""
    return hasattr(type(column), "shape") and len(column.shape) == 2


def _as_expressions(given: dict[str, Any], *, has_expressions: bool) -> dict[str, Any]:
    """Replaces the arrays among a histogram's arguments by expressions.

    Arrays of lists become the fields of one variable, and a flat array has one value for each list.
    Weights count as a row of weights for each list if they have one more dimension than the axes'
    arrays, or if they are a plain two-dimensional array and the other arrays hold lists.
    """
    sources: dict[str, Source] = {
        name: source_of(own) for name, own in given.items() if _is_array(own)
    }
    lists = {name: source for name, source in sources.items() if source.has_lists}
    if "weights" in lists and (not has_expressions or _is_matrix(given["weights"])):
        is_matrix = [_is_matrix(given[name]) for name in lists]
        if len(lists) == 1 or (_is_matrix(given["weights"]) and not all(is_matrix)):
            del lists["weights"]
    if lists and has_expressions:
        raise TypeError(
            f"{next(iter(lists))} is a column of lists beside expressions; take it from their "
            "variable, or wrap rows of weights in per_list"
        )
    element = variable_over(Zipped(lists), "lists") if lists else None
    return given | {
        name: element[name] if element is not None and name in lists else values_of(source, name)
        for name, source in sources.items()
    }


def _has_rows(weight: Any) -> bool:
    """Returns whether a weight varies along a row of weights, and does not just reduce the row."""
    calls = calls_under([weight]) if isinstance(weight, Call) else []
    rows = [own for own in calls if own._function == "each" and ("rows", 1) in own._operands]
    return any(weight._node.depends_on(own._node) for own in rows)


def histogram(
    x: Any,
    y: Any = None,
    z: Any = None,
    *,
    bins: Any,
    range: Any = None,
    weights: Any = None,
    where: Any = None,
    over: Any = None,
    threads: int | None = None,
) -> Any:
    """Counts values, or sums their weights, in bins along one to three axes.

    Args:
        x, y, z: Expressions, or arrays that are flat or hold lists. A missing value is left out.
        bins: A number of even bins, their edges, or an axis of hist; or one of those for each axis.
        range: With a number of bins, (low, high); or one such pair for each axis. A value that
            equals `high` is in the overflow, and so is NaN.
        weights: A weight for each entry or each list. Several, as a list or as a row for each
            list, add a last axis.
        where: A condition. An entry where it is false is left out.
        over: The variables to range over. It is needed where there are unrelated ones.
        threads: For arrays, the most CPU threads to use; by default, OpenMP's count.

    Returns:
        For expressions, an expression to pass to `compute`. For arrays, a Histogram.

    Example:
        histogram([0.5, 1.5, 1.7], bins=2, range=(0, 2)).values()  # [1, 2]
    """
    if y is None and z is not None:
        raise TypeError("z was given without y")
    if isinstance(weights, dict):
        raise TypeError("several weights come as a list, and not as a dict")
    axes_given = {
        name: own
        for name, own in {"x": x, "y": y, "z": z}.items()
        if own is not None or name == "x"
    }
    axes = axes_of(bins, range, len(axes_given))
    is_list = isinstance(weights, (list, tuple)) and not all(
        isinstance(own, numbers.Number) for own in weights
    )
    each_weight = (
        {f"weights[{k}]": own for k, own in enumerate(weights)}
        if is_list
        else {}
        if weights is None
        else {"weights": weights}
    )
    given = axes_given | each_weight | {"where": where}
    has_expressions = over is not None or any(isinstance(own, Symbolic) for own in given.values())
    if has_expressions and threads is not None:
        raise TypeError("an expression is not computed yet; pass threads to jagreduce.compute")
    given = _as_expressions(given, has_expressions=has_expressions)
    operands: Operands = [
        (None, axis.bins_of(given[name])) for name, axis in zip(axes_given, axes, strict=True)
    ]
    operands += [("weights", operand_of(given[name], "weights")) for name in each_weight]
    shape = Shape(axes, bool(each_weight), is_list or _has_rows(given.get("weights")))
    pending = PendingHistogram(operands + range_operands(given["where"], over), shape)
    return pending if has_expressions else compute(pending, threads=threads)
