"""Prepared indexes, weights per sample, and results per value by unordered parents."""

import pickle

import jagreduce
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import imported

import awkward as ak

PER_LIST = ["sum", "max", "argmin", "var", "count", "prod", "logsumexp", "median"]
PER_VALUE = ["cumsum", "cummax", "softmax", "sort", "argsort"]


def parents_of(random):
    """Lists around each length at which the order of a sum changes, and many short ones."""
    lengths = [*random.poisson(2, 60), 0, 32, 33, 100, 1024, 1025, 2100]
    return random.permutation(np.repeat(random.permutation(len(lengths)), lengths)), len(lengths)


def prepared(name):
    """The function, called with the index that `prepare` makes of its keywords."""

    def call(values, *, parents, length, gather=None, **keywords):
        index = jagreduce.prepare(parents=parents, length=length, gather=gather)
        return getattr(jagreduce, name)(values, index=index, **keywords)

    return call


def by_sorted_copy(name, values, parents, length, where=None, **keywords):
    order = np.argsort(parents, kind="stable")
    offsets = np.searchsorted(parents[order], np.arange(length + 1))
    where = None if where is None else where[order]
    got = getattr(jagreduce, name)(values[order], offsets=offsets, where=where, **keywords)
    if keywords.get("positions") == "global":
        got = np.where(got < 0, -1, order[got])
    return got[np.argsort(order)] if name in PER_VALUE else got


@pytest.mark.parametrize("name", PER_LIST + PER_VALUE)
@pytest.mark.parametrize("row", [(), (3,), (2, 20)])
def test_calls_have_the_bits_of_a_sorted_copy(name, row, on_device):
    if row and name in ("median", "sort", "argsort"):
        row = ()
    for seed in range(8):
        random = np.random.default_rng(seed)
        parents, length = parents_of(random)
        stored = random.normal(1, 0.1, (len(parents), *row)).astype("float32")
        index = {"parents": parents.astype(["int32", "int64"][seed % 2]), "length": length}
        keywords = {"positions": "global"} if name.startswith("arg") and seed % 3 else {}
        if seed & 2:
            keywords["where"] = random.random(len(parents)) < 0.8
        gather = random.integers(0, 50, len(parents)) if seed & 4 else None
        values = stored if gather is None else stored[gather]
        expected = by_sorted_copy(name, values, **index, **keywords)
        for function in (getattr(jagreduce, name), prepared(name)):
            got = on_device(function, stored, gather=gather, **index, **keywords)
            assert got.tobytes() == expected.tobytes(), (seed, function)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex128"])
@pytest.mark.parametrize("row", [(), (3,), (4,)])
def test_broadcast_gives_each_value_its_parents_entry(dtype, row, on_device):
    random = np.random.default_rng(1)
    parents, length = parents_of(random)
    entries = random.integers(1, 200, (length, *row)).astype(dtype)
    where = random.random(len(parents)) < 0.5
    masked = np.where(where.reshape(-1, *[1] * len(row)), entries[parents], 0)
    for function in (jagreduce.broadcast, prepared("broadcast")):
        got = on_device(function, entries, parents=parents, length=length)
        np.testing.assert_array_equal(got, entries[parents])
        got = on_device(function, entries, parents=parents, length=length, where=where)
        np.testing.assert_array_equal(got, masked)


@pytest.mark.parametrize(
    ("row", "weights_row"),
    [
        *(((), ()), ((5,), ()), ((64,), (1,)), ((7,), (7,)), ((1500,), ())),
        *(((4, 16), (4, 1)), ((3, 5), (3, 1)), ((3, 520), (3, 1)), ((2, 3, 8), (2, 3, 1))),
    ],
)
@pytest.mark.parametrize("dtypes", ["ff", "fd", "ef", "de", "ih"])
def test_weights_per_sample_have_the_bits_of_written_out_messages(
    row, weights_row, dtypes, on_device
):
    for seed in range(4):
        random = np.random.default_rng(seed)
        parents, length = parents_of(random)
        stored = random.normal(0, 9, (40, *row)).astype(dtypes[0])
        weights = random.normal(0, 9, (len(parents), *weights_row)).astype(dtypes[1])
        gather = random.integers(-(seed % 2), 40, len(parents))
        where = {"where": random.random(len(parents)) < 0.8} if seed & 2 else {}
        messages = stored[gather]
        spread = weights.reshape(*weights.shape, *[1] * (messages.ndim - weights.ndim))
        expected = jagreduce.sum(
            messages,
            weights=np.broadcast_to(spread, messages.shape),
            parents=parents,
            length=length,
            where=(gather >= 0) & where.get("where", True),
        )
        given = {"per_sample_weights": weights, "gather": gather, **where}
        for function in (jagreduce.sum, prepared("sum")):
            got = on_device(function, stored, parents=parents, length=length, **given)
            assert got.tobytes() == expected.tobytes(), (seed, function)
        order = np.argsort(parents, kind="stable")
        given = {name: array[order] for name, array in given.items()}
        got = on_device(jagreduce.sum, stored, lengths=np.bincount(parents, None, length), **given)
        assert got.tobytes() == expected.tobytes(), seed


def test_weights_per_sample_without_a_gather(on_device):
    x, weights = np.arange(12.0).reshape(3, 2, 2), np.array([[[1], [2]], [[3], [4]], [[5], [6.0]]])
    got = on_device(jagreduce.sum, x, per_sample_weights=weights, lengths=np.array([2, 1]))
    assert got.tolist() == [[[12, 16], [28, 34]], [[40, 45], [60, 66]]]


