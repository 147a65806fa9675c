"""Whose memory a GPU call uses, how long that lives, and on which stream."""

import gc
import os
import sys
import time
import warnings

import jagreduce
import numpy as np
import pytest
from conftest import imported, run

pytestmark = pytest.mark.usefixtures("gpu")


def test_a_graph_keeps_what_the_call_allocated_until_it_is_destroyed():
    cupy = imported("cupy")
    pool = cupy.get_default_memory_pool()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        # Scratch, a contiguous copy, a wider index and a result that nobody holds.
        values, offsets = cupy.ones(60_000, "f4")[::2], cupy.arange(0, 30_001, 100, dtype="i2")
        out = cupy.empty(300, "f4")

        def call():
            cupy.copyto(out, jagreduce.sum(values, offsets=offsets, check=False))

        call()
        before = pool.used_bytes()
        stream.begin_capture()
        call()
        graph = stream.end_capture()
        sizes = [size for size in (512, 1024, 1536, 2048, 120_000) for _ in range(300)]
        bystanders = [cupy.full(size, 9, "u1") for size in sizes]
        values *= 2
        graph.launch(stream)
        assert out.get().tolist() == [200] * 300
        assert (cupy.concatenate(bystanders) == 9).all()

        del graph, bystanders
        for _ in range(200):  # CUDA reports the graph's end from another thread
            gc.collect()
            call()
            if pool.used_bytes() == before:
                break
            time.sleep(0.01)
        assert pool.used_bytes() == before


def test_a_copy_of_another_librarys_array_lasts_until_it_is_read():
    torch, cupy = imported("torch"), imported("cupy")
    values = cupy.ones(600, "f4")
    offsets = torch.arange(0, 601, 3, dtype=torch.int16, device="cuda")
    busy = torch.cuda.Stream()
    for delay in (0, 10**9):
        torch.cuda.synchronize()
        with torch.cuda.stream(busy):
            torch.cuda._sleep(delay)
        sums = jagreduce.sum(values, offsets=offsets, stream=busy, check=False)
        assert delay == 0 or not busy.query()
        successors = [torch.zeros(201, dtype=torch.int32, device="cuda") for _ in range(20)]
        torch.cuda.synchronize()
        assert sums.get().tolist() == [3] * 200
        assert not any(tensor.any() for tensor in successors)
        del sums


def test_another_librarys_out_is_ready_on_its_own_stream():
    torch, cupy = imported("torch"), imported("cupy")
    values, offsets = torch.ones(4, device="cuda"), torch.tensor([0, 4], device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        out = cupy.zeros(1, "f4")
        with torch.cuda.stream(torch.cuda.Stream()):
            for delay in (0, 10**9):
                out.fill(0)
                torch.cuda._sleep(delay)
                jagreduce.sum(values, offsets=offsets, out=out, check=False)
                assert out.get().tolist() == [4]


def test_all_memory_comes_from_the_callers_library():
    cupy = imported("cupy")
    values, parents = cupy.ones(1 << 22, "f4"), cupy.arange(1 << 22) % 1000
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        assert jagreduce.sum(values, parents=parents, length=1000).get().sum() == 1 << 22
        assert pool.total_bytes() > 3 * values.nbytes  # the sort's keys and its copy
        assert pool.used_bytes() == 0
        pool.free_all_blocks()
        pool.set_limit(values.nbytes)
        with pytest.raises(MemoryError, match="the GPU is out of memory"):
            jagreduce.sum(values, parents=parents, length=1000)


def test_every_kind_of_stream_object():
    torch, cupy, numba = imported("torch"), imported("cupy"), imported("numba.cuda")
    own = cupy.cuda.Stream()
    streams = [torch.Stream(device="cuda"), torch.cuda.Stream(), torch.cuda.default_stream()]
    streams += [own, own.ptr, np.uint64(own.ptr), cupy.cuda.Stream.ptds, numba.stream(), 0, 1, 2]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for there in (cupy.asarray, lambda array: torch.from_numpy(array).cuda()):
            values, offsets = there(np.ones(4)), there(np.array([0, 4], "i2"))
            for stream in streams:
                assert jagreduce.sum(values, offsets=offsets, stream=stream).item() == 4
            for wrong in ("default", -1, True, torch.Stream(device="cpu")):
                with pytest.raises(TypeError, match="stream"):
                    jagreduce.sum(values, offsets=offsets, stream=wrong)


CAPTURE_IN_TORCH = """
import cupy, jagreduce, pytest, torch
values = torch.ones(1 << 21, device="cuda")
offsets = torch.arange(0, (1 << 21) + 1, 16, device="cuda")
foreign = cupy.asarray(offsets)
jagreduce.var(values, offsets=offsets)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    with pytest.raises(ValueError, match="pass check=False"):
        jagreduce.sum(values, offsets=offsets)
    sums = jagreduce.sum(values + 1, offsets=foreign, check=False)
values *= 3
graph.replay()
print(sums.unique().tolist())
"""
PER_THREAD_STREAM = """
import cupy, jagreduce, torch
offsets = torch.tensor([0, 64], dtype=torch.int16, device="cuda")
print(jagreduce.sum(cupy.ones(64), offsets=offsets).tolist())
"""


@pytest.mark.parametrize(
    ("program", "environment"),
    [
        (CAPTURE_IN_TORCH, {}),
        (CAPTURE_IN_TORCH, {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}),
        (PER_THREAD_STREAM, {"CUPY_CUDA_PER_THREAD_DEFAULT_STREAM": "1"}),
    ],
    ids=["capture", "capture with cudaMallocAsync", "per-thread default stream"],
)
def test_settings_that_hold_for_a_whole_process(program, environment):
    imported("torch"), imported("cupy")
    assert run(sys.executable, "-c", program, env=os.environ | environment).stdout == "[64.0]\n"


def test_numba_arrays_stay_on_the_gpu():
    numba = imported("numba.cuda")
    stream = numba.stream()
    values = numba.to_device(np.arange(12.0), stream=stream)[::2]
    offsets = numba.to_device(np.array([0, 2, 2, 6], "i2"))
    got = jagreduce.sum(values, offsets=offsets)
    assert type(got) is type(offsets)
    assert got.copy_to_host().tolist() == [2, 0, 28]
    nothing = numba.to_device(np.zeros(0))
    assert jagreduce.count(nothing, offsets=offsets[1:3]).copy_to_host().tolist() == [0]


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


def test_any_array_with_the_cuda_array_interface():
    cupy = imported("cupy")
    values, offsets = cupy.arange(8.0), OnlyInterface(cupy.array([0, 4], "u1"))
    assert jagreduce.sum(OnlyInterface(values), offsets=offsets).get().tolist() == [6]
    assert jagreduce.sum(OnlyInterface(values[::2]), offsets=offsets).get().tolist() == [12]
    with pytest.raises(TypeError, match="would lose its mask"):
        jagreduce.sum(OnlyInterface(values, mask=values > 1), offsets=offsets)
    with pytest.raises(ValueError, match="offsets is on the GPU"):
        jagreduce.sum(np.ones(4), offsets=offsets)
