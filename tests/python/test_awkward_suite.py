"""Awkward's own tests, from its sdist, pass with jagreduce enabled as they do without.

The files that mention a reducer or a sort are run; JAGREDUCE_AWKWARD_SUITE=all runs them all.
"""

import json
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
import json
import re
from pathlib import Path

import jagreduce.awkward

def pytest_addoption(parser):
    parser.addoption("--part", nargs=2, type=int)
    parser.addoption("--only", help="a file with the names of the tests to run")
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
        names = json.loads(Path(config.option.only).read_text())
        items[:] = [item for item in items if name_in_report(item) in names]
    part, parts = config.option.part
    # Neighbouring tests share compiled CUDA kernels. Reruns are dealt singly, to keep them apart.
    batch = 1 if config.option.only else 20
    items[:] = [item for k, item in enumerate(items) if k // batch % parts == part]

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


def outcomes(sdist, files, report, *options):
    """Each test's problems, and how many calls jagreduce ran."""
    path = os.pathsep.join(
        [str(report.parent), str(BUILD / "python"), os.environ.get("PYTHONPATH", "")]
    )
    done = run(
        *(sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "--rootdir", sdist, "--tb=short"),
        *("--continue-on-collection-errors", f"--basetemp={report}.d", f"--junitxml={report}"),
        *("-p", "suite_plugin", *options, *files),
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

    def in_parts(name, parts, *more):
        def one(k):
            report = tmp_path / f"{name}-{k}.xml"
            return outcomes(sdist, files, report, "--part", k, parts, *options, *more)

        with ThreadPoolExecutor(cores) as pool:
            results = list(pool.map(one, range(parts)))
        problems = {name: found for part, _ in results for name, found in part.items()}
        return problems, sum(calls for _, calls in results)

    enabled, calls = in_parts("with", cores, "--with-jagreduce")
    failed = {name: why for name, why in enabled.items() if why}
    unexpected = [name for name in failed if name.partition("[")[0] not in OF_INTERNALS]
    # A test is excused if it fails or is skipped without jagreduce too.
    (tmp_path / "failed.json").write_text(json.dumps(unexpected))
    without, calls_without = in_parts("without", cores, "--only", tmp_path / "failed.json")
    suspects = [name for name in unexpected if not without.get(name)]
    # On CUDA, one test can spoil later ones without any help from jagreduce. An illegal address
    # fails the rest of its process. And under cuda-cccl 1.2, some kernels of Awkward 2.16 keep the
    # array sizes of their first call. So there each suspect reruns in a process of its own.
    (tmp_path / "suspects.json").write_text(json.dumps(suspects))
    processes = len(suspects) if device == "cuda" else 1
    again, _ = in_parts(
        "again", processes, "--with-jagreduce", "--only", tmp_path / "suspects.json"
    )
    broken = {name: why for name in suspects if (why := again[name])}
    passed = len(enabled) - len(failed)
    print(f"\nAwkward {ak.__version__}, {device}: {len(enabled)} tests")
    print(f"{passed} pass with jagreduce, in {calls} calls")
    print(f"{len(unexpected) - len(suspects)} do not pass alone either")
    print(f"{len(failed) - len(unexpected)} look at Awkward's internals, and are expected to fail")
    if OUT_OF_BOUNDS in broken:
        assert "was told" in broken.pop(OUT_OF_BOUNDS)[0]
    assert passed > 50
    assert broken == {}
    assert calls_without == 0
    assert calls > 200
