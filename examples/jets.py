"""Each collision's summed jet momentum above a cut, and its leading jet, from a NanoAOD file.

pip install uproot awkward
python examples/jets.py events.root --cut 30
"""

import argparse
import sys

import jagreduce
import uproot

import awkward as ak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", help="a ROOT file whose tree Events has Jet_pt and Jet_eta")
    parser.add_argument("--cut", type=float, default=30.0, help="in GeV")
    arguments = parser.parse_args()
    with uproot.open(arguments.file) as file:
        pt, eta = (file["Events"][name].array() for name in ("Jet_pt", "Jet_eta"))

    # `where` needs no filtered copy. A collision without jets has None as its leading jet.
    summed = jagreduce.sum(pt, where=pt > arguments.cut)
    position, leading_pt = jagreduce.argmax(pt, return_values=True)
    leading_eta = ak.firsts(eta[ak.singletons(position)])

    print("collision  summed pt  leading jet (pt, eta)")
    for k in range(min(len(pt), 5)):
        leading = "none" if position[k] is None else f"{leading_pt[k]:.1f}, {leading_eta[k]:.2f}"
        print(f"{k:9}  {summed[k]:9.1f}  {leading}")

    same = (
        summed.tolist() == ak.sum(pt[pt > arguments.cut], axis=1).tolist()
        and position.tolist() == ak.argmax(pt, axis=1).tolist()
        and leading_pt.tolist() == ak.max(pt, axis=1).tolist()
    )
    print(f"{len(pt)} collisions: {'equal to' if same else 'different from'} plain Awkward")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
