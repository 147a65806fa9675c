"""Results for each value of nested columns, for Awkward and Arrow alike. They keep the lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._descent import Descent
from ._levels import Column, Level, Mask, both
from ._nested import Result, Run, operands
from ._request import Lists


def _present(lists: Lists, count: int) -> Any:
    """Which of a call's values are present, or None if it has no way to say that one is not."""
    where = lists.where
    if lists.where_bit_offset is not None:
        where = Mask(where, bit_offset=lists.where_bit_offset).at(slice(0, count))
    elif where is not None and where.dtype != bool:
        where = where != 0
    return both(where, None if lists.gather is None else lists.gather >= 0)


def map_nested(columns: dict[str, Column], method: str, run: Run, first_list: int = 0) -> Result:
    """Along the last axis. A missing value's result is null, but a sort moves that to the end of
    its list, and argsort gives its position."""
    descent = Descent(columns, first_list)
    dimensions = [descent.descend() for _ in range(descent.columns[0].depth)]
    inputs, lists = operands(descent, dimensions[-1])
    is_option = any(column.leaf.is_option for column in descent.columns)
    may_miss = is_option or lists.where is not None
    is_listed = None if dimensions[-1].index is None else dimensions[-1].index >= 0
    reduced = run(inputs, lists, is_listed, False)
    is_null, count = reduced.is_null, len(reduced.outputs[0])
    levels: list[Level] = [*dimensions]
    if method == "argsort":
        return Result(levels, reduced.outputs, None, descent.xp)
    if may_miss and method != "sort" and (present := _present(lists, count)) is not None:
        is_null = ~present if is_null is None else is_null | ~present
    if is_null is None and is_option:
        levels.append(Level(stored=count, is_option=True))
    return Result(levels, reduced.outputs, is_null, descent.xp)


def broadcast_nested(values: Column, like: Column, run: Callable[[Any, Any], Any]) -> Result:
    """`like` has one dimension more. `run` takes flat values and offsets."""
    if like.depth <= values.depth:
        raise ValueError(
            f"values has {values.depth} dimensions, so like needs more, not {like.depth}"
        )
    descent = Descent({"like": like, "values": values})
    levels: list[Level] = [descent.descend() for _ in range(values.depth)]
    numbers, present = values.leaf.read(descent.leave("values"))
    levels.append(lists := descent.descend())
    if lists.index is not None:
        is_list = lists.index >= 0
        numbers, present = numbers[is_list], None if present is None else present[is_list]
    offsets = lists.own_offsets(descent.xp)
    is_null = None if present is None else run(~present, offsets)
    return Result(levels, [run(numbers, offsets)], is_null, descent.xp, {0: values.leaf.meaning})
