"""What a public function takes and gives, as its adapters need to know it."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._constants import (
    ALL_AXES,
    COUNTS_RESULTS,
    GIVES_PER_VALUE,
    INPUT,
    MAY_BE_SEVERAL,
    NUMBER,
    OPTIONAL,
    OUTPUT,
    PER_LIST,
)
from .._kernels import BUILT_IN, Table, slots_of

INDEXES = ("offsets", "parents", "starts", "lengths")
# A call's arguments by name, with the first input first. Optional ones that are None are left out.
Arguments = dict[str, Any]


class Declared:
    """The arguments and outputs of one public function, as its kernels declare them."""

    def __init__(self, table: Table, name: str, positional: tuple[str, ...]) -> None:
        self.table, self.name, self.positional = table, name, positional
        self.chooses = table is BUILT_IN and name in ("min_by", "max_by")
        self.broadcasts = table is BUILT_IN and name == "broadcast"
        self.only_counts = table is BUILT_IN and name == "count"
        kernel = table.examples["argmin" if self.chooses else name]
        longer = next((own for own in table.examples.values() if own.extends == name), kernel)
        slots = slots_of(longer)
        self.gives_per_value = kernel.flags & GIVES_PER_VALUE != 0
        # `columns` names the arguments that have the same lists as the first input. `arrays` names
        # all arguments that are arrays.
        self.columns = {
            *positional,
            *(s.name for s in slots[1:] if s.kind == INPUT),
            "where",
            *["like"] * self.broadcasts,
        }
        self.arrays = {
            *self.columns,
            *INDEXES,
            "stops",
            "gather",
            "groups",
            "_order",
            *["per_sample_weights"] * (table is BUILT_IN),
            *(s.name for s in slots if s.kind == PER_LIST),
        }
        self.takes_prepared = "index" not in {slot.name for slot in slots if slot.kind != OUTPUT}
        self.numbers = {slot.name for slot in slots if slot.kind == NUMBER}
        self.several = {slot.name for slot in slots if slot.flags & MAY_BE_SEVERAL}
        self._counts_results = any(slot.flags & COUNTS_RESULTS for slot in slots)
        self._outputs = [slot for slot in slots if slot.kind == OUTPUT]

    def __reduce__(self) -> tuple[Any, ...]:
        return Declared, (self.table, self.name, self.positional)

    def gives_one_value(self, keywords: dict[str, Any], depth_of_fields: int = 0) -> bool:
        """Returns whether the result is a single value or record, with no dimension left.

        If the outermost entries are records, `depth_of_fields` is the number of dimensions of a
        field. Reducing the outermost axis of those fields gives one record.
        """
        axis = keywords.get("axis", -1)
        if keywords.get("keepdims") or self.gives_per_value:
            return False
        if depth_of_fields and axis in (0, -depth_of_fields, ALL_AXES):
            return True
        has_several = any(isinstance(keywords.get(name), _core.Column) for name in self.several)
        return axis == ALL_AXES and not self._counts_results and not has_several

    def output_count(self, arguments: Arguments) -> int:
        return sum(
            not s.flags & OPTIONAL or bool(arguments.get("return_" + s.name)) for s in self._outputs
        )


def has_index(arguments: Arguments) -> bool:
    return not arguments.keys().isdisjoint(INDEXES) or "stops" in arguments


def one_or_tuple(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
