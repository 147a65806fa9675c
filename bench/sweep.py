"""Times the public functions through each interface, beside what its users already have.

usage: sweep.py [SEED] [PATTERN]

Each case draws its dtype and its lists' lengths from the seed, so that nothing is tuned to them. It
has one thread. The cases whose name has PATTERN are run, and printed from the worst to the best.
Those of the C interface are in sweep.cpp, whose program is in the build that JAGREDUCE_BUILD names.
"""

import os
import re
import subprocess
import sys
import timeit
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from timing import Call, scaled

import awkward as ak

# isort: split
import jagreduce
import polars as pl

SIZES = (10, 10**4, 10**7)
DTYPES = ("float32", "float64", "int32", "int64", "uint8", "int16")
OF_FLOATS = ("softmax", "logsumexp", "prod", "cumprod")
OPTIONS: dict[str, dict[str, Any]] = {"top_k": {"k": 2}, "quantile": {"q": 0.25}}


class Lists:
    """One case's input, in the form of each library. A fifth of its values may be missing."""

    def __init__(self, random: np.random.Generator, size: int, name: str, has_nulls: bool) -> None:
        mean = min(float(np.exp(random.uniform(np.log(0.5), np.log(500)))), size / 3)
        count = max(round(size / mean), 1)
        is_even = random.random() < 0.5
        self.lengths = (
            random.poisson(mean, count) if is_even else random.geometric(1 / (1 + mean), count) - 1
        )
        self.lengths[-1] += 1  # NumPy's reduceat cannot end on an empty list.
        self.offsets = np.r_[0, self.lengths.cumsum()]
        dtype = random.choice(DTYPES[:2] if name in OF_FLOATS else DTYPES)
        self.values = (
            random.uniform(0.5, 1.5, self.offsets[-1]) * (1 if name in OF_FLOATS else 80)
        ).astype(dtype)
        self.where = random.random(len(self.values)) < 0.8 if has_nulls else None
        self.text, self._random = f"{dtype}, lists of {mean:.3g}", random

    @cached_property
    def keys(self) -> Any:
        return self._random.permutation(np.repeat(np.arange(len(self.lengths)), self.lengths))

    @cached_property
    def series(self) -> Any:
        content = pa.array(self.values, mask=None if self.where is None else ~self.where)
        return pl.Series(pa.LargeListArray.from_arrays(self.offsets, content))

    @cached_property
    def awkward(self) -> Any:
        flat = ak.Array(self.values)
        return ak.unflatten(flat if self.where is None else flat.mask[self.where], self.lengths)

    def filled(self, identity: Any) -> Any:
        return self.values if self.where is None else np.where(self.where, self.values, identity)

    def present(self, array: Any) -> Any:
        return array if self.where is None else array[self.where]


Peer = Callable[[Lists], Any]


def _reduceat(ufunc: Any, identity: Any, own: Lists) -> Any:
    return ufunc.reduceat(own.filled(identity), own.offsets[:-1])


def _at(ufunc: Any, identity: Any, own: Lists) -> Any:
    ufunc.at(
        out := np.full(len(own.lengths), identity, own.values.dtype), own.keys, own.filled(identity)
    )
    return out


def _counts(own: Lists) -> Any:
    return np.bincount(own.present(own.keys), minlength=len(own.lengths))


def _sums(own: Lists) -> Any:
    return np.bincount(own.keys, own.filled(0), len(own.lengths))


def _cumsum(own: Lists) -> Any:
    totals = own.filled(0).cumsum()
    return totals - np.repeat(np.r_[0, totals][own.offsets[:-1]], own.lengths)


def _over_keys(name: str, own: Lists) -> Any:
    frame = pl.DataFrame({"x": own.filled(0), "key": own.keys})
    return frame.select(getattr(pl.col("x"), name)().over("key"))


def _in_polars(name: str, own: Lists) -> Any:
    return getattr(own.series.list, name)()


def _evaluated(expression: Any, own: Lists) -> Any:
    return own.series.list.eval(expression)


def _in_awkward(name: str, own: Lists) -> Any:
    arrays = [own.awkward] * (2 if name in ("covar", "corr") else 1)
    return getattr(ak, name)(*arrays, axis=-1)


