"""Direct calls on Awkward arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import awkward as ak

from ._awkward_hooks import REDUCERS
from ._awkward_layout import column_of, items_of, layout_of, tree_of, under
from ._descent import UnequalListsError
from ._flat import splits_of
from ._kernels import BUILT_IN
from ._levels import Level
from ._nested import WHERE, Result
from ._per_value import broadcast_nested
from ._request import Request
from ._trees import Builder, Reduction, choose, reduce_trees

_AXIS_NAMES = "__named_axis__"  # the key in an array's attrs
_REDUCERS = [getattr(ak, name) for name in REDUCERS]


def _output(levels: list[Level], result: Result, k: int) -> Any:
    values, meaning = result.outputs[k], result.meanings.get(k)
    return layout_of(levels, values.view(meaning.type) if meaning else values, result)


def _records(fields: dict[str, Any], is_tuple: bool) -> Any:
    return ak.contents.RecordArray(list(fields.values()), None if is_tuple else list(fields))


_BUILDER = Builder(_output, _records, under)


def _attrs_after(array: Any, axis: int | None, keepdims: bool) -> dict[str, Any]:
    """The array's attrs, less the name of an axis that is gone."""
    attrs = dict(array.attrs)
    if not keepdims and (names := attrs.pop(_AXIS_NAMES, None)) and axis is not None:
        gone = axis % array.ndim
        places = {name: place % array.ndim for name, place in names.items()}
        attrs[_AXIS_NAMES] = {n: at - (at > gone) for n, at in places.items() if at != gone}
    return attrs


def _arrays_of(request: Request) -> dict[str, Any]:
    first, *others = request.inputs
    arrays = {first: ak.Array(request.first_input)}
    arrays |= {name: request.inputs[name] for name in others}
    if request.lists.where is not None:
        where = ak.Array(request.lists.where)
        if where.ndim < arrays[first].ndim:  # then it makes whole lists null
            arrays[first] = ak.mask(arrays[first], ak.fill_none(where, False, axis=-1))
        else:
            arrays[WHERE] = where
    return arrays


def _reduced(request: Request, arrays: dict[str, Any]) -> Reduction:
    reads_values = request.reduction != "count" or request.table is not BUILT_IN
    trees = {}
    for name, array in arrays.items():
        if not isinstance(array, ak.Array):
            raise UnequalListsError(f"{name} must have the lists of the first input")
        trees[name] = tree_of(array.layout, reads_values=reads_values or name == WHERE)
    return reduce_trees(request, trees, splits_of(request.per_list))


def _by_behavior(request: Request, arrays: dict[str, Any]) -> Any:
    """Records such as four-vectors say how they add, and that is not field by field. Returns what
    their behavior gives, or None for records that have no such rules."""
    first, *others = arrays.values()
    behavior, names = {**ak.behavior, **(first.behavior or {})}, []

    def note(layout: Any, **_keywords: Any) -> None:
        if layout.is_record:
            names.append(layout.parameter("__record__"))

    ak.transform(note, first, return_value="none")
    rules = [
        key
        for key in behavior
        if isinstance(key, tuple) and len(key) > 1 and isinstance(key[1], str)
    ]
    rules = [
        key
        for key in rules
        if key[1] in names and (key[0] is np.add or (len(key) == 2 and key[0] in _REDUCERS))
    ]
    if not rules:
        return None
    options, function = request.options, getattr(ak, request.reduction, None)
    is_plain = (
        request.table is BUILT_IN
        and not request.numbers
        and options.dtype is None
        and not options.nan_wins()
    )
    is_plain = is_plain and not any((options.returns or {}).values()) and len(request.inputs) == 1
    if is_plain and function and (function, names[0]) in rules:
        records = first[ak.fill_none(others[0], False, axis=-1)] if others else first
        if not others or (
            request.lists.axis in (-1, None, first.ndim - 1) and "arg" not in request.reduction
        ):
            return function(records, axis=request.lists.axis, keepdims=request.lists.keepdims)
    raise TypeError(
        f"records named {rules[0][1]} have a behavior with rules of its own, so "
        f"{request.reduction} is not taken field by field; apply it to one field, or to "
        "ak.without_parameters(records)"
    )


def flat_results(like: Any, result: Result) -> list[Any]:
    return [
        ak.Array(r, behavior=like.behavior, attrs=_attrs_after(like, None, False))
        for r in _BUILDER.build(result)
    ]


def reduce_awkward(request: Request) -> list[Any]:
    arrays = _arrays_of(request)
    first = next(iter(arrays.values()))
    if first.fields and (own := _by_behavior(request, arrays)) is not None:
        return [own]
    try:
        reduction = _reduced(request, arrays)
    except UnequalListsError as error:
        try:
            arrays = dict(
                zip(
                    arrays,
                    ak.broadcast_arrays(*arrays.values(), right_broadcast=False),
                    strict=True,
                )
            )
        except ValueError:
            raise error from None
        reduction = _reduced(request, arrays)
    attrs = _attrs_after(
        first, request.lists.axis, request.lists.keepdims or request.options.gives_per_value
    )
    results = [ak.Array(r, behavior=first.behavior, attrs=attrs) for r in _BUILDER.build(reduction)]
    return results if reduction.depth else [result[0] for result in results]


def choose_awkward(request: Request, values: Any) -> Any:
    values = ak.Array(values)
    given = {"key": request.first_input, WHERE: request.lists.where}
    columns = {n: column_of(ak.to_layout(a)) for n, a in given.items() if a is not None}
    depth = columns["key"].depth
    items, content = items_of(values.layout, depth)
    result = choose(request, items, columns)
    chosen = ak.contents.IndexedOptionArray.simplified(ak.index.Index64(result.outputs[0]), content)
    attrs = _attrs_after(values, depth - 1, False)
    layout = under(result.levels[1:], chosen, result.xp)
    return ak.Array(layout, behavior=values.behavior, attrs=attrs)


def broadcast_awkward(values: Any, like: Any, run: Callable[[Any, Any], Any]) -> Any:
    like, column = ak.Array(like), column_of(ak.to_layout(values))
    items = items_of(like.layout, column.depth + 1)[0]
    (layout,) = _BUILDER.build(broadcast_nested(column, items, run))
    return ak.Array(layout, behavior=like.behavior, attrs=like.attrs)
