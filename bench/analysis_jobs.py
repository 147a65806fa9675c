"""Six jobs of a particle physicist, each in expressions and in Awkward, and their made-up input.

A job gives an array that the contenders must agree on: the bins of a histogram, or for `matching` a
position for each jet. analysis_loops.py has the same jobs as loops.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jagreduce as jr
import numpy as np

import awkward as ak

BINS, HIGH, VARIATIONS = 50, 400.0, 102
Events = dict[str, Any]


def make_events(count: int, dtype: str) -> Events:
    random = np.random.default_rng(5)

    def particles(lengths: Any, mass: float) -> Any:
        size = int(lengths.sum())
        floats = {
            "pt": 10 + random.gamma(1.3, 20, size),
            "eta": random.uniform(-2.5, 2.5, size),
            "phi": random.uniform(-np.pi, np.pi, size),
            "mass": mass * random.uniform(0.5, 1.5, size),
        }
        fields = {name: own.astype(dtype) for name, own in floats.items()}
        fields["charge"] = 2 * random.integers(0, 2, size, "int32") - 1
        return ak.unflatten(ak.zip(fields, with_name="Momentum4D"), lengths)

    return {
        "jets": particles(random.negative_binomial(2, 0.38, count), 8),
        "muons": particles(random.poisson(1.3, count), 0.1),
        "all_jets": particles(random.poisson(11, count), 8),
        "true_jets": particles(random.poisson(11, count), 8),
        "energy": random.gamma(2, 40, count).astype(dtype),
        "weights": random.random((count, VARIATIONS), "float32"),
    }


def on_gpu(events: Events) -> Events:
    cupy = importlib.import_module("cupy")
    return {
        name: ak.to_backend(own, "cuda") if isinstance(own, ak.Array) else cupy.asarray(own)
        for name, own in events.items()
    }


def filled(values: Any, weights: Any = None) -> Any:
    plot = jr.histogram(values, bins=BINS, range=(0, HIGH), weights=weights)
    return jr.compute(plot).values()


def binned(values: Any) -> Any:
    """Awkward has no histogram, so it gets ours."""
    return jr.histogram(ak.flatten(values, axis=None), bins=BINS, range=(0, HIGH)).values()


def spectrum(events: Events) -> Any:
    jet = jr.each(events["jets"])
    return filled(jet[abs(jet.eta) < 1].pt)


def spectrum_in_awkward(events: Events) -> Any:
    jets = events["jets"]
    return binned(jets.pt[abs(jets.eta) < 1])


def dimuons(events: Events) -> Any:
    a, b = jr.combinations(jr.each(events["muons"]), 2)
    return filled((a + b).mass[a.charge != b.charge])


def dimuons_in_awkward(events: Events) -> Any:
    a, b = ak.unzip(ak.combinations(events["muons"], 2))
    return binned((a + b).mass[a.charge != b.charge])


def triples(events: Events) -> Any:
    a, b, c = jr.combinations(jr.each(events["jets"]), 3)
    return filled(jr.min_by(a + b + c, abs((a + b + c).mass - 172.5)).pt)


def triples_in_awkward(events: Events) -> Any:
    a, b, c = ak.unzip(ak.combinations(events["jets"], 3))
    sums = a + b + c
    return binned(sums[ak.argmin(abs(sums.mass - 172.5), axis=1, keepdims=True)].pt)


def cleaning(events: Events) -> Any:
    jet, muon = jr.each(events["jets"]), jr.each(events["muons"])
    is_clean = jr.all(jet.delta_r(muon) > 0.4, over=muon)
    return filled(jr.sum(jet[(jet.pt > 30) & is_clean].pt))


def cleaning_in_awkward(events: Events) -> Any:
    jets = events["jets"][events["jets"].pt > 30]
    jet, muon = ak.unzip(ak.cartesian([jets, events["muons"]], nested=True))
    return binned(ak.sum(jets.pt[ak.all(jet.deltaR(muon) > 0.4, axis=2)], axis=1))


def matching(events: Events) -> Any:
    jet, true = jr.each(events["all_jets"]), jr.each(events["true_jets"])
    nearest = jr.fill_none(jr.argmin(jet.delta_r(true), over=true), -1)
    return jr.compute(nearest).layout.content.data


def matching_in_awkward(events: Events) -> Any:
    jet, true = ak.unzip(ak.cartesian([events["all_jets"], events["true_jets"]], nested=True))
    return ak.flatten(ak.fill_none(ak.argmin(jet.deltaR(true), axis=2), -1)).layout.data


def variations(events: Events) -> Any:
    return filled(jr.per_list(events["energy"]), jr.per_list(events["weights"]))


class Job(NamedTuple):
    title: str
    in_expressions: Callable[[Events], Any]
    in_awkward: Callable[[Events], Any] | None


JOBS = {
    "spectrum": Job("pt of central jets", spectrum, spectrum_in_awkward),
    "dimuons": Job("mass of opposite muon pairs", dimuons, dimuons_in_awkward),
    "triples": Job("pt of the jet triple nearest the top's mass", triples, triples_in_awkward),
    "cleaning": Job("summed pt of jets far from all muons", cleaning, cleaning_in_awkward),
    "matching": Job("nearest of 11 true jets, for each of 11 jets", matching, matching_in_awkward),
    "variations": Job(f"one histogram with {VARIATIONS} weights", variations, None),
}
