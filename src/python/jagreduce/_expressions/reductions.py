"""Handles calls of jagreduce.sum, jagreduce.max_by and the other reductions on expressions."""

from __future__ import annotations

from typing import Any

from .._calls.arguments import plain_keyword
from .._calls.declared import Arguments, Declared
from .._kernels import BUILT_IN
from . import vectors
from .nodes import Operands, Symbolic, operand_of
from .numbers import Expression, apply
from .records import Record, anchors_of, mapped

# These keywords apply only to arrays. They are accepted and ignored if they have these values.
_HARMLESS = {
    "axis": -1,
    "keepdims": False,
    "return_empty": False,
    "return_values": False,
    "positions": "local",
    "check": True,
    "same_bits": True,
}


def range_operands(where: Any, over: Any) -> Operands:
    operands: Operands = [] if where is None else [("where", operand_of(where, "where"))]
    return operands + [("over", own) for own in ([] if over is None else anchors_of(over, "over"))]


def _options(function: Declared, arguments: Arguments) -> Operands:
    options = range_operands(arguments.pop("where", None), arguments.pop("over", None))
    for name, value in arguments.items():
        if name == "weights":
            options.append((name, operand_of(value, name)))
        elif name in ("threads", "stream"):
            raise TypeError(f"an expression is not computed yet; pass {name} to jagreduce.compute")
        elif name in function.numbers or name in ("nan", "dtype"):
            plain = plain_keyword(function, name, value)
            options.append((name, plain[0] if isinstance(plain, tuple) else plain))
        elif name not in _HARMLESS or not isinstance(value, (int, str)) or value != _HARMLESS[name]:
            raise TypeError(
                f"{function.name} of an expression takes no {name}"
                + "; over= says what to reduce" * (name == "axis")
            )
    return options


def _choose(function: Declared, values: Any, arguments: Arguments) -> Any:
    key = arguments.pop("key")
    if isinstance(key, str) and isinstance(values, Record):
        key = values[key]
    candidates = [operand_of(key, "key"), *anchors_of(values, function.name)]
    winner = Expression(
        "least" if function.name == "min_by" else "greatest",
        [*((None, own) for own in candidates), *_options(function, arguments)],
    )
    return mapped(values, lambda value: apply("chosen", winner, value))


def _reduce(_symbolic: Symbolic, function: Declared, arguments: Arguments) -> Any:
    name = function.name
    if function.table is not BUILT_IN or (len(function.positional) > 1 and not function.chooses):
        raise TypeError(
            f"{name} does not take expressions; compute them first, and pass it the columns"
        )
    values = arguments.pop(function.positional[0])
    if function.chooses:
        return _choose(function, values, arguments)
    options = _options(function, arguments)

    def reduced(value: Any, by: str = name, keywords: Operands = options) -> Expression:
        return Expression(by, [(None, operand_of(value, by)), *keywords])

    if isinstance(values, Record) and name == "count":
        return reduced(values._anchor)
    if isinstance(values, Record) and name == "sum" and values._formulas:
        ranges = [own for own in options if own[0] in ("where", "over")]
        return Record(
            reduced(values._anchor, "sum", ranges),
            vectors.common_components(values),
            lambda component: reduced(values[component]),
        )
    if isinstance(values, Record) and name == "sum":
        raise TypeError(
            "sum takes numbers and four-vectors, so take one of its fields, or complete it: "
            + vectors.lack_of(values._fields)
        )
    return reduced(values)


Symbolic._reduce = _reduce
