"""The part of their docstrings that the differentiable functions share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from .preparing import Index

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MEANINGS = {
    "values": "Floats of shape [n, ...].",
    "weights": "Floats, one for each row or of the values' shape.",
    "per_sample_weights": "Floats, one for each entry of gather, which broadcast over the row.",
    "positions": "Whether they count within each list, or among all values.",
    "dim": "The dimension of the values that the lists run along. By default it is the first.",
    "index": "In place of offsets, what prepare has given.",
    "ddof": "What is taken from the count before dividing by it.",
    "nan": "Whether a NaN is passed over, or decides the result.",
    "empty": "The result of a list with nothing present.",
    "exclusive": "Whether each result leaves out its own value.",
    "output_size": "The number of results. Compiled code needs it with offsets or lengths.",
    "offsets": "List k has the values from offsets[k] up to offsets[k + 1].",
    "lengths": "In place of offsets, how many values each list has.",
    "parents": "In place of offsets, the number of each value's list.",
    "length": "With parents, the number of lists.",
    "ascending": "A promise that the parents ascend, which spares sorting them.",
    "where": "A bool for each value. One that is false makes its value missing.",
    "gather": "Value i is entry gather[i] of each input, or missing if that is negative.",
    "check": "On a GPU, True waits to report a bad index, and False never reports one.",
}


def documented(method: _Function) -> _Function:
    """Adds the arguments and an example to a docstring of one line."""
    own = [name for name in inspect.signature(method).parameters if name not in ("self", "index")]
    names = [*own, *Index.__annotations__]
    if method.__name__ == "broadcast":
        names.remove("gather")
    arguments = "".join(f"    {name}: {_MEANINGS[name]}\n" for name in names)
    method.__doc__ = (
        f"{method.__doc__}\n\nArgs:\n{arguments}\nExample:\n"
        "    # asarray is that of torch or jax.numpy.\n"
        f"    {method.__name__}(asarray([3.0, 1.0, 2.0]), offsets=[0, 2, 2, 3])\n"
    )
    return method
