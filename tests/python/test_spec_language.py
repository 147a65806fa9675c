"""The operators and functions of specs, and inputs with types of their own."""

import json

import jagreduce
import numpy as np
import pytest

# Each formula has NumPy's name for it, and the most error in units of the last place.
FUNCTIONS = {
    **{f"{name}(x)": (name, 0) for name in ("floor", "ceil", "trunc", "rint")},
    **{f"{name}(x)": (name, 1) for name in ("exp", "log", "log2", "log10", "cbrt")},
    **{
        f"{name}(x)": (name, 3) for name in ("expm1", "log1p", "sin", "cos", "sinh", "cosh", "tanh")
    },
    **{f"a{name}(x)": (f"arc{name}", 3) for name in ("tan", "sinh", "cosh", "tanh")},
    **{f"a{name}(x)": (f"arc{name}", 4) for name in ("sin", "cos")},
    "tan(x)": ("tan", 5),
    "atan2(x, y)": ("arctan2", 3),
    "hypot(x, y)": ("hypot", 3),
    "x ** y": ("power", 1),
    "x % y": ("remainder", 0.5),
}


def loaded(folder, reductions):
    (folder / "spec.json").write_text(json.dumps({"format": 2, "reductions": reductions}))
    return jagreduce.load(folder / "spec.json")


def one_of(name, formulas, **keys):
    """A reduction whose parameter `which` picks a formula, so that one kernel serves them all."""
    chosen = "".join(f"which == {k} ? {formula} : " for k, formula in enumerate(formulas))
    return {
        "name": name,
        "parameters": {"which": "int32"},
        "load": chosen + "0",
        "order": "lanes",
        "combine": "a + b",
        **keys,
    }


