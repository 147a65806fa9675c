"""jagreduce.load: a user's spec from Python."""

import os
import pickle
import subprocess
import sys

import jagreduce
import numpy as np
import pytest
from conftest import ROOT, imported, run

PHYSICS = ROOT / "examples/own-reductions/physics.yaml"
SMALL = """\
format: 1
reductions:
  - {name: either, values: [uint8], result: value, order: any, identity: 0, combine: a | b}
"""


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("a cache, it's $HOME")
        patch.setenv("JAGREDUCE_CACHE_DIR", str(folder))
        yield folder


def lists(seed):
    random = np.random.default_rng(seed)
    lengths = np.concatenate([random.poisson(2.7, 3000), [0, 33, 100, 1024, 1025, 40000]])
    offsets = np.concatenate([[0], random.permutation(lengths).cumsum()])
    return random, offsets, np.repeat(np.arange(len(lengths)), np.diff(offsets))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_balance_agrees_with_numpy(dtype, on_device):
    random, offsets, parents = lists(1)
    pt = random.exponential(30, len(parents)).astype(dtype)
    phi = random.uniform(-np.pi, np.pi, len(parents)).astype(dtype)
    mine = jagreduce.load(PHYSICS)
    got = on_device(mine.balance, pt, phi, cut=30, offsets=offsets)

    def total(x):
        return np.bincount(parents, x * (pt > 30), len(offsets) - 1)

    wide = phi.astype("f8")
    expected = np.hypot(total(pt * np.cos(wide)), total(pt * np.sin(wide)))
    assert got.dtype == dtype
    assert (abs(got - expected) <= 16 * np.finfo(dtype).eps * total(pt)).all()
    assert got.tobytes() == mine.balance(pt, phi, cut=30, offsets=offsets).tobytes()
    by_parents = on_device(mine.balance, pt, phi, cut=30, parents=parents, length=len(got))
    assert by_parents.tobytes() == got.tobytes()


def test_an_identity_that_rounds_gives_the_same_bits_by_unordered_parents(tmp_path):
    """Combining this identity with a value multiplies it by 3, and divides it by 3 again."""
    (tmp_path / "spec.yaml").write_text("""\
format: 1
reductions:
  - name: running_mean
    values: [float64]
    result: value
    order: lanes
    accumulator: {m: value, w: value}
    identity: {m: 0, w: 0}
    load: {m: x, w: 3}
    combine: {m: "a.w + b.w > 0 ? (a.w * a.m + b.w * b.m) / (a.w + b.w) : 0", w: a.w + b.w}
    finish: a.m
""")
    mean = jagreduce.load(tmp_path / "spec.yaml").running_mean
    random = np.random.default_rng(3)
    parents, x = random.integers(0, 200, 5000), random.random(5000)
    in_order = mean(x[parents.argsort(kind="stable")], lengths=np.bincount(parents))
    assert mean(x, parents=parents, length=200).tobytes() == in_order.tobytes()


def test_every_key_of_format_2(on_device):
    mine = jagreduce.load(ROOT / "tests/python/every-key.yaml")
    random, offsets, parents = lists(2)
    x = random.integers(-50, 50, len(parents)).astype("int16")
    margin = random.uniform(0, 10, len(offsets) - 1)
    rows = np.split(x, offsets[1:-1])
    above = [
        np.flatnonzero(row > row.sum() / max(len(row), 1) + 2 * m)
        for row, m in zip(rows, margin, strict=True)
    ]
    keywords = {"margin": margin, "scale": 2, "offsets": offsets}
    n, first, last = on_device(mine.above_mean, x, return_last=True, **keywords)
    assert n.tolist() == [len(a) for a in above]
    assert first.tolist() == [a[0] if len(a) else -1 for a in above]
    assert last.tolist() == [a[-1] if len(a) else -1 for a in above]
    first_global = on_device(mine.above_mean, x, positions="global", **keywords)[1]
    assert (first_global == np.where(n > 0, first + offsets[:-1], -1)).all()

    x, offsets = np.array([4, -1, 2, -5], "f4"), np.array([0, 3, 4])
    means, empty = on_device(mine.positive_mean, x, offsets=offsets, return_empty=True)
    assert (means[0], empty.tolist()) == (3, [False, True])
    assert on_device(mine.positive_mean, x, factors=x, offsets=offsets)[0] == 10


def test_columns_get_the_nulls_that_the_spec_states():
    pyarrow = pytest.importorskip("pyarrow")
    mine = jagreduce.load(ROOT / "tests/python/every-key.yaml")
    column = pyarrow.array([[1, 9], [5, 5], None], pyarrow.list_(pyarrow.int16()))
    n, first = mine.above_mean(column, margin=[0, 0, 0])
    assert (n.to_pylist(), first.to_pylist()) == ([1, None, None], [1, None, None])
    with pytest.raises(ValueError, match="scale is nan"):
        mine.above_mean(column, margin=[0, 0, 0], scale=np.nan)


