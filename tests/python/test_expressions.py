"""Expressions: their rules, their messages and their limits."""

import itertools
import os
import signal
import sys
import threading
import time

import jagreduce as jr
import numpy as np
import pytest
from conftest import ROOT, computed, run, same

import awkward as ak


@pytest.fixture
def jet():
    jets = [
        [{"pt": 40.0, "id": 6}, {"pt": 10.0, "id": 2}, {"pt": 25.0, "id": 4}],
        [],
        [{"pt": 5.0, "id": 4}],
    ]
    return jr.each(ak.Array(jets), name="jet")


@pytest.fixture
def muon():
    return jr.each(ak.Array([[{"pt": 30.0}], [{"pt": 1.0}], []]), name="muon")


def test_cuts_keep_the_variable_and_its_positions(jet):
    hard = jet[jet.pt > 20]
    a, b = jr.combinations(hard, 2)
    assert computed(hard.pt + jet.id) == [[46, None, 29], [], [None]]
    assert computed(jr.local_index(b)) == [[2], [], []]
    assert computed(jr.local_index(jr.min_by(hard, "pt"))) == [2, None, None]
    assert computed(jr.local_index(jr.element(hard, 1))) == [2, None, None]
    assert computed(jr.count(hard)) == [2, 0, 0]
    assert computed(jr.max_by(hard, jet.id)) == [{"pt": 40, "id": 6}, None, None]
    assert computed(hard) == [[{"pt": 40, "id": 6}, None, {"pt": 25, "id": 4}], [], [None]]
    assert computed(jr.element(jet.pt, -1)) == [None] * 3
    assert computed(a.pt) == [[40], [], []]


def test_a_jet_that_was_cut_is_not_clean_for_want_of_muons(jet, muon):
    hard = jet[jet.pt > 20]
    assert computed(jr.all(abs(hard.pt - muon.pt) > 7, over=muon)) == [
        [True, None, False],
        [],
        [None],
    ]
    busy = jr.count(jet) > 1
    assert computed(jr.sum(jet.pt[busy])) == [75, None, None]
    assert computed(jr.sum(jet.pt, where=busy)) == [75, 0, 0]


def test_where_is_missing_only_if_its_condition_or_its_choice_is(jet, muon):
    second = jr.element(jet, 1)
    assert computed(np.where(jr.count(jet) > 1, second.pt, -1)) == [10, -1, -1]
    assert computed(np.where(jr.is_none(second), -1, second.pt)) == [10, -1, -1]
    assert computed(np.where(jr.count(jet) > 0, second.pt, -1)) == [10, -1, None]
    assert computed(np.where(second.pt > 0, 1, 2)) == [1, None, None]
    # A jet that is missing from both branches is missing as a whole, even in a list without muons.
    first, other = jet[jet.pt > 20].pt, jet[jet.pt > 30].pt
    closest = jr.sum(np.where(muon.pt > 5, first, other), over=muon)
    assert computed(closest) == [[40, None, 25], [], [None]]


def test_where_takes_nulls_as_awkward_does():
    rows = itertools.product([0, 1, None], [2, None], [3, None])
    columns = [ak.Array(list(own)) for own in zip(*rows, strict=True)]
    test, yes, no = map(jr.per_list, columns)
    assert computed(np.where(test > 0, yes, no)) == ak.where(columns[0] > 0, *columns[1:]).to_list()


def test_select_among_many_elements_that_may_be_missing(jet):
    choices = [jr.element(jet, k).pt for k in range(300)]
    last = np.select([jr.count(jet) == k + 1 for k in range(300)], choices, -1)
    assert computed(last) == [25, -1, 5]


def test_a_result_does_not_depend_on_whether_a_column_could_have_nulls():
    for lists in (ak.Array([[1.0], []]), ak.Array([[1.0], [], [None]])[:2]):
        x = jr.each(lists)
        assert computed(jr.sum(x[jr.is_none(x)])) == [0, 0]


