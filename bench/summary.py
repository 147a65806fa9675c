"""The headline figures of a run. Each is a geometric mean over a group of cases."""

import re
from statistics import geometric_mean

from figures import CORE, NARROW, SHAPES, WIDE, Figure, Times, share, speedup, table, whole_calls

# A case's name is run/shape/reduction/dtype/layout.
_CORE = f"({'|'.join(SHAPES)})/({'|'.join(CORE)})"
_WIDE = f"{_CORE}/({'|'.join(WIDE)})/(offsets|parents)"
_NARROW = f"{_CORE}/({'|'.join(NARROW)})/(offsets|parents)"
ROWS: list[tuple[str, str, Figure]] = [
    ("GPU, 4- and 8-byte values: % of the floor", f"gpu/{_WIDE}", share),
    ("GPU, 1- and 2-byte values: % of the floor", f"gpu/{_NARROW}", share),
    ("one CPU thread, 4- and 8-byte values: % of the floor", f"cpu/{_WIDE}", share),
    ("one CPU thread, 1- and 2-byte values: % of the floor", f"cpu/{_NARROW}", share),
    ("all CPU cores: % of the floor", f"cores/{_WIDE}", share),
    (
        "one CPU thread, float32 sum by offsets: speed over the plain loop",
        f"cpu/({'|'.join(SHAPES)})/sum/float32/offsets",
        speedup,
    ),
]
NOT_REDUCTIONS = ("sort", "argsort", "softmax")


def summary(times: Times) -> str:
    figures = {
        title: [figure(t) for case, t in times.items() if re.fullmatch(pattern, "/".join(case))]
        for title, pattern, figure in ROWS
    }
    for run, device in (("awkward", "one CPU thread"), ("awkward-gpu", "GPU")):
        for case, t in whole_calls(times, run).items():
            kind = "sorts and softmax" if case.reduction in NOT_REDUCTIONS else "reductions"
            title = f"{device}, Awkward's {kind} under `enable()`: speed over Awkward alone"
            figures.setdefault(title, []).append(speedup(t))
    rows = ([title, f"{geometric_mean(group):.3g}"] for title, group in figures.items() if group)
    return table("Summary", ["what", "mean"], rows)
