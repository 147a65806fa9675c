"""Applies Awkward's behaviors, by which records such as four-vectors define their own sums.

Such records must not be reduced field by field.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import awkward as ak

from .._kernels import BUILT_IN
from .declared import Arguments, Declared

_REDUCERS = [
    ak.sum,
    ak.prod,
    ak.min,
    ak.max,
    ak.argmin,
    ak.argmax,
    ak.any,
    ak.all,
    ak.count,
    ak.count_nonzero,
]
_HARMLESS = {"values", "where", "axis", "keepdims", "threads", "check", "same_bits"}
_DEFAULTS = {"nan": "skip", "positions": "local"}


def _record_names(form: Any) -> list[Any]:
    """Returns the names of all record types in a form, outermost first."""
    inner = getattr(form, "contents", None) or (
        [form.content] if hasattr(type(form), "content") and not form.is_record else []
    )
    return [form.parameter("__record__")] * form.is_record + [
        name for own in inner for name in _record_names(own)
    ]


def rules_for(array: Any) -> list[tuple[Any, ...]]:
    """The keys of the behavior that say how any of the array's records add or reduce."""
    names = _record_names(array.layout.form)
    return [
        key
        for key in {**ak.behavior, **(array.behavior or {})}
        if isinstance(key, tuple) and len(key) > 1 and isinstance(key[1], str) and key[1] in names
        if key[0] is np.add or (len(key) == 2 and key[0] in _REDUCERS)
    ]


def follow(
    rules: list[tuple[Any, ...]], function: Declared, arguments: Arguments, arrays: dict[str, Any]
) -> Any:
    """Reduces records by their behavior's rule, or raises TypeError if it has none for the call."""
    records, theirs = next(iter(arrays.values())), getattr(ak, function.name, None)
    axis, where = arguments.get("axis", -1), arrays.get("where")
    is_plain = function.table is BUILT_IN and all(
        name in _HARMLESS
        or value is False
        or (isinstance(value, str) and value == _DEFAULTS.get(name))
        for name, value in arguments.items()
    )
    # `where` is applied by dropping records, which shifts the others. That would be wrong across
    # lists, and for argmin and argmax.
    may_drop = axis in (-1, None, records.ndim - 1) and "arg" not in function.name
    if (
        is_plain
        and (theirs, _record_names(records.layout.form)[0]) in rules
        and theirs
        and (where is None or may_drop)
    ):
        chosen = records if where is None else records[ak.fill_none(where, False, axis=-1)]
        return theirs(chosen, axis=axis, keepdims=arguments.get("keepdims", False))
    raise TypeError(
        f"records named {rules[0][1]} have a behavior with rules of its own, so "
        f"{function.name} is not taken field by field; apply it to one field, or to "
        "ak.without_parameters(records)"
    )
