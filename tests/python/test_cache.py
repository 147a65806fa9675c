"""The folder of compiled specs: what it rebuilds, what it refuses to run, and how large it gets."""

import os
import sys
from pathlib import Path

import pytest
from conftest import run
from jagreduce import _core


def entry_for(build, key="key"):
    return _core.cache_entry(key, build)[0]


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
        lambda entry: (entry / "seal").unlink(),
        lambda entry: (entry / "python/code").chmod(0o666),
        lambda entry: (entry / "python").chmod(0o777),
    ],
    ids=range(6),
)
def test_an_entry_that_is_damaged_or_open_to_others_is_built_again(harm, root):
    build = Builder()
    entry = entry_for(build)
    assert (entry_for(build), build.builds) == (entry, 1)
    harm(entry)
    assert (entry_for(build) / "python/code").read_bytes() == b"x" * 100_000
    assert build.builds == 2


@pytest.mark.parametrize("opened", [".", ".."])
def test_a_folder_that_others_can_change_is_not_used(opened, root):
    build = Builder()
    entry_for(build)
    (root / opened).chmod(0o777)
    entry, shared = _core.cache_entry(opened, build)
    assert (entry.is_relative_to(root), shared) == (False, (root / opened).resolve())


def test_another_users_folder_is_not_used(root):
    if os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    root.mkdir(parents=True)
    os.chown(root, 12345, -1)
    assert not entry_for(Builder()).is_relative_to(root)


def test_a_loose_umask_does_not_spoil_the_cache(root):
    build, before = Builder(), os.umask(0)
    try:
        assert entry_for(build).parent == entry_for(build).parent == root
    finally:
        os.umask(before)
    assert build.builds == 1


def test_the_entries_used_longest_ago_make_room(root, monkeypatch):
    monkeypatch.setenv("JAGREDUCE_CACHE_BYTES", "350000")
    entries = [entry_for(Builder(), key) for key in "abc"]
    for age, entry in enumerate(entries):
        os.utime(entry, (age, age))
    (root / "notes").mkdir()
    os.utime(root / "notes", (0, 0))
    kept = {entry_for(Builder(), "a"), entries[2], entry_for(Builder(), "d"), root / "notes"}
    assert {path for path in root.iterdir() if path.is_dir()} == kept


@pytest.mark.parametrize("variable", ["JAGREDUCE_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_tilde_is_the_home_folder(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("JAGREDUCE_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, "~/kernels")
    assert entry_for(Builder()).is_relative_to(tmp_path / "kernels")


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
    root.chmod(0o777)
    assert (
        "RuntimeWarning: other users can write to"
        in run(sys.executable, "-c", program, spec).stderr
    )
