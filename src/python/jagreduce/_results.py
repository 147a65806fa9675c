"""The arrays of a call that have an element for each result: outputs, and parameters per list."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _core
from ._constants import BOOL, DTYPE_NAMES, FLOAT64, HALVES, INT64, IS_POSITION, UINT64
from ._errors import OutputTooShortError
from ._kernels import Kernel, Slot
from ._request import Options, truth
from ._workspace import Workspace, shape_of

# Across all lists there are seldom more results than this, so a first try makes room for as many.
_LIKELY_RESULTS = 256


class Results:
    """`row` is the shape of one list's results."""

    def __init__(
        self,
        call: _core.Call,
        space: Workspace,
        kernel: Kernel,
        options: Options,
        row: tuple[int, ...],
    ) -> None:
        self._call, self._space, self._options, self._row = call, space, options, row
        self._slots = kernel.constant_outputs
        if options.returns:
            asked = {keyword for keyword, flag in options.returns.items() if truth(flag, keyword)}
            self._slots = [
                s for s in kernel.outputs if s in self._slots or "return_" + s.name in asked
            ]
        self._given: dict[str, int] = {}  # the lengths of the caller's own arrays
        self.wants_empty = self.wants_null = False
        self.outputs: list[Any] = []
        self.is_empty: Any = None
        self.is_null: Any = None
        if options.out is not None:
            self._take_out(options.out)

    @property
    def positions(self) -> list[int]:
        return [k for k, slot in enumerate(self._slots) if slot.flags & IS_POSITION]

    def set_parameter(self, slot: Slot, given: Any, may_wait: bool) -> None:
        array, view = _per_list_view(self._space, given, slot, may_wait)
        if view.has_gaps:
            array, view = self._space.read(self._space.copy(array, slot.name), slot.name, rows=True)
        self._set_given(slot, slot.name, array, view)

    def run(self, count: int, threads: int, wait: bool) -> None:
        shape = (count, *self._row)
        if self._options.out is None:
            self.outputs = []
            for slot in self._slots:
                result, view = self._space.new(shape, slot.dtype)
                self._call.set_array(slot.position, view)
                self.outputs.append(result)
        if self.wants_empty:
            self.is_empty, view = self._space.new(shape, BOOL)
            self._call.set_empty(view)
        if self.wants_null:
            self.is_null, view = self._space.new(shape, BOOL)
            self._call.set_null(view)
        self._space.run(self._call, threads, wait)

    def run_across(self, has_groups: bool, threads: int, wait: bool) -> None:
        """The library finds how many results there are, and says so if they do not fit."""
        likely = 0 if has_groups or self._row else _LIKELY_RESULTS
        room = max(self._given.values(), default=likely)
        try:
            self.run(room, threads, wait)
        except OutputTooShortError:
            if not self._given:
                self.run(room := self._call.results_across, threads, wait)
        count = self._call.results_across
        for name, length in self._given.items():
            if length != count:
                raise ValueError(
                    f"{name} has length {length}, but needs {count}, one per result across lists"
                )
        if count < room:
            self.outputs = [output[:count] for output in self.outputs]
            self.is_empty = None if self.is_empty is None else self.is_empty[:count]
            self.is_null = None if self.is_null is None else self.is_null[:count]

    def _take_out(self, out: Any) -> None:
        is_tuple = isinstance(out, tuple)
        self.outputs = list(out) if is_tuple else [out]
        count = len(self._slots)
        if len(self.outputs) != count or is_tuple != (count > 1):
            several = "a tuple of " + ("two", "three", "four")[count - 2] + " arrays"
            raise TypeError("out must be " + ("one array" if count == 1 else several))
        for k, (slot, array) in enumerate(zip(self._slots, self.outputs, strict=True)):
            name = f"out[{k}]" if is_tuple else "out"
            self._set_given(slot, name, array, self._space.write(array, name))

    def _set_given(self, slot: Slot, name: str, array: Any, view: _core.View) -> None:
        if (view.columns or self._row) and (shape := shape_of(array))[1:] != self._row:
            needed = f"rows of shape {self._row}" if self._row else "one dimension"
            raise ValueError(f"{name} has shape {shape}, but must have {needed}")
        self._given[name] = view.length
        self._call.set_array(slot.position, view)


def _per_list_view(
    space: Workspace, given: Any, slot: Slot, may_wait: bool
) -> tuple[Any, _core.View]:
    name, wanted = slot.name, DTYPE_NAMES[slot.dtype]
    array, view = space.read(given, name, rows=True)
    if view.dtype == slot.dtype:
        return array, view
    widens = _core.promote(view.dtype, slot.dtype) == slot.dtype
    is_complex = view.dtype > FLOAT64 and view.dtype not in HALVES
    may_compare = may_wait and hasattr(array, "any")
    if not widens and (is_complex or not may_compare):
        raise TypeError(f"{name} has dtype {DTYPE_NAMES[view.dtype]}, which {wanted} cannot hold")
    with np.errstate(invalid="ignore", over="ignore"):
        converted, converted_view = space.convert(array, name, slot.dtype)
        if may_compare and (not widens or view.dtype in (INT64, UINT64)):
            changed = space.convert(converted, name, view.dtype)[0] != array
            changed |= (converted < 0) != (array < 0)
            if (changed & (converted == converted)).any():  # noqa: PLR0124 - a NaN has not changed
                kind = "an integer" if view.dtype <= UINT64 else "a number"
                raise ValueError(f"{name} has {kind} that {wanted} would round; convert it")
    return converted, converted_view
