"""The folder of compiled specs: what it rebuilds, what it refuses to run, and how large it gets."""

import os
import sys
from pathlib import Path

import pytest
from conftest import run
from jagreduce._specs import cache as _cache

NAME = "0" * 32


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("JAGREDUCE_CACHE_DIR", str(tmp_path / "parent/cache"))
    return tmp_path / "parent/cache"


class Builder:
    def __init__(self):
        self.builds = 0

    def __call__(self, folder):
        self.builds += 1
        (folder / "python").mkdir()
        (folder / "python/code").write_bytes(b"x" * 100_000)


@pytest.mark.parametrize(
    "harm",
    [
        lambda entry: os.truncate(entry / "python/code", 10),
        lambda entry: (entry / "python/code").write_bytes(b"y" * 100_000),
        lambda entry: (entry / "python/code").unlink(),
        lambda entry: (entry / _cache.SEAL).unlink(),
        lambda entry: (entry / "python/code").chmod(0o666),
        lambda entry: (entry / "python").chmod(0o777),
    ],
    ids=range(6),
)
def test_an_entry_that_is_damaged_or_open_to_others_is_built_again(harm, root):
    build = Builder()
    entry = _cache.entry(NAME, build)
    assert (_cache.entry(NAME, build), build.builds) == (root / NAME, 1)
    harm(entry)
    assert (_cache.entry(NAME, build) / "python/code").read_bytes() == b"x" * 100_000
    assert build.builds == 2


@pytest.mark.parametrize("opened", [".", ".."])
def test_a_folder_that_others_can_change_is_not_used(opened, root):
    build = Builder()
    _cache.entry(NAME, build)
    (root / opened).chmod(0o777)
    with pytest.warns(RuntimeWarning, match="other users can write to"):
        entry = _cache.entry(NAME, build)
    assert (build.builds, entry.is_relative_to(root)) == (2, False)


def test_another_users_folder_is_not_used(root):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    root.mkdir(parents=True)
    os.chown(root, 12345, -1)
    with pytest.warns(RuntimeWarning, match="other users can write to"):
        assert not _cache.entry(NAME, Builder()).is_relative_to(root)


def test_a_loose_umask_does_not_spoil_the_cache(root):
    build, before = Builder(), os.umask(0)
    try:
        assert _cache.entry(NAME, build) == _cache.entry(NAME, build) == root / NAME
    finally:
        os.umask(before)
    assert build.builds == 1


def test_the_entries_used_longest_ago_make_room(root, monkeypatch):
    monkeypatch.setattr(_cache, "MOST_BYTES", 350_000)
    names = [digit * 32 for digit in "1234"]
    for age, name in enumerate(names[:3]):
        os.utime(_cache.entry(name, Builder()), (age, age))
    (root / "notes").mkdir()
    os.utime(root / "notes", (0, 0))
    _cache.entry(names[0], Builder())
    _cache.entry(names[3], Builder())
    assert {path.name for path in root.iterdir() if path.is_dir()} == {
        names[0],
        *names[2:],
        "notes",
    }


@pytest.mark.parametrize("variable", ["JAGREDUCE_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_tilde_is_the_home_folder(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("JAGREDUCE_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, "~/kernels")
    assert _cache.entry(NAME, Builder()).is_relative_to(tmp_path / "kernels")


def test_a_truncated_library_is_compiled_again(root, tmp_path):
    spec = Path(tmp_path / "spec.yaml")
    spec.write_text(
        "format: 2\nreductions:\n"
        "  - {name: total, values: [int64], tuned: [], result: value, "
        "order: any, identity: 0, combine: a + b}"
    )
    program = "import sys, jagreduce; print(jagreduce.load(sys.argv[1]).total([1, 2], lengths=[2]))"
    assert run(sys.executable, "-c", program, spec).stdout == "[3]\n"
    (library,) = root.rglob("*.so")
    os.truncate(library, 8192)
    assert run(sys.executable, "-c", program, spec).stdout == "[3]\n"
