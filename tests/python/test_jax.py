"""jagreduce.jax."""

import re
from functools import partial

import jagreduce
import numpy as np
import pytest
from conftest import ROOT, imported
from jagreduce._libraries.jax import enable_x64
from training import GRADIENTS, LENGTHS, LINEAR, NAMES, WEIGHTED, case_of, cases_of


@pytest.fixture
def jax(device):
    module = imported("jax")
    imported("jax.test_util")
    with module.default_device(module.devices(device)[0]):
        yield module


def with_gradients(jax, function, *floats):
    """The result, and the gradients of a fixed weighted sum of it."""
    result, backward = jax.vjp(function, *floats)
    weights = (np.arange(result.size) % 7 - 2.5).reshape(result.shape).astype(result.dtype)
    return [result, *backward(weights)]


@pytest.mark.parametrize("name", NAMES)
def test_results_and_derivatives(name, jax):
    with enable_x64(True):
        for case in cases_of(name):
            function = jax.jit(partial(case.call, jagreduce.jax, case.index))
            assert np.asarray(function(*case.floats)).tobytes() == case.expected().tobytes(), case
            is_deep = name in LINEAR and ("gather" in case.index or "offsets" in case.index)
            jax.test_util.check_grads(function, case.floats, 2 if is_deep else 1, eps=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_narrow_floats_need_no_x64(name, jax):
    weights = "rows" if name in WEIGHTED else None
    case = case_of(name, "unordered gather", (3,), weights, scale=2 if name == "prod" else 300)
    function = partial(case.call, jagreduce.jax, case.index)
    differentiated = jax.jit(partial(with_gradients, jax, function))
    for dtype in ("float32", "bfloat16"):
        floats = [own.astype(jax.numpy.dtype(dtype)) for own in case.floats]
        with enable_x64(False):
            got = differentiated(*floats)
            assert np.array_equal(got[0], function(*floats))
        with enable_x64(True):
            wide = differentiated(*(own.astype("float64") for own in floats))
        for ours, exact in zip(got, map(np.asarray, wide), strict=True):
            assert ours.dtype == dtype
            error = abs(np.asarray(ours, "float64") - exact).max()
            assert error <= 8 * float(jax.numpy.finfo(dtype).eps) * abs(exact).max()


@pytest.mark.parametrize(("name", "values", "keywords", "expected"), GRADIENTS)
def test_gradients_at_ties_zeros_and_missing_values(name, values, keywords, expected, jax):
    gradient = jax.grad(lambda x: getattr(jagreduce.jax, name)(x, **keywords).sum())
    assert gradient(np.array(values, "float32")).tolist() == expected


@pytest.mark.parametrize("name", ["max", "var", "softmax"])
def test_other_second_derivatives_are_refused(name, jax):
    case = case_of(name, "offsets", dtype="float32")
    with pytest.raises(NotImplementedError, match=f"{name} has no second derivative"):
        jax.hessian(lambda x: case.call(jagreduce.jax, case.index, x).sum())(*case.floats)


@pytest.mark.parametrize("name", ["mean", "var", "max", "softmax", "broadcast"])
def test_vmap_over_values_weights_and_indexes(name, jax):
    case = case_of(name, "unordered", (3,), "rows" if name in WEIGHTED else None, "float32")
    members = [
        (
            {key: np.roll(own, k) for key, own in case.index.items()},
            *(own + k for own in case.floats),
        )
        for k in range(4)
    ]

    def function(index, *floats):
        return with_gradients(jax, partial(case.call, jagreduce.jax, index), *floats)

    for k in range(len(members[0])):
        calls = [(*members[0][:k], own[k], *members[0][k + 1 :]) for own in members]
        stacked = jax.tree.map(lambda *parts: np.stack(parts, 1), *(call[k] for call in calls))
        axes = [1 if j == k else None for j in range(len(calls[0]))]
        got = jax.jit(jax.vmap(function, axes))(*calls[0][:k], stacked, *calls[0][k + 1 :])
        one_by_one = jax.jit(function)
        for ours, *expected in zip(got, *(one_by_one(*call) for call in calls), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=1e-6, atol=1e-6)


def test_jacobians_and_hessians(jax):
    def energy(x):
        return (jagreduce.jax.mean(x, lengths=[2, 1]) ** 2).sum()

    x = np.array([1, 3, 2], "float32")
    assert jax.hessian(energy)(x).tolist() == [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 2]]
    largest = partial(jagreduce.jax.max, lengths=[2, 1])
    assert (
        jax.jacfwd(largest)(x).tolist() == jax.jacrev(largest)(x).tolist() == [[0, 1, 0], [0, 0, 1]]
    )


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"offsets": [0, 2, 9]}, "offsets[2] is 9"),
        ({"parents": [1, 7, 0], "length": 2}, "parents[1] is 7"),
        ({"lengths": [2], "gather": [0, 3]}, "gather[1] is 3"),
    ],
)
def test_a_bad_index_is_reported_eagerly_and_on_request(index, message, jax):
    largest = partial(jagreduce.jax.max, **index)
    for function in (largest, jax.jit(partial(largest, check=True))):
        with pytest.raises(Exception, match=re.escape(message)):
            function(np.ones(3, "float32")).block_until_ready()


def test_what_would_be_narrowed_or_is_not_known_is_refused(jax):
    values = np.ones(2, "float32")
    with enable_x64(False), pytest.raises(ValueError, match="gather does not fit int32"):
        jagreduce.jax.sum(values, lengths=[1], gather=np.array([1 << 32]))
    with pytest.raises(TypeError, match="broadcast needs output_size="):
        jax.jit(lambda n: jagreduce.jax.broadcast(values, lengths=n))(np.array([1, 2]))


def test_a_users_spec(jax):
    mine = jagreduce.jax.load(ROOT / "tests/python/differentiable.yaml")
    x, y, shift = map(np.random.default_rng(1).random, (11, 11, 6))
    with enable_x64(True):
        distance = jax.jit(partial(mine.distance, lengths=LENGTHS, cut=0.2, shift=shift))
        jax.test_util.check_grads(distance, (x, y), 1)
        with pytest.raises(NotImplementedError, match="the spec of total states no derivative"):
            jax.grad(lambda own: mine.total(own, lengths=LENGTHS).sum())(x)
