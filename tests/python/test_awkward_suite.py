"""Awkward's own tests, from its sdist, pass with jagreduce enabled as they do without.

The files that mention a reducer or a sort are run; JAGREDUCE_AWKWARD_SUITE=all runs them all.
"""

import os
import re
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from conftest import BUILD, ROOT, run

import awkward as ak

PLUGIN = """
import re

import jagreduce.awkward

def pytest_addoption(parser):
    parser.addoption("--part", nargs=2, type=int, default=(0, 1))
    parser.addoption("--only", action="append", help="the name of a test to run")
    parser.addoption("--with-jagreduce", action="store_true")
    parser.addoption("--zeroed-gpu-memory", action="store_true")

def pytest_configure(config):
    if config.option.with_jagreduce:
        jagreduce.awkward.enable()
    if config.option.zeroed_gpu_memory:
        import cupy

        def zeroed(size):
            memory = cupy.get_default_memory_pool().malloc(size)
            memory.memset_async(0, size)
            return memory

        cupy.cuda.set_allocator(zeroed)

def name_in_report(item):
    path, bracket, parameters = item.nodeid.partition("[")
    return re.sub(r"/|(\\.py)?::", ".", path) + bracket + parameters

def pytest_collection_modifyitems(config, items):
    if config.option.only:
        items[:] = [item for item in items if name_in_report(item) in config.option.only]
    part, parts = config.option.part
    # Tests are dealt in twenties, because neighbouring tests share compiled CUDA kernels.
    items[:] = [item for k, item in enumerate(items) if k // 20 % parts == part]

def pytest_unconfigure(config):
    print("jagreduce calls:", jagreduce.awkward.call_count())
"""
# In 2.6.7 and 2.9.0 this test has offsets up to 1000 into 500 values. Awkward reads past the end.
OUT_OF_BOUNDS = "tests-cuda.test_3149_complex_reducers.test_block_boundary_prod_complex13"
# These look inside the code that a whole operation replaces: at the padding between the lists of a
# result, at private methods that the tests have patched, and for the error of a CUDA sort whose
# library the test has hidden.
OF_CUDA_REDUCERS = "test_4482_cuda_reduction_synchronization"
OF_INTERNALS = (
    "tests.test_1784_reduce_leading_sublist.test",
    "tests.test_4232_stats_branch_coverage.test_sum_bool_forced_dtype_unsupported_result",
    f"tests.{OF_CUDA_REDUCERS}.test_regular_numeric_caller_supplies_exact_size",
    f"tests-cuda.{OF_CUDA_REDUCERS}.test_public_reduction_preserves_dispatch_hint",
    f"tests-cuda.{OF_CUDA_REDUCERS}.test_mutated_small_ragged_offsets_keep_safe_bound",
    "tests-cuda.test_3749_cuda_backend_sort.test_sort_cuda_no_compute",
)
REDUCER = re.compile(
    r"awkward_reduce_|"
    r"ak\.(operations\.)?(nan)?(sum|prod|min|max|argm..|any|all|count\w*|mean|var|std|moment|ptp)\(|"
    r"ak\.(operations\.)?(sort|argsort|softmax|top_k\w*)\("
)


@pytest.fixture(scope="module")
def sdist():
    folder = ROOT / "build/awkward" / f"awkward-{ak.__version__}"
    if not folder.exists():
        download = ("download", "--no-deps", "--no-binary", "awkward", "-d", folder.parent)
        run(sys.executable, "-m", "pip", *download, f"awkward=={ak.__version__}")
        with tarfile.open(f"{folder}.tar.gz") as archive:
            wanted = [m for m in archive if m.isfile() and re.match(r"[^/]+/tests", m.name)]
            for member in wanted:
                target = (folder.parent / member.name).resolve()
                assert target.is_relative_to(folder.resolve())
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(archive.extractfile(member).read())
    return folder


def files_with(names, files):
    """Returns the files that hold these tests, which are named as in pytest's XML report."""
    return [file for file in files if any(file.stem in name.split(".") for name in names)]


