"""Every way into the library, from outside the tree."""

import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pyarrow
import pytest
from conftest import BUILD, ROOT, run
from test_manual import blocks, pages_with


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree's files."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *command)
    return folder


slow = pytest.mark.skipif(
    not os.environ.get("JAGREDUCE_TEST_REBUILDS"),
    reason="builds the library again; scripts/test-matrix packaging runs it",
)


def build(project, folder, *definitions, target="all"):
    run("cmake", "-S", project, "-B", folder, "-G", "Ninja", *(f"-D{d}" for d in definitions))
    run("cmake", "--build", folder, "-j", os.cpu_count(), "--target", *target.split())


def check_consumers(folder, *definitions):
    build(ROOT / "tests/consumers", folder, *definitions, target="from-c from-cpp")
    assert run(folder / "from-c").stdout == "offsets[3] is 5, outside the values, [0, 4]\n"
    run(folder / "from-cpp")


def test_find_package(prefix, tmp_path):
    check_consumers(tmp_path, "HOW=package", f"CMAKE_PREFIX_PATH={prefix}")
    assert "CMAKE_CUDA_COMPILER" not in (tmp_path / "CMakeCache.txt").read_text()
    assert run(prefix / "bin/jagreduce", "run", "sum", input="[[1, 2]]").stdout == "[3]\n"


@slow
@pytest.mark.parametrize("how", ["subdirectory", "fetch"])
def test_as_part_of_another_build(how, source, tmp_path):
    if how == "fetch":
        with tarfile.open(tmp_path / "jagreduce.tar", "w") as archive:
            archive.add(source, "jagreduce")
        source = tmp_path / "jagreduce.tar"
    check_consumers(tmp_path / "build", f"HOW={how}", f"SOURCE={source}", "JAGREDUCE_CUDA=OFF")


def printed_by(code):
    """What a program's comments say that it prints."""
    return re.findall(r"'\\n';\s+// (.*)", code)


def check_pkg_config(prefix, folder):
    """A C program, and the example of nested columns, which must print what its comments say."""
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.glob("lib*/**/pkgconfig")))}
    libraries = {"LD_LIBRARY_PATH": environment["PKG_CONFIG_PATH"] + "/.."}
    for compiler, source in [
        ("cc -std=c99", "tests/consumers/from_c.c"),
        ("c++ -std=c++20", "examples/dimuons.cpp"),
        ("c++ -std=c++20", "examples/nested.cpp"),
    ]:
        command = f"eval {compiler} $0 $(pkg-config --cflags --libs jagreduce) -o {folder}/program"
        run("sh", "-c", command, ROOT / source, env=environment)
        printed = run(folder / "program", env=libraries).stdout
        if source.startswith("examples"):
            assert printed.splitlines() == printed_by((ROOT / source).read_text())
    assert len(printed.splitlines()) == 3


def test_pkg_config(prefix, tmp_path):
    check_pkg_config(prefix, tmp_path)


@pytest.mark.parametrize("header", ["jagreduce.hpp", "columns.hpp", "expressions.hpp"])
def test_before_cpp_20_a_header_gives_one_error(header, prefix):
    command = ("c++", "-std=c++17", "-fsyntax-only", "-I", prefix / "include", "-x", "c++", "-")
    errors = run(*command, input=f"#include <jagreduce/{header}>\n", check=False).stderr
    assert (errors.count("error:"), "compile with -std=c++20" in errors) == (1, True)


def test_our_arrow_structs_are_arrows(tmp_path):
    ours = (ROOT / "src/arrow/abi.hpp").read_text().partition("namespace")[0]
    checks = []
    for name, body in re.findall(r"struct (\w+) \{(.*?)\n\};", ours, re.S):
        members = re.findall(r"^  [^(;]*?(?:\(\*)?(\w+)(?:\)\(.*|\[3\])?;", body, re.M)
        checks += [f"sizeof({name})", *(f"offsetof({name}, {member})" for member in members)]
    layouts = []
    for header in (ROOT / "src/arrow/abi.hpp", Path(pyarrow.get_include()) / "arrow/c/abi.h"):
        program = f'#include "{header}"\n#include <cstddef>\n#include <cstdio>\nint main() {{'
        program += "".join(f'std::printf("%zu ", {check});' for check in checks) + "}"
        run("c++", "-std=c++20", "-x", "c++", "-", "-o", tmp_path / "layout", input=program)
        layouts.append(run(tmp_path / "layout").stdout)
    assert (layouts[0], len(checks)) == (layouts[1], 40)


