"""Tests an operation on an untested release of Awkward, before jagreduce takes it over.

At its first use, the public function is called twice on a few small arrays: with our code for that
operation alone, and with none of ours. It is taken over only if all the answers agree.
"""

from __future__ import annotations

import cmath
import functools
import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import awkward as ak

from .._errors import Declined

_NAN = float("nan")
_OF_PAIRS = ("covar", "corr", "linear_fit")
_WEIGHTED = ("mean", "var", "std", "moment", *_OF_PAIRS)
_EVERY_REDUCER: dict[str, Any] = {"keepdims": (False, True), "mask_identity": (False, True)}
_EVERY_SORT: dict[str, Any] = {"ascending": (True, False)}
# The keywords of each operation, with the values that are tried.
_OPTIONS: dict[str, dict[str, Any]] = {
    "min": _EVERY_REDUCER | {"initial": (None, 2)},
    "max": _EVERY_REDUCER | {"initial": (None, 2)},
    "var": _EVERY_REDUCER | {"ddof": (0, 1)},
    "std": _EVERY_REDUCER | {"ddof": (0, 1)},
    "moment": _EVERY_REDUCER | {"n": (3,)},
    "sort": _EVERY_SORT,
    "argsort": _EVERY_SORT,
    "top_k": {"mode": ("largest", "smallest"), "k": (2, 3)},
    "softmax": {"keepdims": (False, True)},
}


@dataclass(slots=True)
class Trial:
    """What the hooks are to do for the thread that is running a trial."""

    ours: str | None = None  # the one operation that runs our code
    was_taken_over: bool = False


class _Running(threading.local):
    trial: Trial | None = None


running = _Running()


@functools.cache
def _arrays() -> list[Any]:
    """Returns the test arrays.

    The first has lists with NaN first, last and alone. The first two have over 32 values, because a
    sum of 32 floats or fewer is left to Awkward.
    """
    many = [float(k * 7 % 11) for k in range(34)]
    numbers = ak.Array([[3, 0, 3], [], [1, 5]])
    return [
        ak.Array([[_NAN, 2.0, 1.0], [], [4.0, -0.0, 0.0, _NAN], [_NAN], many]),
        ak.Array([[1.5, None, -2.0], None, [], [None], many]),
        ak.Array([[[1, 2, 4], [3, 7]], [], [[4, 5, 9], [], [7, 1]]]),
        ak.Array([2.0, _NAN, 1.0]),
        ak.Array(np.array([[1, 5, 2], [4, 0, 3]], "float32")),
        ak.with_named_axis(numbers > 2, ("outer", "inner")),
        ak.values_astype(numbers, "uint8"),
        ak.values_astype(numbers, "complex128"),
        ak.values_astype(numbers, "timedelta64[s]"),
    ]


def _calls(name: str) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Yields the arguments of the trial's calls, which cover every axis of every array.

    The first array is tried with every combination of options, and the others cycle through the
    combinations. Operations that are slow in Awkward get fewer calls.
    """
    options = _OPTIONS.get(name, _EVERY_REDUCER)
    choices = [dict(zip(options, own, strict=True)) for own in itertools.product(*options.values())]
    # The cycle has an odd length, so each combination is tried both with and without weights.
    turns = itertools.cycle(enumerate([*choices, choices[-1]]))
    is_slow = name in _WEIGHTED
    for array in _arrays()[: 3 if name in _OF_PAIRS else 6 if is_slow else None]:
        for axis in (*[None] * ("sort" not in name), *range(array.ndim - 1), -1):
            count = len(choices) if array is _arrays()[0] and not is_slow else 1
            for turn, chosen in itertools.islice(turns, count):
                keywords = {"axis": axis, **chosen}
                arrays = [array, keywords.pop("k")] if name == "top_k" else [array]
                if name in _OF_PAIRS:
                    arrays.append(array * array)
                is_bool = str(array.type).endswith("bool")
                if name in _WEIGHTED and turn % 2 and not is_bool:
                    keywords["weight"] = array + 3
                yield arrays, keywords


def _described(result: Any) -> Any:
    if isinstance(result, tuple):
        return [_described(part) for part in result]
    if isinstance(result, ak.Array | ak.Record):
        return [str(result.type), dict(result.attrs), result.to_list()]
    return [str(getattr(result, "dtype", None)), np.asarray(result).tolist()]


def _agree(ours: Any, theirs: Any) -> bool:
    """Compares two results. Floats may differ in their last bits, as on the tested releases."""
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_agree(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if isinstance(ours, float | complex):
        is_close = cmath.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9)
        return is_close or (cmath.isnan(ours) and cmath.isnan(theirs))
    return bool(ours == theirs)


def objection_to(name: str) -> str:
    """Runs the trial of an operation. Returns why it has failed, or "" if it has passed."""
    trial = running.trial = Trial()
    compared = 0
    try:
        with np.errstate(all="ignore"):
            for arrays, keywords in _calls(name):
                call = functools.partial(getattr(ak, name), *arrays, **keywords)
                trial.ours, trial.was_taken_over = name, False
                try:
                    ours = call()
                except Declined:
                    continue
                finally:
                    trial.ours = None
                if trial.was_taken_over and not _agree(_described(ours), _described(call())):
                    return f"its answer for {arrays[0].type} with {keywords} has changed"
                compared += trial.was_taken_over
    except Exception as error:  # whatever has changed, Awkward's own code still works
        first_line = str(error).partition("\n")[0]
        return f"trying it has raised {type(error).__name__}: {first_line}"
    finally:
        running.trial = None
    return "" if compared else "it no longer makes the call that jagreduce takes over"
