"""Expressions of numbers, with Python's operators and NumPy's functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._arrays.base import dtype_code
from .._constants import DTYPE_NAMES
from .nodes import Call, Operands, operand_of


def apply(function: str, *operands: Any, **named: Any) -> Expression:
    """Returns the expression that applies a function of the library to these operands."""
    given: Operands = [
        (None, own if type(own) is Expression else operand_of(own, function)) for own in operands
    ]
    given += named.items()
    return Expression(function, given)


def _operator(symbol: str) -> Callable[[Expression, Any], Expression]:
    return lambda self, other: Expression(symbol, [(None, self), (None, operand_of(other, symbol))])


def _both_ways(
    symbol: str,
) -> tuple[Callable[[Expression, Any], Expression], Callable[[Expression, Any], Expression]]:
    return _operator(symbol), lambda self, other: apply(symbol, other, self)


def check_condition(condition: Any) -> Any:
    if isinstance(condition, (int, slice, tuple, np.integer)) and not isinstance(condition, bool):
        raise TypeError(
            "an expression is indexed by a condition; jagreduce.element takes one by its position"
        )
    return operand_of(condition, "a cut")


class Expression(Call):
    """A number for each list, element or tuple, which may be missing.

    It takes Python's operators, NumPy's real ufuncs, numpy.where and numpy.clip. `x[condition]` is
    `x` where the condition holds, and is missing elsewhere.
    """

    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(DTYPE_NAMES[self._node.dtype])

    def astype(self, dtype: Any) -> Expression:
        """The values as another type. Floats do not convert to integers."""
        return apply("astype", self, dtype=dtype_code(dtype))

    def __getattr__(self, name: str) -> NoReturn:
        hint = "; use functions such as jagreduce.sum, and jagreduce.compute for the values"
        if name.startswith("_"):
            hint = ""
        elif self._read is not None:
            hint += (
                ". If you expected records: an empty column of Python objects has no fields, so "
                "set its dtype before you filter it"
            )
        raise AttributeError(f"an expression of numbers has no {name!r}{hint}")

    def __getitem__(self, condition: Any) -> Expression:
        if isinstance(condition, str):
            raise TypeError(f"the values are numbers, so they have no field {condition!r}")
        return apply("cut", self, check_condition(condition))

    __add__, __radd__ = _both_ways("+")
    __sub__, __rsub__ = _both_ways("-")
    __mul__, __rmul__ = _both_ways("*")
    __truediv__, __rtruediv__ = _both_ways("/")
    __floordiv__, __rfloordiv__ = _both_ways("//")
    __mod__, __rmod__ = _both_ways("%")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("&")
    __or__, __ror__ = _both_ways("|")
    __xor__, __rxor__ = _both_ways("^")
    __lshift__, __rlshift__ = _both_ways("<<")
    __rshift__, __rrshift__ = _both_ways(">>")
    __lt__, __le__, __gt__, __ge__ = (
        _operator("<"),
        _operator("<="),
        _operator(">"),
        _operator(">="),
    )
    __eq__ = _operator("==")  # type: ignore[assignment]
    __ne__ = _operator("!=")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Expression:
        return apply("-", self)

    def __pos__(self) -> Expression:
        return self

    def __invert__(self) -> Expression:
        return apply("~", self)

    def __abs__(self) -> Expression:
        return apply("abs", self)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Expression:
        name = ufunc.__name__
        if method != "__call__" or options:
            raise TypeError(
                f"numpy.{name} takes expressions only in a plain call, without keywords"
            )
        if name in _COMPOSED:
            return _COMPOSED[name](*inputs)
        if name not in _NAMES:
            raise TypeError(f"expressions have no {name}")
        return apply(_NAMES[name], *inputs)

    def __array_function__(
        self, function: Any, _types: Any, arguments: Any, options: Any
    ) -> Expression:
        if function not in FUNCTIONS:
            known = ", ".join(sorted(own.__name__ for own in FUNCTIONS))
            raise TypeError(
                f"numpy.{function.__name__} does not take expressions; use jagreduce's own "
                f"reductions, or compute them first. Beside ufuncs, NumPy's {known} take them"
            )
        return FUNCTIONS[function](*arguments, **options)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, **newer_names: Any) -> Expression:
    low, high = newer_names.pop("min", a_min), newer_names.pop("max", a_max)
    if newer_names:
        raise TypeError(f"numpy.clip of an expression takes no {', '.join(newer_names)}")
    above: Expression = x if low is None else apply("maximum", x, low)
    return above if high is None else apply("minimum", above, high)


# These are NumPy's functions that are not ufuncs. lookups.py adds more.
FUNCTIONS: dict[Any, Callable[..., Expression]] = {
    np.where: lambda *operands: apply("where", *operands),
    np.clip: _clip,
}


def _as_float(x: Expression) -> Expression:
    return x.astype(np.result_type(x.dtype, np.float32))


def _logical(symbol: str) -> Callable[..., Expression]:
    def truth_of(x: Any) -> Any:
        return x.astype(bool) if isinstance(x, Expression) else bool(x) if np.isscalar(x) else x

    return lambda *inputs: apply(symbol, *map(truth_of, inputs))


def _copysign(size: Any, sign: Any) -> Expression:
    """Computes copysign, but treats NaN as positive.

    The sign of a computed NaN differs between processors.
    """
    if isinstance(sign, Expression) and sign.dtype.kind == "f":
        sign = apply("where", apply("isnan", sign), 1, sign)
    return apply("copysign", size, sign)


def _fmod(a: Any, b: Any) -> Expression:
    """The remainder that has the sign of `a`."""
    rest = apply("%", a, b)
    if rest.dtype.kind == "f":
        a, b = (own.astype(rest.dtype) if isinstance(own, Expression) else own for own in (a, b))
        return apply("copysign", apply("%", abs(a), abs(b)), a)
    return apply("where", (rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


# The library's name for each ufunc that it has itself.
_NAMES = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "power": "pow",
    "negative": "-",
    "absolute": "abs",
    "invert": "~",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_NAMES |= {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
_NAMES |= {
    name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "hypot", "sqrt", "cbrt")
}
_NAMES |= {
    name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "isnan", "isinf")
}
_NAMES |= {name: name for name in ("floor", "ceil", "trunc", "rint")}
_NAMES |= {name: name for name in ("minimum", "maximum", "fmin", "fmax")}

_COMPOSED: dict[str, Callable[..., Expression]] = {
    "positive": lambda x: x,
    "square": lambda x: x**2 if x.dtype != bool else x.astype("int8"),
    "reciprocal": lambda x: x**-1,
    "fabs": lambda x: abs(_as_float(x)),
    "exp2": lambda x: 2 ** _as_float(x),
    "fmod": _fmod,
    "sign": lambda x: apply(
        "where", x > 0, 1, x if x.dtype.kind == "u" else apply("where", x < 0, -1, abs(x))
    ),
    "signbit": lambda x: _copysign(1, x) < 0,
    "copysign": _copysign,
    "isfinite": lambda x: ~(apply("isnan", x) | apply("isinf", x)),
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_xor": _logical("^"),
    "logical_not": _logical("~"),
}
_COMPOSED["deg2rad"] = _COMPOSED["radians"] = lambda x: _as_float(x) * (math.pi / 180)
_COMPOSED["rad2deg"] = _COMPOSED["degrees"] = lambda x: _as_float(x) * (180 / math.pi)
