"""Generates and compiles a user's spec into a folder of the cache."""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import _core
from .._errors import CompileError, SpecError
from . import cache

NAMESPACE = "loaded"
LIBRARY = "kernels.so"

# The generator, the headers that generated code includes, and the flags that results depend on.
_KIT = Path(__file__).parent.parent / "_kit"
_GENERATOR = _KIT / "jagreduce-codegen"

_CXX_FLAGS = "-std=c++20 -O3 -DNDEBUG -fPIC -fvisibility=hidden"
_NVCC_FLAGS = "-std=c++20 -O3 -DNDEBUG -Xcompiler=-fPIC,-fvisibility=hidden -DJAGREDUCE_WITH_CUDA"
# Relative, because nvcc hands its arguments to a shell, and splits them at commas.
_INCLUDES = "-I. -Iinclude -isystem kit"


class Spec(NamedTuple):
    name: str  # of its file, whose ending says whether it is JSON
    text: bytes


def for_cpu(spec: Spec) -> Path:
    """A folder with the library and the Python source of a spec."""
    compiler, version = _compiler("CXX", "c++", "a C++20 compiler (GCC 12, Clang 14, or later)")

    def build(folder: Path) -> None:
        _generate(spec, folder)
        flags = f"{_CXX_FLAGS} {(_KIT / 'cxx.flags').read_text()} {_INCLUDES}"
        _compile(compiler, f"{flags} -c cpu/kernels.cpp -o cpu.o", folder)
        _compile(compiler, f"{flags} -shared registry.cpp cpu.o -o {LIBRARY}", folder)

    return _cached(spec, [*compiler, version], build)


def for_gpu(spec: Spec, architecture: int) -> Path:
    """A folder with a library that also has kernels for one architecture, such as 90."""
    nvcc, version = _compiler("CUDACXX", "nvcc", "nvcc (CUDA 12 or later) for a call on the GPU")
    cpu = for_cpu(spec)

    def build(folder: Path) -> None:
        skipped = shutil.ignore_patterns(cache.SEAL, LIBRARY)
        shutil.copytree(cpu, folder, ignore=skipped, dirs_exist_ok=True)
        flags = (
            f"{_NVCC_FLAGS} {(_KIT / 'nvcc.flags').read_text()} {_INCLUDES} -arch=sm_{architecture}"
        )
        _compile(nvcc, f"{flags} -shared registry.cpp cuda/kernels.cu cpu.o -o {LIBRARY}", folder)

    return _cached(spec, [cpu.name, *nvcc, version, str(architecture)], build)


def _compiler(variable: str, usual: str, what: str) -> tuple[list[str], str]:
    """A compiler's command, and what it says about its version."""
    program, *arguments = shlex.split(os.environ.get(variable, "")) or [usual]
    if (found := shutil.which(program)) is None:
        raise CompileError(
            f"jagreduce.load needs {what}, and {program!r} was not found. "
            f"Install it, or set {variable} to its path."
        )
    command = [os.path.abspath(found), *arguments]
    return command, _compile(command, "--version", None)


def _run(command: list[str], folder: Path | None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)


def _compile(compiler: list[str], arguments: str, folder: Path | None) -> str:
    done = _run([*compiler, *arguments.split()], folder)
    if done.returncode != 0:
        raise CompileError(f"{shlex.join(done.args)} failed:\n{done.stderr[:4000]}")
    return done.stdout


def _generate(spec: Spec, folder: Path) -> None:
    if not _GENERATOR.exists():
        raise CompileError(
            "this jagreduce was built without its generator. Install yaml-cpp and nlohmann_json, "
            "and then install jagreduce again."
        )
    (folder / "spec").mkdir()
    (folder / "spec" / spec.name).write_bytes(spec.text)
    arguments = ["--namespace", NAMESPACE, "--out", "..", "./" + spec.name]
    done = _run([os.path.abspath(_GENERATOR), *arguments], folder / "spec")
    if done.returncode != 0:
        failure = SpecError if done.returncode == 1 else CompileError
        raise failure(done.stderr.strip().removeprefix("./"))


@functools.cache
def _release() -> str:
    """Two builds from source can have one version number and different engines."""
    digest = hashlib.sha256()
    files = [
        Path(folder, name) for folder, _, names in os.walk(_KIT, followlinks=True) for name in names
    ]
    for file in sorted(filter(Path.exists, files)):
        digest.update(file.read_bytes())
    return f"{_core.version()} {digest.hexdigest()}"


def _cached(spec: Spec, tools: list[str], build: Callable[[Path], None]) -> Path:
    # Machines of several kinds may share one home folder.
    machine = platform.machine(), platform.libc_ver()
    facts = Path(spec.name).suffix, spec.text, _release(), machine, tools, _CXX_FLAGS, _NVCC_FLAGS

    def build_with_kit(folder: Path) -> None:
        (folder / "kit").symlink_to(_KIT.absolute())
        build(folder)
        (folder / "kit").unlink()

    return cache.entry(hashlib.sha256(repr(facts).encode()).hexdigest()[:32], build_with_kit)
