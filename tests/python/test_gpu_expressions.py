"""Expressions on the GPU give the CPU's bits. Their source is compiled even without a GPU."""

import os
import signal
import sys
import threading
import time

import jagreduce as jr
import numpy as np
import pytest
from conftest import BUILD, ROOT, imported, run
from jagreduce._expressions import computing
from random_expressions import Generator

import awkward as ak

FIRST_SEED = int(os.environ.get("JAGREDUCE_SEED", "0"))
ROUNDS = int(os.environ.get("JAGREDUCE_ROUNDS", "3"))


def to_gpu(array):
    return ak.to_backend(array, "cuda")


def bits_of(result):
    """All buffers of a result, with one spelling for NaN."""
    if isinstance(result, jr.Histogram):
        buffers = [result.values(flow=True), result.variances(flow=True)]
    else:
        buffers = ak.to_buffers(ak.to_backend(result, "cpu"))[2].values()
    return [
        np.where(np.isnan(own), np.nan, own).tobytes() if own.dtype.kind == "f" else own.tobytes()
        for own in buffers
    ]


def compare(build):
    """`build` makes a list of expressions, and passes each of its arrays through a function."""
    expected = jr.compute(build(ak.Array))
    wanted = build(to_gpu)
    for built, got, own in zip(wanted, jr.compute(wanted), expected, strict=True):
        assert bits_of(got) == bits_of(own), built


def particles(seed, lengths, dtype="float32"):
    random, count = np.random.default_rng(seed), sum(lengths)
    floats = {
        name: random.normal(size, size, count)
        for name, size in (("pt", 30), ("eta", 1), ("phi", 1), ("mass", 4))
    }
    fields = {name: own.astype(dtype) for name, own in floats.items()}
    return ak.unflatten(ak.zip(fields | {"id": random.integers(0, 8, count, "int16")}), lengths)


def mixed_lengths(*long_ones):
    lengths = np.random.default_rng(1).geometric(0.3, 300) - 1
    return np.insert(lengths, np.arange(len(long_ones)) * 7, long_ones)


def random_outputs(seed, lists, longest):
    def build(move):
        with np.errstate(all="ignore"):
            generator = Generator(seed, lists, longest, move)
            terms = [generator.output() for _ in range(3)]
        terms = [own for own in terms if longest < 10 or len(own.variables) < 2]
        plots = [
            jr.histogram(own.built, bins=6, range=(-2, 4), weights=own.built if k else None)
            for k, own in enumerate(own for own in terms if len(own.variables) < 2)
        ]
        return [own.built for own in terms] + plots

    return build


def long_lists(move):
    """Lengths on both sides of what a thread, a chunk and a warp take."""
    jet = jr.each(
        move(particles(2, mixed_lengths(32, 33, 1024, 1025, 33 * 1024, 2**17 + 1, 2**20 + 3)))
    )
    hard = jet[jet.pt > 30]
    small = 1 + jet.eta / 2**12
    folds = [jr.sum(hard.pt), jr.var(jet.pt, weights=jet.mass), jr.argmin(hard.eta), jr.prod(small)]
    return [*folds, jr.element(hard, 20).pt, hard.pt - jr.mean(hard.pt)]


def many_tuples(move):
    lengths = mixed_lengths(7, 8, 19, 20, 59, 60, 130, 3)
    jet, muon = (jr.each(move(particles(seed, lengths, "float64"))) for seed in (3, 4))
    both = jr.concatenate([jet[jet.id > 5], muon[muon.id > 6]])
    a, b, c = jr.combinations(jet[jr.all(jet.delta_r(muon) > 0.1, over=muon)], 3)
    four = jr.combinations(both, 4)
    best = jr.min_by((a, b, c), abs((a + b + c).mass - 100))
    return [
        jr.sum(a.pt * b.eta - c.phi),
        jr.local_index(best[1]),
        jr.std(sum(own.pt for own in four)),
        jr.sum(muon.pt * a.eta * c.eta, over=(a, b, c))[jr.count(jet) < 60],
        jr.histogram((a + b).mass, c.pt, bins=[40, [0, 1, 20, 90]], range=[(0, 200), None]),
    ]


def weighted(move):
    lengths = np.random.default_rng(5).geometric(0.4, 9000) - 1
    lengths[5] = 700
    random = np.random.default_rng(6)
    jet = jr.each(move(particles(7, lengths)))
    a, b = jr.combinations(jet, 2)
    weight = jr.per_list(move(ak.Array(10 ** random.uniform(-9, 9, len(lengths)))))
    rows = jr.per_list(move(ak.Array(random.random((len(lengths), 5), "float32"))))
    cases = [
        (weight, weight),
        (jet.pt, [weight, jet.eta[jet.id > 2]]),
        ((a.pt + b.pt)[weight > 1], a.eta),
        (jet.pt[jet.id > 1], rows * jet.phi),
        (jr.max(jet.pt), rows + weight),
    ]
    return [jr.histogram(x, bins=30, range=(0, 90), weights=own) for x, own in cases]


