"""The Python functions on NumPy arrays, with NumPy as the judge of the spec."""

import array
import multiprocessing
import os
import pickle
import sys
import threading
import tracemalloc
import warnings
from fractions import Fraction

import jagreduce
import numpy as np
import pytest
from conftest import run

REALS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()  # noqa: SIM905
VALUES = np.array([3, 1, 2, 5, 4], np.float32)
OFFSETS = np.array([0, 3, 3, 5])


def as_float64(function):
    return lambda values: function(values.astype(np.float64))


PEERS = {
    "min": ({"nan": "propagate"}, np.min),
    "max": ({"nan": "propagate"}, np.max),
    "argmin": ({"nan": "propagate"}, np.argmin),
    "argmax": ({"nan": "propagate"}, np.argmax),
    "sum": ({}, np.sum),
    "prod": ({}, np.prod),
    "any": ({}, np.any),
    "all": ({}, np.all),
    "count": ({}, lambda values: np.int64(len(values))),
    "count_nonzero": ({}, lambda values: np.int64(np.count_nonzero(values))),
    "mean": ({}, as_float64(np.mean)),
    "var": ({"ddof": 1}, as_float64(lambda values: np.var(values, ddof=1))),
    "std": ({}, as_float64(np.std)),
    "sum_of_squares": ({}, as_float64(lambda values: np.sum(values**2))),
    "sum_of_powers": ({"power": 3}, as_float64(lambda values: np.sum(values**3))),
}
COMPLEX_TOO = list(PEERS)[:10]


@pytest.mark.parametrize("name", PEERS)
def test_each_reduction_agrees_with_numpy(name):
    options, peer = PEERS[name]
    random = np.random.default_rng(1)
    lengths = [*random.integers(1, 12, 200), *([] if name == "prod" else [40, 300, 1500])]
    offsets = np.cumsum([0, *lengths])
    for dtype in REALS + (["complex64", "complex128"] if name in COMPLEX_TOO else []):
        values = random.integers(0, 2 if dtype == "bool" else 9, offsets[-1])
        values = (values - 4 * dtype.startswith(("int", "float", "complex"))).astype(dtype)
        if dtype.startswith("complex"):
            values += 1j * random.integers(-2, 3, len(values))
        if dtype.startswith(("float", "complex")):
            values[random.integers(0, 1000, 30)] = np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = np.array([peer(part) for part in np.split(values, offsets[1:-1])])
        got = getattr(jagreduce, name)(values, offsets=offsets, **options)
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, rtol=1e-12 if name in ("var", "std") else 0)


def test_the_call_from_the_manual():
    values = np.array([1, 3, 5, 4, 2, 2, 3, 1, 5], np.uint8)
    parents = np.array([0, 0, 0, 0, 0, 2, 2, 2, 3])
    for ascending in (False, True):
        got = jagreduce.min(values, parents=parents, length=4, initial=4, ascending=ascending)
        assert (got.tolist(), got.dtype) == ([1, 4, 1, 4], np.uint8)


def test_options():
    def lists(results):
        return [result.tolist() for result in results]

    got = jagreduce.argmax(
        VALUES, offsets=OFFSETS, positions="global", return_values=True, return_empty=True
    )
    assert lists(got) == [[0, -1, 3], [3, -np.inf, 5], [False, True, False]]
    assert lists(jagreduce.minmax(VALUES, starts=[3, 1], stops=[5, 3])) == [[4, 1], [5, 2]]
    assert jagreduce.sum(VALUES, offsets=OFFSETS, where=VALUES > 2, threads=2).tolist() == [3, 0, 9]
    bitmap = np.array([0b0100_0100], np.uint8)
    assert jagreduce.sum(VALUES, offsets=OFFSETS, where=bitmap, where_bit_offset=2).tolist() == [
        3,
        0,
        4,
    ]
    for dtype in (float, "float64", "Float64", np.float64, np.dtype("f8")):
        assert jagreduce.sum(VALUES, offsets=OFFSETS, dtype=dtype).dtype == np.float64
    got = jagreduce.centered_sum_of_squares(VALUES, offsets=OFFSETS, centres=[1, 0, 4])
    assert got.tolist() == [5, 0, 1]
    out = np.full(3, 7, np.float32)
    assert jagreduce.sum(VALUES, offsets=OFFSETS, out=out) is out
    assert out.tolist() == [6, 0, 9]
    assert jagreduce.sum([], parents=[], length=2).tolist() == [0, 0]


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    moved[:] = values
    return moved


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype)


class OnlyDLPack:
    def __init__(self, values):
        self._values = values

    def __dlpack__(self, **options):
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._values.__dlpack_device__()


