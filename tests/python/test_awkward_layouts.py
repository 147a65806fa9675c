"""Whatever Awkward answers alone, it answers with jagreduce enabled, on random layouts."""

import cmath
import warnings

import numpy as np
import pytest
from jagreduce.awkward import call_count, enabled, explained
from random_layouts import (
    DTYPES,
    HAS_WHOLE_OPERATIONS,
    REAL,
    SEED,
    as_list,
    companion,
    layout,
    needs_whole_operations,
    on_backend,
)
from test_awkward_symbols import FORM

import awkward as ak

REDUCERS = """sum prod min max argmin argmax any all count count_nonzero
    nansum nanprod nanmin nanmax nanargmin nanargmax""".split()  # noqa: SIM905
WEIGHTED = ["mean", "var", "std", "moment", "nanmean", "nanvar", "nanstd"]
OF_PAIRS = ["covar", "corr", "linear_fit"]
FAULT = "an error that Awkward does not mean to raise, on a layout with content left over"
crashes_alone = pytest.mark.skipif(FORM == "parents", reason="these releases crash on some layouts")


def random_call(case, dtypes=DTYPES):
    """An operation's name, its arrays by keyword, and its other keywords."""
    random = np.random.default_rng([SEED, case])
    name = random.choice([*REDUCERS, *WEIGHTED, *OF_PAIRS, "ptp"])
    if name in WEIGHTED + OF_PAIRS and random.random() < 0.8:
        dtypes = REAL
    array = ak.Array(layout(random, random.integers(6), random.integers(4), dtypes))
    axes = [None, -1, -1, *range(array.ndim)]
    options = {
        "axis": axes[random.integers(len(axes))],
        "keepdims": bool(random.integers(2)),
        "mask_identity": bool(random.integers(2)),
    }
    if random.random() < 0.2 and hasattr(ak, "with_named_axis"):
        array = ak.with_named_axis(array, ("events", "jets")[: array.ndim])
    if random.random() < 0.2:
        array.attrs["year"] = 2015
    arrays = {"x" if name in WEIGHTED + OF_PAIRS else "array": array}
    if name in OF_PAIRS:
        arrays["y"] = companion(random, array)
    if name in WEIGHTED + OF_PAIRS and random.random() < 0.5:
        per_list = ak.Array(random.integers(1, 4, len(array)))
        arrays["weight"] = per_list if random.random() < 0.2 else companion(random, array)
    if name == "moment":
        options["n"] = int(random.integers(1, 4))
    if name.endswith(("var", "std")):
        options["ddof"] = int(random.integers(3))
    if name.removeprefix("nan") in ("min", "max") and random.random() < 0.3:
        options["initial"] = [1, -1, 0.5, 300][random.integers(4)]
    return name, arrays, options


def answer(name, arrays, options):
    """The values or the class of the error, and all else that describes the result."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = getattr(ak, name)(**arrays, **options)
        except Exception as error:
            is_fault = isinstance(error, LookupError | AssertionError) or "broadcast" in str(error)
            return FAULT if is_fault else type(error), None
    if not isinstance(result, ak.Array | ak.Record):
        return as_list(result), getattr(result, "dtype", None)
    form = result.layout.form if name in (*REDUCERS, "sort", "argsort") else None
    return as_list(ak.to_backend(result, "cpu")), (str(result.type), form, dict(result.attrs))


def is_close(got, expected, tolerance):
    if isinstance(got, list) and isinstance(expected, list):
        pairs = zip(got, expected, strict=False)
        return len(got) == len(expected) and all(is_close(*pair, tolerance) for pair in pairs)
    if not isinstance(got, float | complex) or not isinstance(expected, float | complex):
        return got == expected
    if cmath.isnan(got) or cmath.isnan(expected):
        return cmath.isnan(got) == cmath.isnan(expected)
    return cmath.isclose(got, expected, rel_tol=tolerance, abs_tol=tolerance)


@crashes_alone
@pytest.mark.parametrize("part", range(12))
def test_enable_changes_no_answer(part, monkeypatch):
    """The last parts stand for a release before 2.15, of which only the kernels are replaced."""
    if part >= 10:
        monkeypatch.setattr(ak, "__version__", "2.14.0")
    answered, taken_over, calls = 0, 0, call_count()
    for case in range(part * 250, (part + 1) * 250):
        call = random_call(case)
        expected, described = answer(*call)
        if expected is FAULT:
            continue
        with enabled(), explained() as decisions:
            got, got_described = answer(*call)
        tolerance = 0 if call[0] in REDUCERS else 1e-2 if "float16" in str(described) else 1e-5
        shown = f"seed {SEED}, case {case}: {call}: {got}, not {expected}"
        assert is_close(got, expected, tolerance), shown
        assert got_described == described, shown
        answered += not isinstance(expected, type)
        taken_over += [decision.taken_over for decision in decisions] == [True]
    assert answered > 150
    assert call_count() - calls > (150 if HAS_WHOLE_OPERATIONS and part < 10 else 20)
    assert taken_over > 150 if HAS_WHOLE_OPERATIONS and part < 10 else taken_over == 0


@needs_whole_operations
def test_what_is_taken_over_has_the_same_bits_on_cuda(gpu):
    compared = 0
    for case in range(500):
        name, arrays, options = random_call(case, [*REAL, "f2", "c8"])
        if name.startswith("nan") or len({array.ndim for array in arrays.values()}) > 1:
            continue  # these begin with kernels of Awkward's own, which take long to compile
        with enabled(), explained() as decisions:
            expected = answer(name, arrays, options)
            if [decision.taken_over for decision in decisions] != [True]:
                continue
            got = answer(name, {k: on_backend(a, "cuda") for k, a in arrays.items()}, options)
        if decisions[1].reason == "there are no values":
            continue  # the copy has lost the values that were in no list
        shown = f"seed {SEED}, case {case}: {name} {arrays} {options}: {got}, not {expected}"
        assert [decision.taken_over for decision in decisions] == [True, True], shown
        assert is_close(got[0], expected[0], 0), shown
        assert got[1] == expected[1], shown
        compared += 1
    assert compared > 200


def test_content_left_over_after_regular_lists(device):
    array = ak.to_backend(ak.unflatten(ak.Array([[1.0, 4], [2.0], [], [7.0], [9.0]]), 2), device)
    with enabled():
        got = ak.var(array, axis=-1, mask_identity=True)
    assert as_list(ak.to_backend(got, "cpu")) == [[2.25, 0], [None, 0]]
