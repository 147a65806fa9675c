"""What the public functions take and give, for type checkers. No array library is imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

NumPy: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
# These give NumPy's arrays.
OnHost: TypeAlias = "NumPy | Sequence[Any]"


class _Tensor(Protocol):
    @property
    def device(self) -> Any: ...

    @property
    def __dlpack__(self) -> Any: ...


class _Polars(Protocol):
    def alias(self, name: str, /) -> Any: ...

    # A pandas column claims to have every attribute, but its own diff takes no `n`.
    def diff(self, *, n: int) -> Any: ...


# An array of CuPy, PyTorch or JAX, which gives its own kind.
Tensor = TypeVar("Tensor", bound=_Tensor)
# A Series or an expression, which gives its own kind if it is a column of lists.
Polars = TypeVar("Polars", bound=_Polars)
