"""Sorts, selections and scans of flat values, beside NumPy."""

import itertools

import jagreduce
import numpy as np
import pytest

LENGTHS = [0, 1, 2, 3, 0, 7, 8, 9, 32, 33, 130, 500, 2100, 5, 40000]
OFFSETS = np.append(0, np.cumsum(LENGTHS))
DTYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"]


def values_of(dtype, nans=True):
    random = np.random.default_rng(1)
    values = random.integers(0, 2 if dtype == "bool" else 120, OFFSETS[-1]).astype(dtype)
    if values.dtype.kind == "f":
        values = (values - 60) / 8
        values[random.random(len(values)) < 0.02 * nans] = np.nan
    return values


def lists_of(values):
    return [values[start:stop] for start, stop in itertools.pairwise(OFFSETS)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_agree_with_numpy(dtype, on_device):
    values = values_of(dtype)
    for descending in (False, True):
        keys = lists_of(-values.astype("f8") if descending else values)
        orders = [np.argsort(own, kind="stable") for own in keys]
        in_order = np.concatenate([own[k] for own, k in zip(lists_of(values), orders, strict=True)])
        options = {"offsets": OFFSETS, "descending": descending}
        assert np.array_equal(on_device(jagreduce.argsort, values, **options), np.hstack(orders))
        got = on_device(jagreduce.sort, values, **options)
        np.testing.assert_array_equal(got, in_order, strict=True)
        # A float16 NaN goes through float32, and a GPU gives it another payload.
        kept = ~np.isnan(in_order) if dtype == "float16" else slice(None)
        assert got[kept].tobytes() == in_order[kept].tobytes()
        found = on_device(jagreduce.argsort, values, positions="global", **options)
        assert values[found].tobytes() == in_order.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_selections_agree_with_numpy(dtype, on_device):
    values, q = values_of(dtype), [0, 0.1, 0.5, 0.77, 1]
    lists = [own.astype("f8") for own in lists_of(values)]
    numbers = [own[~np.isnan(own)] for own in lists]
    expected = np.array([np.quantile(own, q) if len(own) else [np.nan] * 5 for own in numbers])
    np.testing.assert_equal(on_device(jagreduce.quantile, values, offsets=OFFSETS, q=q), expected)
    np.testing.assert_equal(on_device(jagreduce.median, values, offsets=OFFSETS), expected[:, 2])
    poisoned = on_device(jagreduce.quantile, values, offsets=OFFSETS, q=0.1, nan="propagate")
    has_nan = [np.isnan(own).any() for own in lists]
    np.testing.assert_equal(poisoned, np.where(has_nan, np.nan, expected[:, 1]))
    counts = on_device(jagreduce.n_unique, values, offsets=OFFSETS)
    assert counts.tolist() == [len(np.unique(own)) for own in lists]

    found, best = on_device(jagreduce.top_k, values, offsets=OFFSETS, k=3, return_values=True)
    for k, own in enumerate(lists):
        winners = np.argsort(-own, kind="stable")[: min(3, len(numbers[k]))]
        assert found[k].tolist() == [*winners, -1, -1, -1][:3]
        assert best[k, : len(winners)].tolist() == own[winners].tolist()


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
@pytest.mark.parametrize("kinds", [1, 50, 10**9])
def test_n_unique_of_long_lists_under_a_mask(dtype, kinds, on_device):
    random = np.random.default_rng(2)
    values = (random.integers(0, kinds, OFFSETS[-1]) - kinds // 2).astype(dtype)
    values *= random.choice([-1, 1], len(values))  # A float zero gets both signs.
    for share in (0, 0.01, 0.9):
        where = random.random(len(values)) < share
        counts = on_device(jagreduce.n_unique, values, offsets=OFFSETS, where=where)
        pairs = zip(lists_of(values), lists_of(where), strict=True)
        assert counts.tolist() == [len(np.unique(own[present])) for own, present in pairs]


def test_selections_take_any_index(on_device):
    values, parents = np.array([5.0, 1, 7, 3, 2]), np.array([1, 0, 1, 0, 1])
    assert on_device(jagreduce.median, values, parents=parents, length=2).tolist() == [2, 5]
    found = on_device(jagreduce.top_k, values, parents=parents, length=2, k=1, positions="global")
    assert found.tolist() == [[3], [2]]
    bounds = {"starts": np.array([1, 0]), "stops": np.array([4, 5])}
    assert on_device(jagreduce.top_k, values, k=2, largest=False, **bounds).tolist() == [
        [0, 2],
        [1, 4],
    ]


def test_missing_values_go_last_and_are_marked(on_device):
    values, where = np.array([4.0, 0, np.nan, 1]), np.array([True, False, True, True])
    options = {"lengths": np.array([4]), "where": where, "return_empty": True}
    got, is_missing = on_device(jagreduce.sort, values, nan="first", **options)
    np.testing.assert_equal(got, [np.nan, 1, 4, 0])
    assert is_missing.tolist() == [False, False, False, True]


@pytest.mark.parametrize("dtype", DTYPES)
def test_scans_agree_with_numpy(dtype, on_device):
    values = values_of(dtype, nans=False)
    wide = values.astype("float32") if dtype == "float16" else values  # every sum is exact
    for name, scan in (
        ("cumsum", np.cumsum),
        ("cummin", np.minimum.accumulate),
        ("cummax", np.maximum.accumulate),
    ):
        expected = np.concatenate([scan(own) for own in lists_of(wide)])
        expected = expected.astype(dtype) if dtype == "float16" else expected
        got = on_device(getattr(jagreduce, name), values, offsets=OFFSETS)
        assert got.dtype == expected.dtype
        np.testing.assert_equal(got, expected)


def test_cumprod_and_short_cumsums_are_the_plain_loop(on_device):
    values = np.random.default_rng(2).uniform(0.99, 1.01, OFFSETS[-1]).astype("float32")
    products = on_device(jagreduce.cumprod, values, offsets=OFFSETS)
    assert products.tobytes() == np.hstack([own.cumprod() for own in lists_of(values)]).tobytes()
    sums = on_device(jagreduce.cumsum, values, offsets=OFFSETS)
    earlier = on_device(jagreduce.cumsum, values, offsets=OFFSETS, exclusive=True)
    for own, got, before in zip(*map(lists_of, (values, sums, earlier)), strict=True):
        assert got[:32].tobytes() == own[:32].cumsum().tobytes()
        np.testing.assert_allclose(got, own.cumsum(dtype="f8"), rtol=1e-6)
        assert before.tolist() == [0, *got][: len(got)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softmax_of_rows_under_a_mask(dtype, on_device):
    random = np.random.default_rng(3)
    rows = random.normal(1000, 3, (OFFSETS[-1], 3)).astype(dtype)
    where = random.random(len(rows)) < 0.8
    got = on_device(jagreduce.softmax, rows, offsets=OFFSETS, where=where)
    powers = np.exp(rows.astype("f8") - 1000) * where[:, None]
    expected = np.vstack([own / own.sum(0).clip(1e-300) for own in lists_of(powers)])
    np.testing.assert_allclose(got, expected, rtol=40 * np.finfo(dtype).eps)
    alone = jagreduce.softmax(rows[:, 1], offsets=OFFSETS, where=where)
    assert got[:, 1].tobytes() == alone.tobytes()


def test_broadcast(on_device):
    rows = np.arange(2.0 * len(LENGTHS)).reshape(-1, 2)
    parents = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
    for index in ({"offsets": OFFSETS}, {"lengths": np.array(LENGTHS)}, {"parents": parents}):
        for values in (rows, rows[:, 1], rows[:, 0].astype("float16"), rows.astype("complex64")):
            got = on_device(jagreduce.broadcast, values, **index)
            assert (got.dtype, got.tobytes()) == (values.dtype, values[parents].tobytes())
    where = np.array([1, 1, 0, 1, 1], bool)
    got = on_device(jagreduce.broadcast, np.array([7, 8]), offsets=np.array([1, 3, 4]), where=where)
    assert got.tolist() == [0, 7, 0, 8, 0]
    with pytest.raises(ValueError, match=r"lengths\[1\] is -1"):
        on_device(jagreduce.broadcast, np.array([7, 8]), lengths=np.array([1, -1]))


def test_what_is_in_no_list_is_zero_or_left_in_out(on_device):
    values, offsets = np.array([9, 2, 1, 9]), np.array([1, 3])
    assert on_device(jagreduce.sort, values, offsets=offsets).tolist() == [0, 1, 2, 0]
    got = on_device(jagreduce.cumsum, values, offsets=offsets, out=np.full(4, -1))
    assert got.tolist() == [-1, 2, 3, -1]


@pytest.mark.parametrize(
    ("name", "keywords", "error", "message"),
    [
        ("sort", {"nan": "skip"}, ValueError, "nan must be 'last' or 'first'"),
        ("sort", {"axis": 0}, ValueError, "not across lists"),
        ("top_k", {"k": 0}, ValueError, "at least one result"),
        ("top_k", {"k": 1.5}, TypeError, "k must be an integer, not 1.5"),
        ("quantile", {"q": 50}, ValueError, "q is 50, but must be from 0 to 1"),
        ("quantile", {"q": [0.5, np.nan]}, ValueError, "must be from 0 to 1"),
        ("quantile", {"q": "0.5"}, TypeError, "q must be a number"),
        ("cumsum", {"offsets": [0, 4]}, jagreduce.InvalidIndexError, r"offsets\[1\] is 4"),
        ("broadcast", {}, ValueError, "values has length 3, but needs 1, one per list"),
    ],
)
def test_wrong_calls(name, keywords, error, message):
    with pytest.raises(error, match=message):
        getattr(jagreduce, name)([3.0, 1.0, 2.0], **{"offsets": [0, 3], **keywords})


@pytest.mark.parametrize("name", ["cumsum", "softmax", "argsort"])
def test_results_per_value_need_nothing_for_each_empty_list(name, on_device):
    """With work or memory for each list, this would never end."""
    function, values = getattr(jagreduce, name), np.array([3.0, 1.0, 2.0, 5.0])
    parents = np.array([5, 5, 10**15, 10**15 + 2])
    got = on_device(function, values, parents=parents, length=10**15 + 3)
    assert got.tolist() == function(values, offsets=[0, 2, 3, 4]).tolist()
    index = {"parents": parents[::-1].copy(), "length": 10**15 + 3}
    got = on_device(function, values, **index)
    assert got.tolist() == function(values, offsets=[0, 1, 2, 4]).tolist()
    with pytest.raises(
        jagreduce.InvalidIndexError, match=r"parents\[1\] is 1000000000000000, below"
    ):
        on_device(function, values, **index, ascending=True)
