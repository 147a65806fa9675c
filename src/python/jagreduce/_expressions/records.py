"""Expressions of records, whose fields are built when they are first used."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn, TypeVar

from . import vectors
from .nodes import Symbolic
from .numbers import Expression, apply, check_condition

Value = TypeVar("Value")


class UnknownFieldError(AttributeError, KeyError):
    """A record has no such field.

    As an AttributeError it makes `hasattr` work, and as a KeyError it makes `x["name"]` fail as a
    mapping does.
    """

    __str__ = AttributeError.__str__


class Record(Symbolic):
    """A record for each list, element or tuple, which may be missing.

    Its fields are `x.pt` or `x["pt"]`. `x[condition]` is `x` where the condition holds, and is
    missing elsewhere. Records with pt, eta, phi and mass, or with px, py, pz and energy or E, are
    four-vectors: they have all those coordinates, and take `+` and `-`. With only pt and phi, or
    with no mass, they are vectors of two or three dimensions.
    """

    __slots__ = ("_anchor", "_build", "_built", "_fields", "_formulas")

    def __init__(
        self,
        anchor: Expression,
        fields: Collection[str],
        build: Callable[[str], Expression],
        *,
        coordinates: Collection[str] | None = None,
    ) -> None:
        """Makes a record whose fields `build(name)` creates on first use.

        `anchor` is an expression that depends on the record's variables, and is missing where the
        record is. If a vector's `coordinates` are named, `build` creates those too, and they are
        not derived from the fields.
        """
        self._anchor, self._fields, self._build = anchor, fields, build
        # The formula of each coordinate, or None if `build` creates it.
        self._formulas: Mapping[str, Callable[[Any], Expression] | None] = (
            vectors.formulas_for(fields) if coordinates is None else dict.fromkeys(coordinates)
        )
        self._built: dict[str, Expression] = {}

    @property
    def fields(self) -> list[str]:
        """The names of the stored fields."""
        return list(self._fields)

    def _field(self, name: str) -> Expression:
        if (known := self._built.get(name)) is not None:
            return known
        if name in self._fields:
            built = self._build(name)
        elif name in self._formulas:
            formula = self._formulas[name]
            derived = self._build(name) if formula is None else formula(self)
            built = apply("label", derived, self._anchor, name=name)
        else:
            raise UnknownFieldError(self._complaint(name))
        self._built[name] = built
        return built

    def _complaint(self, name: str) -> str:
        methods = ("delta_r", "delta_phi", "delta_eta")
        known = {own.lower(): own for own in (*self._formulas, *self._fields, *methods)}
        if name in vectors.COORDINATES and known.keys() & set(vectors.COORDINATES):
            hint = vectors.lack_of(known)
        elif nearest := difflib.get_close_matches(name.lower(), known, 1, 0.6):
            hint = f"did you mean {known[nearest[0]]!r}?"
        else:
            names = list(dict.fromkeys([*self._fields, *self._formulas]))
            hint = "its fields are " + ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        return f"{repr(self).splitlines()[-1]} has no field {name!r}; {hint}"

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("__") or name in Record.__slots__:
            raise AttributeError(name)
        return self._field(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in Record.__slots__:
            raise AttributeError(f"expressions never change; use with_fields(x, {name}=...)")
        object.__setattr__(self, name, value)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._field(key)
        if isinstance(key, list) and all(isinstance(name, str) for name in key):
            chosen = {name: self._field(name) for name in key}
            return Record(self._anchor, chosen, chosen.__getitem__)
        condition = check_condition(key)
        return mapped(self, lambda value: apply("cut", value, condition))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields, *self._formulas]

    def __repr__(self) -> str:
        return repr(self._anchor)

    def _combined(self, symbol: str, other: Any) -> Record:
        """Adds or subtracts two vectors, in the dimensions that both have."""
        if not isinstance(other, Record):
            raise TypeError(
                f"a record takes {symbol} only with a vector, not {type(other).__name__}"
            )
        for own in (self, other):
            if not own._formulas:
                lack = vectors.lack_of(own._fields)
                raise TypeError(f"only vectors take {symbol}, and {own!r} is none: {lack}")
        anchor = apply(symbol, self._anchor, other._anchor)

        def build(name: str) -> Expression:
            return apply("label", apply(symbol, self[name], other[name]), anchor, name=name)

        return Record(anchor, vectors.common_components(self, other), build)

    def __add__(self, other: Any) -> Record:
        return self._combined("+", other)

    def __sub__(self, other: Any) -> Record:
        return self._combined("-", other)

    def __mul__(self, _factor: Any) -> NoReturn:
        raise TypeError(
            "records cannot be multiplied; scale a four-vector with "
            "jagreduce.with_fields(x, pt=x.pt * factor, mass=x.mass * factor)"
        )

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        raise TypeError(
            "records cannot be compared; compare their fields, or their jagreduce.local_index"
        )

    __hash__ = object.__hash__

    def delta_phi(self, other: Record) -> Expression:
        """The difference in azimuth, `self.phi - other.phi`, wrapped to lie from -pi to pi."""
        return vectors.delta_phi(self, _record(other, "delta_phi"))

    def delta_eta(self, other: Record) -> Expression:
        """The difference in pseudorapidity, `self.eta - other.eta`."""
        return self.eta - _record(other, "delta_eta").eta

    def delta_r(self, other: Record) -> Expression:
        """The distance in eta and phi."""
        return vectors.delta_r(self, _record(other, "delta_r"))


def _record(value: Any, role: str) -> Record:
    if not isinstance(value, Record):
        raise TypeError(
            f"{role} takes an expression of records, not {type(value).__name__}; make one with "
            "jagreduce.each or jagreduce.per_list"
        )
    return value


def mapped(value: Value, change: Callable[[Any], Expression]) -> Value:
    """Applies `change` to each number in an expression, a record or a tuple of them.

    A four-vector's derived coordinates are passed through `change` too, and are not derived again.
    So the px of a pair's member is read from its element's px, which is computed once however many
    pairs the element is in.
    """
    result: Any
    if isinstance(value, (tuple, list)):
        result = tuple(mapped(own, change) for own in value)
    elif isinstance(value, Record):
        anchor = change(value._anchor)

        def build(name: str) -> Expression:
            changed = change(value._field(name))
            return apply("label", changed, anchor, name=name) if name in value._fields else changed

        result = Record(anchor, value._fields, build, coordinates=value._formulas)
    else:
        result = change(value)
    return result  # type: ignore[no-any-return]


def anchor_of(value: Any, role: str) -> Expression:
    """The expression that says which variables a value has, and where it is present."""
    if isinstance(value, Record):
        return value._anchor
    if isinstance(value, Expression):
        return value
    raise TypeError(
        f"{role} takes expressions, not {type(value).__name__}; make one with jagreduce.each"
    )


def anchors_of(values: Any, role: str) -> list[Expression]:
    if isinstance(values, (tuple, list)):
        return [anchor for own in values for anchor in anchors_of(own, role)]
    return [anchor_of(values, role)]
