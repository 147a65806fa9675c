"""Reduces nested columns along any axis with one kernel call, for Awkward and Arrow alike.

The dimensions above the axis are only carried over to the result. What lies below it decides the
call: regular dimensions are rows, one of variable length is reduced across, and more than that is
reduced by parents.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ._descent import Descent, counted_from, is_same, offsets_of, spread
from ._flat import Reduced, Splits, reduce_flat
from ._kernels import BUILT_IN
from ._levels import Column, Dimension, Leaf, Level, Mask, Meaning, Part, both, size_of
from ._request import Lists, Options, Request

WHERE = "where"  # the name of the column that is the call's condition; no input can have it

# Takes the inputs, their lists, which lists are not null or None, and whether positions are global.
Run = Callable[[Splits, Lists, Any, bool], Reduced]


@dataclass(slots=True)
class Axis:
    number: int | None  # from 0 for the outermost; None reduces all values to one
    keepdims: bool = False
    may_wait: bool = True
    first_list: int = 0  # what messages call the first entry
    takes_columns: bool = True  # the kernel can read rows, and go across lists


@dataclass(slots=True)
class Result:
    """Each output has all of `levels` above it, the root first. One that is no Dimension only
    marks the entries of the next as null."""

    levels: list[Level]
    outputs: list[Any]
    is_null: Any
    xp: Any = np
    meanings: dict[int, Meaning | None] = field(default_factory=dict)  # by output

    @property
    def depth(self) -> int:
        return sum(isinstance(level, Dimension) for level in self.levels)


def axis_number(axis: int, depth: int) -> int:
    if not -depth <= axis < depth:
        raise ValueError(f"axis is {axis}, but the array has {depth} dimensions")
    return axis % depth


def reduce_nested(columns: dict[str, Column], axis: Axis, run: Run) -> Result:
    """The columns have equal depths."""
    depth = next(iter(columns.values())).depth
    if axis.number is None:
        descent = Descent(columns, axis.first_list)
        reduced = _reduce_all(descent, depth, run)
        ones: list[Level] = [Dimension(stored=1, size=1) for _ in range(depth * axis.keepdims)]
        return flattened(ones, reduced.outputs, reduced.is_null, descent.xp)

    while axis.takes_columns and depth > axis.number + 1 and (size := _size_of_rows(columns)):
        columns = {name: _as_rows(column, size) for name, column in columns.items()}
        depth -= 1
    descent = Descent(columns, axis.first_list)
    levels: list[Level] = [descent.descend() for _ in range(axis.number)]
    if depth == axis.number + 1:
        lists, inner, reduced = _reduce_within(descent, axis, run)
    else:
        groups = descent.descend()
        lists = groups.selection()
        is_across = axis.takes_columns and _can_go_across(descent, groups)
        inner, reduced = (_reduce_across if is_across else _reduce_by_parents)(descent, groups, run)
    levels += [lists] * lists.is_option
    levels += [Dimension(stored=lists.stored, size=1)] * axis.keepdims
    return flattened(levels + inner, reduced.outputs, reduced.is_null, descent.xp)


def flattened(levels: list[Level], outputs: list[Any], is_null: Any, xp: Any) -> Result:
    """The shape of each list's results becomes regular dimensions."""
    count, *row = outputs[0].shape
    for size in row:
        levels.append(Dimension(stored=count, size=size))
        count *= size
    if row:
        outputs = [output.reshape(-1) for output in outputs]
        is_null = None if is_null is None else is_null.reshape(-1)
    return Result(levels, outputs, is_null, xp)


def choose_by(items: Column, columns: dict[str, Column], axis: Axis, run: Run) -> Result:
    """`run` finds a position in each innermost list. The output is that entry's place in the leaf
    of `items`, or -1."""
    descent = Descent({"values": items, **columns})
    levels: list[Level] = [descent.descend() for _ in range(items.depth - 1)]
    bounds, is_list = descent.enter_last(empties_nulls=False, may_wait=axis.may_wait)
    part = descent.leave("values")
    found, *keys = run(*operands(descent, bounds), is_list, True).outputs
    is_found = both(found >= 0, is_list)
    for key in keys:  # they are given where a NaN is passed over, even in a list of NaNs alone
        is_found &= key == key  # noqa: PLR0124
    if isinstance(part, slice):
        found += part.start
    elif len(part):
        found = part[found]
    found |= is_found.view("int8") - 1
    return Result(levels, [found], None, descent.xp)


def _size_of_rows(columns: dict[str, Column]) -> int:
    """Of the last dimension, if its lists can be read as rows, and else 0."""
    sizes = {
        column.dimensions[-1].size if column.leaf.is_plain and column.leaf.decode is None else 0
        for column in columns.values()
    }
    return (sizes.pop() or 0) if len(sizes) == 1 and WHERE not in columns else 0


def _as_rows(column: Column, size: int) -> Column:
    *outer, last = column.dimensions
    values = column.leaf.values[last.first : last.first + last.stored * size]
    leaf = replace(
        column.leaf,
        values=values.reshape(last.stored, size, *values.shape[1:]),
        stored=last.stored,
        index=last.index,
        mask=last.mask,
        is_option=last.is_option,
    )
    return Column(outer, leaf, column.xp)


def _shared_gather(leaves: Iterable[tuple[Leaf, Part]]) -> Any:
    """The places of the entries, if the kernel can read all inputs at those."""
    gather = stored = None
    for leaf, part in leaves:
        places = part if leaf.index is None else leaf.index[part]
        if (
            isinstance(places, slice)
            or leaf.decode is not None
            or not leaf.values.flags.c_contiguous
            or (gather is not None and (leaf.stored != stored or not is_same(gather, places)))
        ):
            return None
        gather, stored = places, leaf.stored
    return gather


