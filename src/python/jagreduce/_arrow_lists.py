"""Arrow list columns as pieces: runs of lists that one kernel call can take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrow, _core
from ._nulls import Split
from ._request import Lists


@dataclass(slots=True)
class Piece:
    length: int
    lists: Lists
    inputs: dict[str, Split]
    is_list: Any  # None if no list is null

    def bounds(self) -> tuple[Any, Any]:
        offsets = self.lists.offsets
        return (
            (self.lists.starts, self.lists.stops)
            if offsets is None
            else (offsets[:-1], offsets[1:])
        )

    def cut(self, first: int, last: int) -> Piece:
        if self.lists.offsets is None:
            lists = Lists(starts=self.lists.starts[first:last], stops=self.lists.stops[first:last])
        else:
            lists = Lists(offsets=self.lists.offsets[first : last + 1])
        is_list = None if self.is_list is None else self.is_list[first:last]
        return Piece(last - first, lists, self.inputs, is_list)


def _positions(starts: Any, sizes: Any) -> tuple[Any, Any]:
    """The offsets of these lists once they are packed, and where each value comes from."""
    offsets = np.concatenate([[0], sizes.cumsum()])
    return offsets, np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def _own_lists(lists: _core.ArrowArray, form: str) -> tuple[Lists, _arrow.Part]:
    """The index of a chunk, counted within the part of its child that the chunk covers.

    A slice shares its child with the column that it was cut from, and must not pay for all of it.
    """
    available = lists.children[0].length
    if form.startswith("+w:"):
        size = int(form[3:])
        part = slice(lists.offset * size, (lists.offset + lists.length) * size)
        return Lists(offsets=np.arange(lists.length + 1) * size), part
    dtype = _arrow.OFFSET_DTYPES[form]
    if not form.startswith("+v"):
        offsets = _arrow.items(lists, 1, dtype, extra=1)
        first, last = int(offsets[0]), int(offsets[-1])
        if not 0 <= first <= last <= available:  # the kernel will say which offset is wrong
            return Lists(offsets=offsets), slice(0, available)
        return Lists(offsets=offsets - first if first else offsets), slice(first, last)

    starts, sizes = (_arrow.items(lists, which, dtype).astype("i8") for which in (1, 2))
    if (is_list := _arrow.validity(lists, _arrow.whole(lists))) is not None:
        sizes *= is_list
    stops = starts + sizes
    is_valid = ((sizes == 0) | ((starts >= 0) & (sizes > 0) & (stops <= available))).all()
    if not is_valid or 2 * sizes.sum() >= available:
        return Lists(starts=starts, stops=stops), slice(0, available)
    offsets, positions = _positions(starts, sizes)
    return Lists(offsets=offsets), positions


def _pieces_of(name: str, column: Any) -> Iterator[Piece]:
    """There is at least one, so that a result's type can be found."""
    if not _arrow.is_arrow(type(column)):
        raise TypeError(f"{name} must be an Arrow list column, as the first input is")
    kind, chunks = _arrow.opened(column)
    dtype = _arrow.dtype_of(kind.children[0]) if _arrow.is_list(kind) else None
    if dtype is None:
        described = _arrow.described(column, kind)
        raise TypeError(f"{name}: expected one level of lists of numbers, not {described}")
    chunk = None
    for chunk in chunks:
        lists, part = _own_lists(chunk, kind.format)
        numbers = _arrow.numbers(kind.children[0], chunk.children[0], part)
        yield Piece(
            chunk.length, lists, {name: numbers}, _arrow.validity(chunk, _arrow.whole(chunk))
        )
    if chunk is None:
        yield Piece(0, Lists(offsets=np.zeros(1, "i8")), {name: (np.zeros(0, dtype), None)}, None)


def _taken(inputs: dict[str, Split], part: _arrow.Part) -> dict[str, Split]:
    return {n: (a[part], None if mask is None else mask[part]) for n, (a, mask) in inputs.items()}


def _value_count(piece: Piece) -> int:
    return len(next(iter(piece.inputs.values()))[0])


def _joined(a: Piece, b: Piece, done: int) -> Piece:
    """Two pieces of one length as one. A list that is null in either is null."""
    is_list = (
        a.is_list
        if b.is_list is None
        else b.is_list
        if a.is_list is None
        else a.is_list & b.is_list
    )
    if (
        a.lists.offsets is not None
        and _value_count(a) == _value_count(b)
        and np.array_equal(a.lists.offsets, b.lists.offsets)
    ):
        return Piece(a.length, a.lists, a.inputs | b.inputs, is_list)

    (starts, stops), (other_starts, other_stops) = a.bounds(), b.bounds()
    kept = True if is_list is None else is_list
    sizes, other_sizes = (stops - starts) * kept, (other_stops - other_starts) * kept
    if (differs := sizes != other_sizes).any():
        k = int(differs.argmax())
        raise ValueError(
            f"list {done + k} has {sizes[k]} values in {next(iter(a.inputs))}, "
            f"but {other_sizes[k]} in {next(iter(b.inputs))}"
        )
    inputs: dict[str, Split] = {}
    for piece, first in ((a, starts), (b, other_starts)):
        if (
            (sizes != 0) & ((sizes < 0) | (first < 0) | (first + sizes > _value_count(piece)))
        ).any():
            raise ValueError(f"the offsets of {next(iter(piece.inputs))} are not valid")
        offsets, positions = _positions(first, sizes)
        inputs |= _taken(piece.inputs, positions)
    return Piece(a.length, Lists(offsets=offsets), inputs, is_list)


def _zipped(left: Iterator[Piece], right: Iterator[Piece], name: str) -> Iterator[Piece]:
    """Cuts two columns wherever either has the end of a chunk, and joins the parts."""
    a, b = next(left, None), next(right, None)
    done = 0
    while a is not None and b is not None:
        length = min(a.length, b.length)
        yield _joined(a.cut(0, length), b.cut(0, length), done)
        done += length
        a = a.cut(length, a.length) if length < a.length else next(left, None)
        b = b.cut(length, b.length) if length < b.length else next(right, None)
    if any(piece is not None and piece.length for piece in (a, b, *left, *right)):
        raise ValueError(f"{name} must have as many lists as the first input")


def pieces_of(columns: dict[str, Any]) -> Iterator[Piece]:
    first, *others = columns
    pieces = _pieces_of(first, columns[first])
    for name in others:
        pieces = _zipped(pieces, _pieces_of(name, columns[name]), name)
    return pieces
