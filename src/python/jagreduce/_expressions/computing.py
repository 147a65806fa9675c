"""Computes expressions: binds their columns, makes one call, and wraps its results."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, _reductions
from .._arrays.workspace import workspace_for
from .._calls.arguments import thread_count
from .._constants import DEPENDS_ALONE
from . import lookups, reductions  # noqa: F401 (they let more functions take expressions)
from .from_arrays import ArraySource, Masked
from .histograms import PendingHistogram
from .nodes import Call, calls_under
from .numbers import Expression
from .records import Record
from .sources import Read, Source

VARIANT = ""  # Tests name a variant here, such as an instruction set. By default it is the fastest.


def _flattened(wanted: Any, roots: list[Call]) -> Callable[[list[Any], Source], Any]:
    """Appends the nodes in `wanted`, which may be nested, to `roots`.

    Returns a function that arranges the results of `roots` in the same nested structure.
    """
    if isinstance(wanted, (Expression, PendingHistogram)):
        place = len(roots)
        roots.append(wanted)
        return lambda results, _: results[place]
    if isinstance(wanted, Record):
        try:
            fields = _flattened({name: wanted[name] for name in wanted.fields}, roots)
        except TypeError as error:
            raise TypeError(f'{error}; choose the fields to compute, as in x[["a", "b"]]') from None
        name = "Momentum4D" if "mass" in wanted._formulas else None
        anchor = _flattened(wanted._anchor, roots)
        return lambda results, source: source.zipped(
            fields(results, source), anchor(results, source), name
        )
    if isinstance(wanted, dict):
        named = {name: _flattened(own, roots) for name, own in wanted.items()}
        return lambda *found: {name: own(*found) for name, own in named.items()}
    if isinstance(wanted, (list, tuple)):
        parts = [_flattened(own, roots) for own in wanted]
        return lambda *found: (tuple if isinstance(wanted, tuple) else list)(
            own(*found) for own in parts
        )
    raise TypeError(f"expected expressions, or a list or dict of them, not {type(wanted).__name__}")


def run(
    roots: Sequence[Call],
    inputs: Sequence[tuple[Call, Read]],
    home: Source,
    threads: int,
    stream: Any = None,
) -> list[Any]:
    """Computes the roots in one call of the library.

    Columns are returned in the array library of `home`, and a histogram as the tree of its sums.
    """
    are_columns = [root._function != "histogram" for root in roots]
    with workspace_for(home.on_gpu(), stream) as space:
        bound = [
            (own._node, column)
            for own, read in inputs
            if (column := read.source.column(read.part, space)) is not None
        ]
        trees = _core.compute(
            [root._node for root in roots],
            [node for node, _ in bound],
            [column for _, column in bound],
            [home.takes_arrow and is_column for is_column in are_columns],
            threads,
            VARIANT,
            *space.placement(),
        )
    return [
        home.wrapped(tree) if is_column else tree
        for tree, is_column in zip(trees, are_columns, strict=True)
    ]


def _home_of(inputs: Sequence[tuple[Call, Read]]) -> Source:
    """Returns the source whose library the results will belong to.

    Plain arrays cannot hold lists, so they are the last choice.
    """
    if not inputs:
        raise ValueError("the expressions read no column, so they have no lists")
    return min(
        (read.source for _, read in inputs),
        key=lambda source: (isinstance(source, ArraySource), not source.has_lists),
    )


def _in_input_order(root: Call, result: Any, inputs: Sequence[tuple[Call, Read]]) -> Any:
    """Puts per-element results back in the order of the flat input values.

    With unordered parents, the library returns them sorted by list.
    """
    for variable, (source, _) in inputs:
        order = source.index.order if isinstance(source, ArraySource) and source.index else None
        if order is not None and root._node.depends_on(variable._node) == DEPENDS_ALONE:
            places = _reductions.argsort(order, axis=None)
            is_pair = isinstance(result, Masked)
            return Masked(result.data[places], result.mask[places]) if is_pair else result[places]
    return result


def compute(expressions: Any, *, threads: int | None = None, stream: Any = None) -> Any:
    """The results of one or many expressions, from one pass that shares their common terms.

    Args:
        expressions: Numbers, records or histograms, alone or in lists, tuples and dicts.
        threads: The most CPU threads to use; by default, OpenMP's count.
        stream: The CUDA stream to run on; by default, the current one of the arrays' library.

    Returns:
        The results in the same shape. A number gives a column of the inputs' library, with one
        entry for each list, element or tuple. A histogram gives a Histogram.

    Example:
        compute(sum(each([1, 2, 3], offsets=[0, 1, 3]) * 10))  # [10, 50]
    """
    count = 0 if threads is None else thread_count(threads)
    roots: list[Call] = []
    shaped = _flattened(expressions, roots)
    if not roots:
        return shaped([], Source())
    inputs = [(call, call._read) for call in calls_under(roots) if call._read is not None]
    if any(read.source.is_lazy for _, read in inputs):
        return importlib.import_module(".on_dask", __package__).compute(roots, shaped, count)
    home = _home_of(inputs)
    results = run(roots, inputs, home, count, stream)
    for k, root in enumerate(roots):
        if isinstance(root, PendingHistogram):
            results[k] = root.shape.filled(results[k])
        elif isinstance(home, ArraySource):
            results[k] = _in_input_order(root, results[k], inputs)
    return shaped(results, home)


def explain(expressions: Any) -> str:
    """The steps by which an expression, or a list or dict of them, would be computed.

    Each line names the rows that a step runs on, and then the step. Indented steps run in a loop,
    on at most 1024 pairs or tuples at a time.

    Args:
        expressions: What would be passed to `compute`.

    Example:
        explain(sum(each([1, 2, 3], offsets=[0, 1, 3]) * 10))
    """
    roots: list[Call] = []
    _flattened(expressions, roots)
    return _core.explain([root._node for root in roots]).rstrip()
