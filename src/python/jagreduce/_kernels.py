"""Finds a typed kernel, and reads what its spec declares."""

from __future__ import annotations

import functools
from typing import NamedTuple, Protocol

from . import _core
from ._constants import FLOAT32, FOLLOWS_VALUES, HALVES, OPTIONAL, OUTPUT


class Table(Protocol):
    """The kernels of one module of functions."""

    def address(self, gpu: int | None) -> int:
        """A jagreduce_kernel_table whose kernels run on this GPU, or on the CPU for None."""


class _BuiltIn:
    def address(self, _gpu: int | None) -> int:
        return 0


BUILT_IN = _BuiltIn()


class Slot(NamedTuple):
    """An input, a parameter or an output."""

    position: int
    name: str
    kind: int
    dtype: int
    flags: int


class Kernel:
    def __init__(self, table: int, reduction: str, values: int, result: int, nan: bool) -> None:
        self.core = _core.Kernel(table, reduction, values, result, nan)
        self.flags = self.core.flags
        slots = [Slot(k, *slot) for k, slot in enumerate(self.core.slots)]
        if values in HALVES and result != FLOAT32:
            slots = [s._replace(dtype=values) if s.flags & FOLLOWS_VALUES else s for s in slots]
        self.slots = {slot.name: slot for slot in slots if slot.kind != OUTPUT}
        self.outputs = [slot for slot in slots if slot.kind == OUTPUT]
        self.constant_outputs = [slot for slot in self.outputs if not slot.flags & OPTIONAL]


kernel_for = functools.lru_cache(maxsize=1024)(Kernel)
