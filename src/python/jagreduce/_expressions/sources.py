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
    """The part of a source that an input node reads, if it does not read a named field."""

    LISTS = enum.auto()  # These are the bounds of the lists, and which lists and records are null.
    NUMBERS = enum.auto()  # These are the values of a source that has no fields.


class Source:
    """A column that expressions read.

    It holds either lists of numbers or records, or one number or record for each list.
    """

    name = ""  # This is what its records are called, if they have a name.
    length = -1  # This is the number of lists, if that is known.
    has_lists = True
    fields: Collection[str] | None = None
    takes_arrow = False  # Whether the library must return its results as Arrow arrays.
    is_lazy = False

    def type_of(self, part: str | Part) -> str:
        """Returns the name of the part's dtype, or a word such as "records" or "lists"."""
        raise NotImplementedError

    def read_of(self, part: str | Part) -> Read:
        """The source and the part that hold this part's data."""
        return Read(self, part)

    def on_gpu(self) -> Any:
        """Returns any array on the source's GPU, or None if the source is in host memory."""
        return None

    def column(self, part: str | Part, space: Workspace, /) -> Any:
        """Returns the column to bind to the input node that reads `part`.

        Returns None for a field that is already inside the column bound to the lists.
        """
        raise NotImplementedError

    def wrapped(self, result: _core.Tree) -> Any:
        """Converts a result to a column of the source's library."""
        raise NotImplementedError

    def zipped(self, results: dict[str, Any], anchor: Any, name: str | None, /) -> Any:
        """Joins results from `wrapped` into records, which are null where `anchor` is.

        With Awkward, the records get the behavior called `name`.
        """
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
    """Separate columns as the fields of one record. The first one supplies the lists' bounds."""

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
