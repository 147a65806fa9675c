"""What the public functions take and give, for type checkers. No array library is imported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

NumPy: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Listed: TypeAlias = Sequence[Any]

# mypy gives up on an argument whose type contains Any, as the shape of a NumPy array does, if it
# fits two signatures that state different types for it. A type variable takes on the argument's own
# type, so signatures that use these two do not differ.
OnHost = TypeVar("OnHost", bound=NumPy)
Anything = TypeVar("Anything")


class _Tensor(Protocol):
    @property
    def device(self) -> Any: ...

    @property
    def __dlpack__(self) -> Any: ...


class _Polars(Protocol):
    def alias(self, name: str, /) -> Any: ...

    # A pandas column claims to have every attribute, but its own diff takes no `n`.
    def diff(self, *, n: int) -> Any: ...


# An array of CuPy, PyTorch or JAX. The result has the same type.
Tensor = TypeVar("Tensor", bound=_Tensor)
# A Polars Series or expression. If it is a column of lists, the result has the same type.
Polars = TypeVar("Polars", bound=_Polars)
