"""Our Awkward symbols, and the Python adapter, against the installed awkward-cpp's own library."""

import ctypes
import importlib

import awkward_cpp.cpu_kernels
import numpy as np
import pytest
from conftest import BUILD, run
from jagreduce._takeover.kernel import AwkwardKernel

REDUCERS = {
    function.__name__: (key, function)
    for key, function in awkward_cpp.cpu_kernels.kernel.items()
    if key[0].startswith("awkward_reduce_")
}
FORM = "parents" if len(REDUCERS["awkward_reduce_count_64"][1].argtypes) == 4 else "offsets"
LIBRARY = BUILD / f"lib/libjagreduce-awkward-{FORM}.so"


def in_our_library(theirs):
    ours = getattr(ctypes.CDLL(str(LIBRARY)), theirs.__name__)
    ours.argtypes, ours.restype = theirs.argtypes, theirs.restype
    return ours


def call(function, arguments):
    pairs = zip(arguments, function.argtypes, strict=True)
    return function(*(a.ctypes.data_as(t) if isinstance(a, np.ndarray) else a for a, t in pairs))


def random_values(random, dtype, count, special):
    if dtype.kind == "b":
        return random.random(count) < random.choice([0.1, 0.9])
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        low, high = (max(limits.min, -1), 2) if special else (limits.min, limits.max)
        return random.integers(low, high, count, dtype, endpoint=True)
    if special:
        return random.choice(
            np.array([0, -0.0, 1, -1, 2, 1e30, np.nan, np.inf, -np.inf], dtype), count
        )
    return random.normal(size=count).astype(dtype)


def random_call(random, function, lengths, special):
    """Returns the output's dtype and length, and the other arguments."""
    name, types = function.__name__, function.argtypes
    parts = 2 if "complex" in name else 1
    arguments = []
    count = int(lengths.sum())
    first = 3 * (FORM == "offsets")
    if "count_64" not in name:
        arguments.append(
            random_values(random, np.dtype(types[1]._type_), (first + count) * parts, special)
        )
    if FORM == "parents":
        parents = np.repeat(np.arange(len(lengths)), lengths)
        arguments += [random.permutation(parents) if random.random() < 0.5 else parents, count]
    else:
        arguments.append(np.cumsum([first, *lengths]))
        if "_arg" in name and parts == 1:
            arguments.append(arguments[-1][:-1])
    arguments.append(len(lengths))
    out_dtype = np.dtype(types[0]._type_)
    if "centered" in name:
        arguments.append(random.normal(size=len(lengths)))
    elif "powers" in name:
        arguments.append(int(random.integers(-3, 6)))
    elif len(arguments) + 1 < len(types):
        arguments.append(random_values(random, out_dtype, 1, special)[0].item())
    return out_dtype, len(lengths) * (parts if out_dtype.kind == "f" else 1), arguments


def compare(name, ours, rounds, same_pow=True):
    """`ours(out, *arguments)` fills and returns `out`."""
    theirs = REDUCERS[name][1]
    random = np.random.default_rng(1)
    for attempt in range(rounds):
        has_long, special = attempt % 3 == 0, attempt % 2 == 0
        lengths = random.permutation([*random.integers(0, 7, 60), 32, *([90, 2500] * has_long)])
        dtype, size, arguments = random_call(random, theirs, lengths, special)
        expected = np.ones(size, dtype)
        assert call(theirs, [expected, *arguments]).str is None
        got = ours(np.ones(size, dtype), *arguments)
        exact = np.ones(size, bool)
        if "sum" in name and dtype.kind == "f":
            exact = np.repeat(lengths <= 32, size // len(lengths))
            if "powers" in name and arguments[-1] < 0 and not same_pow:
                exact[:] = False
            # Sums of extremes cancel, and then no tolerance means anything.
            if not special:
                scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                np.testing.assert_allclose(
                    got, expected, rtol=0, atol=1000 * np.finfo(dtype).eps * scale
                )
        np.testing.assert_array_equal(got[exact], expected[exact], f"{name}, attempt {attempt}")


def test_the_library_has_exactly_the_releases_symbols():
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    assert sorted(exported) == sorted(REDUCERS)


@pytest.mark.parametrize("name", REDUCERS)
def test_symbol(name):
    ours = in_our_library(REDUCERS[name][1])

    def through_c(*arguments):
        assert call(ours, arguments).str is None
        return arguments[0]

    compare(name, through_c, 24)


@pytest.mark.parametrize("name", REDUCERS)
def test_adapter(name, device):
    kernel = AwkwardKernel(*REDUCERS[name], lambda: 1)
    library = importlib.import_module("cupy") if device == "cuda" else np

    def through_python(*arguments):
        placed = [library.asarray(a) if isinstance(a, np.ndarray) else a for a in arguments]
        assert kernel(*placed).str is None
        return placed[0].get() if device == "cuda" else placed[0]

    compare(name, through_python, 8, same_pow=device == "cpu")


def test_a_bad_index_comes_back_in_awkwards_error_struct():
    ours = in_our_library(REDUCERS["awkward_reduce_sum_float64_float64_64"][1])
    index = [np.array([0, 7, 1]), 3] if FORM == "parents" else [np.array([0, 7, 3])]
    error = call(ours, [np.zeros(2), np.zeros(3), *index, 2])
    assert error.str.startswith(f"{FORM}[1] is 7".encode())
    assert error.id == 1