@pytest.mark.parametrize(
    ("release", "architectures", "reason"),
    [("11.8", "75 90", "older than CUDA 12"), ("12.4", "75 86", "for architecture 90")],
)
def test_an_nvcc_that_cannot_serve_leaves_a_cpu_build(release, architectures, reason, tmp_path):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "release {release}," ||'
        f" printf 'compute_%s\\n' {architectures}\n"
    )
    nvcc.chmod(0o755)
    command = ("cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_CUDA_COMPILER={nvcc}")
    command += ("-DCMAKE_CUDA_ARCHITECTURES=90", "-DJAGREDUCE_TESTS=OFF", "-DJAGREDUCE_TOOLS=OFF")
    command += ("-G", "Ninja")  # The scripts do not install make.
    warning = " ".join(run(*command, "-DJAGREDUCE_CUDA=AUTO").stderr.split())
    assert "on the CPU only" in warning
    assert reason in warning
    refusal = run(*command, "-DJAGREDUCE_CUDA=ON", check=False)
    assert refusal.returncode == 1
    assert reason in " ".join(refusal.stderr.split())


def test_only_the_public_symbols_are_exported():
    library = BUILD / "lib/libjagreduce.so"
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split()
    headers = [*ROOT.glob("include/jagreduce/*.h"), *ROOT.glob("src/c_api/*.h")]
    header = "".join(path.read_text() for path in headers)
    assert sorted(exported) == sorted(re.findall(r"^JAGREDUCE_API [^(]*?(\w+)\(", header, re.M))
    needed = run("readelf", "-d", library).stdout
    assert not any(name in needed for name in ("libcuda", "libhwy", "libyaml"))


def test_the_manual_quotes_the_examples():
    assert (ROOT / "examples/readme.cpp").read_text() in (ROOT / "README.md").read_text()
    assert (ROOT / "examples/nested.cpp").read_text() in (ROOT / "docs/nested.md").read_text()
    assert (ROOT / "examples/dimuons.cpp").read_text() in (
        ROOT / "docs/expressions-cpp.md"
    ).read_text()
    manual = (ROOT / "docs/own-reductions.md").read_text()
    assert (ROOT / "examples/own-reductions/physics.yaml").read_text() in manual


def test_own_reductions(prefix, tmp_path):
    # The project's own flags must not reach the kernels' arithmetic.
    flags = "CMAKE_CXX_FLAGS=-O1 -ffp-contract=fast"
    build(ROOT / "examples/own-reductions", tmp_path, f"CMAKE_PREFIX_PATH={prefix}", flags)
    report = run("ctest", "--output-on-failure", cwd=tmp_path).stdout
    for test in (
        "bits.bitwise_or_uint8.cpu",
        "physics.balance_float32.laws",
        "use-them",
        "balance-from-c",
    ):
        assert re.search(f"{test} .* Passed", report)


FAULTY = {
    "wrong_identity": ("identity: 1, combine: a + b", "lanes", "identity is not an identity"),
    "large_identity": (
        "identity: 1e30, combine: 'min(a, b)'",
        "any",
        "identity is not an identity",
    ),
    "lopsided": ("identity: 0, combine: 'a == 0 ? b : a'", "any", "not commutative"),
    "averaging": (
        "identity: 0, combine: 'a * b == 0 ? a + b : (a + b) / 2'",
        "lanes",
        "not associative",
    ),
    "rounding": ("identity: 0, combine: a + b", "any", "the order must be lanes"),
    "wrong_first_step": (
        "identity: 0, combine: a + b, step: 'a == 0 ? -x : a + x'",
        "lanes",
        "step is not combine",
    ),
    "forgets_nan": ("identity: highest, combine: 'min(b, a)'", "any", "x, y, z = (nan"),
    "lopsided_second": (
        "accumulator: {n: value, last: value}, identity: {n: 0, last: 0}, load: {n: 1, last: x},"
        " combine: {n: a.n + b.n, last: 'b.n == 0 ? a.last : b.last'}, finish: a.n,"
        " second: {result: value, finish: a.last}",
        "any",
        "in result number 2",
    ),
    "wrong_step": ("identity: 0, combine: a + b, step: a - x", "lanes", "step is not combine"),
}
BREAKS_ITS_PROMISE = """\
  - name: last_not_least
    values: [int32]
    result: position
    order: any
    seeks: least
    accumulator: {at: position, last: value}
    identity: {at: none, last: 0}
    load: {at: position, last: x}
    combine: {at: 'a.at < b.at ? b.at : a.at', last: 'a.at < b.at ? b.last : a.last'}
    finish: a.at
"""
SOUND = """\
  - {name: total_from, values: [int32], result: value, order: sequential, initial: 0,
     identity: initial, combine: a + b}
"""


