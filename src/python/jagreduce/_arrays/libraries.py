"""Finds the library of an array."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .base import NUMPY, Library, Masked
from .cupy import CuPy
from .foreign import Foreign, Numba
from .jax import Jax
from .torch import Torch

_BY_MODULE = {"cupy": CuPy, "torch": Torch, "jax": Jax, "jaxlib": Jax, "numba": Numba}


@functools.cache
def _instance(kind: type[Library]) -> Library:
    return kind()


@functools.lru_cache(maxsize=256)
def library_of_type(kind: type) -> Library | None:
    if issubclass(kind, np.ndarray):
        return _instance(Masked) if issubclass(kind, np.ma.MaskedArray) else NUMPY
    for base in kind.__mro__:
        library = _BY_MODULE.get(base.__module__.partition(".")[0])
        if library and (library is not Numba or hasattr(kind, "copy_to_host")):
            return _instance(library)
    return None


def library_of(array: Any) -> Library:
    kind: type = type(array)
    if (library := library_of_type(kind)) is not None:
        return library
    is_foreign = hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")
    return _instance(Foreign) if is_foreign else NUMPY
