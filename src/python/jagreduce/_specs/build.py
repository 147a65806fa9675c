"""Generates and compiles a user's spec into a folder of the cache."""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

from .. import _core
from .._errors import CompileError, SpecError

NAMESPACE = "loaded"
LIBRARY = "kernels.so"

# The generator, the headers that generated code includes, and the flags that results depend on.
_KIT = Path(__file__).parent.parent / "_kit"
_GENERATOR = _KIT / "jagreduce-codegen"

_CXX_FLAGS = "-std=c++20 -O3 -DNDEBUG -fPIC -fvisibility=hidden"
_INCLUDES = "-I. -Iinclude -isystem kit"


class Spec(NamedTuple):
    name: str  # The file name, whose extension tells JSON from YAML.
    text: bytes


def folder_for(spec: Spec) -> Path:
    """Returns the cache folder with a spec's shared library and Python source.

    It builds them if need be. The library also holds the source of the GPU kernels, which are
    compiled when a call first needs them.
    """
    compiler, version = _compiler()

    def build(folder: Path) -> None:
        (folder / "kit").symlink_to(_KIT.absolute())
        _generate(spec, folder)
        flags = f"{_CXX_FLAGS} {(_KIT / 'cxx.flags').read_text()} {_INCLUDES}"
        _compile(compiler, f"{flags} -shared registry.cpp cpu/kernels.cpp -o {LIBRARY}", folder)
        (folder / "kit").unlink()

    # Machines of several kinds may share one home folder.
    machine = platform.machine(), platform.libc_ver()
    key = Path(spec.name).suffix, spec.text, _release(), machine, compiler, version, _CXX_FLAGS
    folder, shared = _core.cache_entry(ascii(key), build)
    if shared.is_absolute():
        warnings.warn(
            f"other users can write to {shared}, so jagreduce compiles specs again in each "
            "process; set JAGREDUCE_CACHE_DIR to a folder that only you can change",
            RuntimeWarning,
            stacklevel=1,
        )
    return folder


def _compiler() -> tuple[list[str], str]:
    """The compiler's command, and what it says about its version."""
    program, *arguments = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if (found := shutil.which(program)) is None:
        raise CompileError(
            f"jagreduce.load needs a C++20 compiler (GCC 12, Clang 14, or later), and {program!r} "
            "was not found. Install it, or set CXX to its path."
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
    """Returns the version and a digest of the generator and headers, for the cache key.

    The version alone is not enough, since two source builds can share it and have different
    engines.
    """
    digest = hashlib.sha256()
    files = [
        Path(folder, name) for folder, _, names in os.walk(_KIT, followlinks=True) for name in names
    ]
    for file in sorted(filter(Path.exists, files)):
        digest.update(file.read_bytes())
    return f"{_core.version()} {digest.hexdigest()}"
