"""The public functions that make variables and select from them."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.arguments import kind_of, whole_number
from .._constants import DTYPES
from . import vectors
from .from_arrays import ArraySource, Index
from .from_frames import ArrowSource
from .nodes import Call, Operands, Symbolic, operand_of
from .numbers import Expression, apply
from .records import Record, anchor_of, mapped
from .sources import Part, Source, Zipped, dtype_of


def source_of(column: Any, index: Index | None = None) -> Source:
    own: type = type(column)
    kind = kind_of(own)
    if kind in ("symbolic", "expression"):
        raise TypeError("expected a column of data, but this is an expression already")
    if kind in ("pyarrow", "polars", "pandas") and hasattr(own, "columns"):
        column = {
            name: column[name]
            for name in getattr(column, "column_names" if kind == "pyarrow" else "columns")
        }
    if isinstance(column, Mapping):
        return Zipped({name: source_of(one, index) for name, one in column.items()})
    if kind == "array" or index is not None:
        return ArraySource(column, index)
    if kind not in ("awkward", "dask_awkward"):
        return ArrowSource(column, kind)
    source: Source = (
        found := importlib.import_module(".from_awkward", __package__).AwkwardSource(column)
    )
    return (
        source_of({name: column[name] for name in column.fields})
        if found.holds_columns()
        else source
    )


def _sized(source: Source, name: str) -> Operands:
    return [("name", name), ("lists", source.length)]


def _field_of(variable: Call, source: Source, part: str | Part, shown: str) -> Expression:
    """Reads a part of `source` at each element of `variable`. Error messages call it `shown`."""
    named: Operands = [("name", part)] if isinstance(part, str) else []
    dtype = dtype_of(source, part, shown)
    return Expression("field", [(None, variable), ("dtype", dtype), *named], source.read_of(part))


def variable_over(source: Source, name: str, *, is_row: bool = False) -> Any:
    variable = Expression(
        "each", [*_sized(source, name), ("rows", int(is_row))], source.read_of(Part.LISTS)
    )

    def field(part: str | Part) -> Expression:
        shown = f"{name}.{part}" if isinstance(part, str) else f"each list of {name}"
        return _field_of(variable, source, part, shown)

    return field(Part.NUMBERS) if source.fields is None else Record(variable, source.fields, field)


def each(
    lists: Any,
    *,
    name: str | None = None,
    offsets: Any = None,
    lengths: Any = None,
    starts: Any = None,
    stops: Any = None,
    parents: Any = None,
    length: int | None = None,
) -> Any:
    """A variable that stands for each element of each list. Every call makes a new variable.

    Args:
        lists: One level of lists of numbers or records, from Awkward, dask-awkward, PyArrow,
            Polars or pandas; or a dict of such columns with equal lengths. With an index, flat
            arrays.
        name: What to call the variable when an expression is shown.
        offsets, lengths, starts, stops, parents, length: The index of flat arrays, as for `sum`.

    Returns:
        A Record if the elements have fields, and otherwise an Expression.

    Example:
        each({"pt": [40.0, 10.0, 25.0]}, offsets=[0, 2, 3]).pt > 20
    """
    given = {
        "offsets": offsets,
        "lengths": lengths,
        "starts": starts,
        "stops": stops,
        "parents": parents,
        "length": length,
    }
    given = {keyword: own for keyword, own in given.items() if own is not None}
    source = source_of(lists, Index(given) if given else None)
    if not source.has_lists:
        raise TypeError(
            "each needs lists. Give flat values an index, such as offsets=, or use per_list for "
            "one value in each list"
        )
    return variable_over(source, name or source.name or "x")


def values_of(source: Source, name: str) -> Any:
    """Returns the expression for a source with one number, record or row of numbers per list."""
    if source.has_lists and source.fields is not None:
        raise TypeError(
            "per_list takes one value for each list, but this column holds lists of records; use "
            "each"
        )
    if source.has_lists:
        return variable_over(source, name, is_row=True)

    def field(part: str | Part) -> Expression:
        called = f"{name}.{part}" if isinstance(part, str) else name
        return Expression(
            "per_list",
            [*_sized(source, called), ("dtype", dtype_of(source, part, called))],
            source.read_of(part),
        )

    if source.fields is None:
        return field(Part.NUMBERS)
    return Record(
        Expression("number", [(None, 0), ("dtype", DTYPES["int64"]), ("name", name)]),
        source.fields,
        field,
    )


def per_list(column: Any, *, name: str | None = None) -> Any:
    """An expression with one value for each list, such as the weight of each collision.

    Args:
        column: A flat column of numbers or records. It may also have a row of numbers for each
            list, all of one length. As the weights of a histogram, those give it a further axis.
        name: What to call the column when an expression is shown.

    Example:
        per_list([1.0, 0.5]) * 2
    """
    source = source_of(column)
    return values_of(source, name or source.name or "column")


def _new_field(value: Any, name: str, record: Record) -> Any:
    """Converts a value that was passed to with_fields into an operand.

    A column of lists is matched with the record element by element. So it is read through the
    record's variable: a variable of its own would pair each of its elements with all the record's.
    """
    if isinstance(value, Symbolic) or np.isscalar(value) or getattr(value, "ndim", 1) == 0:
        return operand_of(value, name)
    source = source_of(value)
    if not source.has_lists:
        return operand_of(value, name)  # This raises the error that points to per_list.
    variable: Call = record._anchor
    while variable._function == "cut":
        variable = variable._operands[0][1]
    if variable._function != "each":
        raise TypeError(
            f"{name} is a column of lists, which only a variable of jagreduce.each can take as a "
            "field; add it before you combine, concatenate or choose elements"
        )
    return _field_of(variable, Zipped({name: source}), name, name)


def with_fields(record: Record, /, **fields: Any) -> Record:
    """The same variable, with fields added or replaced.

    A four-vector derives its other coordinates from the new ones.

    Args:
        record: A variable or another expression of records.
        fields: For each field an expression, a number, or a column whose lists have the same
            lengths as the variable's before any cut.

    Example:
        with_fields(each({"pt": [40.0]}, offsets=[0, 1]), mass=0.105)
    """
    if not isinstance(record, Record):
        raise TypeError(f"with_fields takes a record, not {type(record).__name__}")
    given = {name: _new_field(own, name, record) for name, own in fields.items()}
    names = vectors.kept_beside(given, record._fields)
    size = next((name for name in ("pt", "px", "rho", "x") if name in record._fields), None)

    def build(name: str) -> Expression:
        if name not in given:
            return record._field(name)
        value = given[name]
        if not isinstance(value, Call) and name in vectors.COORDINATES and size is not None:
            # A plain number takes the momentum's type, so that float32 vectors stay float32.
            value = np.result_type(record._field(size).dtype, value).type(value)
        return apply("beside", value, record._anchor)

    return Record(record._anchor, dict.fromkeys([*names, *given]), build)


def combinations(elements: Any, k: int) -> tuple[Any, ...]:
    """`k` new variables, for each way to pick `k` present elements in ascending positions.

    Args:
        elements: A variable, with any cuts.
        k: The number of members of a tuple, from 2 to 4.

    Example:
        combinations(each([1, 2, 3], offsets=[0, 3]), 2)  # (1, 2), (1, 3) and (2, 3)
    """
    tuples = apply("combinations", anchor_of(elements, "combinations"), k=whole_number(k, "k"))

    def member(index: int) -> Any:
        return mapped(elements, lambda value: apply("member", tuples, value, index=index))

    return tuple(map(member, range(k)))


def concatenate(parts: Sequence[Any]) -> Any:
    """A new variable over the present elements of each part in turn, with their common fields.

    Args:
        parts: Variables with equally many lists, and with any cuts.

    Example:
        concatenate([each([1, 2], offsets=[0, 2]), each([3], offsets=[0, 1])])
    """
    if not isinstance(parts, (list, tuple)) or not parts:
        raise TypeError("concatenate takes a list of one or more variables")
    joined = apply("concatenate", *(anchor_of(part, "concatenate") for part in parts))
    records = [part for part in parts if isinstance(part, Record)]
    if not records:
        return apply("joined", joined, *parts)
    if len(records) < len(parts):
        raise TypeError("concatenate takes either records or numbers, but was given both")
    names = [name for name in records[0]._fields if all(name in part._fields for part in records)]
    components = vectors.common_components(*records)
    if not vectors.formulas_for(names).keys() >= set(components):
        names += components  # The parts are vectors in different coordinates.
    return Record(
        joined,
        dict.fromkeys(names),
        lambda name: apply(
            "label", apply("joined", joined, *(part[name] for part in records)), joined, name=name
        ),
    )


def element(elements: Any, at: Any) -> Any:
    """The present element number `at`, counted from 0. It is missing if there is none, as for -1.

    Args:
        elements: A variable, with any cuts.
        at: An integer, or an expression of integers.

    Example:
        element(each([1, 2, 3], offsets=[0, 1, 3]), 1)  # missing, and then 3
    """
    anchor = anchor_of(elements, "element")
    return mapped(elements, lambda value: apply("element", anchor, at, value))


def local_index(element: Any) -> Expression:
    """The element's position in its list. Cuts, combinations, min_by and element keep it.

    Args:
        element: A variable, a member of a tuple, or an element that was chosen from one.

    Example:
        local_index(each([5, 6, 7], offsets=[0, 1, 3]))  # [0] and [0, 1]
    """
    return apply("local_index", anchor_of(element, "local_index"))


def fill_none(values: Any, value: Any) -> Expression:
    """The values, with `value` in place of the missing ones.

    Args:
        values: An expression of numbers.
        value: A number or an expression.

    Example:
        fill_none(element(each([1, 2, 3], offsets=[0, 1, 3]), 1), 0)
    """
    return apply("fill_none", values, value)


def is_none(values: Any) -> Expression:
    """Whether each number or record is missing.

    Args:
        values: An expression of numbers or records.

    Example:
        is_none(element(each([1, 2, 3], offsets=[0, 1, 3]), 1))
    """
    return apply("is_none", anchor_of(values, "is_none"))