def outcomes(sdist, report, *arguments):
    """Each test's problems, and how many calls jagreduce ran."""
    path = os.pathsep.join(
        [str(report.parent), str(BUILD / "python"), os.environ.get("PYTHONPATH", "")]
    )
    done = run(
        *(sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "--rootdir", sdist, "--tb=short"),
        *("--continue-on-collection-errors", f"--basetemp={report}.d", f"--junitxml={report}"),
        *("-p", "suite_plugin", *arguments),
        cwd=sdist,
        env={**os.environ, "PYTHONPATH": path, "PYTEST_ADDOPTS": ""},
        check=False,
    )
    problems = {
        f"{case.get('classname')}.{case.get('name')}": [part.get("message") for part in case]
        for case in ElementTree.parse(report).iter("testcase")
    }
    return problems, int(re.search(r"jagreduce calls: (\d+)", done.stdout)[1])


def test_awkwards_own_tests(sdist, device, tmp_path):
    everything = os.environ.get("JAGREDUCE_AWKWARD_SUITE") == "all"
    candidates = sorted(sdist.glob("tests-cuda/test*.py" if device == "cuda" else "tests/test*.py"))
    files = [file for file in candidates if everything or REDUCER.search(file.read_text())]
    (tmp_path / "suite_plugin.py").write_text(PLUGIN)
    # Some of Awkward's CUDA kernels leave output unwritten (pad_none's in 2.9.0, for one). Its
    # tests of them pass or fail by what the memory held, and a failure spoils all later tests.
    options = ["--zeroed-gpu-memory"] if device == "cuda" else []
    cores = len(os.sched_getaffinity(0))

    def in_parallel(stage, runs):
        """Starts a process for each list of arguments. Returns what `outcomes` does, joined."""

        def one(k):
            return outcomes(sdist, tmp_path / f"{stage}-{k}.xml", *options, *runs[k])

        with ThreadPoolExecutor(cores) as pool:
            results = list(pool.map(one, range(len(runs))))
        problems = {name: found for part, _ in results for name, found in part.items()}
        return problems, sum(calls for _, calls in results)

    def rerun(stage, names, *more):
        # On CUDA, one test can spoil later ones without any help from jagreduce. An illegal address
        # fails the rest of its process. And under cuda-cccl 1.2, some kernels of Awkward 2.16 keep
        # the array sizes of their first call. So there each test reruns in a process of its own.
        batches = [[name] for name in names] if device == "cuda" else [names]
        runs = [
            [*more, *(f"--only={name}" for name in batch), *files_with(batch, files)]
            for batch in batches
            if batch
        ]
        return in_parallel(stage, runs)

    parts = [["--with-jagreduce", "--part", k, cores, *files] for k in range(cores)]
    enabled, calls = in_parallel("with", parts)
    failed = {name: why for name, why in enabled.items() if why}
    unexpected = [name for name in failed if name.partition("[")[0] not in OF_INTERNALS]
    again = rerun("again", unexpected, "--with-jagreduce")[0] if device == "cuda" else failed
    suspects = [name for name in unexpected if again[name]]
    # A test is excused if it fails or is skipped without jagreduce too.
    without, calls_without = rerun("without", suspects)
    broken = {name: again[name] for name in suspects if not without.get(name)}
    passed = len(enabled) - len(failed)
    print(f"\nAwkward {ak.__version__}, {device}: {len(enabled)} tests")
    print(f"{passed} pass with jagreduce, in {calls} calls")
    print(f"{len(unexpected) - len(suspects)} more pass in a process of their own")
    print(f"{len(suspects) - len(broken)} do not pass without jagreduce either")
    print(f"{len(failed) - len(unexpected)} look at Awkward's internals, and are expected to fail")
    if OUT_OF_BOUNDS in broken:
        assert "was told" in broken.pop(OUT_OF_BOUNDS)[0]
    assert passed > 50
    assert broken == {}
    assert calls_without == 0
    assert calls > 200
