"""Reduces every list of a jagged array, on CPU and GPU, with the same bits everywhere."""

import importlib as _importlib
import os as _os
import sys as _sys
from types import ModuleType as _Module

from . import _core, _reductions, awkward
from ._calls.prepared import PreparedIndex, prepare
from ._elements import broadcast, max_by, min_by
from ._errors import CompileError, CudaError, InvalidIndexError, SpecError
from ._expressions import (
    Expression,
    Histogram,
    Record,
    combinations,
    compute,
    concatenate,
    each,
    element,
    explain,
    fill_none,
    histogram,
    is_none,
    local_index,
    per_list,
    with_fields,
)
from ._reductions import *  # noqa: F403
from ._specs.load import load

__version__: str = _core.version()

# pip puts NVRTC among the packages. It is opened only when a kernel has to be compiled.
for _folder in filter(_os.path.isabs, map(str, _sys.path)):
    _core.look_among_packages(_folder)

__all__ = ["CompileError", "CudaError", "InvalidIndexError", "SpecError", "awkward", "load"]
__all__ += ["PreparedIndex", "broadcast", "max_by", "min_by", "prepare"]
__all__ += ["Expression", "Histogram", "Record", "combinations", "compute", "concatenate", "each"]
__all__ += ["element", "explain", "fill_none", "histogram", "is_none", "local_index", "per_list"]
__all__ += ["with_fields"]
__all__ += _reductions.__all__


def __getattr__(name: str) -> _Module:
    """Imports the torch, jax and pyg submodules on first use, since each imports a framework."""
    if name in ("torch", "jax", "pyg"):
        return _importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