def operands(descent: Descent, bounds: Dimension | None) -> tuple[Splits, Lists]:
    """The kernel's arguments, once the descent has reached the leaves."""
    leaves = {
        name: (descent.columns[k].leaf, descent.parts[k]) for k, name in enumerate(descent.names)
    }
    lists, masks = Lists(), []
    if bounds is not None and bounds.is_contiguous:
        lists.offsets = bounds.own_offsets(descent.xp)
    elif bounds is not None:
        lists.starts, lists.stops = bounds.starts, bounds.stops
    if WHERE in leaves:
        condition, is_known = Leaf.read(*leaves.pop(WHERE))
        if condition.dtype.name not in ("bool", "int8", "uint8") and len(condition):
            raise TypeError(f"where must hold bools, not {condition.dtype}")
        masks += [condition if condition.dtype == bool else condition != 0, is_known]
    lists.gather = _shared_gather(leaves.values())
    inputs: Splits = {}
    for name, (leaf, part) in leaves.items():
        mask = leaf.mask
        is_alone = len(descent.names) == 1 and leaf.decode is None
        if is_alone and mask is not None and mask.suits_kernels and isinstance(part, slice):
            values = leaf.values[part]
            if mask.bit_offset is None:
                masks.append(mask.data[part])
            else:
                masks.append(mask.data)
                lists.where_bit_offset = mask.bit_offset + part.start
        elif lists.gather is not None:
            values = leaf.values
            masks.append(None if mask is None else mask.at(part))
        else:
            values, present = leaf.read(part)
            masks.append(present)
        inputs[name] = (values, None)
    lists.where = functools.reduce(both, masks)
    return inputs, lists


def _reduce_all(descent: Descent, depth: int, run: Run) -> Reduced:
    for _ in range(depth):
        descent.descend()
    everything = Dimension(stored=1, size=size_of(descent.parts[0]))
    return run(*operands(descent, everything), None, False)


def _reduce_within(descent: Descent, axis: Axis, run: Run) -> tuple[Level, list[Level], Reduced]:
    is_option = descent.is_option
    bounds, is_list = descent.enter_last(empties_nulls=False, may_wait=axis.may_wait)
    mask = None if is_list is None else Mask(is_list)
    lists = Level(stored=bounds.stored, mask=mask, is_option=is_option)
    return lists, [], run(*operands(descent, bounds), is_list, False)


def _size_of_all(descent: Descent) -> int | None:
    """The size of the lists at the current depth, if every column's type states it."""
    sizes = {column.dimensions[descent.depth].size for column in descent.columns}
    return sizes.pop() if len(sizes) == 1 else None


def _can_go_across(descent: Descent, groups: Dimension) -> bool:
    """A group without lists has no results across them, but a regular type promises some."""
    if descent.depth + 1 != descent.columns[0].depth:
        return False
    if _size_of_all(descent) is None:
        return True
    starts, stops = groups.bounds(descent.xp)
    return not descent.is_option and bool((starts != stops).all())


def _reduce_across(descent: Descent, groups: Dimension, run: Run) -> tuple[list[Level], Reduced]:
    size, xp = _size_of_all(descent), descent.xp
    inputs, lists = operands(descent, descent.enter_last(empties_nulls=True, may_wait=True)[0])
    lists.axis = 0
    if groups.stored != 1:
        lists.groups = groups.own_offsets(xp)
    reduced = run(inputs, lists, None, False)
    if size is not None:
        return [Dimension(stored=groups.stored, size=size)], reduced
    offsets = xp.asarray([0, len(reduced.outputs[0])]) if groups.stored == 1 else reduced.offsets
    return [_ragged(offsets)], reduced


def _ragged(offsets: Any) -> Dimension:
    """Awkward gives the lists below the axis by starts and stops, and Arrow needs offsets."""
    starts, stops = offsets[:-1], offsets[1:]
    return Dimension(stored=len(starts), offsets=offsets, starts=starts, stops=stops)


def _reduce_by_parents(
    descent: Descent, groups: Dimension, run: Run
) -> tuple[list[Level], Reduced]:
    """Each entry knows the result that it goes to, and its position along the axis."""
    xp, count = descent.xp, groups.stored
    offsets = groups.own_offsets(xp).astype("int64")
    parents, positions = spread(xp.arange(count), offsets, xp), counted_from(0, offsets, xp)
    levels: list[Level] = []
    while descent.depth < descent.columns[0].depth:
        lists = descent.descend()
        if lists.index is not None:
            parents, positions = parents[lists.index >= 0], positions[lists.index >= 0]
        offsets = lists.own_offsets(xp).astype("int64")
        if lists.size is not None:
            levels.append(Dimension(stored=count, size=lists.size))
            firsts, count = parents * lists.size, count * lists.size
        else:
            places = offsets_of(_longest(xp.diff(offsets), parents, count), xp)
            levels.append(_ragged(places))
            firsts, count = places[parents], int(places[-1])
        parents, positions = counted_from(firsts, offsets, xp), spread(positions, offsets, xp)
    inputs, index = operands(descent, None)
    index.parents, index.length = parents, count
    reduced = run(inputs, index, None, True)
    for k in reduced.positions if len(positions) else ():
        found = reduced.outputs[k]
        reduced.outputs[k] = np.where(found < 0, found, positions[found])
    return levels, reduced


def _longest(sizes: Any, parents: Any, count: int) -> Any:
    lists, options = Lists(parents=parents, length=count), Options(threads=1)
    return reduce_flat(Request(BUILT_IN, "max", {"x": sizes}, {"initial": 0}, {}, lists, options))[
        0
    ]