def test_with_fields_and_the_shapes_that_compute_keeps(jet):
    scaled = jr.with_fields(jet[jet.id > 2], pt=jet.pt * 2, flavour=5)
    got = jr.compute({"a": [jr.sum(scaled.pt), (jr.sum(scaled.flavour),)], "b": []})
    assert (got["a"][0].to_list(), got["a"][1][0].to_list(), got["b"]) == (
        [130, 0, 10],
        [10, 0, 5],
        [],
    )
    assert scaled.fields == ["pt", "id", "flavour"]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float32", "float64"])
def test_reductions_have_the_bits_of_calls_on_columns(dtype):
    random = np.random.default_rng(5)
    lengths = [*random.poisson(3, 200), 32, 33, 1024, 1025, 40_000, 1024 * 1024 + 3000]
    count = sum(lengths)
    values = random.normal(1, 0.3 if dtype.startswith("f") else 30, count).clip(0).astype(dtype)
    if dtype.startswith("f"):
        values[:400:37] = np.nan
    columns = {
        "x": values,
        "w": random.random(count).astype("f4"),
        "keep": random.random(count) < 0.7,
    }
    columns = {name: ak.unflatten(own, lengths) for name, own in columns.items()}
    x = jr.each(columns)
    names = [
        "sum",
        "prod",
        "min",
        "max",
        "argmin",
        "argmax",
        "any",
        "all",
        "count",
        "count_nonzero",
        "mean",
        "var",
        "std",
    ]
    calls = [(name, {}) for name in names] + [
        (name, {"weights": "w"}) for name in ("sum", "mean", "var", "std")
    ]
    calls += [
        ("var", {"ddof": 1}),
        ("max", {"initial": 1}),
        ("argmin", {"nan": "propagate"}),
        ("sum", {"dtype": "f8"}),
    ]
    for where in ({}, {"where": "keep"}):

        def made(source, where=where):
            return [
                getattr(jr, name)(
                    source["x"],
                    **{k: source[v] if v in columns else v for k, v in (options | where).items()},
                )
                for name, options in calls
            ]

        for call, got, expected in zip(calls, jr.compute(made(x)), made(columns), strict=True):
            assert same(got.to_list(), expected.to_list()), (call, where)
            assert ak.to_numpy(got).dtype == ak.to_numpy(expected).dtype


UFUNCS = """add subtract multiply divide floor_divide remainder fmod power negative
positive absolute fabs sign sqrt square cbrt exp exp2 expm1 log log2 log10 log1p sin cos
tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh hypot floor ceil
trunc rint minimum maximum fmin fmax copysign signbit isnan isinf isfinite logical_and
logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor invert left_shift
right_shift less less_equal greater greater_equal equal not_equal deg2rad rad2deg
reciprocal"""


