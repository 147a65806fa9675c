"""The coordinates of four-vectors, as expressions. The conventions are those of `vector`."""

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


_OF_POLAR: Formulas = {
    "px": lambda v: v.pt * apply("cos", v.phi),
    "py": lambda v: v.pt * apply("sin", v.phi),
    "pz": lambda v: v.pt * apply("sinh", v.eta),
    "energy": _energy,
}
_OF_CARTESIAN: Formulas = {
    "pt": lambda v: apply("sqrt", v.px * v.px + v.py * v.py),
    "eta": lambda v: apply("where", v.pz == 0, 0, apply("asinh", v.pz / v.pt)),
    "phi": lambda v: apply("atan2", v.py, v.px),
    "mass": _mass,
}
# The packages vector and coffea store their four-vectors under these names.
_OTHER_NAMES = [
    (("rho", "phi", "eta", "tau"), ("pt", "phi", "eta", "mass"), _OF_POLAR),
    (("x", "y", "z", "t"), CARTESIAN, _OF_CARTESIAN),
]


def formulas_for(fields: Collection[str]) -> Formulas:
    """Returns formulas for a four-vector's other coordinates, or none for any other record."""
    energy: Formulas = (
        {"energy": lambda v: v["E"]} if "E" in fields else {"E": lambda v: v["energy"]}
    )
    if all(name in fields for name in POLAR):
        return _OF_POLAR | energy
    if all(name in fields for name in CARTESIAN[:3]) and ("energy" in fields or "E" in fields):
        return _OF_CARTESIAN | energy
    for stored, system, derived in _OTHER_NAMES:
        if all(name in fields for name in stored):
            renamed = {new: itemgetter(old) for new, old in zip(system, stored, strict=True)}
            return derived | renamed | energy
    return {}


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
