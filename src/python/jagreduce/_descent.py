"""Goes down through columns that have the same lists, to the entries that a call needs.

The work is in proportion to those entries, not to the buffers that they were cut from.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ._levels import Column, Dimension, Part, both

# A GPU call's work grows with the values that it is given. Above this many for each list, they
# outweigh a wait for the first and last offset.
_MEAN_LENGTH_WORTH_TRIMMING = 64


class UnequalListsError(ValueError):
    """The inputs of a call do not have the same lists."""


def is_same(a: Any, b: Any) -> bool:
    """Of two arrays, either of which may be None."""
    if a is None or b is None or a is b:
        return a is b
    if a.shape != b.shape:
        return False
    if isinstance(a, np.ndarray) and a.__array_interface__ == b.__array_interface__:
        return True
    return bool((a == b).all())


def offsets_of(sizes: Any, xp: Any) -> Any:
    offsets = xp.zeros(len(sizes) + 1, "int64")
    sizes.cumsum(out=offsets[1:])
    return offsets


def spread(numbers: Any, offsets: Any, xp: Any) -> Any:
    """Each list's number, once for each of its entries."""
    if xp is np:
        return np.repeat(numbers, np.diff(offsets))
    return numbers[xp.searchsorted(offsets[1:], xp.arange(int(offsets[-1])), side="right")]


def counted_from(firsts: Any, offsets: Any, xp: Any) -> Any:
    """For each list, as many consecutive numbers as it has entries."""
    numbers = spread(firsts - offsets[:-1], offsets, xp)
    numbers += xp.arange(len(numbers))
    return numbers


def index_of_present(present: Any, xp: Any) -> Any:
    """Each entry's own position, or -1."""
    index = xp.arange(len(present))
    index |= present.view("int8") - 1
    return index


def _have_same_bounds(a: Dimension, b: Dimension) -> bool:
    return (
        (a.size, a.first) == (b.size, b.first)
        and is_same(a.offsets, b.offsets)
        and is_same(a.starts, b.starts)
        and is_same(a.stops, b.stops)
    )


