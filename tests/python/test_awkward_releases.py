"""enable() on a release of Awkward that jagreduce has not seen. The installed one plays that
part."""

import functools
import itertools
import sys
import warnings

import jagreduce
import numpy as np
import pytest
from conftest import run
from jagreduce.awkward import Decision, call_count, enabled, explained

import awkward as ak

# An older release has other rules for NaN than a later one is expected to have.
IS_OLDER = tuple(map(int, ak.__version__.split(".")[:2])) < (2, 16)
pytestmark = pytest.mark.skipif(
    IS_OLDER, reason="only Awkward 2.16 and later can play a later release"
)

OPERATIONS = """sum prod min max argmin argmax any all count count_nonzero sort argsort mean var std
    moment ptp covar corr linear_fit softmax top_k nansum""".split()  # noqa: SIM905
LISTS = ak.Array([[1.0, np.nan, 4.0], [], [3.0, 2.0]])
_versions = (f"2.{minor}.0" for minor in itertools.count(900))


@pytest.fixture(autouse=True)
def unseen(monkeypatch):
    monkeypatch.setattr(ak, "__version__", next(_versions))


def decisions_of(*calls):
    """What became of some calls, and the warnings about that."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with enabled(), explained() as decisions:
            results = [call() for call in calls]
    return results, decisions, [str(w.message) for w in caught if "jagreduce" in str(w.message)]


@pytest.mark.parametrize("name", [name for name in OPERATIONS if hasattr(ak, name)])
def test_an_operation_that_agrees_is_taken_over(name):
    more = {"moment": [2], "top_k": [2], "covar": [LISTS], "corr": [LISTS], "linear_fit": [LISTS]}
    call = functools.partial(getattr(ak, name), LISTS, *more.get(name, []), axis=-1)
    before = call_count()
    _, decisions, warned = decisions_of(call, call)
    assert (decisions, warned, call_count() - before) == ([Decision(name, True)] * 2, [], 2)


def nan_wins(self, array, *others):
    return ak._reducers.Sum().apply(array, *others)


def test_an_operation_whose_answer_has_changed_is_left_with_one_warning(monkeypatch):
    monkeypatch.setattr(ak._reducers.Max, "apply", nan_wins)
    largest = functools.partial(ak.max, LISTS, axis=1)
    results, decisions, warned = decisions_of(largest, largest, lambda: ak.min(LISTS, axis=1))
    assert str(results[0].tolist()) == str(results[1].tolist()) == "[nan, None, 5.0]"
    assert [decision.taken_over for decision in decisions] == [False, False, True]
    assert len(warned) == 1
    assert f"leaves max to Awkward {ak.__version__}, because its answer" in warned[0]
    assert decisions_of(largest)[2] == []


def test_a_change_under_one_choice_of_options_is_found(monkeypatch):
    original = ak._do.reduce

    def changed(layout, reducer, axis=-1, mask=True, keepdims=False, behavior=None):
        if reducer.name == "min" and axis is None and not keepdims:
            layout = ak.nan_to_none(layout, highlevel=False)
        return original(layout, reducer, axis, mask, keepdims, behavior)

    monkeypatch.setattr(ak._do, "reduce", changed)
    results, decisions, _ = decisions_of(lambda: ak.min(LISTS), lambda: ak.sum(LISTS, axis=1))
    assert (results[0], [decision.taken_over for decision in decisions]) == (1, [False, True])


def test_a_private_name_that_has_gone(monkeypatch):
    monkeypatch.delattr(ak.operations.ak_ptp, "_impl")
    _, decisions, warned = decisions_of(lambda: ak.mean(LISTS, axis=1))
    assert (decisions, len(warned)) == ([Decision("mean", True)], 1)
    assert "leaves ptp to Awkward" in warned[0]
    assert decisions_of()[2] == []
    assert "but not ptp: a private name has gone" in jagreduce.awkward._report()


def test_a_private_name_that_only_our_code_misses(monkeypatch):
    monkeypatch.delattr(ak._namedaxis, "_named_axis_to_positional_axis")
    results, decisions, warned = decisions_of(lambda: ak.mean(LISTS, axis=1))
    assert (results[0][2], decisions[0].taken_over) == (2.5, False)
    assert sum("leaves mean to Awkward" in message for message in warned) == 1


def test_an_argument_that_is_new(monkeypatch):
    original = ak._do.sort

    def with_more(*arguments, nans=None):
        return original(*arguments)

    monkeypatch.setattr(ak._do, "sort", with_more)
    _, decisions, _ = decisions_of(lambda: ak._do.sort(LISTS.layout, -1, nans="last"))
    assert decisions == [
        Decision("sort", False, "the call has an argument that jagreduce does not know")
    ]


def test_the_doctor_says_what_is_taken_over():
    report = run(sys.executable, "-m", "jagreduce", "doctor").stdout.splitlines()[-1]
    listed = report.partition("enable() takes over ")[2].split(", ")
    assert {name for name in OPERATIONS if hasattr(ak, name)} <= set(listed)
