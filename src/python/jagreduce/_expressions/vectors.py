"""The coordinates of momentum vectors, as expressions. The conventions are those of `vector`.

A vector has two dimensions (such as pt and phi), three (with eta) or four (with mass too).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from operator import itemgetter
from typing import Any

from .numbers import Expression, apply

POLAR = ("pt", "eta", "phi", "mass")
CARTESIAN = ("px", "py", "pz", "energy")
COORDINATES = (*POLAR, *CARTESIAN, "E")

Formulas = dict[str, Callable[[Any], Expression]]


def _energy(v: Any) -> Expression:
    """A negative mass stands for a negative square of the mass."""
    return apply("sqrt", apply("maximum", v.pt * v.pt + v.pz * v.pz + v.mass * abs(v.mass), 0))


def _mass(v: Any) -> Expression:
    square = v.energy * v.energy - (v.px * v.px + v.py * v.py + v.pz * v.pz)
    return apply("copysign", apply("sqrt", abs(square)), square)


_TRANSVERSE: Formulas = {
    "px": lambda v: v.pt * apply("cos", v.phi),
    "py": lambda v: v.pt * apply("sin", v.phi),
    "pt": lambda v: apply("sqrt", v.px * v.px + v.py * v.py),
    "phi": lambda v: apply("atan2", v.py, v.px),
}
_LONGITUDINAL: Formulas = {
    "pz": lambda v: v.pt * apply("sinh", v.eta),
    "eta": lambda v: apply("where", v.pz == 0, 0, apply("asinh", v.pz / v.pt)),
    "theta": lambda v: apply("atan2", v.pt, v.pz),
    "p": lambda v: apply("sqrt", v.pt * v.pt + v.pz * v.pz),
}
_TEMPORAL: Formulas = {
    "energy": _energy,
    "E": itemgetter("energy"),
    "mass": _mass,
    "rapidity": lambda v: apply("atanh", v.pz / v.energy),
}
# Each of these three tables maps the name of a record's field to the coordinate that it holds.
_SHARED_NAMES = {name: name for name in ("phi", "eta", "theta", "mass", "energy")} | {"E": "energy"}
_MOMENTUM_NAMES = {name: name for name in ("pt", "px", "py", "pz")}
# The Python packages `vector` and coffea use geometric names even for a momentum: rho holds its pt.
_GEOMETRIC_NAMES = {"rho": "pt", "x": "px", "y": "py", "z": "pz", "tau": "mass", "t": "energy"}


def stored_in(fields: Collection[str]) -> dict[str, str]:
    """Maps each coordinate that a record stores to its field, as in {"pt": "rho", "phi": "phi"}.

    The map is empty if the record is not a vector, because it lacks both (pt, phi) and (px, py).
    """
    # If a record has pt, px, py or pz, then its x, y and z are taken for a position in the
    # detector, and not for components of its momentum.
    has_momentum = any(name in fields for name in _MOMENTUM_NAMES)
    names = (_MOMENTUM_NAMES if has_momentum else _GEOMETRIC_NAMES) | _SHARED_NAMES
    stored = {coordinate: name for name, coordinate in names.items() if name in fields}
    return stored if stored.keys() >= {"pt", "phi"} or stored.keys() >= {"px", "py"} else {}


def formulas_for(fields: Collection[str]) -> Formulas:
    """Returns a formula for each coordinate that follows from the fields.

    A record uses a formula only if it has no field of that name, so no formula ends up calling
    itself.
    """
    if not (stored := stored_in(fields)):
        return {}
    formulas = dict(_TRANSVERSE)
    if "eta" in stored or "pz" in stored:
        formulas |= _LONGITUDINAL
    elif "theta" in stored:
        formulas |= _LONGITUDINAL | {"eta": lambda v: -apply("log", apply("tan", v.theta / 2))}
    if "pz" in formulas and ("mass" in stored or "energy" in stored):
        formulas |= _TEMPORAL
    return formulas | {own: itemgetter(stored[own]) for own in stored if own in formulas}


def kept_beside(given: Collection[str], fields: Collection[str]) -> list[str]:
    """Returns the fields and coordinates that keep their values when `given` ones are set.

    The others are derived again. For example, a new pt keeps eta, phi and mass, a new px keeps py,
    pz and energy, and a new mass keeps the momentum.
    """
    formulas, stored = formulas_for(fields), stored_in(fields)
    changed = formulas.keys() & set(given)
    kept = list(fields)
    if changed & {"pt", "eta", "theta", "phi", "px", "py", "pz"}:
        system = CARTESIAN if changed & {"px", "py", "pz"} else POLAR
        outdated = {*formulas, *(stored[own] for own in stored if own in formulas)}
        kept = [own for own in system if own in formulas and (own != "eta" or "theta" not in given)]
        kept += [name for name in fields if name not in outdated]
    if changed & _TEMPORAL.keys() - {"rapidity"}:
        outdated = {*_TEMPORAL, *(stored[own] for own in stored if own in _TEMPORAL)}
        kept = [name for name in kept if name in given or name not in outdated]
    return kept


def common_components(*vectors: Any) -> list[str]:
    """Returns those of px, py, pz and energy that all these records have."""
    return [name for name in CARTESIAN if all(name in own._formulas for own in vectors)]


def lack_of(fields: Collection[str]) -> str:
    """Says which coordinates a record needs to become a four-vector."""
    missing = min(
        ([own for own in system if own not in fields] for system in (POLAR, CARTESIAN)), key=len
    )
    return (
        "a four-vector needs pt, eta, phi and mass, or px, py, pz and energy; "
        f"with_fields can add the missing {', '.join(missing)}"
    )


def delta_phi(a: Any, b: Any) -> Expression:
    difference: Expression = a.phi - b.phi
    return difference - apply("rint", difference * (0.5 / math.pi)) * (2 * math.pi)


def delta_r(a: Any, b: Any) -> Expression:
    return apply("sqrt", (a.eta - b.eta) ** 2 + delta_phi(a, b) ** 2)