class Descent:
    """`parts` are each column's entries at the current depth, in step with each other."""

    def __init__(self, columns: dict[str, Column], first_list: int = 0) -> None:
        """`first_list` is what messages call the first entry."""
        self.names, self.columns = list(columns), list(columns.values())
        self.xp = self.columns[0].xp
        self.depth = 0
        self.parts: list[Part] = [slice(0, 1)] * len(columns)
        self._first_list = first_list

    @property
    def is_option(self) -> bool:
        return True in [column.dimensions[self.depth].is_option for column in self.columns]

    def leave(self, name: str) -> Part:
        """Goes on without one column, and returns its entries."""
        k = self.names.index(name)
        del self.names[k], self.columns[k]
        return self.parts.pop(k)

    def _enter_root(self) -> Dimension:
        roots = [column.dimensions[0] for column in self.columns]
        length = roots[0].size or 0
        for k, root in enumerate(roots):
            if root.size != length:
                raise self._unequal(k, 0, length, root.size or 0)
        self.parts = [slice(root.first, root.first + length) for root in roots]
        self.depth = 1
        return Dimension(stored=1, size=length)

    def descend(self) -> Dimension:
        """Enters the lists that are null in no column. Returns them as packed from 0."""
        if self.depth == 0:
            return self._enter_root()
        is_option = self.is_option
        picks, is_list = self._picks()
        if is_list is not None:
            kept = self.xp.flatnonzero(is_list)
            picks = [kept + p.start if isinstance(p, slice) else p[kept] for p in picks]
        packed = self._enter(self._taken(picks))
        packed.is_option = is_option
        if is_list is not None:
            packed.index = is_list.cumsum(dtype="int64") * is_list - 1
        return packed

    def enter_last(self, *, empties_nulls: bool, may_wait: bool) -> tuple[Dimension, Any]:
        """Enters the last dimension for a kernel, which takes any bounds and checks them itself.

        Returns the lists' bounds within `parts`, and which lists are not null or None. Without
        `empties_nulls`, a null list may keep its values.
        """
        picks, is_list = self._picks()
        each = self._taken(picks)
        is_shared = len(each) == 1 or all(_have_same_bounds(each[0], other) for other in each[1:])
        if is_list is not None:
            is_indexed = any(c.dimensions[self.depth].index is not None for c in self.columns)
            if empties_nulls or is_indexed or not is_shared:
                each = [self._emptied(lists, is_list) for lists in each]
        if not is_shared:
            return self._enter(each), is_list
        available = min([column.leaf.length for column in self.columns])
        if self._is_worth_trimming(each[0], available, may_wait):
            try:
                return self._enter(each), is_list
            except ValueError:
                pass  # the kernel will say which entry of the index is wrong
        self.parts = [slice(0, available)] * len(each)
        self.depth += 1
        return each[0], is_list

    def _is_worth_trimming(self, lists: Dimension, available: int, may_wait: bool) -> bool:
        """A slice shares its values with the column that it was cut from."""
        is_sparse = available > _MEAN_LENGTH_WORTH_TRIMMING * lists.stored
        reads_all = self.xp is not np and may_wait and is_sparse
        for column in self.columns:
            leaf = column.leaf
            reads_all |= (
                leaf.decode is not None
                or not leaf.values.flags.c_contiguous
                or (leaf.mask is not None and not leaf.mask.suits_kernels)
                or (len(self.columns) > 1 and not leaf.is_plain)
            )
        if not reads_all:
            return False
        if lists.is_contiguous:
            return True
        return 2 * int((lists.stops - lists.starts).sum()) < available

    def _picks(self) -> tuple[list[Part], Any]:
        picks, is_list = [], None
        for k, part in enumerate(self.parts):
            places, present = self.columns[k].dimensions[self.depth].pick(part)
            picks.append(places)
            is_list = both(is_list, present)
        return picks, is_list

    def _taken(self, picks: list[Part]) -> list[Dimension]:
        return [
            c.dimensions[self.depth].take(picks[k], self.xp) for k, c in enumerate(self.columns)
        ]

    def _emptied(self, lists: Dimension, is_list: Any) -> Dimension:
        starts, stops = lists.bounds(self.xp)
        return Dimension(stored=lists.stored, starts=starts, stops=np.where(is_list, stops, starts))

    def _enter(self, each: list[Dimension]) -> Dimension:
        packed, parts = self._entered_in_place(each) or self._entered_by_positions(each)
        if any(lists.size != each[0].size for lists in each):
            packed = Dimension(stored=packed.stored, offsets=packed.own_offsets(self.xp))
        self.parts = parts
        self.depth += 1
        return packed

    def _entered_in_place(self, each: list[Dimension]) -> tuple[Dimension, list[Part]] | None:
        if not all(lists.is_contiguous for lists in each):
            return None
        packed, parts = [], []
        for k, lists in enumerate(each):
            if lists.size is not None:
                first, last = lists.first, lists.first + lists.stored * lists.size
                packed.append(Dimension(stored=lists.stored, size=lists.size))
            else:
                first, last = int(lists.offsets[0]), int(lists.offsets[-1])
                offsets = lists.offsets - first if first else lists.offsets
                packed.append(Dimension(stored=lists.stored, offsets=offsets))
            if first != last and not 0 <= first < last <= self._available(k):
                raise self._invalid(k)
            parts.append(slice(first, last) if first != last else slice(0, 0))
        is_alike = all(_have_same_bounds(packed[0], other) for other in packed[1:])
        return (packed[0], parts) if is_alike else None

    def _entered_by_positions(self, each: list[Dimension]) -> tuple[Dimension, list[Part]]:
        bounds = [[ends.astype("int64") for ends in lists.bounds(self.xp)] for lists in each]
        sizes = bounds[0][1] - bounds[0][0]
        for k, (starts, stops) in enumerate(bounds):
            is_inside = (starts >= 0) & (starts < stops) & (stops <= self._available(k))
            if not (is_inside | (starts == stops)).all():
                raise self._invalid(k)
            if k > 0 and (differs := stops - starts != sizes).any():
                at = int(differs.argmax())
                raise self._unequal(k, at, int(sizes[at]), int(stops[at] - starts[at]))
        offsets = offsets_of(sizes, self.xp)
        parts = [counted_from(starts, offsets, self.xp) for starts, _ in bounds]
        if each[0].size is not None:
            return Dimension(stored=len(sizes), size=each[0].size), parts
        return Dimension(stored=len(sizes), offsets=offsets), parts

    def _available(self, k: int) -> int:
        return self.columns[k].level(self.depth + 1).length

    def _invalid(self, k: int) -> ValueError:
        return ValueError(f"the offsets of {self.names[k]} are not valid")

    def _unequal(self, k: int, at: int, ours: int, theirs: int) -> UnequalListsError:
        first, other = self.names[0], self.names[k]
        if self.depth == 0:
            return UnequalListsError(f"{other} must have as many lists as {first}")
        which = f"list {self._first_list + at}" if self.depth == 1 else "an inner list"
        return UnequalListsError(f"{which} has {ours} values in {first}, but {theirs} in {other}")
