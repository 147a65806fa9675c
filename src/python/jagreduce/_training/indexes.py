"""Sorts, transposes and reverses indexes. None of these functions has to wait for a GPU."""

from __future__ import annotations

from typing import Any

from .._constants import ASCENDING_PARENTS, LENGTHS, OFFSETS, PARENTS, Check
from .calls import BROADCAST, PREPARE, SUM, TRANSPOSE, Framework, Operation, Segments

_MOST_INT32 = (1 << 31) - 1


def like_rows(array: Any, rows: Any) -> Any:
    """Appends dimensions of size 1 to `array`, so that it broadcasts against `rows`."""
    return array.reshape(*array.shape, *[1] * (rows.ndim - array.ndim))


def _sorted(fw: Framework, operation: Operation, lists: Segments) -> tuple[Any, Any]:
    """Sorts the parents of an index, and returns (offsets, order)."""
    dtype = fw.xp.int32 if fw.is_certain(lists.values <= _MOST_INT32) else fw.xp.int64
    both = fw.run(operation, [lists.entries], lists, dtype)
    order, offsets = fw.split(both, lists.values, lists.lists + 1)
    return offsets, order


def _sorted_gather(fw: Framework, lists: Segments, sources: int) -> tuple[Any, Any]:
    if lists.gather_order is not None and lists.gather_offsets.shape[0] == sources + 1:
        return lists.gather_offsets, lists.gather_order
    return _sorted(fw, TRANSPOSE, Segments(PARENTS, lists.gather, sources, lists.values))


def prepared(
    fw: Framework, lists: Segments, sources: int | None = None, sorting: Operation = PREPARE
) -> Segments:
    """Returns the index with its unordered parents sorted.

    If `sources`, the number of rows that the gather reads from, is given, the gather is sorted too.
    """
    if lists.kind == PARENTS and lists.order is None:
        offsets, order = _sorted(fw, sorting, lists.without_gather())
        lists = lists.replaced(offsets=offsets, order=order)
    if sources is None or lists.gather is None:
        return lists
    offsets, order = _sorted_gather(fw, lists, sources)
    return lists.replaced(gather_offsets=offsets, gather_order=order)


def run_sorted(
    fw: Framework, operation: Operation, arrays: list[Any], lists: Segments, dtype: Any
) -> Any:
    """Runs a reduction, after sorting any unordered parents.

    Otherwise a GPU call would wait to learn whether they ascend, and the backward pass would sort
    them again. A flat column on the CPU is not sorted first, because the CPU often needs no sort
    for it.
    """
    if (
        lists.kind == PARENTS
        and lists.order is None
        and not (arrays[0].ndim == 1 and fw.is_on_cpu(arrays[0]))
    ):
        lists = prepared(fw, lists)
        if lists.gather is None:  # Nothing is left to check.
            lists = lists.replaced(check=Check.NEVER)
    return fw.run(operation, arrays, lists, dtype)


def _offsets_of(fw: Framework, lists: Segments) -> Any:
    if lists.kind != LENGTHS:
        return lists.entries
    return fw.xp.cumsum(fw.xp.concatenate([fw.arange(1, lists.entries), lists.entries]), 0)


def parents_of(fw: Framework, lists: Segments) -> Any:
    """Returns the parent of each value. A value in no list gets one that is out of range."""
    if lists.kind in (PARENTS, ASCENDING_PARENTS):
        return lists.entries
    plain = Segments(lists.kind, lists.entries, lists.lists, lists.values)
    numbers = fw.arange(lists.lists, lists.entries) + 1
    return fw.run(BROADCAST, [numbers], plain, numbers.dtype) - 1


def transposed(fw: Framework, lists: Segments, sources: int) -> Segments:
    """Returns the transposed index, with which a backward pass sums gradients.

    It has a list for each of the `sources` stored rows, and that list gathers from the original
    lists that read the row.
    """
    parents = parents_of(fw, lists)
    if lists.gather is None:
        each = fw.arange(sources + 1, parents)
        return Segments(OFFSETS, each, sources, sources, lists.where, parents, lists.check)
    own = (PARENTS, lists.gather, sources, lists.values, lists.where, parents, lists.check)
    return Segments(*own, *_sorted_gather(fw, lists, sources), lists.offsets, lists.order)


def gathered(fw: Framework, array: Any, lists: Segments) -> Any:
    """Returns `array[gather]`, with zeros for missing entries, or `array` if there is no gather."""
    if lists.gather is None:
        return array
    size, each = lists.values, fw.arange(lists.values + 1, lists.gather)
    singles = Segments(OFFSETS, each, size, size, lists.where, lists.gather, lists.check)
    singles = singles.replaced(gather_offsets=lists.gather_offsets, gather_order=lists.gather_order)
    return fw.run(SUM, [array], singles, array.dtype)


def ungathered(fw: Framework, arrays: list[Any], lists: Segments) -> tuple[list[Any], Segments]:
    """Applies the gather to each array, and returns the copies with an index that has no gather."""
    if lists.gather is None:
        return arrays, lists
    where = lists.gather >= 0 if lists.where is None else lists.where & (lists.gather >= 0)
    copies = [gathered(fw, array, lists) for array in arrays]
    return copies, lists.without_gather().replaced(where=where)


def scattered(fw: Framework, entries: Any, lists: Segments, sources: int, dtype: Any) -> Any:
    """Adds up the entries that were gathered from each of the `sources` stored rows."""
    if lists.gather is None:
        return fw.cast(entries, dtype)
    offsets, order = _sorted_gather(fw, lists, sources)
    return fw.run(
        SUM, [entries], Segments(OFFSETS, offsets, sources, lists.values, None, order), dtype
    )


def presence(fw: Framework, lists: Segments) -> Any:
    """Returns a mask of the values that are present and in a list. `lists` must have no gather."""
    ones = fw.ones(lists.lists, fw.xp.float32, lists.entries)
    return fw.run(BROADCAST, [ones], lists, ones.dtype) != 0


def reversed_lists(fw: Framework, lists: Segments) -> Segments:
    """Returns the index for the values in reverse order. It masks only values in no list."""
    xp, count = fw.xp, lists.lists
    if lists.kind in (OFFSETS, LENGTHS):
        offsets = lists.values - xp.flip(_offsets_of(fw, lists), (0,))
        return Segments(OFFSETS, offsets, count, lists.values, check=lists.check)
    parents = count - 1 - xp.flip(lists.entries, (0,))
    backwards = Segments(lists.kind, parents, count, lists.values, check=lists.check)
    if lists.order is not None:
        offsets, order = lists.values - lists.offsets, lists.values - 1 - lists.order
        return backwards.replaced(offsets=xp.flip(offsets, (0,)), order=xp.flip(order, (0,)))
    if lists.kind == PARENTS and lists.where is not None:
        return backwards.replaced(where=(parents >= 0) & (parents < count))
    return backwards
