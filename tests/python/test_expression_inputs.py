"""Expressions on the columns of each library, in every layout, and on a Dask cluster."""

import dask_awkward
import jagreduce as jr
import numpy as np
import pandas
import polars
import pyarrow
import pytest
import uproot
from coffea.nanoevents import NanoAODSchema, NanoEventsFactory
from conftest import listed, same
from distributed import Client, LocalCluster
from random_layouts import SEED, layout

import awkward as ak

JETS = [
    [{"pt": 40.0, "ok": True}, None, {"pt": 25.0, "ok": False}, {"pt": None, "ok": True}],
    [],
    None,
    [{"pt": 5.0, "ok": True}],
] * 3


def small_analysis(jet):
    a, b = jr.combinations(jet, 2)
    return [
        jr.sum(jet.pt, where=jet.ok),
        jet.pt * 2,
        a.ok & b.ok,
        jr.max_by(jet, "pt"),
        jet[jet.ok],
        jr.histogram(jet.pt, bins=[0, 30, 60]),
    ]


@pytest.mark.parametrize(
    "make",
    [
        pyarrow.array,
        lambda lists: pyarrow.array([[], *lists]).slice(1),
        lambda lists: pyarrow.chunked_array(
            [pyarrow.array(lists)[a:b] for a, b in [(0, 2), (2, 2), (2, 7), (7, 12)]]
        ),
        lambda lists: pyarrow.array(lists, pyarrow.list_view(pyarrow.array(lists).type.value_type)),
        polars.Series,
        lambda lists: pandas.Series(
            lists, dtype=pandas.ArrowDtype(pyarrow.array(lists).type), index=range(5, 17)
        ),
    ],
)
def test_arrow_columns_give_their_own_kind(make):
    column = make(JETS)
    *got, plot = jr.compute(small_analysis(jr.each(column)))
    *expected, expected_plot = jr.compute(small_analysis(jr.each(ak.Array(JETS))))
    assert [listed(own) for own in got] == [own.to_list() for own in expected]
    assert {type(own).__module__.partition(".")[0] for own in got} == {
        type(column).__module__.partition(".")[0]
    }
    assert plot == expected_plot
    assert plot.values().tolist() == [6, 3]


def test_random_awkward_layouts_give_what_their_values_do():
    for case in range(400):
        random = np.random.default_rng([SEED, case])
        array = ak.Array(layout(random, random.integers(0, 40), 1, ["i2", "f4", "?", "u8"]))
        if array.ndim > 2:
            continue
        x = jr.each(array)
        values, sums = jr.compute([x, jr.sum(x)])
        assert same(values.to_list(), array.to_list()), (SEED, case)
        assert same(sums.to_list(), jr.sum(array).to_list()), (SEED, case)


@pytest.mark.parametrize("make", [ak.Array, pyarrow.array, polars.Series])
def test_a_column_of_lists_becomes_a_field_of_the_same_variable(make):
    jet = jr.each(make([[{"pt": 40.0}, {"pt": 10.0}], [], [{"pt": 30.0}, {"pt": 50.0}]]))
    scale = make([[2.0, 3.0], [], [None, 4.0]])
    hard = jr.with_fields(jet[jet.pt > 20], scale=scale)
    assert listed(jr.compute(hard.scale)) == [[2, None], [], [None, 4]]
    assert listed(jr.compute(jr.sum(hard.scale * jet.pt))) == [80, 0, 200]
    a, b = jr.combinations(hard, 2)
    assert listed(jr.compute(a.pt * b.scale)) == [[], [], [120]]
    for wrong in ([[2.0], [3.0], [1.0, 4.0]], [[2.0, 3.0], []]):
        with pytest.raises(ValueError, match=r"list 0 has 2 elements|equally many lists"):
            jr.compute(jr.with_fields(jet, scale=make(wrong)).scale)


def test_a_lazy_column_of_lists_becomes_a_field():
    events = ak.Array({"jet": [[{"pt": 4.0}, {"pt": 1.0}], []] * 2, "w": [[2, 3], []] * 2})
    events = dask_awkward.from_awkward(events, npartitions=2)
    jet = jr.with_fields(jr.each(events.jet), w=events.w)
    assert jr.compute(jr.sum(jet.pt * jet.w)).compute().to_list() == [11, 0] * 2


def test_columns_of_a_dict_may_differ_in_layout_and_library():
    a = ak.Array([[9, 9], [1, 2], [], [3]])[1:]
    b = pyarrow.chunked_array([[[10, 20]], [[], [30]]])
    x = jr.each({"a": a, "b": b, "c": ak.Array([[3.0], [], [1.0, 2.0]])[::-1]})
    assert jr.compute(x.a + x.b + x.c).to_list() == [[12, 24], [], [36]]
    for table in (
        polars.DataFrame({"b": b.to_pylist()}),
        pyarrow.table({"b": b}),
        ak.Array({"b": a * 10}),
    ):
        assert listed(jr.compute(jr.sum(jr.each(table).b))) == [30, 0, 30]
    x = jr.each({"a": a, "b": ak.Array([[1], [2], [3]])})
    with pytest.raises(ValueError, match=r"list 0 has 2 elements, and 1 in 'x\.b'"):
        jr.compute(x.a + x.b)


