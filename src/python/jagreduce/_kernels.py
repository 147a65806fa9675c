"""Tables of kernels, and what their specs declare."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from . import _core
from ._constants import FLOAT32, FOLLOWS_VALUES, HALVES, OPTIONAL, OUTPUT


class Table:
    """A table of kernels. The base class stands for the built-in ones."""

    library = ""  # The path of the shared library, for a user's spec.
    address = 0  # The address of the jagreduce_kernel_table, for a user's spec.

    def pickled(self, function: str) -> str | tuple[Any, ...]:
        """What `__reduce__` gives for one of the table's functions."""
        return function

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "BUILT_IN"

    @functools.cached_property
    def examples(self) -> dict[str, _core.Kernel]:
        """One kernel of each reduction. All its kernels have slots of the same names and kinds."""
        return _core.examples(self.address)


BUILT_IN = Table()


class Slot(NamedTuple):
    """An input, a parameter or an output."""

    position: int
    name: str
    kind: int
    dtype: int
    flags: int


def slots_of(kernel: _core.Kernel) -> list[Slot]:
    return [Slot(k, *slot) for k, slot in enumerate(kernel.slots)]


class Kernel:
    def __init__(self, table: int, reduction: str, values: int, result: int, nan: bool) -> None:
        self.core = _core.Kernel(table, reduction, values, result, nan)
        self.flags = self.core.flags
        slots = slots_of(self.core)
        if values in HALVES and result != FLOAT32:
            slots = [s._replace(dtype=values) if s.flags & FOLLOWS_VALUES else s for s in slots]
        self.slots = {slot.name: slot for slot in slots if slot.kind != OUTPUT}
        self.outputs = [slot for slot in slots if slot.kind == OUTPUT]
        self.constant_outputs = [slot for slot in self.outputs if not slot.flags & OPTIONAL]


kernel_for = functools.lru_cache(maxsize=1024)(Kernel)
