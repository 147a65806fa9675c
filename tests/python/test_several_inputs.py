"""Weights, covar, corr and logsumexp, against NumPy and on the columns that users have."""

import itertools
import json

import jagreduce
import numpy as np
import pytest
from conftest import BUILD, run

REAL = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float32", "float64"]


def correlation(x, y, w):
    matrix = np.cov(x, y, aweights=w)
    return matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])


BY_NUMPY = {
    "sum": lambda x, w: x.sum() if w is None else x @ w,
    "mean": lambda x, w: np.average(x, weights=w),
    "var": lambda x, w: np.cov(x, aweights=w, ddof=0),
    "std": lambda x, w: np.sqrt(np.cov(x, aweights=w, ddof=0)),
    "covar": lambda x, y, w: np.cov(x, y, aweights=w, ddof=0)[0, 1],
    "corr": correlation,
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", BY_NUMPY)
def test_statistics_agree_with_numpy(name, is_weighted, on_device):
    random = np.random.default_rng(1)
    offsets = np.cumsum([0, *random.integers(3, 9, 300), 32, 33, 1024, 1025, 50000])
    x, y, w = random.uniform(1, 2, (3, offsets[-1]))
    inputs = (x, y.astype("f4")) if name in ("covar", "corr") else (x,)
    weights = w if is_weighted else None
    got = on_device(getattr(jagreduce, name), *inputs, weights=weights, offsets=offsets)
    expected = [
        BY_NUMPY[name](*(i[a:b] for i in inputs), w[a:b] if is_weighted else None)
        for a, b in itertools.pairwise(offsets)
    ]
    np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_logsumexp_agrees_with_numpy(dtype, on_device):
    random = np.random.default_rng(2)
    offsets = np.cumsum([0, *random.poisson(3, 300), 33, 1025, 50000])
    x = (random.normal(0, 3, offsets[-1]) + 2000).astype(dtype)
    expected = [np.logaddexp.reduce(row.astype("g")) for row in np.split(x, offsets[1:-1])]
    got = on_device(jagreduce.logsumexp, x, offsets=offsets)
    assert got.dtype == ("float32" if dtype == "float32" else "float64")
    np.testing.assert_allclose(got, np.array(expected, "f8"), rtol=4 * np.finfo(got.dtype).eps)


@pytest.mark.parametrize("of_weights", [*REAL, "complex64"])
@pytest.mark.parametrize("of_values", REAL)
def test_mixed_dtypes_are_promoted_as_in_numpy(of_values, of_weights, on_device):
    x, w = np.array([100, 0, 7], of_values), np.array([100, 3, 2], of_weights)
    common = np.result_type(x, w)
    offsets = np.array([0, 3])
    got = on_device(jagreduce.sum, x, weights=w, offsets=offsets)
    assert got.dtype == jagreduce.sum(x.astype(common), offsets=offsets).dtype
    assert got[0] == sum(a * b for a, b in zip(x.tolist(), w.tolist(), strict=True))


def test_wrong_weights_are_named():
    with pytest.raises(ValueError, match="weights has length 1, but needs 2"):
        jagreduce.sum([1, 2], weights=[1], offsets=[0, 2])
    with pytest.raises(ValueError, match="weights must have one dimension"):
        jagreduce.sum([1, 2], weights=2, offsets=[0, 2])
    with pytest.raises(TypeError, match="complex"):
        jagreduce.mean([1, 2], weights=[1j, 2], offsets=[0, 2])


X = [[10, 20], [], None, [1, None, 3], [5], [7, 8]]
W = [[3, 1], [], [1, 1], [1, 9, None], None, [0.5, 1.5]]
MEANS = [12.5, None, None, 1, None, 7.75]


def test_a_null_in_any_flat_input_excludes_the_value():
    pyarrow = pytest.importorskip("pyarrow")
    x, w = pyarrow.array([1, None, 3, 4]), pyarrow.array([2, 2, None, 1])
    assert jagreduce.sum(x, weights=w, offsets=[0, 4]).tolist() == [6]
    assert jagreduce.sum(
        x, weights=w, where=[False, True, True, True], offsets=[0, 4]
    ).tolist() == [4]


def test_arrow_columns_in_any_chunks():
    pyarrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    x, w = pyarrow.array(X), pyarrow.array([[9.0], *W])[1:]
    for a, b in itertools.product(range(len(X) + 1), repeat=2):
        columns = pyarrow.chunked_array([x[:a], x[a:]]), pyarrow.chunked_array([w[:b], w[b:]])
        assert jagreduce.mean(columns[0], weights=columns[1]).to_pylist() == MEANS
        assert jagreduce.mean(x, weights=columns[1]).to_pylist() == MEANS
    frame = polars.DataFrame({"x": x, "w": w})
    assert jagreduce.mean(frame["x"], weights=frame["w"]).to_list() == MEANS
    with pytest.raises(ValueError, match="list 5 has 2 values in values, but 1 in weights"):
        jagreduce.mean(x, weights=pyarrow.array([*W[:5], [1]]))
    with pytest.raises(ValueError, match="weights must have as many lists"):
        jagreduce.mean(x, weights=w[:5])
    with pytest.raises(ValueError, match="weights has 1 dimensions, but needs 2"):
        jagreduce.mean(x, weights=np.ones(6))


def test_awkward_arrays_of_any_layout(device):
    ak = pytest.importorskip("awkward")

    def array(rows):
        return ak.Array(rows, backend=device)

    assert jagreduce.mean(array(X), weights=array(W)).to_list() == MEANS
    x, w = array([[10, 20], [], [1, 3]]), array([[1, 1], [], [3, 1]])[::-1]
    assert jagreduce.sum(x, weights=w).to_list() == [50, 0, 4]
    assert jagreduce.sum(x, weights=x, where=x > 2).to_list() == [500, 0, 9]
    assert jagreduce.covar(x[2:], w[:1]).to_list() == [-1]
    assert jagreduce.sum(x, weights=array([2, 3, 4])).to_list() == [60, 0, 16]
    with pytest.raises(ValueError, match="list 0 has 2 values in values, but 1 in weights"):
        jagreduce.sum(x, weights=array([[1], [1], [1, 1]]))


def test_the_command_line(device):
    def command(*arguments, rows):
        program = (BUILD / "bin/jagreduce", "run", *arguments, "--device", device)
        done = run(*program, input=json.dumps(rows), check=False)
        return done.stderr if done.returncode else json.loads(done.stdout)

    records = [{"x": x, "w": w} for x, w in zip(X, W, strict=True)]
    assert command("mean", "--column", "x", "--weights", "w", rows=records) == MEANS
    assert command("covar", "--column", "x", "--y", "w", rows=records)[0] == -5
    flat = {"values": [1, 2, 4], "offsets": [0, 2, 2, 3], "weights": [0.5, 2, 1]}
    assert command("sum", rows=flat) == [4.5, 0, 4]
    assert command("corr", rows=flat | {"y": [3, 1, 0]})[:2] == [pytest.approx(-1), None]
    assert command("logsumexp", rows=[[3], []]) == [3, -np.inf]
    assert "covar needs --y" in command("covar", rows=[[1]])
    assert "max takes no weights" in command("max", rows=flat)
    assert "weights needs one entry per value" in command("sum", rows=flat | {"weights": [1]})
    assert "has no records" in command("sum", "--weights", "w", rows=[[1]])
    unequal = [{"x": [1], "w": [1]}, {"x": [1], "w": []}]
    assert "list 1 has another" in command("sum", "--column", "x", "--weights", "w", rows=unequal)


@pytest.mark.parametrize("value", [0.1, -1e300, 1e308, 3e-310, np.float32(0.7), 2**62 + 2**10])
def test_equal_values_have_no_spread_and_no_correlation(value, on_device):
    lengths = np.array([1, 3, 7, 33, 1000, 70_001])
    x = np.full(lengths.sum(), value)
    y, weights = np.random.default_rng(1).random((2, len(x)), "float32") + 0.5
    outliers = np.where(weights > 1.4, 5, x).astype(x.dtype)  # which a weight of zero takes out
    for values, given in [
        (x, {}),
        (x, {"weights": weights}),
        (outliers, {"weights": weights * (weights <= 1.4)}),
    ][: 2 if abs(float(value)) > 1e150 else 3]:
        for name, inputs in [("var", [values]), ("std", [values]), ("covar", [values, y])]:
            assert (
                on_device(getattr(jagreduce, name), *inputs, lengths=lengths, **given).tolist()
                == [0] * 6
            )
        for inputs in ([values, y], [y, values], [values, values]):
            assert np.isnan(on_device(jagreduce.corr, *inputs, lengths=lengths, **given)).all()


def test_values_that_differ_in_their_last_bit_have_a_spread(on_device):
    x = np.array([0.1, 0.1, np.nextafter(0.1, 1)])
    assert on_device(jagreduce.var, x, lengths=np.array([3]))[0] > 0