@pytest.mark.parametrize("name", UFUNCS.split())
def test_ufuncs_have_numpys_types_and_values(name):
    function = getattr(np, name)
    dtypes = ["bool", "int8", "uint8", "int16", "int32", "int64", "uint64", "float32", "float64"]

    def numbers(dtype):
        own = (
            [0, 1, 2, 3, 7, 100]
            + [-1, -7] * (dtype[0] in "if")
            + [0.5, -2.5, np.inf, -np.inf, np.nan] * (dtype[0] == "f")
        )
        return np.array(own + ([np.iinfo(dtype).max] if "int" in dtype else []), dtype)

    cases = [(numbers(own),) for own in (dtypes[-2:] if name == "reciprocal" else dtypes)]
    if function.nin == 2:
        cases = [
            tuple(own.ravel() for own in np.meshgrid(numbers(a), numbers(b)))
            for a in dtypes
            for b in dtypes
        ]
        cases += [
            pair
            for own in dtypes
            for k in (2, -3, 0.5, 300, True, np.float32(2))
            for pair in [(numbers(own), k), (k, numbers(own))]
        ]
    for case in cases:
        operands = [jr.per_list(own) if isinstance(own, np.ndarray) else own for own in case]
        try:
            with np.errstate(all="ignore"):
                expected = function(*case)
        except (TypeError, OverflowError) as error:
            if not name.startswith(("logical", "sign", "positive")):  # We take more than NumPy.
                with pytest.raises(TypeError if isinstance(error, TypeError) else OverflowError):
                    function(*operands)
            continue
        except (
            ValueError
        ):  # NumPy refuses a negative power of integers, and we round it towards zero.
            continue
        if expected.dtype == np.float16:
            with np.errstate(all="ignore"):
                expected = function(
                    *(own.astype("f4") if isinstance(own, np.ndarray) else own for own in case)
                )
        got = jr.compute(function(*operands))
        assert got.dtype == expected.dtype, case
        if got.dtype.kind == "f":
            np.testing.assert_allclose(
                got,
                expected,
                rtol=6 * np.finfo(got.dtype).eps,
                atol=np.finfo(got.dtype).tiny,
                err_msg=str(case),
            )
        else:
            np.testing.assert_array_equal(got, expected, str(case))


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("jet.ptt", AttributeError, "jet has no field 'ptt'; did you mean 'pt'"),
        ("jet['ID']", KeyError, "did you mean 'id'"),
        ("jet.px", AttributeError, "a four-vector needs pt, eta, phi and mass"),
        ("jet + jet", TypeError, r"only vectors take \+"),
        ("jet.pt * jr.per_list([1, 2], name='w')", ValueError, "'jet' has 3 and 'w' has 2"),
        ("jr.sum(jet.pt * muon.pt)", TypeError, "'jet' and 'muon', so it needs over="),
        (
            "jr.histogram(jet.pt * muon.pt, bins=[0, 1], over=jet)",
            TypeError,
            "must also name 'muon'",
        ),
        ("jr.sum(jr.sum(jet.pt))", TypeError, "nothing to reduce"),
        (
            "(lambda a, b: jr.sum(a.pt + b.pt, over=a))(*jr.combinations(jet, 2))",
            TypeError,
            "all members",
        ),
        ("jr.combinations(jet, 5)", ValueError, "k from 2 to 4"),
        ("jr.combinations(jet.pt + muon.pt, 2)", TypeError, "elements of one list"),
        ("60 < jet.pt < 120", TypeError, r"\(60 < m\) & \(m < 120\)"),
        ("jet.pt > 1 and jet.id > 1", TypeError, "Write a & b"),
        ("jet.pt > 30 & jet.pt", TypeError, "put comparisons in brackets"),
        ("jet[jet.id & 4]", TypeError, "`jet.id & 4` is int64; compare it"),
        ("jet[0]", TypeError, "jagreduce.element"),
        ("jet.pt + np.ones(3)", TypeError, "wrap a flat column in jagreduce.per_list"),
        ("jet.pt * ak.Array([[1], [], [2]])", TypeError, "jagreduce.with_fields"),
        ("jet * 2", TypeError, "scale a four-vector with"),
        ("jet.delta_r(ak.Array([[1]]))", TypeError, "make one with jagreduce.each"),
        ("jet[jet.id]", TypeError, "To index by position, use element"),
        ("jet.pt.sum()", AttributeError, "use functions such as jagreduce.sum"),
        ("np.ones(9)[jet.id]", TypeError, "use numpy.choose"),
        ("np.choose(jet.id, np.ones((3, 3)))", ValueError, "ravel the table"),
        ("jr.with_fields(jet, w=np.ones(3))", TypeError, "wrap a flat column"),
        (
            "jr.with_fields(jr.element(jet, 0), w=ak.Array([[1], [], [2]]))",
            TypeError,
            "add it before you combine",
        ),
        ("jr.sum(jet)", TypeError, "take one of its fields"),
        ("jr.sum(jet.pt, axis=0)", TypeError, "over= says what to reduce"),
        ("jr.median(jet.pt)", TypeError, "compute them first"),
        ("jr.sum(ak.Array([[1]]), over=jet)", TypeError, "over= is for expressions"),
        ("jr.element(jet, 0.5).pt", TypeError, "integer position"),
        ("sum(jet.pt)", TypeError, "use jagreduce.sum"),
        ("np.sum(jet.pt)", TypeError, "does not take expressions"),
        ("jr.each(ak.Array([[[1]]]))", TypeError, "holds lists"),
        ("jr.each(ak.Array([[{'s': 'a'}]])).s", TypeError, "x.s holds strings"),
        ("jr.each(np.ones(3))", TypeError, "each needs lists"),
        ("jr.histogram(jet.pt, bins=[0, 1]).values()", AttributeError, "not filled yet"),
    ],
)
def test_mistakes_are_named_where_they_are_made(code, error, message, jet, muon):
    with pytest.raises(error, match=message):
        eval(code, {"jr": jr, "np": np, "ak": ak, "jet": jet, "muon": muon})


