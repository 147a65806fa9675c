"""Work on indexes that never has to wait for a GPU."""

from __future__ import annotations

from typing import Any

from .._constants import ASCENDING_PARENTS, LENGTHS, OFFSETS, PARENTS
from .calls import Framework, Operation, Segments

SUM = Operation("sum")


def grouped(
    fw: Framework, parents: Any, count: int, where: Any = None, check: bool = False
) -> tuple[Any, int, Any]:
    """The stable order of parents in any order, and the kind and entries of an index for the values
    in that order. A value whose parent is out of range is in no list."""
    xp = fw.xp
    is_inside = (parents >= 0) & (parents < count)
    keys = xp.where(is_inside, parents, count)
    order = xp.argsort(keys, stable=True)
    if not check:
        return order, OFFSETS, xp.searchsorted(keys[order], fw.arange(count + 1, keys))
    # The count reports a bad parent at its own position, unless `where` excludes its value.
    counted = None if where is None else where | is_inside
    lists = Segments(PARENTS, parents, count, parents.shape[0], counted, None, True)
    return order, LENGTHS, fw.run(Operation("count"), [parents], lists, parents.dtype)


def gathered(fw: Framework, array: Any, lists: Segments) -> Any:
    """An entry for each value that the index counts, and zero for one that the gather lacks."""
    if lists.gather is None:
        return array
    size, each = lists.values, fw.arange(lists.values + 1, lists.gather)
    singles = Segments(OFFSETS, each, size, size, lists.where, lists.gather, lists.check)
    return fw.run(SUM, [array], singles, array.dtype)


def scattered(fw: Framework, entries: Any, gather: Any, count: int, dtype: Any) -> Any:
    """For each of `count` stored values, the sum of the entries that have gathered it."""
    order, kind, offsets = grouped(fw, gather, count)
    lists = Segments(kind, offsets, count, gather.shape[0], None, order)
    return fw.run(SUM, [entries], lists, dtype)


def reversed_lists(fw: Framework, lists: Segments) -> Segments:
    """The index of the same values from last to first, with no mask."""
    xp, entries = fw.xp, lists.entries
    if lists.kind == ASCENDING_PARENTS:
        parents = lists.lists - 1 - xp.flip(entries, (0,))
        return Segments(ASCENDING_PARENTS, parents, lists.lists, lists.values)
    if lists.kind == LENGTHS:
        entries = xp.cumsum(xp.concatenate([fw.arange(1, entries), entries]), 0)
    return Segments(OFFSETS, lists.values - xp.flip(entries, (0,)), lists.lists, lists.values)
