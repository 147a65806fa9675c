"""jagreduce.histogram against boost-histogram."""

import math
import pickle

import boost_histogram as bh
import hist
import jagreduce as jr
import numpy as np
import pytest
from uhi.typing.plottable import PlottableHistogram

import awkward as ak

AXES = [
    bh.axis.Regular(10, 0, 1),
    bh.axis.Regular(7, -0.3, 1e-3),
    bh.axis.Regular(3, 1e9, 1e9 + 1),
    bh.axis.Regular(5, 2, -2),
    bh.axis.Regular(100_000, -5, 7),
    bh.axis.Regular(4, 0, 1, overflow=False),
    bh.axis.Regular(4, 0, 1, underflow=False),
    bh.axis.Variable([-1, 0, 0.1, 0.3, 2.5]),
    bh.axis.Variable([0, 0.1], overflow=False),
    bh.axis.Variable([-np.inf, 0, 1, 2, 3, 5, 8, np.inf]),
    bh.axis.Integer(-2, 5),
    hist.axis.Regular(6, 0, 3, name="x", label="the x"),
]


def near_edges(axis, dtype):
    with np.errstate(invalid="ignore"):
        edges = np.array(axis.edges, dtype)
        spread = np.random.default_rng(1).normal(edges[1], 3, 2000).astype(dtype)
    special = np.array(
        [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal],
        dtype,
    )
    return np.concatenate(
        [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), spread, special]
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("axis", AXES, ids=str)
def test_values_land_where_boost_histogram_puts_them(axis, dtype):
    x = near_edges(axis, dtype)
    if isinstance(axis, bh.axis.Integer):
        x = x[abs(x) < 100].astype("int32")
    got, expected = jr.histogram(x, bins=axis), bh.Histogram(axis).fill(x)
    assert got.values(flow=True).tolist() == expected.values(flow=True).tolist()
    assert got.values().tolist() == got.variances().tolist() == expected.values().tolist()
    assert bh.Histogram(got) == expected


def test_three_axes_with_weights_and_categories():
    random = np.random.default_rng(2)
    x, kind, flag, w = (
        random.normal(size=3000),
        random.integers(0, 5, 3000),
        random.random(3000) < 0.3,
        random.normal(size=3000),
    )
    axes = (
        hist.axis.Regular(5, -1, 1, name="x"),
        hist.axis.IntCategory([3, 1], name="kind"),
        hist.axis.Boolean(name="flag"),
    )
    got = jr.histogram(x, kind, flag, bins=axes, weights=w, where=x < 2)
    expected = hist.Hist(*axes, storage="weight").fill(
        x[x < 2], kind[x < 2], flag[x < 2], weight=w[x < 2]
    )
    assert hist.Hist(got) == expected
    assert got.counts().tolist() == expected.counts().tolist()
    assert isinstance(got, PlottableHistogram)
    assert (list(got.axes[0]), list(got.axes[1])) == (list(axes[0]), [3, 1])
    plain = jr.histogram(x, w, bins=[4, [0, 1, 3]], range=(-1, 1))
    assert (
        plain.values().tolist()
        == np.histogram2d(x, w, [np.linspace(-1, 1, 5), [0, 1, 3]])[0].tolist()
    )


@pytest.mark.parametrize("width", [1, 3, 8, 102])
def test_every_form_of_several_weights_gives_the_same_bits(width):
    random = np.random.default_rng(3)
    lengths = random.poisson(2, 9000)
    jets = ak.unflatten(
        ak.zip(
            {
                "pt": random.exponential(1, lengths.sum()),
                "factor": random.random(lengths.sum(), "f4"),
            }
        ),
        lengths,
    )
    rows, nominal = random.random((9000, width), "f4"), random.random(9000, "f4")
    jet, weight, options = jr.each(jets), jr.per_list(nominal), {"bins": 5, "range": (0, 3)}
    pt = jet.pt[weight > 0.2]
    for change in (
        lambda w: w,
        lambda w: w * weight,
        lambda w: jet.factor * w,
        lambda w: w + weight,
        lambda w: w + jet.factor,
    ):
        columns = [change(jr.per_list(own)) for own in rows.T]
        forms = [columns, change(jr.per_list(rows)), change(jr.per_list(ak.from_regular(rows)))]
        *several, last = jr.compute(
            [jr.histogram(pt, weights=own, **options) for own in (*forms, columns[-1])]
        )
        assert several[0] == several[1] == several[2]
        assert several[0].values().shape == (5, width)
        assert several[0].variances()[:, -1].tolist() == last.variances().tolist()
    assert jr.histogram(jets.pt, weights=rows, **options) == jr.compute(
        jr.histogram(jet.pt, weights=rows, **options)
    )


def test_weights_are_summed_at_least_as_well_as_by_a_loop_on_any_threads():
    random = np.random.default_rng(4)
    x, w = random.random(10**6), random.lognormal(0, 4, 10**6)
    got = [
        jr.histogram(x, bins=4, range=(0, 1), weights=w, threads=threads) for threads in (1, 2, 5)
    ]
    assert got[0] == got[1] == got[2]
    exact = np.array([math.fsum(w[x // 0.25 == k]) for k in range(4)])
    assert (
        abs(got[0].values() - exact).max() <= abs(np.bincount((x * 4).astype(int), w) - exact).max()
    )


def test_missing_values_and_weights_are_left_out():
    x = ak.Array([[0.5, None, 1.5], None, [0.5]])
    assert jr.histogram(x, bins=[0, 1, 2]).values(flow=True).tolist() == [0, 2, 1, 0]
    assert jr.histogram(x, bins=[0, 1, 2], weights=ak.Array([2, 3, None])).values().tolist() == [
        2,
        2,
    ]
    assert jr.histogram(x, bins=[0, 1, 2], weights=x, where=x < 1).values().tolist() == [1, 0]
    both = jr.histogram(x, bins=[0, 2], weights=[ak.Array([2, 3, None]), 1])
    assert both.values().tolist() == [[4, 3]]
    assert jr.histogram(np.ma.array([0.5, 0.5], mask=[1, 0]), bins=[0, 1]).values().tolist() == [1]
    assert jr.histogram([], bins=2, range=(0, 1)).values().tolist() == [0, 0]


def test_results_add_and_pickle():
    one = jr.histogram([0.5, 7], bins=2, range=(0, 2), weights=[2, 3])
    total = sum([one, pickle.loads(pickle.dumps(one)), jr.histogram([1], bins=2, range=(0, 2))])
    assert (total.values(flow=True).tolist(), total.variances().tolist()) == ([0, 4, 1, 6], [8, 1])
    with pytest.raises(ValueError, match="different axes"):
        one + jr.histogram([1], bins=2, range=(0, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 3}, "needs range"),
        ({"bins": 0, "range": (0, 1)}, "number of bins must be from 1"),
        ({"bins": 10**12, "range": (0, 1)}, "number of bins must be from 1"),
        ({"bins": 3, "range": (1, np.inf)}, "two different, finite numbers"),
        ({"bins": [0, 2, 1]}, "strictly ascending"),
        ({"bins": [0, 1], "range": (0, 1)}, "edges and axes have their own"),
        ({"bins": bh.axis.Regular(2, 0, 1, circular=True)}, "circular"),
        ({"bins": [0, 1], "weights": [1, 2, 3]}, "'x' has 2 and 'weights' has 3"),
        ({"bins": [0, 1], "weights": ak.Array([[1], [1, 2]])}, "have 1 and 2 numbers"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jr.histogram([0.5, 0.5], **options)
