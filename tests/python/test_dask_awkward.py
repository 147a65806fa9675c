"""Direct calls on typetracers, and on dask-awkward arrays on a local cluster."""

import itertools

import dask
import dask_awkward
import jagreduce
import numpy as np
import pytest
import uproot
from distributed import Client, LocalCluster
from random_layouts import SEED, layout

import awkward as ak


def traced(array):
    return ak.Array(array.layout.to_typetracer(forget_length=True))


def test_a_typetracer_gets_the_form_of_the_real_result():
    calls = {"sum": {}, "argmax": {}, "top_k": {"k": 2}, "count": {}, "cumsum": {}, "sort": {}}
    for case in range(150):
        random = np.random.default_rng([SEED, case])
        array = ak.Array(layout(random, 4, random.integers(1, 4), ["i2", "f4", "?"]))
        for (name, options), axis in itertools.product(calls.items(), range(array.ndim)):
            if name not in ("cumsum", "sort") or axis == array.ndim - 1:
                real, outline = (
                    getattr(jagreduce, name)(own, axis=axis, **options)
                    for own in (array, traced(array))
                )
                assert ak.backend(outline) == "typetracer"
                assert outline.layout.form == real.layout.form, (SEED, case, name, axis)


def test_only_the_buffers_that_a_call_reads_are_touched():
    jets = ak.Array([[{"pt": 1.0, "eta": 2.0, "phi": 3.0}]])
    form, _, _ = ak.to_buffers(jets)
    for call, expected in [
        (lambda own: jagreduce.sum(own.pt), {"node0", "node2"}),
        (lambda own: jagreduce.count(own.pt), {"node0"}),
        (lambda own: jagreduce.max_by(own, "pt"), {"node0", "node2"}),
        (lambda own: jagreduce.max_by(own, "pt").phi + 1, {"node0", "node2", "node4"}),
    ]:
        outline, report = ak.typetracer.typetracer_with_report(form, highlevel=True)
        call(outline)
        assert set(report.data_touched) == expected


def analysis(events):
    jets = ak.zip({"pt": events.Jet_pt, "eta": events.Jet_eta})
    low, high = jagreduce.minmax(jets.eta)
    return {
        "ht": jagreduce.sum(jets.pt, where=abs(jets.eta) < 2.4),
        "mean": jagreduce.mean(jets.eta, weights=jets.pt),
        "leading": jagreduce.max_by(jets, "pt").eta,
        "width": high - low,
        "sorted": jagreduce.sort(jets.pt, descending=True),
        "share": jets.pt / jagreduce.broadcast(jagreduce.sum(jets.pt), like=jets),
        "by rank": jagreduce.sum(jets.pt, axis=0),
        "total": jagreduce.sum(jets.pt, axis=None),
    }


def test_an_analysis_on_a_cluster_gives_the_bits_of_the_eager_one(data):
    source = {str(next(data.glob("*.root"))): "Events"}
    events = uproot.dask(source, steps_per_file=5)
    lazy = analysis(events)
    (needed,) = dask_awkward.necessary_columns(lazy["ht"]).values()
    assert needed == {"Jet_pt", "Jet_eta"}
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        (got,) = dask.compute(lazy)
    for name, expected in analysis(uproot.concatenate(source, ["Jet_pt", "Jet_eta"])).items():
        assert ak.to_list(got[name]) == ak.to_list(expected), name


def test_records_of_lists_in_partitions():
    lazy = dask_awkward.from_awkward(ak.Array([{"x": [1, 2]}, {"x": [3]}]), 2)
    assert jagreduce.sum(lazy).compute().tolist() == [{"x": 3}, {"x": 3}]
    assert jagreduce.sum(lazy, axis=0).compute().tolist() == {"x": [4, 2]}


def test_lazy_and_eager_arrays_do_not_mix():
    array = ak.Array([[1, 2], [3]])
    lazy = dask_awkward.from_awkward(array, 2)
    with pytest.raises(TypeError, match="weights must be a dask-awkward array"):
        jagreduce.sum(lazy, weights=array)
    with pytest.raises(TypeError, match="weights is lazy"):
        jagreduce.sum(pytest.importorskip("pyarrow").array([[1]]), weights=lazy)
    with pytest.raises(TypeError, match="lists of numbers"):
        jagreduce.sum(dask_awkward.from_awkward(ak.Array([["a"]]), 1))
