"""What numbers, records and histograms share: a node, and the call that made it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._calls.declared import Arguments, Declared
from .._constants import DTYPES
from .sources import Read

Operands = list[tuple[str | None, Any]]
_PASSED_AS_THEY_ARE = (int, float)
_SERIALS = itertools.count()


class Symbolic:
    """Anything that stands for values that have not been computed yet."""

    __slots__ = ()
    # reductions.py sets this. jagreduce.sum and the other reductions pass it calls on expressions.
    _reduce: Callable[[Any, Declared, Arguments], Any]

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no single truth value. Write a & b, a | b and ~a for and, or and "
            "not; (60 < m) & (m < 120) for 60 < m < 120; and numpy.where(c, a, b) for if"
        )

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "an expression cannot be iterated; use jagreduce.sum, jagreduce.max and their kin, "
            "or compute it first"
        )

    def __array__(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError(
            "an expression has no values yet; pass it to jagreduce.compute. To look it up in a "
            "table, use numpy.choose"
        )


class Call(Symbolic):
    """A node of the library. It remembers its operands, so that `compute` can find the columns
    beneath it, and so that Dask's workers can build it again."""

    __slots__ = ("_function", "_node", "_operands", "_read", "_serial")

    def __init__(self, function: str, operands: Operands, read: Read | None = None) -> None:
        self._function, self._operands, self._read = function, operands, read
        self._serial = next(_SERIALS)
        self._node: _core.Node = _core.Node(function, operands)

    def __repr__(self) -> str:
        return str(self._node)

    def explain(self) -> str:
        """The steps by which this would be computed."""
        return _core.explain([self._node]).rstrip()


def operand_of(value: Any, role: str) -> Any:
    """Converts an expression or a number to an operand of a node.

    As in NumPy, a Python number takes the type of the other operands, and a NumPy scalar keeps its
    own.
    """
    if type(value) in _PASSED_AS_THEY_ARE or isinstance(value, Call):
        return value
    if isinstance(value, (bool, np.generic, np.ndarray)) and np.ndim(value) == 0:
        number = np.asarray(value)
        if number.dtype.name in DTYPES and number.dtype.kind in "biuf":
            return Call("number", [(None, number.item()), ("dtype", DTYPES[number.dtype.name])])
    if isinstance(value, _PASSED_AS_THEY_ARE):
        return value
    if isinstance(value, Symbolic):
        raise TypeError(f"{role} takes numbers, but was given a record; take one of its fields")
    is_column = hasattr(type(value), "__len__") and not isinstance(value, (str, bytes, tuple))
    hint = (
        "; wrap a flat column in jagreduce.per_list, and make a column of lists a field of its "
        "variable with jagreduce.with_fields"
    )
    raise TypeError(
        f"{role} takes expressions and real numbers, not {type(value).__name__}" + hint * is_column
    )


def calls_under(roots: Iterable[Call]) -> list[Call]:
    """Returns the roots and all nodes beneath them, once each.

    They are in order of creation, so operands come before their users.
    """
    found = {root._serial: root for root in roots}
    stack = list(found.values())
    while stack:
        for _, own in stack.pop()._operands:
            if isinstance(own, Call) and own._serial not in found:
                found[own._serial] = own
                stack.append(own)
    return [found[serial] for serial in sorted(found)]
