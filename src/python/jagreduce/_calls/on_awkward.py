"""Direct calls on Awkward arrays, and on the typetracers that stand for them under Dask."""

from __future__ import annotations

from typing import Any

import awkward as ak

from .._arrays.workspace import workspace_for
from .._columns.awkward import (
    Describer,
    array_on_device_of,
    elements_of,
    layout_of,
    loaded,
    without_strided_rows,
)
from .._errors import UnequalListsError
from . import behaviors, on_arrays
from .arguments import keywords_of
from .declared import Arguments, Declared, has_index

_AXIS_NAMES = "__named_axis__"  # the key in an array's attrs


def numbered_axis(array: Any, axis: Any) -> Any:
    if not isinstance(axis, str):
        return axis
    if axis not in (names := array.attrs.get(_AXIS_NAMES) or {}):
        raise ValueError(f"the array has no axis named {axis!r}; its named axes are {list(names)}")
    return names[axis]


def depth_of_fields(layout: Any) -> int:
    """Returns the least depth of the fields if the top level is records of lists, or else 0."""
    least: int = layout.minmax_depth[0]
    return least if least > 1 and layout.purelist_depth == 1 else 0


def _attrs_after(
    array: Any, axis: int | None, depth: int, *, keeps_axis: bool
) -> dict[str, Any] | None:
    """Returns the attrs for a result: those of `array`, without the name of a reduced axis."""
    attrs = dict(array.attrs)
    names = attrs.pop(_AXIS_NAMES, None)
    if names and (keeps_axis or axis is not None):
        # A call may add a dimension at the end, so number the axes from the outermost.
        gone = array.ndim if keeps_axis or axis is None else axis % depth
        places = {name: place % array.ndim for name, place in names.items()}
        attrs[_AXIS_NAMES] = {n: at - (at > gone) for n, at in places.items() if at != gone}
    return attrs or None


def _columns_of(
    function: Declared, layouts: dict[str, Any], describer: Describer, depth: int
) -> dict[str, Any]:
    """Describes each layout as a column.

    If `depth` is not 0, the entries of `values` at that depth are only chosen or counted, so they
    are not read.
    """
    columns = {}
    for name, layout in layouts.items():
        own = (
            layouts["values"].purelist_depth + 1
            if name == "like" and function.broadcasts
            else depth * (name == "values")
        )
        columns[name] = describer.column(
            layout, own, only_counts=function.only_counts and name == "values"
        )
    return columns


def _applied(
    function: Declared, arguments: Arguments, layouts: dict[str, Any], depth: int, elements: Any
) -> tuple[list[Any], bool]:
    """Makes the call. Returns the results' layouts, and whether each wraps a single value."""
    with workspace_for(
        array_on_device_of(next(iter(layouts.values()))), arguments.get("stream")
    ) as space:
        columns = _columns_of(
            function, layouts, Describer(lambda buffer: space.read(loaded(buffer))), depth
        )
        keywords = keywords_of(function, arguments | columns, space)
        if "weights" in layouts:
            keywords["_weighs_lists"] = True
        trees = space.apply(function.name, function.table, keywords)
    is_within = keywords.get("axis", -1) == -1 or function.chooses
    fields = 0 if is_within else depth_of_fields(next(iter(layouts.values())))
    return [layout_of(tree, elements) for tree in trees], function.gives_one_value(keywords, fields)


def _grafted(layout: Any, elements: Any) -> Any:
    """Puts the typetracer `elements` into the result of min_by or max_by on zero rows.

    It replaces the EmptyArray that stood in for the elements during that call.
    """
    if layout.content.is_unknown:
        return ak.contents.IndexedOptionArray.simplified(layout.index, elements)
    return layout.copy(content=_grafted(layout.content, elements))


