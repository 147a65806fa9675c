"""CuPy, PyTorch and JAX arrays. scripts/gpu-check requires all three."""

import ctypes
import os
import sys
import warnings

import jagreduce
import numpy as np
import pytest
from conftest import imported, run

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

RANDOM = np.random.default_rng(1)
OFFSETS = np.cumsum([0, *RANDOM.poisson(40, 3000), 70000]).astype(np.int32)
VALUES = RANDOM.normal(size=OFFSETS[-1]).astype(np.float32)
SUMS = jagreduce.sum(VALUES, offsets=OFFSETS)


def converters(name, device):
    """To the library, and back."""
    library = imported(name)
    if name == "cupy":
        return library.asarray, library.asnumpy
    if name == "torch":
        return lambda a: library.from_numpy(a).to(device), lambda a: a.cpu().numpy()
    library.config.update("jax_enable_x64", True)
    return lambda a: library.device_put(a, library.devices(device)[0]), np.asarray


@pytest.fixture(params=["torch-cpu", "jax-cpu", "cupy-cuda", "torch-cuda", "jax-cuda"])
def framework(request):
    name, device = request.param.split("-")
    if device == "cuda":
        request.getfixturevalue("gpu")
    return converters(name, device)


def test_the_result_is_the_callers_kind_with_the_same_bits(framework):
    there, back = framework
    values, offsets = there(VALUES), there(OFFSETS)
    got = jagreduce.sum(values, offsets=offsets)
    assert (type(got), got.device) == (type(values), values.device)
    assert back(got).tobytes() == SUMS.tobytes()

    options = {"return_values": True, "return_empty": True}
    results = jagreduce.argmax(values, offsets=offsets, where=values > 2, **options)
    expected = jagreduce.argmax(VALUES, offsets=OFFSETS, where=VALUES > 2, **options)
    assert [back(r).tobytes() for r in results] == [e.tobytes() for e in expected]

    strided = there(np.repeat(VALUES, 2))[::2]
    assert back(jagreduce.sum(strided, offsets=offsets)).tobytes() == SUMS.tobytes()
    parents = there(np.array([2, 0, 2], np.int16))
    assert back(
        jagreduce.prod(there(np.array([1j, 2, 3j])), parents=parents, length=3)
    ).tolist() == [2, 1, -3]
    assert back(jagreduce.sum(values[:0], offsets=offsets[:1])).tolist() == []
    with pytest.raises(jagreduce.InvalidIndexError, match=r"offsets\[3001\]"):
        jagreduce.sum(values[:-1], offsets=offsets)


def test_torch_views_that_hide_a_sign_or_a_gradient(device):
    torch = imported("torch")
    offsets = torch.tensor([0, 2], device=device)
    values = torch.tensor([1 + 2j, 3j], device=device)
    assert jagreduce.sum(values.conj(), offsets=offsets).tolist() == [1 - 5j]
    tracked = torch.ones(2, device=device, requires_grad=True)
    with pytest.warns(UserWarning, match="requires a gradient, which jagreduce drops") as warned:
        assert jagreduce.sum(tracked, offsets=offsets, dtype=torch.float64).tolist() == [2]
    assert [warning.filename for warning in warned] == [__file__]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("error")
        assert jagreduce.sum(tracked, offsets=offsets).tolist() == [2]


def test_autograd_sees_that_out_was_written(device):
    torch = imported("torch")
    ones, offsets = torch.ones(3, device=device), torch.tensor([0, 3], device=device)
    for written in range(2):
        out = (torch.zeros(1, device=device), torch.zeros(1, device=device))
        loss = (torch.ones(1, device=device, requires_grad=True) * out[written]).sum()
        jagreduce.minmax(ones, offsets=offsets, out=out)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    with torch.inference_mode():
        assert jagreduce.sum(ones, offsets=offsets, out=torch.zeros(1, device=device)).item() == 3


def test_jax_commits_a_result_only_if_an_input_is_committed(device):
    jax = imported("jax")
    place = jax.devices(device)[0]
    with jax.default_device(place):
        values, offsets = jax.numpy.ones(3, "float32"), jax.numpy.array([0, 3], "int32")
    for index, committed in ((offsets, False), (jax.device_put(offsets, place), True)):
        got = jagreduce.sum(values, offsets=index)
        assert (got.tolist(), got.device, got.committed) == ([3], place, committed)


SHARDED = """
import jagreduce, jax, numpy as np
mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), "x")
sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
values, offsets = jax.device_put((np.arange(4, dtype="f4"), np.array([0, 3], "i4")), sharding)
print(len(values.devices()), jagreduce.sum(values, offsets=offsets))
"""


