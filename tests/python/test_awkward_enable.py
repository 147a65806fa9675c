"""jagreduce.awkward.enable(), on the installed release of Awkward."""

import ctypes
import types

import awkward_cpp.cpu_kernels
import jagreduce
import numpy as np
import pytest
from jagreduce.awkward import call_count, enabled, is_enabled

import awkward as ak

NAMES = ["sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "count", "count_nonzero"]
NAN = float("nan")
ARRAYS = {
    "floats": [[1.5, NAN, -2.0], [], [NAN, 4.0, 0.0], [7.0]],
    "integers": [[3, -1, 3], [], [0, 9]],
    "flags": [[True, False], [], [True]],
    "complex": [[1 + 2j, 1 - 1j], [], [3j]],
    "missing": [[1.0, None, 5.0], None, [None], [2.0]],
    "nested": [[[1, 2], [3]], [], [[4, 5, 6], [], [7]]],
}


def as_list(item):
    """Item by item, because Awkward 2.6.7's tolist() fails on missing values under NumPy 2.5."""
    if isinstance(item, ak.Array):
        return [as_list(item[k]) for k in range(len(item))]
    return None if item is None else item.tolist()


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("name", [*NAMES, "mean", "var"])
def test_both_backends_give_the_cpu_results(name, kind, device):
    if kind == "complex" and name == "var":
        name = "mean"
    reducer = getattr(ak, name)
    array = ak.Array(ARRAYS[kind])
    placed = ak.to_backend(array, device)
    # On a GPU, other axes need kernels of Awkward's own that not every release has there.
    for axis in (-1,) if device == "cuda" else (-1, 0, 1):
        expected = reducer(array, axis=axis)
        before = call_count()
        with enabled():
            got = reducer(placed, axis=axis)
        assert call_count() > before
        assert repr(as_list(got)) == repr(as_list(expected))
        assert got.type == expected.type


def test_initial_as_awkward_takes_it(device):
    array = ak.values_astype([[1, 3, 5, 4, 2], [], [2, 3, 1], [5]], np.uint8)
    with enabled():
        got = ak.min(ak.to_backend(array, device), axis=1, initial=4, mask_identity=False)
    assert got.tolist() == [1, 4, 1, 4]


def test_switching_on_and_off():
    array = ak.Array(ARRAYS["integers"])

    def ran_on_jagreduce():
        before = call_count()
        assert ak.sum(array, axis=1).tolist() == [5, 0, 9]
        return call_count() > before

    assert not ran_on_jagreduce()
    jagreduce.awkward.enable()
    jagreduce.awkward.enable(threads=2)
    with enabled():
        assert ran_on_jagreduce()
    assert ran_on_jagreduce()
    jagreduce.awkward.disable()
    jagreduce.awkward.disable()
    with pytest.raises(KeyError), enabled():
        raise KeyError
    assert not ran_on_jagreduce()


def test_an_unknown_signature_is_refused(monkeypatch):
    kernels = awkward_cpp.cpu_kernels.kernel
    key = next(key for key in kernels if key[0] == "awkward_reduce_sum")
    argtypes = [*kernels[key].argtypes, ctypes.c_bool]
    monkeypatch.setitem(
        kernels, key, types.SimpleNamespace(__name__=kernels[key].__name__, argtypes=argtypes)
    )
    with pytest.raises(RuntimeError, match=r"does not support Awkward .*bool\) is unknown"):
        jagreduce.awkward.enable()
    assert not is_enabled()