def other_layouts(move):
    jets = particles(8, mixed_lengths(400))
    picked = jets[ak.mask(np.arange(len(jets))[::-1], np.arange(len(jets)) % 5 > 0)]
    cut = jr.each(move(jets[jets.pt > 20]))
    apart = jr.each(
        {"pt": move(picked.pt), "eta": move(ak.to_packed(ak.values_astype(picked.eta, "float16")))}
    )
    masked = jr.each(move(ak.mask(jets, jets.id > 1)))
    return [
        jr.sum(cut.pt),
        apart.pt * apart.eta,
        jr.max_by(masked, masked.pt).id,
        jr.is_none(masked),
    ]


SCENARIOS = [long_lists, many_tuples, weighted, other_layouts]


@pytest.mark.parametrize("build", SCENARIOS)
def test_scenarios_on_cuda(build, gpu):
    compare(build)


@pytest.mark.parametrize("group", range(8))
@pytest.mark.parametrize(("lists", "longest"), [(300, 5), (9, 50)])
def test_random_expressions_on_cuda(group, lists, longest, gpu):
    for seed in range(FIRST_SEED + group * ROUNDS, FIRST_SEED + (group + 1) * ROUNDS):
        compare(random_outputs(seed, lists, longest))


def test_weights_in_several_rounds_on_cuda(gpu):
    def build(move):
        a, b = jr.combinations(jr.each(move(particles(9, mixed_lengths(5000, 3000)))), 2)
        return [jr.histogram(a.pt + b.pt, bins=9, range=(0, 99), weights=a.eta * b.phi)]

    compare(build)


def test_weights_in_many_sections_and_crowded_bins_on_cuda(gpu):
    """Threads add up the short runs of weights, and warps the long ones and the many sections."""

    def build(move):
        random = np.random.default_rng(3)
        x = jr.per_list(move(ak.Array(random.random(600_000) ** 6)))
        weight = jr.per_list(move(ak.Array(10 ** random.uniform(-9, 9, 600_000))))
        return [
            jr.histogram(x, bins=bins, range=(0, 1), weights=own)
            for bins in (20, 5000)
            for own in (weight, [weight, x])
        ]

    compare(build)


def test_values_near_the_edges_of_bins_on_cuda(gpu):
    def build(move):
        plots = []
        for bins, low, high in ((7, -0.3, 1e-3), (5, 2, -2), (100_000, -5, 7), (3, 1e9, 1e9 + 1)):
            edges = np.linspace(low, high, bins + 1)
            near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), edges * 1.01]
            x = np.concatenate([*near, [np.nan, np.inf, -np.inf, 1e300]])
            x = jr.per_list(move(ak.Array(np.resize(x, 400_008))))
            plots += [
                jr.histogram(x, bins=bins, range=(low, high), weights=own) for own in (None, x)
            ]
        return plots

    compare(build)


def test_more_arguments_than_a_kernel_takes_on_cuda(gpu):
    def build(move):
        jet = jr.each(move(particles(10, mixed_lengths())))
        return [np.digitize(jet.pt, np.arange(600.0) / 7)]

    compare(build)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_flat_arrays_on_cuda(library, gpu):
    module = imported(library)

    def there(values):
        return module.asarray(values) if library == "cupy" else module.tensor(values, device="cuda")

    values = there([5.0, 1.0, 7.0, 2.0])
    for index, sums in [
        ({"offsets": there([0, 1, 1, 4])}, [5, 0, 10]),
        ({"lengths": there([1, 0, 3])}, [5, 0, 10]),
        ({"starts": there([2, 0]), "stops": there([4, 3])}, [9, 13]),
        ({"parents": there([2, 0, 2, 0]), "length": 3}, [3, 0, 12]),
    ]:
        x = jr.each(values, **index)
        total, greatest, shifted = jr.compute([jr.sum(x), jr.max(x), x + 1])
        assert (type(total), total.tolist()) == (type(values), sums)
        assert greatest.mask.tolist() == [own == 0 for own in sums]
    assert shifted.tolist() == [6, 2, 8, 3]
    plot = jr.histogram(values, bins=2, range=(0, 8), weights=there([[1.0, 2.0]] * 4))
    assert plot.values().tolist() == [[2, 4], [2, 4]]