INTEGER_FORMULAS = ["x % y", "x // y", "x << y", "x >> y", "x ** (y & 3)", "-x ** 2"]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    pair = {"inputs": ["x", "y"], "result": "value"}
    tight = {
        "name": "tight",
        "inputs": ["pt", {"jetId": "int32"}, {"trigger": "uint64"}, {"isGood": "bool"}],
        "values": ["float32"],
        "where": "(jetId & 4) != 0 && (trigger & 1) != 0 && isGood == 1",
        "result": "value",
        "order": "lanes",
        "identity": 0,
        "load": "pt * pi + float32(jetId % 3)",
        "combine": "a + b",
    }
    narrow = tight | {
        "name": "narrow",
        "inputs": ["pt", {"jetId": "int8"}],
        "where": "jetId < 0",
        "tuned": [],
    }
    reductions = [
        one_of("of_floats", FUNCTIONS, values="float", identity="-0.0", **pair),
        one_of("of_integers", INTEGER_FORMULAS, values=["int32"], identity=0, **pair),
        tight,
        narrow,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAGREDUCE_CACHE_DIR", str(folder / "cache"))
        yield loaded(folder, reductions)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementary_functions_are_accurate_with_the_same_bits(dtype, spec, on_device):
    random, info = np.random.default_rng(3), np.finfo(dtype)
    edges = [
        0,
        0.5,
        1,
        2,
        3,
        np.pi,
        np.pi / 2,
        np.inf,
        np.nan,
        info.max,
        info.tiny,
        info.smallest_subnormal,
    ]
    edges = np.array([*edges, *np.negative(edges), -0.0], dtype)
    limit = float(np.log(info.max))

    def numbers(edge_pairs):
        any_bits = np.frombuffer(random.bytes(20000 * info.bits // 8), dtype)
        usual = [random.uniform(-size, size, 20000) for size in (1e-3, 1, 7, 1.2 * limit, 1e5)]
        with np.errstate(invalid="ignore"):
            return np.concatenate([edge_pairs, any_bits, *usual], dtype=dtype)

    x, y = numbers(edges.repeat(len(edges))), numbers(np.tile(edges, len(edges)))
    offsets = np.arange(len(x) + 1)
    for which, (formula, (name, most_error)) in enumerate(FUNCTIONS.items()):
        got = on_device(spec.of_floats, x, y, which=which, offsets=offsets)
        function = getattr(np, name)
        with np.errstate(all="ignore"):
            exact = function(*(a.astype(np.longdouble) for a in (x, y)[: function.nin]))
            rounded = exact.astype(dtype)
            error = abs(got - exact) / np.spacing(np.minimum(abs(rounded), info.max * 0.75))
        is_same = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
        is_close = (error <= most_error) & (exact != 0)
        wrong = ~(is_same | is_close | (np.isnan(got) & np.isnan(rounded)))
        assert not wrong.any(), (formula, x[wrong][:3], y[wrong][:3], got[wrong][:3])
        # Unordered parents take the CPU's scalar loops.
        scalar = spec.of_floats(
            x[::-1].copy(),
            y[::-1].copy(),
            which=which,
            parents=offsets[-2::-1].copy(),
            length=len(x),
        )
        assert np.array_equal(got, scalar, equal_nan=True), formula


def test_whole_powers_and_their_logarithms_are_exact(spec, on_device):
    x, y = (a.ravel() for a in np.meshgrid(np.arange(-40.0, 41), np.arange(10.0)))
    which, ones = list(FUNCTIONS).index, np.ones(len(x), "int64")
    got = on_device(spec.of_floats, x, y, which=which("x ** y"), lengths=ones)
    assert got.tolist() == [int(a) ** int(b) for a, b in zip(x, y, strict=True)]
    assert (on_device(spec.of_floats, 10**y, y, which=which("log10(x)"), lengths=ones) == y).all()


def test_integer_operators_follow_numpy(spec, on_device):
    numbers = np.array([0, 1, -1, 2, -2, 7, -7, 31, 32, 33, 1000, 2**31 - 1, -(2**31)], "int32")
    x, y = (a.ravel() for a in np.meshgrid(numbers, numbers))
    for which, formula in enumerate(INTEGER_FORMULAS):
        got = on_device(spec.of_integers, x, y, which=which, lengths=np.ones(len(x), "int64"))
        with np.errstate(all="ignore"):
            assert got.tolist() == eval(formula).tolist(), formula


def test_inputs_keep_their_own_types(spec, on_device):
    random = np.random.default_rng(4)
    lengths = np.array([*random.poisson(3, 500), 40, 3000])
    count = lengths.sum()
    pt = random.exponential(30, count).astype("float32")
    jet_id = random.integers(-(2**31), 2**31, count, "int32")
    # A float64 would lose the lowest bit of most of these.
    trigger = random.integers(0, 2**64, count, "uint64")
    is_good = random.random(count) < 0.8

    def expected(ids, where):
        terms = np.where(where, pt * np.pi + (ids % 3).astype("float32"), 0)
        return jagreduce.sum(terms, lengths=lengths).tolist()

    wanted = expected(jet_id, (jet_id & 4 != 0) & (trigger & 1 != 0) & is_good)
    for ids in (jet_id, jet_id.astype("int64")):
        assert on_device(spec.tight, pt, ids, trigger, is_good, lengths=lengths).tolist() == wanted
    small = jet_id.astype("int8")
    assert on_device(spec.narrow, pt, small, lengths=lengths).tolist() == expected(small, small < 0)
    with pytest.raises(ValueError, match="jetId has an integer that int8 would round"):
        on_device(spec.narrow, pt, jet_id, lengths=lengths)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"inputs": [{"x": "int32"}]}, "the first input has the types under 'values'"),
        ({"inputs": ["x", {"y": "complex64"}]}, "cannot be complex"),
        ({"inputs": ["x", {"y": "float32"}], "values": ["int64"]}, "leave that dtype out"),
        ({"inputs": ["x", {"y": "int32"}], "load": "x + y"}, "mixes float32 and int32"),
    ],
)
def test_mistakes_with_own_types_are_named(keys, message, tmp_path):
    plain = {
        "name": "own",
        "values": ["float32"],
        "result": "value",
        "order": "lanes",
        "identity": 0,
        "load": "x",
        "combine": "a + b",
    }
    with pytest.raises(jagreduce.SpecError, match=message):
        loaded(tmp_path, [plain | keys])
