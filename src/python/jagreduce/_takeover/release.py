"""Compares the installed release of Awkward with those that jagreduce has been tested with."""

from __future__ import annotations

import functools
import importlib
import re

OLDEST_WHOLE = (2, 15, 0)  # in older releases only the kernels are replaced
_NEWEST_TESTED = (2, 16, 0)
_TESTED_WHOLE = ("2.15.0", "2.15.1", "2.16.0")


def version() -> str:
    return str(importlib.import_module("awkward").__version__)


@functools.lru_cache(maxsize=8)
def numbers_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def is_unseen() -> bool:
    """Returns whether the release is untested, and so may differ in results or private names."""
    return numbers_of(version()) >= OLDEST_WHOLE and version() not in _TESTED_WHOLE


def remedy() -> str:
    return "Upgrade Awkward." if numbers_of(version()) < _NEWEST_TESTED else "Upgrade jagreduce."
