"""Uses every public Python function and keyword of 0.1.0."""

import subprocess
import sys

import jagreduce
import jagreduce.awkward
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster

import awkward as ak

VALUES = np.array([3, 1, 2, 5, 0], np.float32)
ROWS = [[3.0, 1.0, 2.0], [5.0, 0.0]]
INDEXES = [
    {"offsets": [0, 3, 5]},
    {"parents": [0, 0, 0, 1, 1], "length": 2, "ascending": False},
    {"parents": [0, 0, 0, 1, 1], "length": 2, "ascending": True},
    {"starts": [0, 3], "stops": [3, 5]},
]
# Each function's own keywords, and its results.
FUNCTIONS = {
    "sum": ({"dtype": "float64"}, [[6, 5]]),
    "prod": ({"dtype": np.float64}, [[6, 0]]),
    "min": ({"initial": 0.5, "nan": "skip"}, [[0.5, 0]]),
    "max": ({"initial": 4, "nan": "propagate"}, [[4, 5]]),
    "minmax": ({"nan": "skip"}, [[1, 0], [3, 5]]),
    "any": ({}, [[True, True]]),
    "all": ({}, [[True, False]]),
    "count": ({}, [[3, 2]]),
    "count_nonzero": ({}, [[3, 1]]),
    "mean": ({}, [[2, 2.5]]),
    "sum_of_squares": ({}, [[14, 25]]),
    "sum_of_powers": ({"power": 3}, [[36, 125]]),
    "centered_sum_of_squares": ({"centres": [1, 4]}, [[5, 17]]),
    "var": ({"ddof": 1}, [[1, 12.5]]),
    "std": ({"ddof": 0}, [[(2 / 3) ** 0.5, 2.5]]),
    "argmin": ({"nan": "skip", "positions": "local", "return_values": True}, [[1, 1], [1, 0]]),
    "argmax": ({"nan": "propagate", "positions": "local", "return_values": False}, [[0, 0]]),
}


def as_lists(results):
    parts = results if isinstance(results, tuple) else (results,)
    return [np.asarray(part).tolist() for part in parts]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_flat_values(name):
    function, (keywords, expected) = getattr(jagreduce, name), FUNCTIONS[name]
    assert name in jagreduce.__all__
    for index in INDEXES:
        assert as_lists(function(VALUES, **index, **keywords)) == expected

    out = function(values=VALUES[::-1], offsets=[0, 3, 5], **keywords)
    got = function(
        values=VALUES,
        offsets=[0, 3, 5],
        where=np.array([0b0111_1100], np.uint8),
        where_bit_offset=2,
        out=out,
        return_empty=True,
        threads=2,
        stream=None,
        check=False,
        **keywords,
    )
    assert as_lists(got) == [*expected, [False, False]]
    assert as_lists(out) == expected


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("make", [ak.Array, pa.array, pl.Series])
def test_columns(name, make):
    keywords, expected = FUNCTIONS[name]
    assert as_lists(getattr(jagreduce, name)(make(ROWS), **keywords)) == expected


def test_masks_positions_and_nulls():
    assert jagreduce.sum(VALUES, offsets=[0, 3, 5], where=VALUES > 2).tolist() == [3, 5]
    assert jagreduce.argmin(VALUES, offsets=[0, 3, 5], positions="global").tolist() == [1, 4]
    jets = ak.Array([[40.0, None, 20.0], [], None])
    assert jagreduce.min(jets, where=jets > 30).tolist() == [40, None, None]
    assert jagreduce.min(jets, initial=99).tolist() == [20, 99, None]
    assert jagreduce.sum(pa.array([[1, None], [], None])).to_pylist() == [1, 0, None]


def test_errors_and_the_doctor():
    with pytest.raises(jagreduce.InvalidIndexError) as caught:
        jagreduce.sum(VALUES, offsets=[0, 9])
    assert (caught.value.position, caught.value.value) == (1, 9)
    assert issubclass(jagreduce.InvalidIndexError, ValueError)
    assert issubclass(jagreduce.CudaError, RuntimeError)
    command = [sys.executable, "-m", "jagreduce", "doctor", "--device", "cpu"]
    assert jagreduce.__version__ in subprocess.check_output(command, text=True)


def test_awkward():
    jagreduce.awkward.enable(threads=2)
    assert jagreduce.awkward.is_enabled()
    jagreduce.awkward.disable()
    before = jagreduce.awkward.call_count()
    with jagreduce.awkward.enabled(threads=1):
        assert ak.sum(ak.Array(ROWS), axis=1).tolist() == [6, 5]
    assert jagreduce.awkward.call_count() > before
    assert not jagreduce.awkward.is_enabled()


def test_dask():
    options = {"n_workers": 1, "protocol": "inproc://", "dashboard_address": None}
    with LocalCluster(processes=False, **options) as cluster, Client(cluster) as client:
        jagreduce.awkward.enable_on_cluster(client=client, threads=1)
        assert all(client.run(jagreduce.awkward.is_enabled).values())
        client.unregister_worker_plugin("jagreduce")
        assert not any(client.run(jagreduce.awkward.is_enabled).values())
