"""jagreduce.load: a user's spec as a module of functions."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from .._kernels import Table
from . import build


class CompiledTable(Table):
    """The kernels of one spec."""

    def __init__(self, spec: build.Spec) -> None:
        self._spec = spec
        self.folder = build.folder_for(spec)
        self.address = _opened(self.folder)
        self.library = os.fspath(self.folder / build.LIBRARY)

    def module(self) -> ModuleType:
        source = self.folder / "python" / "_reductions.py"
        module = ModuleType(f"jagreduce.load({self._spec.name!r})")
        vars(module)["_TABLE"] = self
        exec(compile(source.read_bytes(), source, "exec"), vars(module))
        return module

    def pickled(self, function: str) -> tuple[Any, ...]:
        return _function_in, (self, function)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the spec itself, so that a worker compiles it or finds it in its own cache."""
        return CompiledTable, (self._spec,)


def _function_in(table: CompiledTable, name: str) -> Any:
    return getattr(table.module(), name)


def _opened(folder: Path) -> int:
    """Loads a spec's library, and returns the address of its kernel table.

    ctypes never unloads a library, so the address stays valid.
    """
    entry = ctypes.CDLL(os.fspath(folder / build.LIBRARY))[build.NAMESPACE + "_kernel_at"]
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


def load(spec: str | os.PathLike[str]) -> ModuleType:
    """Returns a module with a function for each reduction in a YAML or JSON spec.

    The first load of a spec compiles it, and later ones find it in the cache on disk.

    Args:
        spec: The path of the file.

    Example:
        load("physics.yaml").balance(pt, phi, cut=30, offsets=offsets)
    """
    path = Path(spec)
    return CompiledTable(build.Spec(path.name, path.read_bytes())).module()
