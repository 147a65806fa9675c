"""argsort and median from Python on one thread, beside Awkward and Polars. Every result is checked.

usage: orders.py OUTPUT.json
"""

import importlib
import sys
from functools import partial
from typing import Any

import jagreduce
import numpy as np
from figures import SHAPES
from timing import Call, Records, in_turns, offsets_of, write

import awkward as ak


def flat(column: Any) -> Any:
    if isinstance(column, ak.Array):
        return ak.flatten(column).to_numpy()
    return column.to_arrow().flatten().to_numpy()


def on_shape(shape: str) -> Records:
    polars, pyarrow = map(importlib.import_module, ("polars", "pyarrow"))
    offsets = offsets_of(np, shape, 1 << 22)
    values = np.random.default_rng(3).random(offsets[-1], "float32")
    array = ak.unflatten(values, np.diff(offsets))
    series = polars.Series(pyarrow.LargeListArray.from_arrays(offsets, values))
    firsts = np.repeat(offsets[:-1], np.diff(offsets))
    in_order = flat(ak.sort(array))

    argsorts: dict[str, Call] = {
        "jagreduce": partial(jagreduce.argsort, array, threads=1),
        "awkward": partial(ak.argsort, array),
        "polars": partial(series.list.eval, polars.element().arg_sort()),
    }
    medians: dict[str, Call] = {
        "jagreduce": partial(jagreduce.median, series, threads=1),
        "polars": series.list.median,
    }
    middles = series.list.median().to_numpy()
    for name, calls, is_right in (
        ("argsort", argsorts, lambda got: (values[firsts + flat(got)] == in_order).all()),
        ("median", medians, lambda got: np.allclose(got.to_numpy(), middles, equal_nan=True)),
    ):
        for contender, seconds in in_turns(calls, is_right, rounds=3):
            yield f"python-orders/{shape}/{name}/float32/column/{contender}", seconds


if __name__ == "__main__":
    write((record for shape in SHAPES for record in on_shape(shape)), sys.argv[1])