@pytest.mark.parametrize("dtype", ["float16", ">f4", "int8", "float64"])
def test_flat_arrays_with_each_index(dtype):
    values = np.arange(1, 13).astype(dtype)[::2]
    for index in (
        {"offsets": [0, 2, 2, 6]},
        {"lengths": np.array([2, 0, 4], "uint8")},
        {"starts": [0, 9, 2], "stops": [2, 9, 6]},
        {"parents": [0, 0, 2, 2, 2, 2], "length": 3},
    ):
        x = jr.each(values, **index)
        assert [own.tolist() for own in jr.compute([jr.sum(x), jr.max(x), x + 1])] == [
            [4, 0, 32],
            [3, None, 11],
            [2, 4, 6, 8, 10, 12],
        ]


def test_results_by_unordered_parents_are_in_the_values_own_places():
    x = jr.each({"v": polars.Series([1.0, 2.0, None, 6.0])}, parents=[1, 0, 1, 0], length=2).v
    assert jr.compute(x / jr.sum(x)).tolist() == [1, 0.25, None, 0.75]


def test_bytes_other_than_one_are_true():
    x = jr.each(np.array([2, 0, 255, 1], "uint8").view(bool), lengths=[4])
    assert jr.compute([jr.sum(x), jr.sum(~x)]) == [3, 1]


def test_a_bad_index_is_reported_and_not_read():
    for index, position in [
        ({"offsets": [0, 2, 1, 3]}, 1),
        ({"offsets": [-1, 2]}, 0),
        ({"lengths": [1, 5]}, 1),
        ({"starts": [0, 2], "stops": [1, 9]}, 1),
    ]:
        with pytest.raises(jr.InvalidIndexError) as caught:
            jr.compute(jr.sum(jr.each(np.ones(3), **index)))
        assert caught.value.position == position
    numbers, outside = ak.contents.NumpyArray(np.ones(3)), ak.index.Index64([0, 7])
    for broken in (
        ak.contents.RegularArray(ak.contents.IndexedArray(outside, numbers), 1),
        ak.contents.IndexedArray(outside, ak.contents.RegularArray(numbers, 1)),
    ):
        with pytest.raises(jr.InvalidIndexError, match="7"):
            jr.compute(jr.sum(jr.each(broken)))


def selection(events):
    jet, muon = jr.each(events.Jet), jr.each(events.Muon)
    good = jet[(jet.pt > 25) & jr.all(jet.delta_r(muon) > 0.4, over=muon)]
    weights = jr.per_list(events.genWeight) * jr.per_list(events.LHEScaleWeight)
    ht = jr.sum(good.pt) + jr.per_list(events.MET).pt
    return [
        ht,
        good.eta,
        jr.histogram(good.pt, bins=10, range=(0, 200)),
        jr.histogram(ht, bins=[0, 100, 900], weights=weights),
    ]


NEEDED = {
    "nJet",
    "Jet_pt",
    "Jet_eta",
    "Jet_phi",
    "nMuon",
    "Muon_eta",
    "Muon_phi",
    "genWeight",
    "nLHEScaleWeight",
    "LHEScaleWeight",
    "MET_pt",
}


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
def test_nanoevents_load_only_the_fields_that_are_used(data):
    (file,) = data.glob("*.root")
    log = []
    events = NanoEventsFactory.from_root(
        {file: "Events"}, schemaclass=NanoAODSchema, mode="virtual", access_log=log
    ).events()
    wanted = selection(events)
    jr.each(events.Jet).mass  # noqa: B018 (a field that is built but not computed)
    assert not log
    jr.compute(wanted)
    assert {getattr(own, "branch", own) for own in log} == NEEDED - {"nLHEScaleWeight"}


@pytest.mark.filterwarnings("ignore:Missing cross-reference", "ignore:.*dask.*")
def test_the_same_code_on_a_dask_cluster(data, tmp_path):
    (file,) = data.glob("*.root")
    expected = jr.compute(
        selection(NanoEventsFactory.from_root({file: "Events"}, mode="virtual").events())
    )
    count = uproot.open(file)["Events"].num_entries
    steps = [[k, min(k + 17, count)] for k in range(0, count, 17)]
    events = NanoEventsFactory.from_root(
        {str(file): {"object_path": "Events", "steps": steps}}, mode="dask"
    ).events()
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "local_directory": str(tmp_path),
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        got = jr.compute(selection(events))
        assert [own.compute().to_list() for own in got[:2]] == [
            own.to_list() for own in expected[:2]
        ]
    assert got[2] == expected[2]
    np.testing.assert_allclose(got[3].values(), expected[3].values(), rtol=1e-12)
    (read,) = dask_awkward.necessary_columns(got[0]).values()
    assert set(read) == NEEDED - {"genWeight", "nLHEScaleWeight", "LHEScaleWeight"}


def test_histograms_under_dask_read_only_their_columns(data, monkeypatch):
    (file,) = data.glob("*.root")
    read, arrays = set(), uproot.behaviors.TBranch.HasBranches.arrays

    def recording(self, *arguments, **keywords):
        result = arrays(self, *arguments, **keywords)
        read.update(result.fields if isinstance(result, ak.Array) else keywords["filter_name"])
        return result

    events = uproot.dask({file: "Events"}, steps_per_file=3)
    monkeypatch.setattr(uproot.behaviors.TBranch.HasBranches, "arrays", recording)
    jet = jr.each({"pt": events.Jet_pt, "eta": events.Jet_eta, "phi": events.Jet_phi})
    plot, best = jr.compute(
        [jr.histogram(jet.pt[jet.eta > 0], bins=[0, 1e4]), jr.max_by(jet, "pt")]
    )
    assert read == {"Jet_pt", "Jet_eta"}
    assert plot.values()[0] == ak.sum(events.Jet_eta.compute() > 0)
    assert best.pt.compute().to_list() == ak.max(events.Jet_pt.compute(), axis=1).to_list()