def test_many_processes_compile_once(tmp_path):
    (tmp_path / "-my spec's.yaml").write_text(SMALL)
    compiler = tmp_path / "counting c++"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    program = (
        "import sys, numpy, jagreduce\n"
        "print(jagreduce.load(sys.argv[1]).either(numpy.uint8([1, 4]), offsets=[0, 2]))"
    )
    command = [sys.executable, "-c", program, "-my spec's.yaml"]
    options = {"cwd": tmp_path, "env": {**os.environ, "CXX": f'"{compiler}"'}}
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, **options) for _ in range(6)]
    assert [process.communicate()[0] for process in processes] == [b"[5]\n"] * 6
    assert (tmp_path / "calls").read_text().count("-shared") == 1

    (tmp_path / command[-1]).write_text(SMALL.replace("a | b", "'max(a, b)'"))
    assert run(*command, **options).stdout == "[4]\n"


def test_a_function_travels_to_a_worker():
    cloudpickle = pytest.importorskip("cloudpickle")
    balance = pickle.loads(cloudpickle.dumps(jagreduce.load(PHYSICS).balance))
    assert balance([50.0, 20.0], [0.0, 1.0], cut=30, offsets=[0, 2]).tolist() == [50]


def test_failures_name_their_cause_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("JAGREDUCE_CACHE_DIR", str(tmp_path / "cache"))
    spec = tmp_path / "mine.yaml"
    with pytest.raises(FileNotFoundError):
        jagreduce.load(spec)
    spec.write_text(SMALL.replace("a | b", "a | c"))
    with pytest.raises(jagreduce.SpecError, match=r"^mine\.yaml:3:\d+: .*'c'"):
        jagreduce.load(spec)
    spec.write_text(SMALL)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(jagreduce.CompileError, match=r"needs a C\+\+20 compiler.*set CXX"):
        jagreduce.load(spec)
    monkeypatch.setenv("CXX", "c++ -fno-such-option")
    with pytest.raises(jagreduce.CompileError, match="no-such-option"):
        jagreduce.load(spec)
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_a_cuda_call_needs_no_nvcc(gpu, monkeypatch):
    cupy, balance = imported("cupy"), jagreduce.load(PHYSICS).balance
    monkeypatch.setenv("PATH", "")
    assert balance(cupy.ones(1), cupy.zeros(1), cut=0, offsets=cupy.arange(2)).tolist() == [1]


def test_scans_and_formulas_for_each_value(on_device):
    mine = jagreduce.load(ROOT / "tests/python/per-value.yaml")
    random, offsets, parents = lists(4)
    x = random.integers(-50, 50, len(parents)).astype("int16")
    each = np.split(x, offsets[1:-1])

    means = on_device(mine.running_mean, x.astype("f8"), offsets=offsets)
    assert np.array_equal(
        means, np.hstack([own.cumsum() / np.arange(1, len(own) + 1) for own in each])
    )

    at, best = on_device(mine.running_record, x, offsets=offsets, return_best=True)
    assert np.array_equal(best, np.hstack([np.maximum.accumulate(own) for own in each]))
    firsts = [np.searchsorted(own, own) for own in np.split(best, offsets[1:-1])]
    assert np.array_equal(at, np.hstack(firsts))

    weights = random.integers(1, 9, len(x)).astype("f4")
    shares = on_device(mine.share_above, x.astype("f4"), weights, cut=10, offsets=offsets)
    totals = np.bincount(parents, weights * (x > 10)).astype("f4").clip(1)
    assert np.array_equal(shares, weights * (x > 10) / totals[parents])


@pytest.mark.parametrize("columns", [3, 20])
def test_a_search_through_rows_has_each_results_own_parameter(columns):
    random, offsets, parents = lists(5)
    x = random.random((len(parents), columns), "f4")
    level = random.random((len(offsets) - 1, columns), "f4")
    mine = jagreduce.load(ROOT / "tests/python/quick-loops.yaml")
    at, height = mine.peak_above(x, level=level, offsets=offsets)
    assert np.array_equal(at, jagreduce.argmax(x, offsets=offsets))
    assert np.array_equal(height, jagreduce.max(x, offsets=offsets) - level)


@pytest.mark.parametrize("kept", [1, 0.7])
def test_a_formula_that_shares_a_term_with_its_pass(kept):
    random, offsets, parents = lists(6)
    x, where = random.normal(size=len(parents)), random.random(len(parents)) < kept
    temperature = random.uniform(1, 3, len(offsets) - 1)
    mine = jagreduce.load(ROOT / "tests/python/quick-loops.yaml")
    got = mine.occupancy(
        x, temperature=temperature, offsets=offsets, where=where if kept < 1 else None
    )
    factors = np.exp(x / temperature[parents]) * where
    totals = np.bincount(parents, factors).clip(1e-300)
    expected = factors / totals[parents] + np.arange(len(x)) - offsets[parents]
    np.testing.assert_allclose(got, expected * where, rtol=1e-10, atol=1e-11)


def test_nulls_in_a_column_follow_the_spec_and_not_its_names():
    pyarrow = pytest.importorskip("pyarrow")
    mine = jagreduce.load(ROOT / "tests/python/nulls.yaml")
    lists, flat = pyarrow.array([[1.0, -2.0, None, 3.0], []]), pyarrow.array([1.0, -2.0, None, 3.0])
    assert mine.above(lists, initial=5).to_pylist() == [9, None]
    assert mine.running_above(lists).to_pylist() == [[1, None, None, 4], []]
    assert mine.running_above(flat, lengths=[4]).to_pylist() == [1, None, None, 4]
    assert mine.halved(lists, cut=2).to_pylist() == [[None, None, None, 1.5], []]
