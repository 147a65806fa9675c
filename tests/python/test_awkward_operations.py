"""Which of Awkward's operations are taken over whole, and the libraries that make such calls."""

import itertools
import math
import warnings

import numpy as np
import pytest
from jagreduce.awkward import Decision, call_count, enabled, explained
from random_layouts import REAL, SEED, as_list, layout, needs_whole_operations, on_backend

import awkward as ak

pytestmark = needs_whole_operations


def both_ways(call):
    """The result, which is Awkward's own, and the decisions."""
    expected = call()
    with enabled(), explained() as decisions:
        got = call()
    assert (type(got), got.type, got.tolist()) == (type(expected), expected.type, expected.tolist())
    return got, decisions


def test_an_operation_is_one_call():
    array = ak.Array([[1.0, None, 3.0], None, [], [4.0]])[::-1]
    for name in ("sum", "argmax", "count", "mean", "std", "ptp"):
        with enabled(), explained() as decisions:
            before = call_count()
            getattr(ak, name)(array, axis=-1)
        assert (decisions, call_count() - before) == ([Decision(name, True)], 1)


def test_numpys_functions_are_taken_over():
    array = ak.Array([[1, 2], [], [3]])
    with enabled(), explained() as decisions:
        assert (np.sum(array), np.max(array, axis=1).tolist()) == (6, [2, None, 3])
    assert decisions == [Decision("sum", True), Decision("max", True)]


def test_what_is_not_understood_is_left_to_awkward_with_a_reason():
    with enabled(), explained() as decisions, pytest.raises(ValueError, match="irreducible Union"):
        ak.count([[1, True], [2]], axis=-1)
    assert decisions == [Decision("count", False, "the array has a union")]

    behavior = {(ak.sum, "Pair"): lambda pairs, _mask: ak.sum(pairs.a * pairs.b, axis=-1)}
    pairs = ak.Array([[{"a": 2, "b": 3}], []], with_name="Pair", behavior=behavior)
    got, decisions = both_ways(lambda: ak.sum(pairs, axis=-1))
    assert got.tolist() == [6, 0]
    assert decisions == [Decision("sum", False, "the array has records"), Decision("sum", True)]

    with enabled(), explained() as decisions:
        ak.mean(ak.to_backend([[1.0]], "typetracer"), axis=-1)
    assert "typetracer" in decisions[0].reason
    assert not any(decision.taken_over for decision in decisions)


def test_an_older_release_keeps_the_kernels(monkeypatch):
    monkeypatch.setattr(ak, "__version__", "2.14.0")
    before = call_count()
    _, (decision,) = both_ways(lambda: ak.sum([[1, 2], []], axis=1))
    assert decision.reason == "whole operations are for Awkward 2.15 and later"
    assert call_count() > before


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError])
def test_a_fault_of_ours_is_not_taken_for_declining(error, monkeypatch):
    def faulty(*_arguments):
        raise error("a fault")

    monkeypatch.setattr("jagreduce._takeover.operation.apply", faulty)
    with enabled(), pytest.raises(error, match="a fault"):
        ak.sum([[1]], axis=1)


def test_extremes_of_all_values_keep_this_releases_rule_for_nan(device):
    for rows, name, keepdims in itertools.product(
        ([[1.0, np.nan], [3.0]], [1.0, np.nan]), ("min", "max", "ptp"), (False, True)
    ):
        expected = getattr(ak, name)(rows, keepdims=keepdims)
        with enabled(), explained() as decisions:
            got = getattr(ak, name)(ak.to_backend(rows, device), keepdims=keepdims)
        assert (str(got.tolist()), decisions) == (str(expected.tolist()), [Decision(name, True)])


