"""The columns that expressions read. A source knows their types, and reads them on request."""

from __future__ import annotations

import enum
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .. import _core
from .._arrays.workspace import Workspace
from .._constants import DTYPES
from .._errors import UnequalListsError


class Part(enum.Enum):
    """What an input reads of a source, where that is not a field."""

    LISTS = enum.auto()  # These are the bounds of the lists, and which lists and records are null.
    NUMBERS = enum.auto()  # These are the values of a source that has no fields.


class Source:
    """Lists of numbers or of records, or else one number or record for each list."""

    name = ""  # This is what its records are called, if they have a name.
    length = -1  # This is the number of lists, if that is known.
    has_lists = True
    fields: Collection[str] | None = None
    takes_arrow = False  # Its results have to come as Arrow arrays.
    is_lazy = False

    def type_of(self, part: str | Part) -> str:
        """The dtype's name, or a word for what the part holds in place of numbers."""
        raise NotImplementedError

    def read_of(self, part: str | Part) -> Read:
        """The source and the part that hold this part's data."""
        return Read(self, part)

    def on_gpu(self) -> Any:
        """Any array on the GPU that holds the source, or None if that is in host memory."""
        return None

    def column(self, part: str | Part, space: Workspace, /) -> Any:
        """What to bind to the part. It is None for a field that is in the lists' own column."""
        raise NotImplementedError

    def wrapped(self, result: _core.Tree) -> Any:
        """A result as a column of the source's library."""
        raise NotImplementedError

    def zipped(self, results: dict[str, Any], anchor: Any, name: str | None, /) -> Any:
        """Joins wrapped results as records, which are null where the wrapped `anchor` is. Awkward
        gives them the behavior of `name`."""
        raise NotImplementedError


class Read(NamedTuple):
    """What an input node reads."""

    source: Source
    part: str | Part


def dtype_of(source: Source, part: str | Part, name: str) -> int:
    found = source.type_of(part)
    if found not in DTYPES or found.startswith("complex"):
        hint = "; pass that field as a column of its own" * (found == "records")
        raise TypeError(
            f"{name} holds {found}, but expressions take only real numbers and bools{hint}"
        )
    return DTYPES[found]


class Zipped(Source):
    """Separate columns as the fields of one record. The first has the lists."""

    def __init__(self, columns: Mapping[str, Source]) -> None:
        if not columns or not all(isinstance(name, str) for name in columns):
            raise TypeError("a dict of columns needs at least one, and names that are strings")
        self.columns, self.fields = columns, columns.keys()
        (first_name, first), *others = columns.items()
        self._first, self.length, self.has_lists = first, first.length, first.has_lists
        for name, own in others:
            if own.has_lists != first.has_lists:
                raise TypeError(f"only one of {first_name!r} and {name!r} holds lists")
            if own.length != first.length and min(own.length, first.length) >= 0:
                raise UnequalListsError(
                    f"the columns must have equally many lists, but {first_name!r} has "
                    f"{first.length} and {name!r} has {own.length}"
                )

    def read_of(self, part: str | Part) -> Read:
        return (
            Read(self.columns[part], Part.NUMBERS)
            if isinstance(part, str)
            else Read(self._first, Part.LISTS)
        )

    def type_of(self, part: str | Part) -> str:
        own = self.read_of(part).source
        return "records" if own.fields is not None else own.type_of(Part.NUMBERS)
