"""Where the build and the data are. scripts/test sets the variables."""

import importlib
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JAGREDUCE_BUILD", ROOT / "build/cpu")).resolve()


def run(*command, check=True, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def skip_without_gpu(reason):
    if os.environ.get("JAGREDUCE_REQUIRE_GPU"):
        pytest.fail(reason)
    pytest.skip(reason)


def imported(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        skip_without_gpu(f"{name} is not installed")


def imported_pyg():
    """PyG 2.8 calls torch.jit.script while it is imported, and PyTorch 2.16 has dropped that."""
    jit = imported("torch").jit
    if not hasattr(jit, "script"):
        jit.script = lambda function, *_, **__: function
    return imported("torch_geometric")


@pytest.fixture(scope="module")
def gpu():
    doctor = run(BUILD / "bin/jagreduce", "doctor", "--device", "cuda", check=False)
    if doctor.returncode:
        skip_without_gpu(doctor.stdout.splitlines()[-1])


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def on_device(device):
    """Calls a function with its arrays on the device, and returns NumPy arrays."""
    if device == "cpu":
        return lambda function, *inputs, **keywords: function(*inputs, **keywords)
    cupy = imported("cupy")

    def there(x):
        return cupy.asarray(x) if isinstance(x, np.ndarray) else x

    def call(function, *inputs, **keywords):
        got = function(*map(there, inputs), **{k: there(v) for k, v in keywords.items()})
        return tuple(part.get() for part in got) if isinstance(got, tuple) else got.get()

    return call


@pytest.fixture
def data():
    if not os.environ.get("JAGREDUCE_TEST_DATA"):
        pytest.skip("JAGREDUCE_TEST_DATA does not name a folder of collision data")
    return Path(os.environ["JAGREDUCE_TEST_DATA"])


def listed(column):
    """The entries of any library's column, with None for a null."""
    if type(column).__module__.startswith("pandas"):
        column = importlib.import_module("pyarrow").array(column)
    return next(
        getattr(column, n) for n in ("to_pylist", "to_list", "tolist") if hasattr(column, n)
    )()


def computed(expression):
    """The entries of an expression's result, with None for a null."""
    return listed(importlib.import_module("jagreduce").compute(expression))


def same(got, expected):
    """Whether two lists are equal, if NaN equals NaN."""
    if isinstance(got, list) and isinstance(expected, list):
        return len(got) == len(expected) and all(map(same, got, expected))
    return got == expected or str(got) == str(expected) == "nan"
