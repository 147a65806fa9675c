"""The calls that the tests of jagreduce.torch and jagreduce.jax make, and what they should give."""

import itertools
from typing import NamedTuple

import jagreduce
import numpy as np

LENGTHS = np.array([3, 0, 1, 5, 2, 0])
OFFSETS = np.append(0, LENGTHS.cumsum())
PARENTS = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
REDUCTIONS = ["sum", "prod", "mean", "var", "std", "min", "max", "logsumexp"]
WEIGHTED = ["sum", "mean", "var", "std"]
LINEAR = ["sum", "mean", "cumsum", "broadcast"]
HAVE_EVERY_ORDER = [*LINEAR, "min", "max", "logsumexp", "softmax"]
NAMES = [*REDUCTIONS, "softmax", "cumsum", "broadcast"]
LAYOUTS = ["offsets", "lengths", "ascending", "unordered", "gather", "unordered gather"]


class Case(NamedTuple):
    name: str
    floats: list  # the values, and perhaps the weights
    index: dict  # of arrays
    options: dict

    def call(self, module, index, values, weights=None):
        given = {} if weights is None else {"weights": weights}
        return getattr(module, self.name)(values, **given, **index, **self.options)

    def expected(self):
        """By the plain functions, whose own tests compare them with NumPy."""
        index, floats = dict(self.index), self.floats
        options = {name: own for name, own in self.options.items() if name != "empty"}
        if self.name in REDUCTIONS:
            plain = self._replace(options={**options, "return_empty": True})
            result, is_empty = plain.call(jagreduce, index, *floats)
            return np.where(is_empty, self.options["empty"], result).astype(floats[0].dtype)
        if "parents" not in index:
            return self.call(jagreduce, index, *floats)
        order = np.argsort(index["parents"], kind="stable")
        if self.name != "broadcast":
            index.setdefault("gather", np.arange(len(order)))
        ordered = self.call(jagreduce, {name: own[order] for name, own in index.items()}, *floats)
        return ordered[np.argsort(order)]


def case_of(name, layout, row=(), weights=None, dtype="float64", scale=1):
    """`weights` is None, "rows" or "full". Each list is `scale` times as long."""
    random = np.random.default_rng(len(name) + len(layout))
    lengths, parents = LENGTHS * scale, PARENTS.repeat(scale)
    count = stored = len(parents)
    options = {"empty": 0.5} if name in REDUCTIONS else {}
    if layout == "offsets":
        index, count = {"offsets": OFFSETS * scale + 1}, count + 3
        stored = count
    elif layout in ("lengths", "gather"):
        index = {"lengths": lengths}
    else:
        is_ascending = layout == "ascending"
        index = {"parents": parents if is_ascending else random.permutation(parents)}
        options |= {"length": len(lengths), "ascending": is_ascending}
    if "gather" in layout and name != "broadcast":
        # Extremes have no derivative at a tie, so no list takes a value twice.
        may_repeat = name not in ("min", "max", "std")
        stored = count // 2 if may_repeat else count + 2
        index["gather"] = random.choice(stored + 1, count, replace=may_repeat) - 1
    if layout != "lengths":
        index["where"] = random.random(count) < 0.8
    if name == "broadcast" and layout == "lengths":
        options["output_size"] = count
    if name == "cumsum":
        options["exclusive"] = layout in ("offsets", "unordered")
    floats = [random.normal(1, 0.5, (len(lengths) if name == "broadcast" else stored, *row))]
    if weights:
        floats.append(random.uniform(0.5, 2, (stored, *row) if weights == "full" else stored))
    return Case(name, [array.astype(dtype) for array in floats], index, options)


def cases_of(name):
    """Every layout, with rows and weights in turn."""
    rows = itertools.cycle([(), (3,), (2, 2)])
    weights = [None, "rows", "full"] if name in WEIGHTED else [None]
    for k, layout in enumerate(LAYOUTS):
        yield case_of(name, layout, next(rows))
        if len(weights) > 1:
            yield case_of(name, layout, () if k == 0 else (2,), weights[1 + k % 2])


# A function, its values and keywords, and the gradient of the sum of its results.
NAN = np.nan
GRADIENTS = [
    ("max", [1, 3, 3, 2, 2], {"lengths": [3, 0, 2], "empty": 0}, [0, 1, 0, 1, 0]),
    (
        "min",
        [NAN, 1, 1, 0],
        {"lengths": [4], "where": [True, True, True, False], "nan": "skip"},
        [0, 1, 0, 0],
    ),
    ("min", [1, NAN, NAN], {"lengths": [3]}, [0, 1, 0]),
    ("max", [5, 7], {"parents": [0, 0, 0], "length": 1, "gather": [1, 0, 1]}, [0, 1]),
    ("prod", [2, 0, 3, 0, 0, 4, 0], {"lengths": [3, 3, 1]}, [0, 6, 0, 0, 0, 0, 1]),
    ("std", [2, 2, 5], {"lengths": [2, 1]}, [0, 0, 0]),
    ("std", [0.1, 0.1, 0.1], {"lengths": [3], "weights": [0.1, 0.7, 1e-9]}, [0, 0, 0]),
    ("var", [1, 3, 5], {"lengths": [2, 1], "ddof": 1}, [-2, 2, 0]),
    ("logsumexp", [1000, 1000, -np.inf], {"lengths": [2, 1]}, [0.5, 0.5, 0]),
    (
        "mean",
        [1, NAN, 3, NAN],
        {"offsets": [0, 3, 3], "where": [True, False, True, True]},
        [0.5, 0, 0.5, 0],
    ),
    ("sum", [1, 2, NAN], {"offsets": [0, 2], "weights": [3.0, 4.0, NAN]}, [3, 4, 0]),
    (
        "sum",
        [1, 2, 3],
        {"parents": [1, -1, 0], "length": 2, "where": [True, False, True], "check": True},
        [1, 0, 1],
    ),
]
