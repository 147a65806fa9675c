"""jagreduce.awkward.enable(), on the installed release of Awkward."""

import ctypes
import types

import awkward_cpp.cpu_kernels
import jagreduce
import numpy as np
import pytest
from awkward._backends.cupy import CupyBackend
from jagreduce.awkward import call_count, enabled, is_enabled
from random_layouts import HAS_WHOLE_OPERATIONS
from test_awkward_symbols import FORM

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
        assert call_count() > before or not HAS_WHOLE_OPERATIONS
        assert repr(as_list(got)) == repr(as_list(expected))
        assert got.type == expected.type


def many_lists():
    random = np.random.default_rng(3)
    lengths = random.permutation([*random.poisson(2.7, 3000), 40, 1500])
    return ak.unflatten(random.choice([NAN, -np.inf, 1, 2, 3], lengths.sum()), lengths)


VIEWS = {
    "whole": lambda lists: lists,
    "sliced": lambda lists: lists[5:-7],
    "no lists": lambda lists: lists[:0],
    "gathered": lambda lists: lists[::-2],
    "32-bit": lambda lists: ak.values_astype(lists, np.float32),
    "integers": lambda lists: ak.values_astype(lists > 1, np.int16),
    "missing": lambda lists: ak.mask(lists, lists != 2),
    "nested": lambda lists: ak.unflatten(lists, [1000, 0, 2002]),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["argmin", "argmax", "max"])
def test_positions_and_masks(name, view, device):
    reducer = getattr(ak, name)
    array = VIEWS[view](many_lists())
    for options in ({}, {"keepdims": True}, {"mask_identity": False}):
        with enabled():
            got = reducer(ak.to_backend(array, device), axis=-1, **options)
        assert_same(ak.to_backend(got, "cpu"), reducer(array, axis=-1, **options))


def test_masks_of_mostly_empty_lists(device):
    """More lists than a GPU runs threads at once, and parents far ahead of their own positions."""
    lengths = np.random.default_rng(4).poisson(0.2, 2_000_000)
    array = ak.to_backend(ak.unflatten(np.ones(lengths.sum()), lengths), device)
    with enabled():
        got = ak.max(array, axis=1)
    np.testing.assert_array_equal(ak.is_none(ak.to_backend(got, "cpu")).to_numpy(), lengths == 0)


@pytest.mark.parametrize("lengths", [[], [0, 0], [0, 2, 0, 0, 1, 3, 0], [1, 1]])
def test_the_gpu_backends_mask_kernel_on_host_arrays(lengths):
    lengths = np.array(lengths, np.int64)
    parents = np.repeat(np.arange(len(lengths)), lengths)
    index = (parents, len(parents)) if FORM == "parents" else (np.cumsum([0, *lengths]),)
    key = ("awkward_NumpyArray_reduce_mask_ByteMaskedArray_64", np.int8, np.int64)
    mask = np.full(len(lengths) + 1, 7, np.int8)
    with enabled():
        CupyBackend.__getitem__(None, key)(mask, *index, len(lengths))
    assert mask.tolist() == [*(lengths == 0), 7]


def assert_same(got, expected):
    got, expected = ak.to_buffers(got), ak.to_buffers(expected)
    assert got[:2] == expected[:2]
    np.testing.assert_equal(got[2], expected[2])


@pytest.mark.skipif(FORM == "parents", reason="these releases keep their own passes")
def test_awkwards_passes_after_argmax_do_not_run(device, monkeypatch):
    array = ak.to_backend(ak.Array(ARRAYS["floats"]), device)
    backend, asked = type(array.layout.backend), []
    lookup = backend.__getitem__

    def recording(self, key):
        asked.append(key[0].removeprefix("awkward_"))
        return lookup(self, key)

    monkeypatch.setattr(backend, "__getitem__", recording)
    with enabled():
        got = ak.argmax(array, axis=1)
    assert asked == []
    ak.argmax(array, axis=1)
    assert asked == [
        "reduce_argmax",
        "NumpyArray_reduce_adjust_starts_64",
        "NumpyArray_reduce_mask_ByteMaskedArray_64",
    ]
    assert as_list(got) == [0, None, 0, 0]


def test_arrays_without_data_keep_awkwards_kernels():
    array = ak.to_backend(ak.Array(ARRAYS["floats"]), "typetracer")
    before = call_count()
    with enabled():
        assert str(ak.argmax(array, axis=1).type.content) == "?int64"
    assert call_count() == before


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


def test_blocks_that_overlap_do_not_end_each_other():
    first, second = enabled(threads=2), enabled()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert is_enabled()
    second.__exit__(None, None, None)
    assert not is_enabled()


def test_kernels_with_an_unknown_signature_are_left_to_awkward(monkeypatch):
    monkeypatch.setattr(ak, "__version__", "2.9.1")
    kernels = awkward_cpp.cpu_kernels.kernel
    key = next(key for key in kernels if key[0] == "awkward_reduce_sum")
    argtypes = [*kernels[key].argtypes, ctypes.c_bool]
    monkeypatch.setitem(
        kernels, key, types.SimpleNamespace(__name__=kernels[key].__name__, argtypes=argtypes)
    )
    before = call_count()
    with (
        pytest.warns(RuntimeWarning, match=r"Awkward 2.9.1.*bool\) is unknown. Upgrade Awkward"),
        enabled(),
    ):
        assert ak.max([[1, 2]], axis=1).tolist() == [2]
    assert call_count() == before