@pytest.mark.skipif(not hasattr(ak, "top_k"), reason="Awkward has top_k since 2.16")
@pytest.mark.filterwarnings("ignore:.*experimental")
def test_top_k_by_awkwards_rules(device):
    def described(result):
        parts = result if isinstance(result, tuple) else (result,)
        return [
            (str(part.type), str(as_list(ak.to_backend(part, "cpu"))), dict(part.attrs))
            for part in parts
        ]

    arrays = [ak.Array([[0.0, np.nan, -0.0, np.inf, -np.nan, 0.0], [None, -1.0], None])]
    for case in range(400):
        random = np.random.default_rng([SEED, case])
        arrays.append(
            ak.Array(
                layout(random, random.integers(6), random.integers(3), [*REAL, "f2"]),
                attrs={"n": 1},
            )
        )
    taken_over = 0
    for case, array in enumerate([arrays[0]] * 12 + arrays):
        function = (ak.top_k, ak.top_k_values, ak.top_k_indices)[case % 3]
        k, mode = (1, 2, 5, 3)[case // 2 % 4], ("largest", "smallest")[case % 2]
        try:
            expected = described(function(array, k, mode=mode))
        except (ValueError, LookupError, AssertionError):
            continue  # Awkward alone fails on some layouts
        with enabled(), explained() as decisions:
            got = function(array, k, mode=mode)
            if decisions != [Decision("top_k", True)]:
                continue
            placed = function(on_backend(array, device), k, mode=mode)
        assert described(got) == described(placed) == expected, (SEED, case, array.layout)
        taken_over += 1
    assert taken_over > 250


def test_positions_across_lists(device):
    array = ak.to_backend([[1.0, 7.0], [], [5.0, None, 2.0], [5.0]], device)
    with enabled():
        got = ak.argmax(array, axis=0)
    assert ak.to_backend(got, "cpu").tolist() == [2, 0, 2]


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_statistics_are_no_further_from_the_exact_answer(name):
    random = np.random.default_rng(5)
    lengths = random.integers(2, 300, 200)
    array = ak.unflatten(random.normal(1000, 1, lengths.sum()).astype("float32"), lengths)
    exact = np.array([getattr(np, name)(np.array(row, np.longdouble)) for row in array.tolist()])
    alone = getattr(ak, name)(array, axis=1).to_numpy()
    with enabled():
        got = getattr(ak, name)(array, axis=1).to_numpy()
    assert (abs(got - exact) <= abs(alone - exact) + 8 * np.spacing(got)).all()


@pytest.mark.parametrize("name", ["sum", "count", "argmax", "mean", "ptp"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_virtual_arrays_load_no_buffer_that_awkward_would_not(name, axis):
    jets = ak.Array([[{"pt": 1.0, "eta": 2.0}, {"pt": None, "eta": 0.5}], [], None])
    form, length, buffers = ak.to_buffers(jets)

    def loaded():
        keys = set()
        loaders = {key: lambda key=key: keys.add(key) or buffers[key] for key in buffers}
        getattr(ak, name)(ak.from_buffers(form, length, loaders).pt, axis=axis)
        return keys

    alone = loaded()
    with enabled():
        assert loaded() <= alone < set(buffers)


def test_sums_of_four_vectors():
    vector = pytest.importorskip("vector")
    random = np.random.default_rng(6)
    lengths = random.poisson(2.7, 100)
    names = ("pt", "eta", "phi", "mass")
    jets = vector.zip({name: ak.unflatten(random.random(lengths.sum()), lengths) for name in names})
    got, decisions = both_ways(lambda: ak.sum(jets[jets.pt > 0.3], axis=1))
    assert math.isfinite(ak.max(got.mass))
    assert [decision.taken_over for decision in decisions] == [False, True, True, True, True]


def jet_job(pt, eta):
    central = pt[abs(eta) < 2.4][ak.count(pt, axis=1) >= 2]
    results = {
        "ht": ak.sum(central, axis=1),
        "leading": ak.argmax(central, axis=1),
        "highest": ak.max(central, axis=1),
        "is_hard": ak.any(central > 50, axis=1),
        "lowest": ak.min(central, axis=1),
    }
    return ak.zip(results, depth_limit=1)


def test_a_job_through_nanoevents(data):
    nanoevents = pytest.importorskip("coffea.nanoevents")

    def job():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the file lacks some collections of the schema
            file = {str(next(data.glob("*.root"))): "Events"}
            events = nanoevents.NanoEventsFactory.from_root(file, mode="virtual").events()
        mass = events.Jet[ak.count(events.Jet.pt, axis=1) >= 2].sum().mass
        return ak.with_field(jet_job(events.Jet.pt, events.Jet.eta), mass, "mass")

    got, decisions = both_ways(job)
    assert len(got) > 100
    assert len(decisions) >= 11
    assert [decision for decision in decisions if not decision.taken_over] == []


def test_a_job_through_dask_awkward(data):
    pytest.importorskip("dask_awkward")
    uproot = pytest.importorskip("uproot")
    events = uproot.dask({str(next(data.glob("*.root"))): "Events"}, steps_per_file=3)
    got, decisions = both_ways(lambda: jet_job(events.Jet_pt, events.Jet_eta).compute())
    assert len(got) > 100
    assert sum(decision.taken_over for decision in decisions) >= 3 * 6
    assert all("typetracer" in d.reason for d in decisions if not d.taken_over)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nansum_skips_nan_as_it_adds(dtype, device):
    nan, inf = np.nan, np.inf
    lists = ak.Array([[1.0, nan, None, 4.0], [], None, [nan], [nan, 2.0] * 700, [inf, nan]])
    array = ak.to_backend(ak.values_astype(lists, dtype), device)
    with enabled(), explained() as decisions:
        within, across = ak.nansum(array, axis=1), ak.nansum(array, axis=0)
    assert within.tolist() == [5, 0, None, 0, 1400, inf]
    assert across.tolist() == [inf, 2, 0, 6] + [0, 2] * 698
    assert str(within.type) == f"6 * ?{dtype}"
    # ak.nansum is taken over only from Awkward 2.16 on, the first release that has ak.top_k.
    assert decisions == [Decision("nansum" if hasattr(ak, "top_k") else "sum", True)] * 2