def test_a_sharded_jax_array_is_gathered():
    imported("jax")
    two_devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    assert run(sys.executable, "-c", SHARDED, env=os.environ | two_devices).stdout == "2 [3.]\n"


def test_jax_results_are_never_narrowed_or_traced(device):
    jax = imported("jax")
    there, _ = converters("jax", device)
    jax.config.update("jax_enable_x64", False)
    values, offsets = there(np.array([2**31 - 1, 1], np.int32)), there(np.array([0, 2], np.int32))
    with pytest.raises(TypeError, match="needs int64, which JAX would narrow"):
        jagreduce.sum(values, offsets=offsets)
    assert jagreduce.sum(values, offsets=offsets, dtype="int32").tolist() == [-(2**31)]
    for dtype in (np.int16, np.uint32):
        parents = there(np.array([1, 1], dtype))
        assert jagreduce.min(values, parents=parents, length=2).tolist() == [2**31 - 1, 1]
    with pytest.raises(TypeError, match="only eagerly"):
        jax.jit(lambda v: jagreduce.max(v, offsets=offsets))(values)
    with pytest.raises(TypeError, match="out cannot be a JAX array"):
        jagreduce.max(values, offsets=offsets, out=values[:1])


@pytest.mark.parametrize("how", ["current", "given", "handle", "foreign index"])
def test_calls_are_ordered_on_the_callers_stream_and_need_not_wait(gpu, how):
    torch, cupy = imported("torch"), imported("cupy")
    ready, offsets = torch.from_numpy(VALUES).cuda(), torch.from_numpy(OFFSETS).cuda()
    if how == "foreign index":
        offsets = cupy.asarray(OFFSETS)
    producer, other = torch.cuda.Stream(), torch.cuda.Stream()
    stream = {"given": other, "handle": other.cuda_stream}.get(how)
    for delay in (0, 10**9):  # the first round loads kernels and fills the allocator, which waits
        values = torch.zeros_like(ready)
        torch.cuda.synchronize()
        with torch.cuda.stream(producer):
            torch.cuda._sleep(delay)
            values.copy_(ready)
            got = jagreduce.sum(values, offsets=offsets, check=False, stream=stream)
        assert delay == 0 or not producer.query()
        (producer if stream is None else other).synchronize()
        assert got.cpu().numpy().tobytes() == SUMS.tobytes()
        del got


def test_cupy_streams_and_graphs(gpu):
    cupy = imported("cupy")
    values, offsets = cupy.asarray(VALUES), cupy.asarray(OFFSETS)
    out = cupy.empty(len(SUMS), np.float32)
    stream = cupy.cuda.Stream(non_blocking=True)
    for given in (stream, stream.ptr):
        out.fill(0)
        assert jagreduce.sum(values, offsets=offsets, out=out, stream=given) is out
        assert out.get().tobytes() == SUMS.tobytes()
    with stream:
        stream.begin_capture()
        jagreduce.sum(values, offsets=offsets, out=out, check=False)
        graph = stream.end_capture()
        values *= 2
        graph.launch()
        assert out.get().tobytes() == (2 * SUMS).tobytes()


def test_arrays_on_two_sides_are_refused(gpu):
    cupy = imported("cupy")
    with pytest.raises(ValueError, match="offsets is host memory"):
        jagreduce.sum(cupy.asarray(VALUES), offsets=OFFSETS)
    with pytest.raises(ValueError, match="offsets is on the GPU"):
        jagreduce.sum(VALUES, offsets=cupy.asarray(OFFSETS))


def test_an_awkward_array_on_the_gpu(gpu):
    ak = imported("awkward")
    got = jagreduce.max(ak.to_backend([[1.0, 4.0], [], [2.0]], "cuda"))
    assert ak.backend(got) == "cuda"
    assert ak.to_backend(got, "cpu").tolist() == [4, None, 2]


def test_an_array_that_dlpack_marks_as_read_only(gpu):
    cupy = imported("cupy")

    class ReadOnly:
        array = cupy.arange(4.0)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

        def __dlpack__(self, *, stream=None, max_version=None):
            if max_version is None:
                raise BufferError("only DLPack 1.0 can say that an array is read-only")
            capsule = self.array.__dlpack__(stream=stream, max_version=max_version)
            pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(
                capsule, b"dltensor_versioned"
            )
            ctypes.c_uint64.from_address(tensor + 24).value |= 1  # its flags
            return capsule

    assert jagreduce.sum(ReadOnly(), offsets=cupy.array([0, 4])).tolist() == [6]
    with pytest.raises(ValueError, match="out is read-only"):
        jagreduce.cumsum(cupy.ones(4), offsets=cupy.array([0, 4]), out=ReadOnly())
