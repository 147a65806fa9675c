"""The jobs of analysis_jobs.py as a physicist would write them for Numba: a loop for each job."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from analysis_jobs import BINS, HIGH, VARIATIONS, Events

MOST_JETS = 64


def columns_of(lists: Any) -> tuple[Any, ...]:
    """The offsets, and then pt, eta, phi, mass and charge."""
    layout = lists.layout
    return layout.offsets.data, *(own.data for own in layout.content.contents)


def loops_for(events: Events) -> dict[str, Callable[[], Any]]:
    """Each loop is compiled at its first call. Constants have the data's type, to keep it."""
    real = events["energy"].dtype.type
    zero, turn, scale = real(0), real(2 * math.pi), real(BINS / HIGH)
    top, cone = real(172.5), real(0.4**2)
    compiled: Callable[[Any], Any] = numba.njit(error_model="numpy", forceinline=True)

    def fill_bin(out: Any, value: Any) -> None:
        if 0 <= value < HIGH:
            out[int(value * scale)] += 1

    def to_cartesian(own: Any, k: int) -> Any:
        pt, phi, mass = own[1][k], own[3][k], own[4][k]
        pz = pt * math.sinh(own[2][k])
        energy = math.sqrt(pt * pt + pz * pz + mass * mass)
        return pt * math.cos(phi), pt * math.sin(phi), pz, energy

    def invariant_mass(x: Any, y: Any, z: Any, t: Any) -> Any:
        return math.sqrt(max(t * t - (x * x + y * y + z * z), zero))

    def squared_distance(first: Any, k: int, second: Any, m: int) -> Any:
        phi = abs(first[3][k] - second[3][m])
        eta, phi = first[2][k] - second[2][m], min(phi, turn - phi)
        return eta * eta + phi * phi

    fill, vector, mass_of, distance = map(
        compiled, (fill_bin, to_cartesian, invariant_mass, squared_distance)
    )

    def spectrum(jets: Any, out: Any) -> None:
        for k in range(len(jets[1])):
            if abs(jets[2][k]) < 1:
                fill(out, jets[1][k])

    def dimuons(muons: Any, out: Any) -> None:
        for i in range(len(muons[0]) - 1):
            for k in range(muons[0][i], muons[0][i + 1]):
                for m in range(k + 1, muons[0][i + 1]):
                    if muons[5][k] != muons[5][m]:
                        a, b = vector(muons, k), vector(muons, m)
                        fill(out, mass_of(a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]))

    def triples(jets: Any, out: Any) -> None:
        v = np.empty((MOST_JETS, 4), real)
        for i in range(len(jets[0]) - 1):
            count = jets[0][i + 1] - jets[0][i]
            if count < 3:
                continue
            for k in range(count):
                v[k, 0], v[k, 1], v[k, 2], v[k, 3] = vector(jets, jets[0][i] + k)
            least, square = real(np.inf), zero
            for a in range(count):
                for b in range(a + 1, count):
                    for c in range(b + 1, count):
                        x, y = v[a, 0] + v[b, 0] + v[c, 0], v[a, 1] + v[b, 1] + v[c, 1]
                        z, t = v[a, 2] + v[b, 2] + v[c, 2], v[a, 3] + v[b, 3] + v[c, 3]
                        gap = abs(mass_of(x, y, z, t) - top)
                        if gap < least:
                            least, square = gap, x * x + y * y
            fill(out, math.sqrt(square))

    def cleaning(jets: Any, muons: Any, out: Any) -> None:
        for i in range(len(jets[0]) - 1):
            total = zero
            for k in range(jets[0][i], jets[0][i + 1]):
                if jets[1][k] > 30:
                    for m in range(muons[0][i], muons[0][i + 1]):
                        if distance(jets, k, muons, m) <= cone:
                            break
                    else:
                        total += jets[1][k]
            fill(out, total)

    def matching(jets: Any, true: Any, out: Any) -> None:
        for i in range(len(jets[0]) - 1):
            for k in range(jets[0][i], jets[0][i + 1]):
                least, at = real(np.inf), -1
                for m in range(true[0][i], true[0][i + 1]):
                    square = distance(jets, k, true, m)
                    if square < least:
                        least, at = square, m - true[0][i]
                out[k] = at

    def variations(energy: Any, weights: Any, out: Any) -> None:
        for i in range(len(energy)):
            if 0 <= energy[i] < HIGH:
                row = out[int(energy[i] * scale)]
                for k in range(weights.shape[1]):
                    row[k] += weights[i, k]

    def bound(loop: Any, names: list[str], shape: Any, dtype: str) -> Callable[[], Any]:
        given = [events[name] for name in names]
        inputs = [own if isinstance(own, np.ndarray) else columns_of(own) for own in given]
        run = compiled(loop)

        def call() -> Any:
            run(*inputs, out := np.zeros(shape, dtype))
            return out

        return call

    jets = len(events["all_jets"].layout.content)
    return {
        "spectrum": bound(spectrum, ["jets"], BINS, "int64"),
        "dimuons": bound(dimuons, ["muons"], BINS, "int64"),
        "triples": bound(triples, ["jets"], BINS, "int64"),
        "cleaning": bound(cleaning, ["jets", "muons"], BINS, "int64"),
        "matching": bound(matching, ["all_jets", "true_jets"], jets, "int64"),
        "variations": bound(variations, ["energy", "weights"], (BINS, VARIATIONS), "float64"),
    }
