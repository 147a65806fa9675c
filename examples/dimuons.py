"""Finds the Z boson among all pairs of muons, in simulated collisions.

pip install . awkward matplotlib
python examples/dimuons.py [PLOT.png]
"""

import sys
from typing import Any

import jagreduce as jr
import matplotlib.figure
import numpy as np

import awkward as ak

Z_MASS, Z_WIDTH = 91.19, 2.5  # in GeV


def simulated_muons(collisions: int) -> Any:
    """The muons are unrelated, except that some collisions' first two come from a Z boson."""
    random = np.random.default_rng(1)
    lengths = random.poisson(1.5, collisions)
    size = int(lengths.sum())
    pt, eta = 10 + random.exponential(20, size), random.uniform(-2.4, 2.4, size)
    phi, charge = random.uniform(-np.pi, np.pi, size), random.choice([-1, 1], size)
    first = (lengths.cumsum() - lengths)[(lengths >= 2) & (random.random(collisions) < 0.1)]
    second = first + 1
    mass = Z_MASS + Z_WIDTH / 2 * random.standard_cauchy(len(first))
    # The second muon gets the pt that gives the pair this mass.
    opening = np.cosh(eta[first] - eta[second]) - np.cos(phi[first] - phi[second])
    pt[second], charge[second] = mass**2 / (2 * pt[first] * opening), -charge[first]
    fields = {"pt": pt, "eta": eta, "phi": phi, "mass": np.full(size, 0.106), "charge": charge}
    return ak.unflatten(ak.zip(fields), lengths)


def main() -> None:
    muons = simulated_muons(10**6)
    a, b = jr.combinations(jr.each(muons), 2)
    mass = jr.histogram((a + b).mass, bins=80, range=(0, 160), where=a.charge != b.charge)
    counts = jr.compute(mass).values()

    edges = np.linspace(0, 160, 81)
    figure = matplotlib.figure.Figure((4.6, 3), layout="constrained")
    axes = figure.subplots()
    axes.stairs(counts, edges, fill=True)
    axes.set(title="A million simulated collisions", xlabel="mass (GeV)", ylabel="pairs of muons")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "dimuons.png", dpi=90)
    print(f"The fullest bin begins at {edges[counts.argmax()]:g} GeV.")


if __name__ == "__main__":
    main()
