"""jagreduce.prepare, which sorts unordered parents once for many calls."""

from __future__ import annotations

import dataclasses
import importlib
from typing import Any

from .._arrays.workspace import workspace_for
from .._kernels import BUILT_IN
from .arguments import keywords_of, kind_of
from .declared import INDEXES, Arguments, Declared

_PREPARE = Declared(BUILT_IN, "count", ("parents",))  # It takes some of the keywords of count.


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedIndex:
    """List k has the values at the positions order[offsets[k]:offsets[k + 1]].

    It refers to the gather and the mask that it was given, so do not change those while it is in
    use.
    """

    offsets: Any
    order: Any
    gather: Any = None
    where: Any = None

    @property
    def without_gather(self) -> PreparedIndex:
        """The same lists, for values that have an entry for each entry of the gather."""
        return dataclasses.replace(self, gather=None)


def prepare(
    *,
    parents: Any,
    length: int,
    gather: Any = None,
    where: Any = None,
    threads: int | None = None,
    stream: Any = None,
    check: bool = True,
) -> PreparedIndex:
    """Checks and sorts parents once. Pass the result to any function as `index=`.

    Args:
        parents: The number of each value's list, in any order.
        length: The number of lists.
        gather, where, threads, stream, check: As for sum. The first two apply to every later call.

    Returns:
        An index whose arrays are on the device of the parents. A call with it has the bits of the
        same call with the parents.

    Example:
        sum([3.0, 1.0, 2.0], index=prepare(parents=[2, 0, 2], length=3))  # [1, 0, 5]
    """
    own: type = type(parents)
    like = parents if kind_of(own) == "array" else None
    if kind_of(own) == "awkward":
        layouts = importlib.import_module("jagreduce._columns.awkward")
        like = layouts.array_on_device_of(importlib.import_module("awkward").to_layout(parents))
    given = {
        "parents": parents,
        "length": length,
        "where": where,
        "threads": threads,
        "check": check,
    }
    arguments = {name: value for name, value in given.items() if value is not None}
    with (space := workspace_for(like, stream)):
        results = space.apply("prepare", BUILT_IN, keywords_of(_PREPARE, arguments, space))
    if space.home.waits:
        results = [space.home.finish(made, [parents]) for made in results]
    return PreparedIndex(results[0], results[1], gather, where)


def unpack_index(arguments: Arguments) -> None:
    """Replaces the argument `index` by the keywords that the library takes."""
    index = arguments.pop("index")
    if not isinstance(index, PreparedIndex):
        raise TypeError(
            f"index must come from jagreduce.prepare, not be a {type(index).__name__}; pass the "
            "number of each value's list as parents="
        )
    for name in (*INDEXES, "stops", "length"):
        if name in arguments:
            raise TypeError(f"index= has the lists, so the call takes no {name}=")
    arguments["offsets"], arguments["_order"] = index.offsets, index.order
    if index.gather is not None:
        if "gather" in arguments:
            raise TypeError("index= has a gather already")
        arguments["gather"] = index.gather
    if index.where is not None:
        if "where" in arguments:
            raise TypeError("index= has a mask already; prepare it without, and pass both as one")
        arguments["where"] = index.where
