"""What a caller asks for, and the checks that need no array."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from ._constants import ASCENDING_PARENTS, LENGTHS, OFFSETS, PARENTS, STARTS_STOPS
from ._kernels import Table

INDEXES = "offsets=, lengths=, parents= with length=, or starts= with stops="


@dataclass(slots=True)
class Lists:
    """Which values belong to which list, and which of them are present."""

    offsets: Any = None
    parents: Any = None
    length: Any = None
    ascending: bool | None = None
    starts: Any = None
    stops: Any = None
    where: Any = None
    where_bit_offset: Any = None
    lengths: Any = None
    gather: Any = None
    axis: Any = -1
    groups: Any = None
    keepdims: Any = False
    chunks: Any = None  # a _core.ArrowChunks, whose dtypes the values and offsets then state
    output_size: Any = None  # how many values there are, where the input has one for each list

    def has_index(self) -> bool:
        return not (
            self.offsets is self.parents is self.starts is self.stops is self.lengths is None
        )

    def index(self) -> tuple[int, dict[str, Any]]:
        """The kind of the index, and its arrays by name."""
        absent = [
            self.offsets is None,
            self.parents is None,
            self.starts is None,
            self.lengths is None,
        ]
        if absent.count(False) != 1 or (self.starts is None) != (self.stops is None):
            raise TypeError(f"give one index: {INDEXES}")
        if self.parents is not None:
            if self.length is None:
                raise TypeError("parents= needs length=, the number of lists")
            if not 0 <= whole_number(self.length, "length") < 1 << 56:
                raise ValueError(f"length is {self.length}, which is no number of lists")
            is_ascending = truth(self.ascending, "ascending")
            return ASCENDING_PARENTS if is_ascending else PARENTS, {"parents": self.parents}
        if self.length is not None or truth(self.ascending, "ascending"):
            raise TypeError("length= and ascending= go with parents= only")
        if self.lengths is not None:
            return LENGTHS, {"lengths": self.lengths}
        if self.starts is None:
            return OFFSETS, {"offsets": self.offsets}
        return STARTS_STOPS, {"starts": self.starts, "stops": self.stops}

    def is_across(self) -> bool:
        axis = whole_number(self.axis, "axis")
        if axis not in (-1, 0, 1):
            raise ValueError(
                f"axis is {axis}, but must be -1 or 1 for within each list, or 0 for across lists"
            )
        if axis != 0 and self.groups is not None:
            raise TypeError("groups= goes with axis=0 only")
        return axis == 0

    def bit_offset(self) -> int | None:
        if self.where_bit_offset is None:
            return None
        if self.where is None:
            raise TypeError("where_bit_offset= needs where=, a bitmap")
        offset = whole_number(self.where_bit_offset, "where_bit_offset")
        if not 0 <= offset < 1 << 56:
            raise ValueError(f"where_bit_offset is {offset}")
        return offset


@dataclass(slots=True)
class Options:
    """The keywords that choose the kernel and its results, and say how it runs."""

    out: Any = None
    return_empty: bool = False
    threads: Any = None
    stream: Any = None
    check: bool = True
    same_bits: bool = True
    nan: str = "skip"
    dtype: Any = None
    positions: str = "local"
    returns: dict[str, Any] | None = None  # the return_<output> keywords
    values_dtype: int = 0  # what the inputs are converted to, in place of their promoted dtype
    global_if_any: bool = False  # positions are global, if the reduction gives any
    on_column: bool = False  # the results go into a column that can have nulls
    method: str = "reduce"  # or scan, each, broadcast, sort, argsort, top_k, quantile or unique

    @property
    def gives_per_value(self) -> bool:
        return self.method in ("scan", "each", "broadcast", "sort", "argsort")

    def nan_wins(self) -> bool:
        rules = ("last", "first") if self.method in ("sort", "argsort") else ("skip", "propagate")
        return is_second_choice(self.nan, "nan", *rules)


@dataclass(slots=True)
class Request:
    table: Table
    reduction: str
    inputs: dict[str, Any]  # in the spec's order
    numbers: dict[str, Any]
    per_list: dict[str, Any]
    lists: Lists
    options: Options

    @property
    def first_input(self) -> Any:
        return next(iter(self.inputs.values()))


def given(name: str, value: Any) -> dict[str, Any]:
    """An argument for which None means that the caller has left it out."""
    return {} if value is None else {name: value}


def whole_number(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def truth(value: Any, name: str) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, str) or getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def is_second_choice(value: Any, name: str, first: str, second: str) -> bool:
    if not isinstance(value, str) or value not in (first, second):
        raise ValueError(f"{name} must be {first!r} or {second!r}, not {value!r}")
    return value == second


def thread_count(threads: Any) -> int:
    count = whole_number(threads, "threads")
    if count < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return min(count, 1 << 16)  # the library takes an int, and never starts this many
