"""Direct calls on nested columns, field by field, and the assembly of their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._descent import UnequalListsError
from ._flat import Reduced, Splits, reduce_splits
from ._kernels import BUILT_IN
from ._levels import Column, Dimension, Fields, Level
from ._meanings import exact_means, meaning_for, refuse_overflow, restored, without_nat
from ._nested import Axis, Result, axis_number, choose_by, reduce_nested
from ._per_value import map_nested
from ._request import Lists, Request, truth, whole_number

Tree = Column | Fields
Reduction = Result | Fields  # whose fields are reductions


def leaves_of(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Fields):
        for field in tree.fields.values():
            yield from leaves_of(field)
    else:
        yield tree


def cut(tree: Tree, first: int, last: int) -> Tree:
    if isinstance(tree, Column):
        return tree.cut(first, last)
    return replace(tree, fields={name: cut(f, first, last) for name, f in tree.fields.items()})


def axis_of(request: Request, column: Column, first_list: int = 0) -> Axis:
    if column.depth == 1:
        raise TypeError("expected lists of numbers, not flat ones; those need an index")
    lists = request.lists
    number = None
    if lists.axis is not None:
        number = axis_number(whole_number(lists.axis, "axis"), column.depth)
    if request.options.gives_per_value and number != column.depth - 1:
        raise ValueError(f"axis is {lists.axis}, but {request.reduction} takes only the last one")
    may_wait, takes_columns = (
        truth(request.options.check, "check"),
        request.options.method == "reduce",
    )
    return Axis(number, truth(lists.keepdims, "keepdims"), may_wait, first_list, takes_columns)


def _check_depths(columns: dict[str, Any], depth: int) -> None:
    for name, column in columns.items():
        if isinstance(column, Fields):
            raise TypeError(f"{name} has records, so the first input needs the same fields")
        if column.depth != depth:
            raise UnequalListsError(f"{name} has {column.depth} dimensions, but needs {depth}")


def _field_of(tree: Tree, name: str, field: str, depth: int) -> Tree:
    """An input without fields goes with every field of the first."""
    if isinstance(tree, Column):
        return tree
    if field not in tree.fields:
        raise TypeError(f"{name} has no field {field!r}")
    if tree.depth != depth:
        raise TypeError(f"{name} has its records at another depth than the first input")
    own: Tree = tree.fields[field]
    return own


def _refuse_mixing(request: Request, records: Fields) -> None:
    """These move values about, so field by field they would make records that never existed."""
    moves = request.reduction in ("sort", "cummin", "cummax") and request.table is BUILT_IN
    if request.options.method == "top_k":
        moves = truth((request.options.returns or {})["return_values"], "return_values")
    if moves and len(list(leaves_of(records))) > 1:
        raise TypeError(
            f"{request.reduction} would mix the fields of different records; apply it to one "
            "field, or order the records by the argsort of one"
        )


def reduce_trees(
    request: Request, trees: dict[str, Tree], per_list: Splits, first_list: int = 0
) -> Reduction:
    """`trees` are the inputs, and any condition."""
    first = next(iter(trees.values()))
    if isinstance(first, Column):
        return _reduce_columns(request, trees, per_list, axis_of(request, first, first_list))
    _refuse_mixing(request, first)
    fields = {}
    for field in first.fields:
        try:
            own = {name: _field_of(tree, name, field, first.depth) for name, tree in trees.items()}
            fields[field] = reduce_trees(request, own, per_list, first_list)
        except TypeError as error:
            raise TypeError(f"field {field!r}: {error}") from None
    if request.options.gives_per_value:
        return Fields(first.depth, fields, first.is_tuple)
    axes = [axis_of(request, column) for column in leaves_of(first)]
    depth = min(_depth_after(axis, first.depth) for axis in axes)
    were_listed = all(axis.number == depth == first.depth - 1 for axis in axes)
    return Fields(depth, fields, first.is_tuple, were_listed)


def _depth_after(axis: Axis, depth: int) -> int:
    """How many of the first `depth` dimensions are left."""
    if axis.keepdims:
        return depth
    return 0 if axis.number is None else depth - (axis.number < depth)


def _of_lists(per_list: Splits, is_list: Any) -> Splits:
    kept: Splits = {}
    for name, (array, present) in per_list.items():
        if len(array) != len(is_list):
            raise ValueError(f"{name} has length {len(array)}, but needs one per list")
        is_whole = present is None or present[is_list].all()
        numbers = np.asarray(array) if isinstance(is_list, np.ndarray) else array
        kept[name] = numbers[is_list], None if is_whole else present[is_list]
    return kept


def _reduce_columns(
    request: Request, columns: dict[str, Any], per_list: Splits, axis: Axis
) -> Result:
    depth = next(iter(columns.values())).depth
    _check_depths(columns, depth)
    if per_list and (depth, axis.number) != (2, 1):
        raise TypeError(f"{next(iter(per_list))}= needs one level of lists, and axis=-1")
    meaning = meaning_for(request, columns)
    positions: list[int] = []

    def run(inputs: Splits, lists: Lists, is_list: Any, is_global: bool) -> Reduced:
        options = replace(request.options, global_if_any=is_global)
        own = replace(request, lists=lists, options=options)
        parameters, wants_nulls = per_list, True
        if options.gives_per_value:  # then null lists have been left out
            parameters = per_list if is_list is None else _of_lists(per_list, is_list)
            may_miss = lists.where is not None or any(c.leaf.is_option for c in columns.values())
            wants_nulls = may_miss or options.method != "sort"
        if meaning and meaning.kind == "duration" and options.method == "quantile":
            own.reduction = "rounded_quantile"
        reduced = reduce_splits(own, inputs, parameters, is_list, wants_nulls=wants_nulls)
        if meaning and request.reduction == "sum":
            own.options = replace(options, dtype="float64")
            approximate = reduce_splits(own, inputs, {}).outputs[0]
            refuse_overflow(meaning, reduced.outputs[0], approximate)
        elif meaning and meaning.kind != "decimal" and request.reduction == "mean":
            others = (
                reduce_splits(replace(own, reduction=r), inputs, {}) for r in ("sum", "count")
            )
            reduced.outputs[0] = exact_means(reduced.outputs[0], *(r.outputs[0] for r in others))
        positions[:] = reduced.positions
        return reduced

    known = {name: without_nat(column) for name, column in columns.items()}
    if request.options.gives_per_value:
        result = map_nested(known, request.options.method, run, axis.first_list)
    else:
        result = reduce_nested(known, axis, run)
    for k, output in enumerate(result.outputs):
        if meaning and k not in positions:
            result.outputs[k], result.meanings[k] = restored(meaning, request.reduction, output)
    return result


def choose(request: Request, items: Column, columns: dict[str, Any]) -> Result:
    """`request` is for argmin or argmax of the column "key"."""
    _check_depths(columns, items.depth)

    def run(inputs: Splits, lists: Lists, _is_list: Any, _is_global: bool) -> Reduced:
        is_inexact = inputs["key"][0].dtype.kind in "fcV" and not request.options.nan_wins()
        returns = {"return_values": is_inexact}
        options = replace(request.options, positions="global", on_column=True, returns=returns)
        return reduce_splits(replace(request, lists=lists, options=options), inputs, {})

    keys = {name: without_nat(column) for name, column in columns.items()}
    return choose_by(items, keys, axis_of(request, items), run)


@dataclass(slots=True)
class Builder:
    """How one library makes its arrays."""

    output: Callable[[list[Level], Result, int], Any]  # one output of a result, under some levels
    records: Callable[[dict[str, Any], bool], Any]  # of fields, and whether they are a tuple's
    under: Callable[[list[Level], Any, Any], Any]  # an array under some levels, with NumPy or CuPy

    def build(self, reduction: Reduction) -> list[Any]:
        """An array for each output. Where the result has no dimension, it has that one entry."""
        count = len(next(leaves_of(reduction)).outputs)
        return [self._built(reduction, k, min(reduction.depth, 1)) for k in range(count)]

    def _built(self, reduction: Reduction, k: int, skipped: int, skips_nulls: bool = False) -> Any:
        result = next(leaves_of(reduction))
        first = _place_after(result.levels, skipped, skips_nulls)
        if isinstance(reduction, Result):
            return self.output(result.levels[first:], result, k)
        above = reduction.depth, reduction.were_listed
        fields = {name: self._built(field, k, *above) for name, field in reduction.fields.items()}
        shared = result.levels[first : _place_after(result.levels, *above)]
        return self.under(shared, self.records(fields, reduction.is_tuple), result.xp)


def _place_after(levels: list[Level], dimensions: int, and_nulls: bool) -> int:
    """With `and_nulls`, also after a level that marks the entries of the last one as null."""
    places = [k + 1 for k, level in enumerate(levels) if isinstance(level, Dimension)]
    place = [0, *places][dimensions]
    return place + (and_nulls and place < len(levels) and type(levels[place]) is Level)
