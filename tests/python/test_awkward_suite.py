"""Awkward's own tests, from its sdist, pass with jagreduce enabled as they do without.

The files that mention a reducer are run; JAGREDUCE_AWKWARD_SUITE=all runs them all.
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
import jagreduce.awkward

def pytest_configure(config):
    jagreduce.awkward.enable()

def pytest_unconfigure(config):
    print("jagreduce calls:", jagreduce.awkward.call_count())
"""
REDUCER = re.compile(
    r"awkward_reduce_|"
    r"ak\.(operations\.)?(nan)?(sum|prod|min|max|argm..|any|all|count\w*|mean|var|std|moment|ptp)\("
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
    path = os.pathsep.join(
        [str(report.parent), str(BUILD / "python"), os.environ.get("PYTHONPATH", "")]
    )
    done = run(
        *(sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "--rootdir", sdist, "--tb=short"),
        *(
            "--continue-on-collection-errors",
            f"--basetemp={report}.d",
            f"--junitxml={report}",
            *options,
            *files,
        ),
        cwd=sdist,
        env={**os.environ, "PYTHONPATH": path},
        check=False,
    )
    cases = ElementTree.parse(report).iter("testcase")
    results = {f"{c.get('classname')}.{c.get('name')}": [part.tag for part in c] for c in cases}
    return results, done.stdout


def test_awkwards_own_tests(sdist, device, tmp_path):
    everything = os.environ.get("JAGREDUCE_AWKWARD_SUITE") == "all"
    candidates = sorted(sdist.glob("tests-cuda/test*.py" if device == "cuda" else "tests/test*.py"))
    files = [file for file in candidates if everything or REDUCER.search(file.read_text())]
    (tmp_path / "with_jagreduce.py").write_text(PLUGIN)
    with ThreadPoolExecutor() as pool:
        alone = pool.submit(outcomes, sdist, files, tmp_path / "without.xml")
        enabled, output = outcomes(sdist, files, tmp_path / "with.xml", "-p", "with_jagreduce")
        without, _ = alone.result()

    passed = [name for name, problems in without.items() if not problems]
    calls = int(re.search(r"jagreduce calls: (\d+)", output)[1])
    passed_with = sum(not problems for problems in enabled.values())
    print(
        f"\nAwkward {ak.__version__}, {device}: of {len(without)} tests, {len(passed)} pass alone"
    )
    print(f"and {passed_with} with jagreduce, in {calls} calls")
    assert len(passed) > 50
    assert [name for name in passed if enabled.get(name) != []] == [], output[-6000:]
    assert calls > 200
