"""Reduces every list of a jagged array, on CPU and GPU, with the same bits everywhere."""

from . import _core, _reductions, awkward
from ._broadcast import broadcast
from ._by import max_by, min_by
from ._errors import CompileError, CudaError, InvalidIndexError, SpecError
from ._load import load
from ._reductions import *  # noqa: F403

__version__: str = _core.version()

__all__ = ["CompileError", "CudaError", "InvalidIndexError", "SpecError", "awkward", "load"]
__all__ += ["broadcast", "max_by", "min_by"]
__all__ += _reductions.__all__