def test_repr_and_explain(jet):
    a, b = jr.combinations(jet[jet.pt > 20], 2)
    total = jr.sum(a.pt * b.pt, where=a.id != b.id)
    assert (
        repr(total)
        == "a, b = combinations(jet[jet.pt > 20], 2)\nsum(a.pt * b.pt, where=a.id != b.id)"
    )
    # A term of one member is computed for each element, and outside the loop over pairs.
    lines = jr.explain(jr.sum(np.cos(a.pt) * np.cos(b.pt))).splitlines()
    assert [line.split()[:2] for line in lines if "cos" in line] == [["kept", "elements"]]
    doubled = jet.pt
    for _ in range(200):
        doubled = doubled + doubled
    assert len(repr(doubled)) < 10_000


def test_many_results_share_their_costly_terms(jet):
    a, b = jr.combinations(jet, 2)
    best = jr.max(np.exp(a.pt - b.pt))
    plots = [jr.histogram(best[jr.sum(jet.pt) > cut], bins=[0, 1]) for cut in range(50)]
    assert jr.explain(plots).count("exp(") <= 3


def test_limits_are_far_off_and_refused_quickly(jet):
    deep = jet.pt
    for _ in range(1990):
        deep = deep + 1
    assert computed(jr.max(deep)) == [2030, None, 1995]
    with pytest.raises(ValueError, match="over 2000 operations deep"):
        for _ in range(20):
            deep = deep + 1
    with pytest.raises(ValueError, match="over 100000 nodes"):
        jr.compute([jr.sum(jet.pt * k + k) for k in range(40_000)])
    x, y, z = (jr.each(np.ones(10**6 + 1, "f4"), offsets=[0, 1, 10**6 + 1]) for _ in range(3))
    a, b, c = jr.combinations(x, 3)
    for endless in (
        jr.sum(a * b * c),
        a + b,
        jr.sum(jr.sum(jr.sum(x * y * z, over=z), over=y)),
        jr.sum(x * y * z, over=(x, y, z)),
    ):
        with pytest.raises(ValueError, match=r"10\^12"):
            jr.compute(endless)
    assert jr.compute(jr.count(a)).tolist() == [0, 10**6 * 999_999 * 999_998 // 6]
    assert jr.compute(jr.sum(a * b * c)[jr.count(x) < 9]).tolist() == [0, None]


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_long_computation(threads):
    """The long list is last, so with several threads another than the caller may have it. It has so
    many triples that the call would otherwise run for minutes."""
    a, b, c = jr.combinations(jr.each(np.ones(315_000, "f4"), lengths=[3] * 100_000 + [15_000]), 3)
    # A shell starts a background job with this signal ignored, and Python then sets no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        jr.compute(jr.max(a * b + c), threads=threads)
    assert time.monotonic() - start < 30


def test_memory_does_not_grow_with_the_tuples():
    """The 5 * 10^8 pairs of the second call would take gigabytes."""
    code = """if True:
        import resource, numpy as np, jagreduce as jr
        for count in (100, 32_000):
            a, b = jr.combinations(jr.each(np.ones(count), lengths=[count]), 2)
            assert jr.compute(jr.sum(a * b))[0] == count * (count - 1) // 2
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    before, after = map(int, run(sys.executable, "-c", code).stdout.split())
    assert after - before < 10_000  # These are kilobytes.


def test_the_example_equals_awkward(data, tmp_path):
    (file,) = data.glob("*.root")
    printed = run(
        sys.executable, ROOT / "examples/top_pairs.py", file, "--plot", tmp_path / "top.png"
    ).stdout
    assert "the histograms agree: a share of 0.0e+00" in printed
    assert "200 collisions fill 4 of the 20 bins" in printed
    assert (tmp_path / "top.png").stat().st_size > 5000


def test_the_example_of_the_readme_finds_the_z_boson(tmp_path):
    printed = run(sys.executable, ROOT / "examples/dimuons.py", tmp_path / "mass.png").stdout
    assert printed == "The fullest bin begins at 90 GeV.\n"


@pytest.mark.parametrize(
    "look_up",
    [
        lambda x: np.isin(x, [1, 20.5, -3]),
        lambda x: np.digitize(x, [-3, 1, 1, 20.5]),
        lambda x: np.digitize(x, [-3, 1, 20.5], right=True),
        lambda x: np.searchsorted(np.arange(-500, 500), x),
        lambda x: np.select([x < 0, x < 5], [x * 2, 7], -1),
        lambda x: np.choose(np.digitize(x, [0, 2]), [0.5, 1.5, 2.5]),
        lambda x: np.clip(x, min=0, max=5),
    ],
)
def test_lookups_equal_numpys(look_up):
    x = np.array([-np.inf, -3, 0, 1, 2, 20.5, 21, np.nan])
    assert np.array_equal(jr.compute(look_up(jr.per_list(x))), look_up(x), equal_nan=True)


def test_isin_takes_a_set(jet):
    assert computed(np.isin(jet.id, {2, 6})) == [[True, True, False], [], [False]]


def test_fmod_of_the_lowest_integer():
    x = np.array([-128, 127, -1], "int8")
    assert jr.compute(np.fmod(jr.per_list(x), 33.0)).tolist() == [-29, 28, -1]


def test_some_fields_of_records_that_also_hold_lists():
    x = jr.each(ak.Array([[{"pt": 1.0, "hits": [1, 2]}]]))
    with pytest.raises(TypeError, match=r"x.hits holds lists.*choose the fields"):
        jr.compute(x)
    assert computed(x[["pt"]]) == [[{"pt": 1.0}]]
    with pytest.raises(AttributeError, match="with_fields"):
        x.pt = 2


def test_a_union_of_particles_has_their_common_fields():
    muons, electrons = ak.Array([[{"pt": 1.0, "iso": 2}], []]), ak.Array([[{"pt": 4.0}]] * 2)
    assert computed(jr.sum(jr.each(ak.concatenate([muons, electrons], axis=1)).pt)) == [5, 4]


def test_arrow_arrays_that_awkward_has_made():
    table = ak.to_arrow_table(ak.Array([{"jets": [{"pt": 1.0}, {"pt": 2.0}], "met": {"pt": 5.0}}]))
    total = jr.sum(jr.each(table["jets"]).pt) + jr.per_list(table["met"]).pt
    assert jr.compute(total).to_pylist() == [8]


def test_lists_of_weights_are_not_taken_for_variations():
    x = ak.Array([[1.0, 2], [3, 4]])
    with pytest.raises(TypeError, match="take it from their variable, or wrap rows"):
        jr.histogram(jr.each(x), bins=[0, 9], weights=x)


def test_a_computed_nan_has_no_sign():
    zeros = jr.per_list(np.array([0.0, -0.0], "float32"))
    assert jr.compute(np.signbit(zeros / 0)).tolist() == [False, False]
    assert jr.compute(np.copysign(2, zeros)).tolist() == [2, -2]


def test_equally_long_lists_that_lie_apart_do_not_count_as_one():
    """Each x is compared with all triples of its list. Only three of the 16,000 have any."""
    outer, inner = np.array([1, 7999, 1, 3999, 1, 3999]), np.array([900, 0] * 3)
    x = jr.each(np.ones(outer.sum(), "float32"), lengths=outer)
    a, b, c = jr.combinations(jr.each(np.ones(inner.sum(), "float32"), lengths=inner), 3)
    counts = jr.compute(jr.sum(jr.count(a, where=a + b + c > x, over=(a, b, c))))
    assert counts.tolist() == [900 * 899 * 898 // 6, 0] * 3
