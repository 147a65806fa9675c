"""Work on indexes that never has to wait for a GPU."""

from __future__ import annotations

from typing import Any

from .._constants import ASCENDING_PARENTS, LENGTHS, OFFSETS, PARENTS, Check
from .calls import Framework, Operation, Segments

SUM = Operation("sum")


def in_range(fw: Framework, lists: Segments) -> Any:
    """Which of some unordered parents name a list. Any other is reported as `lists.check` says,
    unless `where` excludes its value.

    A GPU checks only ascending parents without waiting. So a kernel is shown the bad parents among
    zeros, and reports the first at its own position. The answer depends on that kernel's result, or
    else a compiler would drop the call.
    """
    parents, count = lists.entries, lists.lists
    is_inside = (parents >= 0) & (parents < count)
    if lists.check == Check.NEVER:
        return is_inside
    zeros = fw.cast(fw.xp.zeros_like(parents), fw.xp.float32)
    if count == 0:  # then even a zero is out of range, so this call has to wait
        shown = Segments(PARENTS, parents, 0, lists.values, lists.where, None, lists.check)
        return is_inside & (fw.run(SUM, [zeros], shown, zeros.dtype).sum() == 0)
    is_fine = is_inside if lists.where is None else is_inside | ~lists.where
    shown = Segments(
        ASCENDING_PARENTS, fw.xp.where(is_fine, 0, parents), count, lists.values, check=lists.check
    )
    return is_inside & (fw.run(Operation("cumsum"), [zeros], shown, zeros.dtype) == 0)


def grouped(fw: Framework, parents: Any, count: int, is_inside: Any) -> tuple[Any, Any]:
    """The stable order of parents, and the parents in that order. Those that are not inside go
    last, and become `count`."""
    keys = fw.xp.where(is_inside, parents, count)
    order = fw.xp.argsort(keys, stable=True)
    return order, keys[order]


def offsets_of(fw: Framework, ascending: Any, count: int) -> Any:
    return fw.xp.searchsorted(ascending, fw.arange(count + 1, ascending))


def gathered(fw: Framework, array: Any, lists: Segments) -> Any:
    """An entry for each value that the index counts, and zero for one that the gather lacks."""
    if lists.gather is None:
        return array
    size, each = lists.values, fw.arange(lists.values + 1, lists.gather)
    singles = Segments(OFFSETS, each, size, size, lists.where, lists.gather, lists.check)
    return fw.run(SUM, [array], singles, array.dtype)


def scattered(fw: Framework, entries: Any, gather: Any, count: int, dtype: Any) -> Any:
    """For each of `count` stored values, the sum of the entries that have gathered it."""
    order, sources = grouped(fw, gather, count, (gather >= 0) & (gather < count))
    lists = Segments(OFFSETS, offsets_of(fw, sources, count), count, gather.shape[0], None, order)
    return fw.run(SUM, [entries], lists, dtype)


def reversed_lists(fw: Framework, lists: Segments) -> Segments:
    """The index of the same values from last to first, with no mask."""
    xp, entries = fw.xp, lists.entries
    if lists.kind == ASCENDING_PARENTS:
        parents = lists.lists - 1 - xp.flip(entries, (0,))
        return Segments(ASCENDING_PARENTS, parents, lists.lists, lists.values, check=lists.check)
    if lists.kind == LENGTHS:
        entries = xp.cumsum(xp.concatenate([fw.arange(1, entries), entries]), 0)
    return Segments(
        OFFSETS, lists.values - xp.flip(entries, (0,)), lists.lists, lists.values, check=lists.check
    )
