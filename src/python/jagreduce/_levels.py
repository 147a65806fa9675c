"""A nested column as plain buffers, whichever library it came from. Making one copies nothing.

`[[1, None], None, [3]]` is a root that has one list of three entries, a dimension of three lists
of which one is null, and a leaf of three values of which one is null.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Part = Any  # some entries of a level: a slice with both ends and no step, or an array of positions


def size_of(part: Part) -> int:
    return int(part.stop - part.start) if isinstance(part, slice) else len(part)


def both(a: Any, b: Any) -> Any:
    """Two masks as one, where None stands for all true."""
    return b if a is None else a if b is None else a & b


@dataclass(slots=True)
class Mask:
    """A byte for each entry or, with `bit_offset`, a bit: the least significant one first."""

    data: Any
    valid_when: bool = True
    bit_offset: int | None = None
    also: Mask | None = None  # a further one, which an entry must pass too
    is_reversed: bool = False  # the most significant bit is first

    @property
    def suits_kernels(self) -> bool:
        return self.valid_when and self.also is None and not self.is_reversed

    def at(self, part: Part) -> Any:
        """Which of these entries are present, as bools."""
        if self.bit_offset is None:
            flags = self.data[part]
        elif isinstance(part, slice):
            first, last = self.bit_offset + part.start, self.bit_offset + part.stop
            order: Any = "big" if self.is_reversed else "little"
            unpacked = np.unpackbits(self.data[first // 8 : (last + 7) // 8], bitorder=order)
            flags = unpacked[first % 8 :][: last - first].view(bool)
        else:
            places = part.astype("int64") + self.bit_offset
            flags = self.data[places >> 3] >> (places & 7 ^ 7 * self.is_reversed) & 1
        if not self.valid_when or flags.dtype != bool:
            flags = flags != 0 if self.valid_when else flags == 0
        return flags if self.also is None else flags & self.also.at(part)


@dataclass(slots=True, kw_only=True)
class Level:
    """Entry `i` is stored entry `index[i]`, or `i`. It is null by the mask, or a negative index."""

    stored: int
    index: Any = None
    mask: Mask | None = None
    is_option: bool = False  # whether the type allows nulls

    @property
    def length(self) -> int:
        return self.stored if self.index is None else len(self.index)

    @property
    def is_plain(self) -> bool:
        return self.index is None and self.mask is None

    def selection(self) -> Level:
        """Without the lists or the values that it chooses from."""
        return Level(stored=self.stored, index=self.index, mask=self.mask, is_option=self.is_option)

    def pick(self, part: Part) -> tuple[Part, Any]:
        """Where these entries are stored, and which are present or None. A null's place is 0."""
        if self.index is None:
            return part, None if self.mask is None else self.mask.at(part)
        places = self.index[part]
        return (np.maximum(places, 0), places >= 0) if self.is_option else (places, None)


@dataclass(slots=True, kw_only=True)
class Dimension(Level):
    """Lists, by offsets or by starts and stops. With neither, they lie end to end from `first`."""

    offsets: Any = None
    starts: Any = None
    stops: Any = None
    sizes: Any = None  # in place of stops, until `take` has chosen some lists
    size: int | None = None  # of every list, if the type says so
    first: int = 0

    @property
    def is_contiguous(self) -> bool:
        return self.starts is None

    def own_offsets(self, xp: Any) -> Any:
        """Of contiguous lists. `xp` is NumPy or CuPy."""
        if self.size is None:
            return self.offsets
        if self.size == 0:
            return xp.zeros(self.stored + 1, "int64")
        return xp.arange(self.first, self.first + self.stored * self.size + 1, self.size)

    def bounds(self, xp: Any) -> tuple[Any, Any]:
        if self.starts is not None:
            return self.starts, self.stops
        offsets = self.own_offsets(xp)
        return offsets[:-1], offsets[1:]

    def take(self, places: Part, xp: Any) -> Dimension:
        """Some of the stored lists."""
        count, size = size_of(places), self.size
        if self.sizes is not None:  # the bounds of a null list may be anything
            starts, sizes = self.starts[places].astype("int64"), self.sizes[places]
            sizes = sizes if self.mask is None else sizes * self.mask.at(places)
            return Dimension(stored=count, starts=starts, stops=starts + sizes)
        if count == self.stored and isinstance(places, slice) and self.is_plain:
            return self
        if isinstance(places, slice) and self.is_contiguous:
            if size is not None:
                return Dimension(stored=count, size=size, first=self.first + places.start * size)
            return Dimension(stored=count, offsets=self.offsets[places.start : places.stop + 1])
        if self.stored == 0:  # then all entries are null
            starts = stops = xp.zeros(count, "int64")
        elif size is not None:
            starts = places.astype("int64") * size + self.first
            stops = starts + size
        else:
            starts, stops = (ends[places] for ends in self.bounds(xp))
        return Dimension(stored=count, starts=starts, stops=stops, size=size)


@dataclass(frozen=True, slots=True)
class Meaning:
    """What integers stand for."""

    kind: str  # timestamp, date, time, duration or decimal
    type: Any  # a NumPy dtype, or a format of Arrow's C interface
    scale: int = 0  # a decimal's digits after the point


@dataclass(slots=True, kw_only=True)
class Leaf(Level):
    """The values. Those that no kernel can read in place have `decode` instead."""

    values: Any = None
    decode: Callable[[Part], tuple[Any, Any]] | None = None
    meaning: Meaning | None = None

    def read(self, part: Part) -> tuple[Any, Any]:
        """These entries' values, and which are present or None."""
        places, present = self.pick(part)
        if self.stored == 0 and self.index is not None:  # all are null, so any value will do
            shape = (size_of(part), *self.values.shape[1:])
            return np.zeros_like(self.values, shape=shape), present
        if self.decode is not None:
            values, is_known = self.decode(places)
            return values, both(present, is_known)
        return self.values[places], present


@dataclass(slots=True)
class Column:
    """`dimensions[0]` is the root: one list of all entries. Each holds entries of the next."""

    dimensions: list[Dimension]
    leaf: Leaf
    xp: Any = np

    @property
    def depth(self) -> int:
        return len(self.dimensions)

    @property
    def length(self) -> int:
        return self.dimensions[0].size or 0

    def level(self, depth: int) -> Level:
        return self.dimensions[depth] if depth < self.depth else self.leaf

    def cut(self, first: int, last: int) -> Column:
        root = self.dimensions[0]
        part = replace(root, first=root.first + first, size=last - first)
        return Column([part, *self.dimensions[1:]], self.leaf, self.xp)


@dataclass(slots=True)
class Fields:
    """Records under `depth` dimensions. Each field has all of those, as if it were alone."""

    depth: int
    fields: dict[str, Any]
    is_tuple: bool = False
    were_listed: bool = False  # of a result: each record is that of a list, which may be null


def root_of(length: int) -> Dimension:
    return Dimension(stored=1, size=length)