def test_threads_give_the_same_bits():
    random = np.random.default_rng(2)
    parents, x = random.integers(0, 5000, 400_000), random.normal(size=(400_000, 2))
    indexes = [jagreduce.prepare(parents=parents, length=5000, threads=n) for n in (1, 3)]
    np.testing.assert_array_equal(indexes[1].order, np.argsort(parents, kind="stable"))
    scans = [jagreduce.cumsum(x, index=index, threads=n) for n, index in enumerate(indexes, 2)]
    assert scans[0].tobytes() == scans[1].tobytes()


def test_a_masked_value_may_have_any_parent(on_device):
    x, parents = np.array([5.0, 9, 4, 1]), np.array([1, 77, 0, 1])
    index = {"parents": parents, "length": 2, "where": parents < 2}

    def scan(values, **keywords):
        return jagreduce.cumsum(values, index=jagreduce.prepare(**keywords))

    for function in (jagreduce.cumsum, scan):
        assert on_device(function, x, **index).tolist() == [5, 0, 4, 6]


def test_a_sorted_column_has_no_value_for_what_is_in_no_list():
    column, parents = pa.array([5, 9, 4, 1]), np.array([1, 77, 0, 1])
    index = {"parents": parents, "length": 2, "where": parents < 2}
    for own in (index, {"index": jagreduce.prepare(**index)}):
        assert jagreduce.sort(column, **own).to_pylist() == [1, None, 4, 5]


def test_sparse_ids_take_no_memory_for_the_empty_lists(on_device):
    parents = np.array([10**15, 3, 10**15, 3])
    got = on_device(jagreduce.cumsum, np.array([1, 2, 3, 4]), parents=parents, length=10**15 + 1)
    assert got.tolist() == [1, 2, 4, 6]


def polars_series(entries):
    """Polars is imported late, so that this file's GPU tests run on a machine without it."""
    return imported("polars").Series(entries)


@pytest.mark.parametrize("column", [polars_series, pa.array, ak.Array, pd.Series])
def test_a_group_by_on_columns(column):
    values = (
        pd.Series([1, None, 3, 4], dtype="Int64")
        if column is pd.Series
        else column([1, None, 3, 4])
    )
    index = pickle.loads(pickle.dumps(jagreduce.prepare(parents=column([1, 1, 0, 1]), length=3)))
    for own in ({"parents": column([1, 1, 0, 1]), "length": 3}, {"index": index}):
        got = jagreduce.cumsum(values, **own)
        assert type(got) is type(values)
        listed = got.to_list() if column is ak.Array else pa.array(got).to_pylist()
        assert listed == [1, None, 3, 5]


def test_an_index_without_its_gather():
    index = jagreduce.prepare(parents=[1, 0, 1], length=2, gather=[0, 0, 1])
    assert jagreduce.sum([10, 20], index=index).tolist() == [10, 30]
    assert jagreduce.sum([1, 2, 4], index=index.without_gather).tolist() == [2, 5]


def test_no_values_and_no_lists(on_device):
    none = np.zeros(0, "int64")
    assert on_device(prepared("sum"), none, parents=none, length=2).tolist() == [0, 0]
    assert on_device(prepared("cumsum"), none, parents=none, length=0).tolist() == []


@pytest.mark.parametrize("function", [jagreduce.cumsum, jagreduce.sort, prepared("sum")])
def test_a_bad_entry_is_named_at_its_own_place(function, on_device):
    x, parents = np.ones(4), np.array([1, 0, 2, 0])
    with pytest.raises(jagreduce.InvalidIndexError, match=r"parents\[2\] is 2, outside \[0, 2\)"):
        on_device(function, x, parents=parents, length=2)
    with pytest.raises(
        jagreduce.InvalidIndexError, match=r"gather\[0\] is 4, but there are only 4"
    ):
        on_device(function, x, parents=parents, length=3, gather=np.array([4, 0, 0, 9]))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"index": np.array([0, 0])}, "index must come from jagreduce.prepare"),
        ({"offsets": [0, 2]}, "takes no offsets="),
        ({"gather": [0, 1]}, "has a gather already"),
        ({"per_sample_weights": [1, 2, 3]}, "has length 3, but needs 2, one per entry of gather"),
        ({"per_sample_weights": np.ones((2, 3))}, r"has rows of shape \(3,\), but needs"),
        ({"per_sample_weights": [1, 2], "weights": [1, 2]}, "and not both"),
        ({"per_sample_weights": [1, 2], "axis": 0}, "across lists must be flat"),
    ],
)
def test_mistakes_are_named(keywords, message):
    index = jagreduce.prepare(parents=[0, 0], length=1, gather=[1, 0])
    with pytest.raises((TypeError, ValueError), match=message):
        jagreduce.sum(np.ones((2, 3, 4)), **{"index": index, **keywords})


def test_values_of_another_length_are_refused():
    index = jagreduce.prepare(parents=[0, 0], length=1)
    with pytest.raises(ValueError, match="values has length 3, but the index was prepared for 2"):
        jagreduce.sum([1, 2, 3], index=index)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "int64"])
def test_means_of_integers_have_the_bits_of_a_sorted_copy(dtype, on_device):
    """The sums of narrow integers are exact in any order, but those of int64 are rounded."""
    random, limits = np.random.default_rng(1), np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, 20_000, dtype)
    parents = random.integers(7, size=len(values))
    got = on_device(jagreduce.mean, values, parents=parents, length=7)
    by_list = values[np.argsort(parents, kind="stable")]
    assert got.tobytes() == jagreduce.mean(by_list, lengths=np.bincount(parents)).tobytes()