_X = pl.element()
_UFUNCS = {
    "sum": (np.add, 0),
    "prod": (np.multiply, 1),
    "min": (np.minimum, 200),
    "max": (np.maximum, 0),
}
_OF_BOTH = ("sum", "min", "max", "mean", "var", "std", "sort")
PEERS: dict[str, dict[str, Peer]] = {
    "offsets": {
        **{name: partial(_reduceat, *own) for name, own in _UFUNCS.items()},
        "any": partial(_reduceat, np.logical_or, 0),
        "all": partial(_reduceat, np.logical_and, 1),
        "cumsum": _cumsum,
        "broadcast": lambda own: np.repeat(own.lengths, own.lengths),
    },
    "keys": {
        **{name: partial(_at, *own) for name, own in _UFUNCS.items()},
        "sum": _sums,
        "count": _counts,
        "mean": lambda own: _sums(own) / _counts(own),
        "broadcast": lambda own: own.lengths[own.keys],
        **{f"cum{name}": partial(_over_keys, f"cum_{name}") for name in ("sum", "max")},
    },
    "awkward": {
        **{
            name: partial(_in_awkward, name)
            for name in (*_OF_BOTH, "prod", "argmin", "argmax", "any")
        },
        **{
            name: partial(_in_awkward, name)
            for name in ("all", "count", "count_nonzero", "argsort")
        },
        **{name: partial(_in_awkward, name) for name in ("covar", "corr", "softmax")},
        "broadcast": lambda own: ak.broadcast_arrays(own.lengths, own.awkward),
    },
    "polars": {
        **{name: partial(_in_polars, name) for name in (*_OF_BOTH, "median", "n_unique")},
        **{f"arg{name}": partial(_in_polars, f"arg_{name}") for name in ("min", "max")},
        **{
            f"cum{n}": partial(_evaluated, getattr(_X, f"cum_{n}")())
            for n in ("sum", "prod", "min", "max")
        },
        "count": partial(_evaluated, _X.count()),
        "argsort": partial(_evaluated, _X.arg_sort()),
        "top_k": partial(_evaluated, _X.top_k(2)),
        "quantile": partial(_evaluated, _X.quantile(0.25, "linear")),
        "logsumexp": partial(_evaluated, _X.exp().sum().log()),
    },
}


def our_call(interface: str, name: str, own: Lists) -> Call:
    function = partial(getattr(jagreduce, name), threads=1, **OPTIONS.get(name, {}))
    if interface in ("awkward", "polars"):
        column = own.awkward if interface == "awkward" else own.series
        if name == "broadcast":
            return partial(function, own.lengths, like=column)
        return partial(function, *[column] * (2 if name in ("covar", "corr") else 1))
    index = (
        {"offsets": own.offsets}
        if interface == "offsets"
        else {"parents": own.keys, "length": len(own.lengths)}
    )
    if name == "broadcast":
        return partial(function, own.lengths, **index)
    return partial(function, own.values, where=own.where, **index)


def seconds_of(call: Call) -> float:
    first = timeit.timeit(call, number=1)
    number = max(int(0.002 / max(first, 1e-5)), 1)
    return min(
        first, min(timeit.repeat(call, number=number, repeat=1 if first > 0.5 else 4)) / number
    )


def cases(seed: int, pattern: str) -> Iterator[tuple[float, str, str, float]]:
    """Our time over the peer's, the case's name and its input, and our seconds."""
    for (interface, peers), size, has_nulls in product(PEERS.items(), SIZES, (False, True)):
        for name, peer in peers.items():
            title = f"{interface} {name} {size:.0e}{' nulls' * has_nulls}"
            if not re.search(pattern, title):
                continue
            random = np.random.default_rng([seed, zlib.crc32(title.encode())])
            own = Lists(random, max(scaled(size), 10), name, has_nulls)
            ours = seconds_of(our_call(interface, name, own))
            yield ours / seconds_of(partial(peer, own)), title, own.text, ours


def cases_of_c(seed: int, pattern: str) -> Iterator[tuple[float, str, str, float]]:
    program = os.path.join(os.environ["JAGREDUCE_BUILD"], "bin", "jagreduce-sweep")
    for line in subprocess.check_output([program, str(seed), pattern], text=True).splitlines():
        ratio, title, text, seconds = line.split("|")
        yield float(ratio), title, text, float(seconds)


def main() -> None:
    warnings.simplefilter("ignore")  # The peers warn of empty lists.
    seed, pattern = int(sys.argv[1]) if sys.argv[1:] else 1, "".join(sys.argv[2:])
    print("| case | input | jagreduce, µs | over the peer's time |\n|---|---|---|---|")
    measured = [*cases(seed, pattern), *cases_of_c(seed, pattern)]
    for ratio, title, text, seconds in sorted(measured, reverse=True):
        print(f"| {title} | {text} | {seconds * 1e6:,.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