def test_generated_tests_catch_a_faulty_spec(prefix, tmp_path):
    rows = [
        f"  - {{name: {name}, values: [float32], result: value, order: {order}, {steps}}}\n"
        for name, (steps, order, _) in FAULTY.items()
    ]
    rows += [BREAKS_ITS_PROMISE, SOUND]
    (tmp_path / "faulty.yaml").write_text("format: 1\nreductions:\n" + "".join(rows))
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(faulty LANGUAGES CXX)
        find_package(jagreduce REQUIRED)
        jagreduce_add_kernels(faulty SPEC faulty.yaml)
        jagreduce_add_kernels(released SPEC ${RELEASED} NO_TESTS)
    """)
    released = f"RELEASED={ROOT}/tests/format-1.yaml"
    # Without nvcc, which also shows that such a project still gets its CPU kernels.
    no_nvcc = "CMAKE_CUDA_COMPILER=NOTFOUND"
    build(tmp_path, tmp_path / "build", f"CMAKE_PREFIX_PATH={prefix}", released, no_nvcc)
    for name, (_, _, complaint) in FAULTY.items():
        done = run(tmp_path / "build/faulty-tests", f"--gtest_filter={name}_*.laws", check=False)
        assert done.returncode == 1
        assert complaint in done.stdout
    done = run(tmp_path / "build/faulty-tests", "--gtest_filter=last_not_least*.cpu", check=False)
    assert "FAILED  ] last_not_least" in done.stdout
    for seed in "123":  # the seed decides which calls pass an initial
        command = (tmp_path / "build/faulty-tests", "--gtest_filter=total_from*:-*cuda")
        assert "PASSED  ] 2 tests" in run(*command, env={"JAGREDUCE_SEED": seed}).stdout


def configured_without_highway(archive, folder):
    cache = (BUILD / "CMakeCache.txt").read_text()
    found = re.search(r"JAGREDUCE_HIGHWAY_INCLUDE_DIR:PATH=(.*)", cache)[1]
    options = [f"-DCMAKE_IGNORE_PATH={found}", f"-DJAGREDUCE_HIGHWAY_URL={archive}"]
    options += [f"-DJAGREDUCE_{part}=OFF" for part in ("CUDA", "TOOLS", "TESTS")]
    return run("cmake", "-S", ROOT, "-B", folder / "build", "-G", "Ninja", *options, check=False)


def test_another_archive_than_highways_is_refused(tmp_path):
    with tarfile.open(tmp_path / "highway.tar.gz", "w:gz") as archive:
        archive.add(ROOT / "LICENSE", "highway-1.2.0/hwy/highway.h")
    done = configured_without_highway(tmp_path / "highway.tar.gz", tmp_path)
    assert done.returncode != 0
    assert "does not match expected value" in " ".join((done.stdout + done.stderr).split())


def test_a_build_that_finds_no_highway_fetches_it(tmp_path):
    if not (archive := os.environ.get("JAGREDUCE_TEST_HIGHWAY")):
        pytest.skip("JAGREDUCE_TEST_HIGHWAY does not name the archive of Highway 1.2.0")
    done = configured_without_highway(archive, tmp_path)
    assert done.returncode == 0, done.stderr
    run("ninja", "-C", tmp_path / "build", "src/CMakeFiles/jagreduce.dir/cpu/walk.cpp.o")
    assert (
        "jagreduce_highway-src" in run("ninja", "-C", tmp_path / "build", "-t", "commands").stdout
    )


def check_installation(requirement, numpy, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    python = folder / "venv/bin/python"
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    options = {"cwd": folder, "env": {"JAGREDUCE_CUDA": "OFF", **environment}}
    run(python, "-m", "pip", "install", requirement, numpy, **options)
    program = "import jagreduce as j; print(j.min([3, 5], parents=[0, 2], length=3, initial=4))"
    assert run(python, "-c", program, **options).stdout == "[3 4 4]\n"
    assert "threads: ok" in run(python, "-m", "jagreduce", "doctor", **options).stdout
    installed = run(python, "-m", "pip", "freeze", **options).stdout
    assert sorted(re.findall(r"^\w+", installed, re.M)) == ["jagreduce", "numpy"]
    (package,) = folder.glob("venv/lib/*/site-packages/jagreduce")
    assert (package / "_core.pyi").exists()
    command = folder / "venv/bin/jagreduce"
    assert run(command, "run", "sum", input="[[1, 2]]", **options).stdout == "[3]\n"
    assert sum(path.stat().st_size > 100 for path in package.rglob("libjagreduce.so*")) == 1
    check_pkg_config(package, folder)
    check_consumers(folder / "consumers", "HOW=package", f"CMAKE_PREFIX_PATH={package}")
    return python, options


def test_a_wheel_from_the_sdist_with_each_numpy(source, tmp_path):
    # `build` makes the wheel from the sdist, so this covers both. It is optimised lightly, because
    # it is the packaging that is under test.
    environment = {"JAGREDUCE_CUDA": "OFF", **os.environ}
    quick = "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1"
    run(sys.executable, "-m", "build", quick, "--outdir", tmp_path, source, env=environment)
    numpy_1 = ["numpy==1.26.*"] if sys.version_info < (3, 13) else []
    for numpy in (*numpy_1, "numpy>=2"):
        python, options = check_installation(next(tmp_path.glob("*.whl")), numpy, tmp_path)
        run(python, "-m", "pip", "install", "pytest", **options)
        run(
            python,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            ROOT / "tests/python/test_numpy.py",
            **options,
        )
        program = (
            "import sys, jagreduce\n"
            "print(jagreduce.load(sys.argv[1]).balance([50.], [0.], cut=30, offsets=[0, 1]))"
        )
        options["env"]["JAGREDUCE_CACHE_DIR"] = str(tmp_path / "cache")
        spec = ROOT / "examples/own-reductions/physics.yaml"
        assert run(python, "-c", program, spec, **options).stdout == "[50.]\n"
        shutil.rmtree(tmp_path / "venv")


@slow
def test_pip_install_from_a_git_url(source, tmp_path):
    check_installation(f"git+file://{source}", "numpy", tmp_path)


def test_the_manuals_c_cpp_and_cmake(prefix, tmp_path):
    """Each fragment becomes the body of a program, after the declarations in tests/consumers."""
    programs = []
    for language in ("c", "cpp"):
        frame = (ROOT / f"tests/consumers/fragments.{language}.in").read_text()
        for page in pages_with(language):
            own = blocks(page, language)
            programs += [(language, code) for code in own if "int main" in code]
            body = "".join(re.sub("#include.*", "", code) for code in own if "int main" not in code)
            programs += [(language, frame.replace("/* The manual's code. */", body))] * bool(body)
    linking, own_kernels = (blocks(page, "cmake")[0] for page in ("cpp.md", "own-reductions.md"))
    text = "cmake_minimum_required(VERSION 3.25)\nproject(manual C CXX)\n"
    for k, (language, code) in enumerate(programs):
        (tmp_path / f"{k}.{language}").write_text(code)
        recipe = own_kernels if "physics::" in code else linking
        text += f"add_executable(p{k} {k}.{language})\n" + recipe.replace("my-program", f"p{k}")
    (tmp_path / "CMakeLists.txt").write_text(text)
    shutil.copy(ROOT / "examples/own-reductions/physics.yaml", tmp_path)
    targets = [f"p{k}" for k in range(len(programs))]
    build(
        tmp_path,
        tmp_path / "build",
        f"CMAKE_PREFIX_PATH={prefix}",
        "CMAKE_CUDA_COMPILER=NOTFOUND",
        target=" ".join(targets),
    )
    for target, (_, code) in zip(targets, programs, strict=True):
        assert run(tmp_path / "build" / target).stdout.splitlines() == printed_by(code)
