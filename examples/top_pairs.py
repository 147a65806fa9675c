"""A top-pair analysis from a NanoAOD file to a plot, in expressions and again in Awkward.

It selects collisions with one lepton and three or more jets, and plots the mass of the b-tagged
triple of jets with the highest momentum. The band shows how the scale weights move the prediction.

pip install uproot awkward vector hist matplotlib
python examples/top_pairs.py events.root --plot top_mass.png --copies 1000
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import hist
import jagreduce as jr
import matplotlib.figure
import numpy as np
import uproot
import vector

import awkward as ak

FIELDS = {
    "Muon": ("pt", "eta", "phi", "mass", "looseId", "pfRelIso04_all"),
    "Electron": ("pt", "eta", "phi", "mass", "cutBased"),
    "Jet": ("pt", "eta", "phi", "mass", "jetId", "btagCSVV2"),
}
MASS = hist.axis.Regular(20, 50, 550, label="mass of the triple (GeV)")


def read(path: str, copies: int) -> dict[str, Any]:
    with uproot.open(path) as file:
        tree = file["Events"]
        events = {name: tree[name].array() for name in ("genWeight", "LHEScaleWeight")}
        for kind, fields in FIELDS.items():
            columns = {field: tree[f"{kind}_{field}"].array() for field in fields}
            events[kind] = ak.zip(columns, with_name="Momentum4D")
    rows = np.tile(np.arange(len(events["genWeight"])), copies)
    return {name: ak.to_packed(column[rows]) for name, column in events.items()}


def in_expressions(events: dict[str, Any]) -> list[Any]:
    muon, electron, jet = (jr.each(events[kind], name=kind.lower()) for kind in FIELDS)
    muon = muon[
        (muon.pt > 20) & (abs(muon.eta) < 2.4) & muon.looseId & (muon.pfRelIso04_all < 0.15)
    ]
    electron = electron[(electron.pt > 20) & (abs(electron.eta) < 2.4) & (electron.cutBased >= 3)]
    lepton = jr.concatenate([muon, electron])
    is_clean = jr.all(jet.delta_r(lepton) > 0.4, over=lepton)
    jet = jet[(jet.pt > 15) & (abs(jet.eta) < 2.5) & (jet.jetId & 2 != 0) & is_clean]
    is_selected = (jr.count(lepton) == 1) & (jr.count(jet) >= 3)

    a, b, c = jr.combinations(jet, 3)
    has_tag = (a.btagCSVV2 > 0.46) | (b.btagCSVV2 > 0.46) | (c.btagCSVV2 > 0.46)
    top = jr.max_by(a + b + c, (a + b + c).pt, where=has_tag)[is_selected]

    weight = jr.per_list(events["genWeight"])
    variations = weight * jr.per_list(events["LHEScaleWeight"])
    plots = [jr.histogram(top.mass, bins=MASS, weights=own) for own in (weight, variations)]
    return [hist.Hist(plot) for plot in jr.compute(plots, threads=1)]


def in_awkward(events: dict[str, Any]) -> list[Any]:
    muon, electron, jet = (events[kind] for kind in FIELDS)
    muon = muon[
        (muon.pt > 20) & (abs(muon.eta) < 2.4) & muon.looseId & (muon.pfRelIso04_all < 0.15)
    ]
    electron = electron[(electron.pt > 20) & (abs(electron.eta) < 2.4) & (electron.cutBased >= 3)]
    momentum = ["pt", "eta", "phi", "mass"]
    lepton = ak.with_name(
        ak.concatenate([muon[momentum], electron[momentum]], axis=1), "Momentum4D"
    )
    one_jet, one_lepton = ak.unzip(ak.cartesian([jet, lepton], nested=True))
    is_clean = ak.all(one_jet.deltaR(one_lepton) > 0.4, axis=2)
    jet = jet[(jet.pt > 15) & (abs(jet.eta) < 2.5) & (jet.jetId & 2 != 0) & is_clean]
    is_selected = (ak.num(lepton) == 1) & (ak.num(jet) >= 3)

    a, b, c = ak.unzip(ak.combinations(jet[is_selected], 3))
    has_tag = (a.btagCSVV2 > 0.46) | (b.btagCSVV2 > 0.46) | (c.btagCSVV2 > 0.46)
    triple = (a + b + c)[has_tag]
    top = ak.firsts(triple[ak.argmax(triple.pt, axis=1, keepdims=True)])

    has_top = ~ak.is_none(top)
    mass = ak.to_numpy(top.mass[has_top])
    weight = ak.to_numpy(events["genWeight"][is_selected][has_top])
    scales = ak.to_numpy(events["LHEScaleWeight"][is_selected][has_top])
    which = hist.axis.Integer(0, len(events["LHEScaleWeight"][0]), flow=False)
    nominal = hist.Hist(MASS, storage=hist.storage.Weight())
    varied = hist.Hist(MASS, which, storage=hist.storage.Weight())
    for k, scale in enumerate(scales.T):
        varied.fill(mass, k, weight=weight * scale)
    return [nominal.fill(mass, weight=weight), varied]


def timed(
    analysis: Callable[[dict[str, Any]], list[Any]], events: dict[str, Any]
) -> tuple[list[Any], float]:
    """The histograms, and the milliseconds of the quickest of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        plots = analysis(events)
        times.append(1e3 * (time.perf_counter() - start))
    return plots, min(times)


def save_plot(nominal: Any, varied: Any, path: str) -> None:
    figure = matplotlib.figure.Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel=MASS.label, ylabel="weighted collisions")
    low, high = varied.values().min(axis=1), varied.values().max(axis=1)
    axes.stairs(high, MASS.edges, baseline=low, fill=True, alpha=0.3, label="scale variations")
    axes.stairs(nominal.values(), MASS.edges, color="black", label="nominal")
    axes.legend()
    figure.savefig(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="a NanoAOD file of simulated collisions")
    parser.add_argument("--plot", default="top_mass.png", help="the file to write")
    parser.add_argument("--copies", type=int, default=1, help="repeats a small file, for timing")
    arguments = parser.parse_args()
    vector.register_awkward()
    events = read(arguments.file, arguments.copies)

    ours, our_time = timed(in_expressions, events)
    theirs, their_time = timed(in_awkward, events)
    save_plot(ours[0], ours[1], arguments.plot)
    # Rounding in float32 can move a collision across an edge or a cut, about once in 10^5.
    moved = max(
        abs(a.values() - b.values()).sum() / max(abs(b.values()).sum(), 1e-300)
        for a, b in zip(ours, theirs, strict=True)
    )
    filled = np.count_nonzero(ours[0].variances())
    verdict = "agree" if moved < 1e-3 else "differ"
    print(f"{len(events['Jet'])} collisions fill {filled} of the {len(MASS)} bins")
    print(f"jagreduce {our_time:.3g} ms, Awkward {their_time:.3g} ms, each on one thread")
    print(f"the histograms {verdict}: a share of {moved:.1e} lies in other bins")
    return 0 if moved < 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