def test_mistakes_are_reported_on_cuda(gpu):
    cupy = imported("cupy")
    values, offsets = cupy.ones(10**6 + 1), cupy.array([0, 1, 10**6 + 1])
    with pytest.raises(jr.InvalidIndexError, match="list 1 of 'x' has the start 1 and the stop 9"):
        jr.compute(jr.sum(jr.each(values[:5], offsets=cupy.array([0, 1, 9]))))
    a, b, c = jr.combinations(jr.each(values, offsets=offsets), 3)
    with pytest.raises(ValueError, match=r"about 1\.7e\+17 tuples"):
        jr.compute(jr.sum(a * b * c))
    assert jr.compute(jr.sum(a * b * c)[jr.per_list(cupy.array([True, False]))]).mask.tolist() == [
        False,
        True,
    ]
    with pytest.raises(ValueError, match="host memory, but the call is on the GPU"):
        jr.compute(jr.sum(a) * jr.per_list(np.ones(2)))
    uneven = {name: to_gpu(ak.Array(own)) for name, own in (("a", [[1], [2]]), ("b", [[1, 2], []]))}
    with pytest.raises(ValueError, match="list 0 has 1 elements, and 2"):
        jr.compute(jr.each(uneven).b)


def test_ctrl_c_stops_a_long_computation_on_cuda(gpu):
    cupy = imported("cupy")

    def triples(length, lists):
        x = jr.each(cupy.ones(length * lists), offsets=cupy.arange(lists + 1) * length)
        a, b, c = jr.combinations(x, 3)
        return jr.sum(np.sin(a * b * c))

    expected = jr.compute(triples(200, 1)).tolist()
    # A shell starts its background jobs with this signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, start = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            jr.compute(triples(15_000, 6))  # It has 3 * 10^12 triples.
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - start < 10
    assert jr.compute(triples(200, 1)).tolist() == expected


def test_memory_does_not_grow_with_the_tuples_on_cuda(gpu):
    torch = imported("torch")
    x = jr.each(torch.ones(3000, device="cuda"), offsets=torch.tensor([0, 3000], device="cuda"))
    a, b, c = jr.combinations(x, 3)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert jr.compute(jr.sum(a * b * c > 0)).tolist() == [3000 * 2999 * 2998 // 6]
    assert torch.cuda.max_memory_allocated() - before < 2**25


# ---- these need NVRTC, but no GPU ----


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The CPU then also compiles each computation for a GPU, into this folder."""
    if "CUDA build: none" in run(BUILD / "bin/jagreduce", "doctor").stdout:
        pytest.skip("this jagreduce was built without CUDA")
    monkeypatch.setattr(computing, "VARIANT", "also-compile-for-90")
    monkeypatch.setenv("JAGREDUCE_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("build", [*SCENARIOS, *(random_outputs(seed, 4, 5) for seed in range(4))])
def test_the_source_compiles(build, cache):
    jr.compute(build(ak.Array))
    images = [path.read_bytes()[:4] for path in cache.glob("*/image")]
    assert len(images) >= 2 and set(images) == {b"\x7fELF"}


def test_numbers_and_names_stay_out_of_the_source(cache):
    def compute(name, low, high, bins):
        x = jr.each({name: np.ones(3)}, offsets=[0, 3], name=name)[name]
        jr.compute(jr.histogram(x[(x > low) & (x < high)], bins=bins, range=(low, 9)))
        return sorted(path.read_text() for path in cache.glob("*/source.cu"))

    first = compute('secret"; /*', 1.25, 1.25, 10)
    assert len(first) == 2 and not any("secret" in text or "1.25" in text for text in first)
    assert compute("other", 2.5, 7.0, 5000) == first


def test_only_a_new_kernel_needs_nvrtc(cache):
    program = (
        "import sys, jagreduce as jr\n"
        "jr._expressions.computing.VARIANT = 'also-compile-for-90'\n"
        "print(jr.compute(getattr(jr, sys.argv[1])(jr.each([1, 2], lengths=[2]))))"
    )
    without = {"env": os.environ | {"JAGREDUCE_NVRTC": "/no/such/library.so"}, "check": False}
    assert run(sys.executable, "-c", program, "sum").stdout == "[3]\n"
    assert run(sys.executable, "-c", program, "sum", **without).stdout == "[3]\n"
    assert (
        "pip install nvidia-cuda-nvrtc"
        in run(sys.executable, "-c", program, "max", **without).stderr
    )
    assert (
        "pip install nvidia-cuda-nvrtc" in run(BUILD / "bin/jagreduce", "doctor", **without).stdout
    )


def test_a_cache_that_cannot_be_written_is_done_without(cache, monkeypatch):
    monkeypatch.setenv("JAGREDUCE_CACHE_DIR", "/proc/no/such/folder")
    assert jr.compute(jr.per_list([1, 2]) + 1).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("examples/own-reductions/physics.yaml", "balance"),
        ("tests/python/per-value.yaml", "share_above"),
    ],
)
def test_every_kernel_of_a_loaded_spec_compiles(spec, name, cache):
    table = jr.load(ROOT / spec)._TABLE
    jr._core.compile_for_gpu(table.examples[name], 90)
    assert len(list(cache.glob("*/image"))) >= 4
