"""Each collision's summed jet momentum above a cut, and its leading jet, from a NanoAOD file.

pip install uproot awkward
python examples/jets.py events.root --cut 30 --copies 10000
"""

import argparse
import sys
import timeit
from collections.abc import Callable
from typing import Any

import jagreduce
import uproot

import awkward as ak


def milliseconds(call: Callable[[], Any]) -> float:
    return 1e3 * min(timeit.repeat(call, number=1, repeat=5))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="a ROOT file whose tree Events has Jet_pt and Jet_eta")
    parser.add_argument("--cut", type=float, default=30.0, help="in GeV")
    parser.add_argument("--copies", type=int, default=1, help="repeats a small file, for timing")
    arguments = parser.parse_args()
    with uproot.open(arguments.file) as file:
        columns = {name: file["Events"][f"Jet_{name}"].array() for name in ("pt", "eta")}
    jets = ak.concatenate([ak.zip(columns)] * arguments.copies)
    pt, cut = jets.pt, arguments.cut

    # Awkward copies the jets that pass the cut, and makes lists of one position to index with.
    # `where` and `max_by` need neither. A collision without jets has None as its leading jet.
    jobs: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "summed pt": (
            lambda: ak.sum(pt[pt > cut], axis=1),
            lambda: jagreduce.sum(pt, where=pt > cut, threads=1),
        ),
        "leading jet": (
            lambda: ak.firsts(jets[ak.argmax(pt, axis=1, keepdims=True)]),
            lambda: jagreduce.max_by(jets, pt, threads=1),
        ),
    }

    print("collision  summed pt  leading jet (pt, eta)")
    summed, leading = (ours() for _, ours in jobs.values())
    for k, jet in enumerate(leading[:5]):
        described = "none" if jet is None else f"{jet.pt:.1f}, {jet.eta:.2f}"
        print(f"{k:9}  {summed[k]:9.1f}  {described}")

    for name, (theirs, ours) in jobs.items():
        alone, direct = milliseconds(theirs), milliseconds(ours)
        with jagreduce.awkward.enabled():
            enabled = milliseconds(theirs)
        print(f"{name}: Awkward {alone:.3g} ms, enabled {enabled:.3g} ms, direct {direct:.3g} ms")

    same = all(theirs().tolist() == ours().tolist() for theirs, ours in jobs.values())
    print(f"{len(pt)} collisions: {'equal to' if same else 'different from'} plain Awkward")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
