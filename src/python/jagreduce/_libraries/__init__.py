"""What differs between array libraries: lending an array, making one, and streams.

None of them but NumPy is imported unless the caller has passed one of its arrays.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .base import ANY_GPU, NO_SCOPE, NUMPY, Library, Masked, Shape
from .cupy import CuPy
from .foreign import Foreign, Numba
from .jax import Jax
from .torch import Torch

__all__ = ["ANY_GPU", "NO_SCOPE", "NUMPY", "Library", "Shape", "library_of", "plain_library_of"]

_BY_MODULE = {"cupy": CuPy, "torch": Torch, "jax": Jax, "jaxlib": Jax, "numba": Numba}


@functools.cache
def _instance(kind: type[Library]) -> Library:
    return kind()


@functools.lru_cache(maxsize=256)
def _library_of_type(kind: type) -> Library | None:
    if issubclass(kind, np.ndarray):
        return _instance(Masked) if issubclass(kind, np.ma.MaskedArray) else NUMPY
    for base in kind.__mro__:
        library = _BY_MODULE.get(base.__module__.partition(".")[0])
        if library and (library is not Numba or hasattr(kind, "copy_to_host")):
            return _instance(library)
    return None


@functools.lru_cache(maxsize=256)
def plain_library_of(kind: type) -> Library | None:
    """The library of NumPy's, CuPy's or PyTorch's own class. A subclass may add anything."""
    is_plain = f"{kind.__module__}.{kind.__name__}" in (
        "numpy.ndarray",
        "cupy.ndarray",
        "torch.Tensor",
    )
    return _library_of_type(kind) if is_plain else None


def library_of(array: Any) -> Library:
    kind: type = type(array)
    if kind is np.ndarray:
        return NUMPY
    if (library := _library_of_type(kind)) is not None:
        return library
    is_foreign = hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")
    return _instance(Foreign) if is_foreign else NUMPY
