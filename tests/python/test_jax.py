"""jagreduce.jax."""

import re
from functools import partial

import jagreduce
import numpy as np
import pytest
from conftest import ROOT, imported, run
from jagreduce._arrays.jax import enable_x64
from training import (
    GRADIENTS,
    HAVE_EVERY_ORDER,
    LENGTHS,
    LINEAR,
    NAMES,
    WEIGHTED,
    case_of,
    cases_of,
)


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
            is_deep = name in HAVE_EVERY_ORDER and (
                "gather" in case.index or "offsets" in case.index
            )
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


@pytest.mark.parametrize("name", ["prod", "var"])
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
def test_a_bad_index_always_comes_to_light(index, message, jax, device):
    largest = partial(jagreduce.jax.max, **index)
    for function in (largest, jax.jit(partial(largest, check=True))):
        with pytest.raises(Exception, match=re.escape(message)):
            function(np.ones(3, "float32")).block_until_ready()
    with pytest.raises(Exception, match=re.escape(message)):
        results = jax.jit(largest)(np.ones(3, "float32")).tolist()
        assert device == "cuda"
        assert all(np.isnan(own) or own == -np.inf for own in results)
        jagreduce.jax.max(np.ones(3, "float32"), lengths=[3]).block_until_ready()
    assert jagreduce.jax.max(np.ones(3, "float32"), lengths=[3]).tolist() == [1]


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_function_has_a_transpose_and_keeps_only_its_index(name, jax):
    function = partial(getattr(jagreduce.jax, name), offsets=np.array([0, 2, 2, 3], "int32"))
    x, y = np.array([1, 2, 4], "float32"), np.array([3, 5, 7], "float32")
    (transposed,) = jax.linear_transpose(function, x)(y)
    assert transposed @ x == np.nan_to_num(function(x)) @ y
    assert [
        a for a in jax.tree.leaves(jax.vjp(function, x)[1]) if a.dtype.kind == "f" and a.ndim
    ] == []


def test_arrays_that_are_known_may_stand_anywhere(jax):
    ours, x, ids = jagreduce.jax, jax.numpy.array([1.0, np.nan, 4.0]), jax.numpy.array([0, 2, 2])
    assert str(ours.max(x, parents=ids, length=ids.max() + 1).tolist()) == "[1.0, -inf, nan]"
    assert jax.jit(lambda w: w * ours.min(x, parents=ids, length=3, nan="skip"))(2.0)[2] == 8
    assert jax.jit(lambda w: ours.broadcast(w * x, lengths=ids))(2.0)[2:].tolist() == [8, 8]
    with pytest.raises(TypeError, match="length must be a Python int"):
        jax.jit(lambda ids: ours.sum(x, parents=ids, length=ids.max() + 1))(ids)


def test_an_integer_parameter_stays_exact(jax):
    if_odd = jagreduce.jax.load(ROOT / "tests/python/nulls.yaml").if_odd
    with enable_x64(True):
        got = [
            if_odd(np.ones(1), lengths=[1], number=n).item()
            for n in (2**53, 2**53 + 1, -(2**53) - 1)
        ]
    assert got == [0, 1, 1]


def test_our_statement_of_xlas_interface_agrees_with_its_header(tmp_path):
    members = {
        "Extension metadata": "Metadata_Extension metadata",
        "Version minor": "Api_Version minor_version",
        "Metadata traits": "Metadata traits",
        "Buffer shape": "Buffer dims",
        "Buffer data": "Buffer data",
        "Buffers each": "Args args",
        "ArrayAttribute data": "Array data",
        "Attributes each": "Attrs attrs",
        "NewError code": "Error_Create_Args errc",
        "OldError error": "Error_Destroy_Args error",
        "StreamRequest stream": "Stream_Get_Args stream",
        "Allocation data": "DeviceMemory_Allocate_Args data",
        "Release data": "DeviceMemory_Free_Args data",
        "Api create_error": "Api XLA_FFI_Error_Create",
        "Api destroy_error": "Api XLA_FFI_Error_Destroy",
        "Api get_stream": "Api XLA_FFI_Stream_Get",
        "Api allocate": "Api XLA_FFI_DeviceMemory_Allocate",
        "Api release": "Api XLA_FFI_DeviceMemory_Free",
        "CallFrame results": "CallFrame rets",
        "CallFrame attributes": "CallFrame attrs",
    }
    equal = [
        f"offsetof({a.replace(' ', ',')}) == offsetof(XLA_FFI_{b.replace(' ', ',')})"
        for a, b in members.items()
    ]
    equal += [
        f"+k{n} == +XLA_FFI_DataType_{n.upper()}"
        for n in ("Pred", "S32", "S64", "F16", "Bf16", "F32", "F64")
    ]
    equal += [
        "kMajorVersion == XLA_FFI_API_MAJOR",
        "kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT",
    ]
    source = '#include <xla/ffi/api/c_api.h>\n#include "python/xla_abi.hpp"\n'
    source += "using namespace jagreduce::python::xla;\n"
    (tmp_path / "abi.cpp").write_text(
        source + "".join(f"static_assert({claim});\n" for claim in equal)
    )
    headers = imported("jaxlib").__path__[0] + "/include"
    run(
        "c++",
        "-std=c++20",
        "-fpermissive",
        "-fsyntax-only",
        "-I",
        ROOT / "src",
        "-isystem",
        headers,
        tmp_path / "abi.cpp",
    )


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