@pytest.mark.parametrize(
    "disguise",
    [
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: array.array(a.dtype.char, a),
        lambda a: a.view(a.dtype.newbyteorder("<")),
        lambda a: (np.ctypeslib.as_ctypes_type(a.dtype) * len(a))(*a),
        lambda a: a.tolist(),
        lambda a: OnlyDLPack(np.repeat(a, 2)[::2]),
        OnlyDLPack,
        memoryview,
        read_only,
        unaligned,
    ],
)
def test_any_layout_gives_the_right_answer(disguise):
    assert jagreduce.sum(disguise(VALUES), offsets=disguise(OFFSETS)).tolist() == [6, 0, 9]


@pytest.mark.parametrize("dtype", REALS[1:9])
def test_any_integers_are_an_index(dtype):
    assert jagreduce.sum(VALUES, offsets=OFFSETS.astype(dtype)).tolist() == [6, 0, 9]
    assert jagreduce.sum(VALUES, parents=np.array([0, 0, 0, 1, 1], dtype), length=2).tolist() == [
        6,
        9,
    ]
    assert jagreduce.sum(VALUES, starts=np.array([1], dtype), stops=np.array([3])).tolist() == [3]


def test_contiguous_arrays_are_not_copied():
    values = read_only(np.ones(1 << 22, np.float32))
    tracemalloc.start()
    jagreduce.sum(values, offsets=np.array([0, len(values)]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 100


@pytest.mark.parametrize(
    ("dtype", "initial", "expected"),
    [
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("uint64", np.uint64(2**64 - 3), 2**64 - 3),
        ("int64", np.array(-(2**63)), -(2**63)),
        ("int64", np.longdouble(2**53) + 2, 2**53 + 2),
        ("uint8", np.uint8(4), 4),
        ("uint8", 4.0, 4),
        ("bool", np.True_, True),
        ("float32", 0.1, float(np.float32(0.1))),
        ("float64", 10**30, 1e30),
        ("float64", -np.inf, -np.inf),
        ("float64", Fraction(1, 4), 0.25),
        ("complex64", np.complex64(1 + 2j), 1 + 2j),
    ],
)
def test_initial_is_exact(dtype, initial, expected):
    assert jagreduce.min(np.zeros(0, dtype), offsets=[0, 0], initial=initial).tolist() == [expected]


@pytest.mark.parametrize(
    ("dtype", "initial"),
    [
        ("uint8", 300),
        ("uint8", np.int8(-1)),
        ("int32", 1.5),
        ("uint64", 2**64),
        ("int64", -(2**63) - 1),
        ("int8", np.inf),
        ("float32", np.nan),
        ("float32", 1j),
    ],
)
def test_initial_is_never_cast(dtype, initial):
    with pytest.raises(ValueError, match="initial is"):
        jagreduce.min(np.zeros(0, dtype), offsets=[0, 0], initial=initial)


def test_an_index_error_has_its_place_and_survives_pickling():
    with pytest.raises(
        jagreduce.InvalidIndexError, match=r"offsets\[2\] is 1, below the 3"
    ) as caught:
        jagreduce.sum(VALUES, offsets=[0, 3, 1, -1])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.position, error.value) == (2, 1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"offsets": None}, TypeError, "give an index"),
        ({"parents": [0] * 5, "length": 1}, TypeError, "give one index"),
        ({"offsets": None, "starts": [0]}, TypeError, "give one index"),
        ({"offsets": None, "parents": [0] * 5}, TypeError, "needs length="),
        ({"offsets": None, "parents": [0] * 5, "length": -1}, ValueError, "no number of lists"),
        ({"offsets": [0.0, 5.0]}, TypeError, "offsets must hold integers"),
        ({"values": np.zeros((5, 0))}, ValueError, "rows of values have no columns"),
        ({"values": np.zeros(5, np.longdouble)}, TypeError, "values has dtype float128"),
        ({"values": np.zeros(5, "M8[s]")}, TypeError, "values holds timestamps"),
        ({"values": np.ma.array(VALUES)}, TypeError, "would lose its mask"),
        ({"dtype": "int8"}, TypeError, "gives float32 or float64, not int8"),
        ({"where": [True]}, ValueError, "where has length 1, but needs 5"),
        ({"where": VALUES}, TypeError, "where must hold bools, not float32"),
        ({"out": np.zeros(3)}, ValueError, "out has dtype float64"),
        ({"out": np.zeros(6, "f4")[::2]}, ValueError, "out must be a contiguous"),
        ({"out": read_only(np.zeros(3, "f4"))}, ValueError, "out is read-only"),
        ({"out": VALUES[:3]}, ValueError, "out overlaps values"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"threads": 1.5}, TypeError, "threads must be an integer"),
        ({"threads": 2.0}, TypeError, "threads must be an integer"),
        ({"check": "no"}, TypeError, "check must be True or False"),
        ({"return_empty": VALUES}, TypeError, "return_empty must be True or False"),
        ({"dtype": ["f8"]}, TypeError, "dtype is"),
        ({"where": [1], "where_bit_offset": 0.5}, TypeError, "where_bit_offset must be an int"),
        ({"where": [1], "where_bit_offset": 2**70}, ValueError, "where_bit_offset is"),
        ({"offsets": None, "parents": [0] * 5, "length": 1.0}, TypeError, "length must be an int"),
        ({"offsets": np.array([0, 2**63], "u8")}, ValueError, f"offsets.1. is {2**63},"),
        ({"values": [2**53 + 1, 0.5, 1, 1, 1]}, ValueError, f"values.0. is {2**53 + 1}, which"),
        ({"values": [1, None, 1, 1, 1]}, TypeError, "values has dtype object"),
        ({"values": [[1], [2, 3]]}, ValueError, "values is not a regular array"),
        ({"values": None}, ValueError, "values must have one dimension"),
        ({"out": [0.0] * 3}, ValueError, "out must be a contiguous"),
        ({"stream": 0}, ValueError, "values is on the CPU"),
    ],
)
def test_wrong_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        jagreduce.sum(**{"values": VALUES, "offsets": OFFSETS, **options})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("var", {"ddof": None}, "ddof must be a number"),
        ("var", {"ddof": "1"}, "ddof must be a number"),
        ("var", {"ddof": 1j}, "ddof is"),
        ("sum_of_powers", {"power": 0.5}, "power is 0.5"),
        ("sum_of_powers", {"power": 2**63}, "power is"),
        ("min", {"nan": ["skip"]}, "nan must be"),
        ("min", {"initial": np.zeros(2)}, "initial must be a number"),
        ("argmin", {"positions": None}, "positions must be"),
        ("minmax", {"out": (np.zeros(3, "f4"), None)}, r"out\[1\] must be"),
        ("centered_sum_of_squares", {"centres": None}, "needs centres"),
        ("centered_sum_of_squares", {"centres": [1j, 0, 0]}, "centres has dtype complex128"),
        ("centered_sum_of_squares", {"centres": [2**53 + 1, 0, 0]}, "float64 would round"),
    ],
)
def test_wrong_options_of_a_reduction_are_named(name, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(jagreduce, name)(VALUES, offsets=OFFSETS, **options)


def test_a_mask_behind_the_array_protocol_is_not_dropped():
    class Variable:
        def __array__(self, *_arguments, **_options):
            return np.ma.array(VALUES, mask=VALUES > 2)

    with pytest.raises(TypeError, match="would lose its mask"):
        jagreduce.sum(Variable(), offsets=OFFSETS)


def test_the_parent_of_an_excluded_value_may_be_anything():
    parents = np.array([1, -1, 0, 7, 1])
    got = jagreduce.sum(VALUES, parents=parents, length=2, where=(parents >= 0) & (parents < 2))
    assert got.tolist() == [2, 7]


UNDER_A_CAP = """
import resource, sys
import jagreduce, numpy as np
values = np.ones(1 << 23)
with open("/proc/self/statm") as status:
    used = int(status.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[1]) << 20), -1))
print({jagreduce.sum(values, offsets=[0, 1 << 23], threads=n).item() for n in (16, 2, 16, 64)})
"""


@pytest.mark.parametrize(("megabytes", "stack"), [(3, "8M"), (20, "8M"), (90, "8M"), (200, "64M")])
def test_a_cap_on_the_address_space_means_fewer_threads(megabytes, stack):
    environment = {**os.environ, "OMP_STACKSIZE": stack}
    done = run(sys.executable, "-c", UNDER_A_CAP, megabytes, env=environment)
    assert done.stdout == "{8388608.0}\n"


def test_the_gil_is_released():
    values, offsets = np.ones(1 << 24), np.array([0, 1 << 24])
    out = np.zeros(1)
    seen = []
    go = threading.Event()
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    watcher.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now the watcher runs only if this thread lets go
    try:
        go.set()
        for _ in range(200):
            if not seen:
                jagreduce.prod(values, offsets=offsets, out=out)
        ran_meanwhile = bool(seen)
    finally:
        sys.setswitchinterval(interval)
    watcher.join()
    assert ran_meanwhile


def threaded_sums():
    values = np.random.default_rng(2).random(1 << 21, np.float32)
    return jagreduce.sum(values, offsets=np.arange(0, len(values), 100), threads=4).tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_after_threads():
    expected = threaded_sums()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_sums).get(timeout=120) == expected


FORK_THEN_IMPORT = """
import ctypes, os, signal, sys
import numpy as np
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
import jagreduce
print(jagreduce.sum(np.ones(1 << 20), offsets=[0, 1 << 20], threads=2), flush=True)
os._exit(0)
"""


def test_a_child_that_imports_after_its_parent_used_openmp():
    assert run(sys.executable, "-c", FORK_THEN_IMPORT).stdout == "[1048576.]\n"


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.2.0", reason="needs DLPack 1.0")
def test_read_only_arrays_through_dlpack():
    assert jagreduce.sum(OnlyDLPack(read_only(VALUES)), offsets=OFFSETS).tolist() == [6, 0, 9]
    with pytest.raises(ValueError, match="out is read-only"):
        jagreduce.sum(VALUES, offsets=OFFSETS, out=OnlyDLPack(read_only(VALUES[:3])))
