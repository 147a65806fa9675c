"""From one chunk of an Arrow column to columns, and from results back to PyArrow's arrays."""

from __future__ import annotations

import importlib
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _arrow, _core
from ._descent import index_of_present
from ._levels import Column, Dimension, Fields, Leaf, Level, Mask, Meaning, both, root_of
from ._nested import Result
from ._trees import Builder, Tree

_STRUCT = "+s"
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}


def nothing_of(kind: _core.ArrowType) -> Any:
    """Stands for an array of this type without entries."""
    children = [nothing_of(child) for child in kind.children]
    return SimpleNamespace(offset=0, length=0, null_count=0, children=children)


def _field_of(struct: Any, child: Any) -> Any:
    """A struct's own offset and length apply to its children too."""
    if struct.length == 0 or (struct.offset == 0 and struct.length == child.length):
        return child
    shared = {name: getattr(child, name) for name in ("null_count", "children", "dictionary")}
    offset = child.offset + struct.offset
    return SimpleNamespace(offset=offset, length=struct.length, buffer=child.buffer, **shared)


def _mask_of(array: Any, inherited: Mask | None) -> Mask | None:
    bits = _arrow.validity_bits(array)
    return inherited if bits is None else Mask(bits, True, array.offset, inherited)


def _dimension(form: str, array: Any, mask: Mask | None) -> Dimension:
    lists = Dimension(stored=array.length, mask=mask, is_option=mask is not None)
    if form.startswith("+w:"):
        lists.size = int(form[3:])
        lists.first = array.offset * lists.size
    elif form.startswith("+v"):
        lists.starts, lists.sizes = (
            _arrow.items(array, k, _arrow.OFFSET_DTYPES[form]) for k in (1, 2)
        )
    else:
        lists.offsets = _arrow.items(array, 1, _arrow.OFFSET_DTYPES[form], extra=1)
    return lists


def _leaf(kind: _core.ArrowType, array: Any, inherited: Mask | None) -> Leaf:
    leaf = Leaf(stored=array.length, meaning=_arrow.meaning_of(kind), mask=inherited)
    if (dtype := _arrow.plain_dtype_of(kind)) is None:
        leaf.decode = partial(_arrow.numbers, kind, array)
    else:
        leaf.values, leaf.mask = _arrow.items(array, 1, dtype), _mask_of(array, inherited)
    return leaf


def _tree(
    kind: _core.ArrowType, array: Any, dimensions: list[Dimension], inherited: Mask | None
) -> Tree:
    """`inherited` marks the entries whose struct is null."""
    if _arrow.is_list(kind):
        lists = _dimension(kind.format, array, _mask_of(array, inherited))
        return _tree(kind.children[0], array.children[0], [*dimensions, lists], None)
    if kind.format == _STRUCT and kind.children and _arrow.means_its_storage(kind):
        mask = _mask_of(array, inherited)
        fields = {
            field.name: _tree(field, _field_of(array, child), dimensions, mask)
            for field, child in zip(kind.children, array.children, strict=True)
        }
        if len(fields) == len(kind.children):
            return Fields(len(dimensions), fields)
    elif _arrow.dtype_of(kind) is not None:
        return Column(dimensions, _leaf(kind, array, inherited))
    raise TypeError("expected lists of numbers")


def tree_of(kind: _core.ArrowType, array: Any) -> Tree:
    return _tree(kind, array, [root_of(array.length)], None)


def items_of(column: Any, depth: int) -> tuple[Column, Any]:
    """Of a PyArrow array: its first `depth` dimensions over a leaf that is never read, and the
    array that they hold."""
    kind, (array,) = _arrow.opened(column)
    dimensions = [root_of(array.length)]
    while len(dimensions) < depth and _arrow.is_list(kind):
        dimensions.append(_dimension(kind.format, array, _mask_of(array, None)))
        kind, array = kind.children[0], array.children[0]
        column = getattr(column, "storage", column).values
    return Column(dimensions, Leaf(stored=array.length, values=np.empty(0))), column


def taken(array: Any, index: Any) -> Any:
    """A negative entry gives a null."""
    pa = importlib.import_module("pyarrow")
    places = pa.array(index, mask=index < 0)
    try:
        return array.take(places)
    except pa.ArrowNotImplementedError:  # PyArrow cannot take from views of strings, or from runs
        if pa.types.is_run_end_encoded(array.type):
            compute = importlib.import_module("pyarrow.compute")
            return compute.run_end_encode(
                taken(compute.run_end_decode(array), index), array.type.run_end_type
            )
        return array.cast(_without_views(array.type)).take(places).cast(array.type)


def _without_views(kind: Any) -> Any:
    pa = importlib.import_module("pyarrow")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_without_views(kind.value_type))
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(
        kind, kind
    )


def under(levels: list[Level], array: Any, _xp: Any = np) -> Any:
    pa = importlib.import_module("pyarrow")
    for level in reversed(levels):
        if isinstance(level, Dimension) and level.size is not None:
            kind = pa.list_(array.type, level.size)
            array = pa.Array.from_buffers(kind, level.stored, [None], children=[array])
        elif isinstance(level, Dimension):
            array = pa.LargeListArray.from_arrays(level.offsets.astype("int64", copy=False), array)
        if level.index is not None:
            array = taken(array, level.index)
        elif level.mask is not None:
            array = taken(array, index_of_present(level.mask.data, np))
    return array


def flat_nulls(levels: list[Level], result: Result) -> tuple[list[Level], Any]:
    """The levels that are left once the values' own nulls are one mask, and that mask or None."""
    last = levels[-1] if levels else None
    if type(last) is not Level or last.mask is None:
        return levels, result.is_null
    present = both(last.mask.data, None if result.is_null is None else ~result.is_null)
    return levels[:-1], ~present


def _typed(integers: Any, meaning: Meaning) -> Any:
    pa, form = importlib.import_module("pyarrow"), meaning.type
    if meaning.kind == "decimal":
        precision, scale, bits = [*map(int, form[2:].split(",")), 128][:3]
        whole = integers.cast(pa.decimal128(38, 0)).view(pa.decimal128(38, scale))
        return whole.cast(getattr(pa, f"decimal{bits}")(precision, scale))
    if meaning.kind == "date":
        return integers.view(pa.date32() if form == "tdD" else pa.date64())
    unit = _UNITS[form[2]]
    if meaning.kind == "time":
        return integers.view(pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit))
    is_duration = meaning.kind == "duration"
    return integers.view(pa.duration(unit) if is_duration else pa.timestamp(unit, form[4:] or None))


def _output(levels: list[Level], result: Result, k: int) -> Any:
    levels, is_null = flat_nulls(levels, result)
    array = importlib.import_module("pyarrow").array(result.outputs[k], mask=is_null)
    meaning = result.meanings.get(k)
    return under(levels, _typed(array, meaning) if meaning else array)


def _records(fields: dict[str, Any], _is_tuple: bool) -> Any:
    structs = importlib.import_module("pyarrow").StructArray
    return structs.from_arrays(list(fields.values()), list(fields))


BUILDER = Builder(_output, _records, under)
