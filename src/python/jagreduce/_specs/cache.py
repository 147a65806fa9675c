"""The folder that keeps compiled specs between runs. What it holds is run as code, so it is
checked.

An entry is a folder with a seal, which is a digest of its files. It is used only if it matches its
seal, and if no other user could have written it. Otherwise it is built again.
"""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import functools
import grp
import hashlib
import os
import pwd
import re
import shutil
import stat
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

SEAL = "seal"
MOST_BYTES = 1 << 30
# An entry that was found so recently may be about to be opened, so it is not removed to make room.
_SECONDS_IN_USE = 60
_ENTRY = re.compile(r"[0-9a-f]{32}")


def entry(name: str, build: Callable[[Path], None]) -> Path:
    """The folder of this name, which `build` fills if need be while other processes wait."""
    folder = _root() / name
    if not _is_sound(folder):
        with _locked(folder, fcntl.LOCK_EX):
            if not _is_sound(folder):
                _build(folder, build)
        _trim(folder.parent)
    with contextlib.suppress(OSError):  # the cache may be read-only
        os.utime(folder)
    return folder


def _build(folder: Path, build: Callable[[Path], None]) -> None:
    """A folder only gets its name once it is whole."""
    partial = folder.with_suffix(".partial")
    _remove(folder)
    _remove(partial)  # left by a process that was killed
    partial.mkdir(mode=0o700)
    try:
        build(partial)
        (partial / SEAL).write_bytes(_digest(partial))
        for path in partial.rglob("*"):
            path.chmod(0o700)
        partial.rename(folder)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)


def _digest(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path != folder / SEAL:
            digest.update(
                os.fsencode(path.relative_to(folder)) + hashlib.sha256(path.read_bytes()).digest()
            )
    return digest.hexdigest().encode()


def _is_sound(folder: Path) -> bool:
    try:
        is_private = all(_is_private(path.lstat()) for path in (folder, *folder.rglob("*")))
        return is_private and (folder / SEAL).read_bytes() == _digest(folder)
    except OSError:
        return False


def _is_private(status: os.stat_result, *, may_be_sticky: bool = False) -> bool:
    """Whether only this user and root can change a file. In a sticky folder, such as /tmp, others
    can add files but cannot replace ours."""
    if status.st_uid not in (0, os.geteuid()):
        return False
    if may_be_sticky and status.st_mode & stat.S_ISVTX:
        return True
    is_shared = status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)
    return not (is_shared or status.st_mode & stat.S_IWOTH)


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of their own, and let it write to their files."""
    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(number)
    except KeyError:
        return False
    return (user.pw_gid, user.pw_name) == (number, group.gr_name) and set(group.gr_mem) <= {
        user.pw_name
    }


def _root() -> Path:
    chosen = os.environ.get("JAGREDUCE_CACHE_DIR")
    root = Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "jagreduce"))
    root = root.expanduser().resolve()
    for folder in reversed((root, *root.parents)):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(folder.lstat(), may_be_sticky=folder != root):
            return _temporary_root(folder)
    return root


@functools.cache
def _temporary_root(shared: Path) -> Path:
    warnings.warn(
        f"other users can write to {shared}, so jagreduce compiles specs again in each process; "
        "set JAGREDUCE_CACHE_DIR to a folder that only you can change",
        RuntimeWarning,
        stacklevel=1,
    )
    root, owner = Path(tempfile.mkdtemp(prefix="jagreduce-")), os.getpid()
    atexit.register(lambda: _remove(root) if os.getpid() == owner else None)
    return root


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    """Entries share 256 lock files, by the start of their names, which are never removed."""
    with (folder.parent / f"{folder.name[:2]}.lock").open("a") as lock:
        fcntl.flock(lock, how)
        try:
            yield
        finally:  # closing would not unlock it if another thread has forked meanwhile
            fcntl.flock(lock, fcntl.LOCK_UN)


def _trim(root: Path) -> None:
    """Removes the entries that were used longest ago, until the others fit. It touches nothing
    else."""
    found = []
    for folder in root.iterdir():
        with contextlib.suppress(OSError):  # another process may be removing it
            if _ENTRY.fullmatch(folder.name.removesuffix(".partial")):
                found.append(
                    (
                        folder.lstat().st_mtime,
                        sum(p.lstat().st_size for p in folder.rglob("*")),
                        folder,
                    )
                )
    total = sum(size for _, size, _ in found)
    for used, size, folder in sorted(found):
        if total <= MOST_BYTES or used > time.time() - _SECONDS_IN_USE:
            return
        with contextlib.suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            _remove(folder)
            total -= size