def _traced(
    function: Declared, arguments: Arguments, layouts: dict[str, Any], depth: int, elements: Any
) -> tuple[list[Any], bool]:
    """Marks the buffers that the call reads, and finds the results' forms by a call on no rows."""
    if has_index(arguments):
        raise TypeError("a typetracer or a dask-awkward array takes no index; pass its lists")
    _columns_of(
        function,
        layouts,
        Describer(lambda buffer: buffer.touch_data(), lambda *_, **__: None),
        depth,
    )
    per_list = {
        n: ak.to_layout(a)
        for n, a in arguments.items()
        if n in function.arrays and n not in layouts
    }
    for layout in per_list.values():
        ak.typetracer.touch_data(layout)
    empty = {name: layout.form.length_zero_array() for name, layout in layouts.items()}
    arguments = arguments | {
        name: ak.Array(own.form.length_zero_array()) for name, own in per_list.items()
    }
    results, is_one = _applied(function, arguments, empty, depth, ak.contents.EmptyArray())
    results = [result.to_typetracer(forget_length=True) for result in results]
    return [_grafted(results[0], elements)] if function.chooses else results, is_one


def _results(
    function: Declared, arguments: Arguments, arrays: dict[str, Any], depth: int
) -> tuple[list[Any], bool]:
    layouts = {name: without_strided_rows(array.layout) for name, array in arrays.items()}
    if function.chooses and layouts["values"].purelist_depth < depth:
        raise ValueError(
            f"values has {layouts['values'].purelist_depth} dimensions, but needs {depth}"
        )
    elements = elements_of(layouts["values"], depth) if function.chooses else None
    is_traced = any(layout.backend.name == "typetracer" for layout in layouts.values())
    return (_traced if is_traced else _applied)(function, arguments, layouts, depth, elements)


def _arrays_of(function: Declared, arguments: Arguments) -> dict[str, Any]:
    """Returns the arguments that have lists, as Awkward arrays.

    The first one gives the results their behavior and attrs.
    """
    names = (
        function.positional[:1]
        if has_index(arguments)
        else [n for n in arguments if n in function.columns]
    )
    if function.broadcasts and "like" in names:
        names = ["like", *(name for name in names if name != "like")]
    if function.chooses and isinstance(key := arguments["key"], str):
        if key not in (fields := ak.fields(arguments["values"])):
            raise TypeError(f"values has no field {key!r}; its fields are {fields}")
        arguments["key"] = arguments["values"][key]
    arrays = {n: own if isinstance(own := arguments[n], ak.Array) else ak.Array(own) for n in names}
    first, where = names[0], arrays.get("where")
    depth = arrays["key" if function.chooses else first].layout.minmax_depth[0]
    if where is not None and not function.broadcasts and where.layout.minmax_depth[0] < depth:
        # `where` has one condition for each list, so the lists that fail it become null.
        arrays[first] = ak.mask(arrays[first], ak.fill_none(where, False, axis=-1))
        del arrays["where"], arguments["where"]
    return arrays


def call(function: Declared, arguments: Arguments) -> list[Any]:
    arrays = _arrays_of(function, arguments)
    first = next(iter(arrays.values()))
    if "out" in arguments:
        return on_arrays.call_in(
            workspace_for(array_on_device_of(first.layout), arguments.get("stream")),
            function,
            arguments,
        )
    axis = numbered_axis(first, arguments.get("axis", -1))
    if "axis" in arguments:
        arguments["axis"] = axis
    depth = arrays["key"].ndim if function.chooses else 0
    if (
        first.fields
        and not function.chooses
        and not function.broadcasts
        and (rules := behaviors.rules_for(first))
    ):
        if not function.only_counts:
            return [behaviors.follow(rules, function, arguments, arrays)]
        depth = first.ndim  # A record with its own behavior counts once, and not field by field.
    try:
        layouts, is_one = _results(function, arguments, arrays, depth)
    except UnequalListsError as error:
        if function.chooses or function.broadcasts:
            raise
        try:
            spread = ak.broadcast_arrays(*arrays.values(), right_broadcast=False)
        except ValueError:
            raise error from None
        layouts, is_one = _results(
            function, arguments, dict(zip(arrays, spread, strict=True)), depth
        )
    if has_index(arguments):
        attrs = _attrs_after(first, None, 1, keeps_axis=False)
    else:
        attrs = _attrs_after(
            first,
            axis,
            depth or first.ndim,
            keeps_axis=function.gives_per_value or bool(arguments.get("keepdims")),
        )
    results = [ak.Array(layout, behavior=first.behavior, attrs=attrs) for layout in layouts]
    return [result[0] for result in results] if is_one else results
