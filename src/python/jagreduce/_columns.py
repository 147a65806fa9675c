"""Arrays that carry their own lists: Awkward arrays and Arrow list columns."""

from __future__ import annotations

from typing import Any

from ._arguments import kernel_for
from ._constants import DTYPES, EMPTY_IS_NULL
from ._dispatch import reduce


class Reducer:
    """One call's options, to be applied to each piece of a column."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self.centres = arguments["centres"]

    def __call__(self, values: Any, **piece: Any) -> tuple[list[Any], Any]:
        """The results, and a mask of the lists whose result is null, or None."""
        arguments = self._arguments
        outputs = reduce(**{**arguments, "values": values, **piece, "return_empty": True})
        dtype = DTYPES[values.dtype.name]
        kernel = kernel_for(arguments["reduction"], dtype, arguments["dtype"], arguments["nan"])
        has_nulls = kernel.flags & EMPTY_IS_NULL and arguments["initial"] is None
        return list(outputs[:-1]), outputs[-1] if has_nulls else None


def reduce_column(arguments: dict[str, Any]) -> Any:
    column = arguments["values"]
    is_awkward = any(base.__module__.startswith("awkward.") for base in type(column).__mro__)
    is_arrow = hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__")
    if not is_awkward and not is_arrow:
        raise TypeError(
            "give an index (offsets=, parents= with length=, or starts= with stops=), "
            "or pass an Awkward array or an Arrow list column"
        )
    unused = {"length": None, "ascending": False, "where_bit_offset": None, "out": None}
    unused |= {"return_empty": False, "stream": None}
    for name, default in (unused if is_awkward else {**unused, "where": None}).items():
        if arguments[name] is not default:
            raise TypeError(f"{name}= does not apply to a {type(column).__name__} of lists")
    if arguments["positions"] == "global":
        raise TypeError("global positions need flat values and an index")

    if is_awkward:
        from ._awkward_column import reduce_awkward  # noqa: PLC0415 - it imports awkward

        results = reduce_awkward(column, arguments["where"], Reducer(arguments))
    else:
        from ._arrow import reduce_arrow  # noqa: PLC0415 - it imports this module

        results = reduce_arrow(column, Reducer(arguments))
    return results[0] if len(results) == 1 else tuple(results)
