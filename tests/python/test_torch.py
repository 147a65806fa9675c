"""jagreduce.torch."""

import re
import sys
from functools import partial

import jagreduce
import numpy as np
import pytest
from conftest import ROOT, imported, run
from training import (
    GRADIENTS,
    HAVE_EVERY_ORDER,
    LENGTHS,
    LINEAR,
    NAMES,
    WEIGHTED,
    case_of,
    cases_of,
)


@pytest.fixture(scope="module")
def torch():
    return imported("torch")


@pytest.fixture
def prepared(torch, device):
    """A case as a function of its float tensors, and those."""

    def prepare(case, dtype=None):
        index = {name: torch.tensor(array, device=device) for name, array in case.index.items()}
        floats = [
            torch.tensor(array, dtype=dtype, device=device, requires_grad=True)
            for array in case.floats
        ]
        return partial(case.call, jagreduce.torch, index), floats

    return prepare


def with_gradients(torch, function, floats):
    """The result, and the gradients of a fixed weighted sum of it."""
    result = function(*floats)
    weights = (torch.arange(result.numel()) % 7 - 2.5).reshape(result.shape).to(result)
    return [result.detach(), *torch.autograd.grad(result, floats, weights)]


@pytest.mark.parametrize("name", NAMES)
def test_results_and_derivatives(name, torch, prepared):
    for case in cases_of(name):
        function, floats = prepared(case)
        assert function(*floats).detach().cpu().numpy().tobytes() == case.expected().tobytes(), case
        assert torch.autograd.gradcheck(function, floats, check_forward_ad=True), case
        if name in HAVE_EVERY_ORDER:
            assert torch.autograd.gradgradcheck(function, floats, fast_mode=True), case


@pytest.mark.parametrize("name", ["prod", "var", "std"])
def test_other_second_derivatives_are_refused(name, torch, prepared):
    function, (values,) = prepared(case_of(name, "offsets"))
    (gradient,) = torch.autograd.grad(function(values).sum(), values, create_graph=True)
    with pytest.raises(NotImplementedError, match=f"{name} has no second derivative"):
        gradient.sum().backward()


@pytest.mark.parametrize(("name", "values", "keywords", "expected"), GRADIENTS)
def test_gradients_at_ties_zeros_and_missing_values(
    name, values, keywords, expected, torch, device
):
    values = torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
    getattr(jagreduce.torch, name)(values, **keywords).sum().backward()
    assert values.grad.tolist() == expected


@pytest.mark.parametrize("name", NAMES)
def test_narrow_floats_keep_their_dtype_and_their_bits(name, torch, prepared):
    weights = "rows" if name in WEIGHTED else None
    case = case_of(name, "unordered gather", (3,), weights, scale=2 if name == "prod" else 300)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        function, floats = prepared(case, dtype)
        got = with_gradients(torch, function, floats)
        wide = with_gradients(
            torch, function, [own.detach().double().requires_grad_() for own in floats]
        )
        on_host = partial(case.call, jagreduce.torch, case.index)
        same = with_gradients(
            torch, on_host, [own.detach().cpu().requires_grad_() for own in floats]
        )
        for ours, exact, again in zip(got, wide, same, strict=True):
            assert ours.dtype == dtype
            assert (ours - exact).abs().max() <= 8 * torch.finfo(dtype).eps * exact.abs().max()
            assert torch.equal(ours.cpu(), again)


@pytest.mark.parametrize("name", NAMES)
def test_opcheck(name, torch, prepared):
    function, floats = prepared(
        case_of(name, "offsets", (3,), "rows" if name in WEIGHTED else None)
    )
    operator, calls = jagreduce.torch and torch.ops.jagreduce.run.default, []

    class Recording(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, called, _types, given=(), keywords=None):
            if called is operator.overloadpacket:
                calls.append(given)
            return called(*given, **(keywords or {}))

    with Recording():
        function(*floats)
    ((_, *others),) = calls
    assert set(torch.library.opcheck(operator, (floats, *others)).values()) == {"SUCCESS"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", ["make_fx", "jit"])
def test_a_tracer_sees_the_operator(tracer, torch, device):
    def pooled(values, offsets):
        return jagreduce.torch.max(values, offsets=offsets, check=False)

    offsets = torch.tensor([0, 2, 3], device=device)
    example = (torch.zeros(3, device=device), offsets)
    if tracer == "jit":
        if not hasattr(torch.jit, "trace"):
            pytest.skip("this PyTorch has no torch.jit.trace")
        traced = torch.jit.trace(pooled, example)
    else:
        traced = imported("torch.fx.experimental.proxy_tensor").make_fx(pooled)(*example)
    assert traced(torch.tensor([1.0, 5.0, 2.0], device=device), offsets).tolist() == [5, 2]


def test_views_and_parameters_give_what_their_copies_give(torch, device):
    stored = torch.nn.Parameter(torch.rand(12, 6, device=device))
    index = torch.tensor([0, 9, 2, 9, 2, 9, 6], device=device)[::2]
    negated = torch.complex(stored, stored).conj().imag
    for view in (
        stored[:6],
        stored[::2, :3],
        stored.T,
        stored[:6, 1],
        stored[0].expand(6, 6),
        negated[:6],
    ):
        for name in ("sum", "max", "softmax"):
            function = getattr(jagreduce.torch, name)
            copy = torch.tensor(view.tolist(), device=device, requires_grad=True)
            got = with_gradients(torch, partial(function, offsets=index), [view])
            expected = with_gradients(torch, partial(function, offsets=index.clone()), [copy])
            assert all(map(torch.equal, got, expected)), (name, view.stride())
    assert jagreduce.torch.sum(stored, lengths=[12]).requires_grad
    with pytest.raises(ValueError, match="no columns"):
        jagreduce.torch.sum(stored[:, :0], lengths=[12])
    with pytest.raises(TypeError, match="must be dense"):
        jagreduce.torch.sum(stored.detach().to_sparse(), lengths=[12])


def everything(values, weights, **index):
    ours = jagreduce.torch
    count = index["length"] if "length" in index else len(index["lengths"])
    shares = ours.softmax(weights, **index)
    results = [
        getattr(ours, name)(values, empty=0, **index)
        for name in ("prod", "min", "max", "logsumexp")
    ]
    results += [getattr(ours, name)(values, weights=shares, empty=0, **index) for name in WEIGHTED]
    centred = values - ours.broadcast(results[-3][:count], output_size=len(values), **index)
    return sum(results) + ours.sum(ours.cumsum(centred, **index), **index)


@pytest.mark.parametrize(("kind", "backend"), [("lengths", "aot_eager"), ("parents", "inductor")])
def test_one_compiled_graph_serves_all_sizes(kind, backend, torch, device):
    torch.compiler.reset()
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend=backend)
    generator = torch.Generator().manual_seed(1)
    for k, lists in enumerate((9, 14, 30)):
        lengths = torch.randint(0, 6, (lists,), generator=generator)
        parents = torch.repeat_interleave(lengths)
        parents = parents[torch.randperm(len(parents), generator=generator)].to(device)
        index = (
            {"lengths": lengths.to(device)}
            if kind == "lengths"
            else {"parents": parents, "length": lists}
        )
        floats = [
            torch.rand(len(parents), *row, generator=generator, dtype=torch.float64)
            for row in ((4,), ())
        ]
        floats = [own.to(device).requires_grad_() for own in floats]
        with torch.compiler.set_stance("fail_on_recompile" if k else "default"):
            got = with_gradients(torch, partial(compiled, **index), floats)
        torch.testing.assert_close(got, with_gradients(torch, partial(everything, **index), floats))


def test_autocast_and_deterministic_mode(torch, device):
    layer = torch.nn.Linear(4, 4, device=device)
    rows, parents = torch.rand(500, 4, device=device), torch.randint(0, 9, (500,), device=device)
    gradients = []
    torch.use_deterministic_algorithms(True, warn_only=device == "cuda")  # cuBLAS needs a setting
    try:
        for _ in range(2):
            with torch.autocast(device, torch.bfloat16):
                pooled = everything(layer(rows), rows[:, 0], parents=parents, length=9)
            assert pooled.dtype == torch.bfloat16
            gradients += torch.autograd.grad(pooled.sum(), layer.weight)
    finally:
        torch.use_deterministic_algorithms(False)
    assert gradients[0].isfinite().all()
    assert torch.equal(*gradients)


def test_a_step_is_replayed_in_a_cuda_graph(torch, gpu):
    floats = [torch.rand(300, *row, device="cuda", requires_grad=True) for row in ((8,), ())]
    parents = torch.randint(0, 20, (300,), device="cuda")

    def step():
        return torch.autograd.grad(everything(*floats, parents=parents, length=20).sum(), floats)

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    parents.copy_(torch.randint(0, 20, (300,)))
    graph.replay()
    assert all(map(torch.equal, captured, step()))


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"offsets": [0, 2, 9]}, "offsets[2] is 9"),
        ({"lengths": [-1, 2]}, "lengths[0] is -1"),
        ({"parents": [1, 7, 0], "length": 2}, "parents[1] is 7"),
        ({"lengths": [2], "gather": [0, 3]}, "gather[1] is 3"),
    ],
)
def test_a_bad_index_always_comes_to_light(index, message, torch, device):
    values = torch.ones(3, device=device)
    index = {
        name: own if name == "length" else torch.tensor(own, device=device)
        for name, own in index.items()
    }
    torch.compiler.reset()
    checked = torch.compile(
        partial(jagreduce.torch.max, check=True), fullgraph=True, backend="aot_eager"
    )
    for function in (jagreduce.torch.max, checked):
        with pytest.raises(jagreduce.InvalidIndexError, match=re.escape(message)):
            function(values, **index)
    compiled = torch.compile(jagreduce.torch.max, fullgraph=True, backend="aot_eager")
    with pytest.raises(jagreduce.InvalidIndexError, match=re.escape(message)):
        results = compiled(values, **index).tolist()
        assert device == "cuda"
        assert all(np.isnan(own) or own == -np.inf for own in results)
        compiled(values, offsets=torch.tensor([0, 3], device=device))
    assert jagreduce.torch.max(values, lengths=[3]).tolist() == [1]


def test_a_bad_index_in_a_cuda_graph_comes_to_light(torch, gpu):
    values = torch.ones(3, device="cuda", requires_grad=True)
    offsets = torch.tensor([0, 2, 3], device="cuda")

    def step():
        result = jagreduce.torch.sum(values, offsets=offsets)
        return torch.cat([result.detach(), *torch.autograd.grad(result.sum(), values)])

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = step()
    offsets[2] = 9
    graph.replay()
    assert captured.isnan().all()
    offsets[2] = 3
    graph.replay()
    assert captured.tolist() == [2, 1, 1, 1, 1]
    with pytest.raises(jagreduce.InvalidIndexError, match=r"offsets\[2\] is 9.*an earlier call"):
        step()
    assert step().tolist() == [2, 1, 1, 1, 1]


@pytest.mark.parametrize("check", [None, True])
def test_a_bad_index_under_reduce_overhead_comes_to_light(check, torch, gpu):
    torch.compiler.reset()
    pool = partial(jagreduce.torch.sum, length=2, check=check)
    compiled = torch.compile(
        lambda x, p: pool(x * 2, parents=p) + 1, mode="reduce-overhead", fullgraph=True
    )
    values, good, bad = (
        torch.tensor(a, device="cuda") for a in ([1.0, 2, 3], [1, 0, 1], [1, -4, 1])
    )
    for _ in range(4):
        assert compiled(values, good).tolist() == [5, 9]
    with pytest.raises(jagreduce.InvalidIndexError, match=r"parents\[1\] is -4"):
        compiled(values, bad).tolist()
        assert not check
        compiled(values, good)


def test_a_bad_index_in_the_last_step_is_reported_at_exit(gpu):
    program = """
import torch, jagreduce.torch
pool = torch.compile(jagreduce.torch.sum, backend="aot_eager")
print(pool(torch.ones(3).cuda(), offsets=torch.tensor([0, 4]).cuda()).tolist())"""
    done = run(sys.executable, "-c", program, check=False)
    assert (done.stdout, "offsets[1] is 4" in done.stderr) == ("[nan]\n", True)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_function_keeps_only_its_index(name, torch):
    saved, values = [], torch.ones(3, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda own: saved.append(own) or own, lambda own: own
    ):
        doubled = values * 2
        result = getattr(jagreduce.torch, name)(doubled, offsets=torch.tensor([0, 1, 2, 3]))
    assert [own.shape for own in saved if own.is_floating_point() and own.ndim] == []
    doubled.zero_()
    result.relu_().sum().backward()
    assert values.grad.tolist() == [2, 2, 2]


def test_a_gradient_that_autograd_knows_to_be_zero(torch):
    """abs has such a second derivative, which is a tensor without memory."""
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    (force,) = torch.autograd.grad(
        jagreduce.torch.sum(x * x, lengths=[2]).abs(), x, create_graph=True
    )
    assert torch.autograd.grad((force**2).sum(), x)[0].tolist() == [8, 16]


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_float32_weights_of_bfloat16_values_get_an_accurate_gradient(name, torch, device):
    def gradient(dtype):
        weights = torch.tensor([1.0, 1, 2, 3], device=device, requires_grad=True)
        values = torch.tensor([100.0, 101, 103, 105], dtype=dtype, device=device)
        return torch.autograd.grad(
            getattr(jagreduce.torch, name)(values, weights=weights, lengths=[4]), weights
        )

    torch.testing.assert_close(
        gradient(torch.bfloat16), gradient(torch.float64), rtol=1e-4, atol=1e-6
    )


def test_nan_decides_an_extreme_and_numbers_stay_exact(torch):
    ours, values = jagreduce.torch, torch.tensor([1.0, np.nan], dtype=torch.float64)
    assert ours.max(values, lengths=[2]).isnan() and ours.min(values, lengths=[2]).isnan()
    assert ours.sum(values[:1], weights=[0.1], lengths=[1]).tolist() == [0.1]
    assert ours.sum(values[:1], parents=[1], length=torch.tensor(2)).tolist() == [0, 1]
    if_odd = partial(ours.load(ROOT / "tests/python/nulls.yaml").if_odd, values[:1], lengths=[1])
    assert [if_odd(number=n).item() for n in (2**53, 2**53 + 1, -(2**53) - 1)] == [0, 1, 1]


def test_a_scan_by_sparse_unordered_parents_needs_nothing_for_each_list(torch, device):
    values = torch.ones(3, device=device, requires_grad=True)
    result = jagreduce.torch.cumsum(values, parents=[10**15, 4, 10**15], length=10**15 + 1)
    assert (result.tolist(), torch.autograd.grad(result.sum(), values)[0].tolist()) == (
        [1, 1, 2],
        [2, 1, 1],
    )


@pytest.mark.filterwarnings("ignore")
def test_a_plain_function_refuses_to_be_traced_or_to_drop_a_tangent(torch):
    def plain(values):
        return jagreduce.sum(values, offsets=torch.tensor([0, 3]))

    tracers = [imported("torch.fx.experimental.proxy_tensor").make_fx(plain)]
    tracers += [partial(torch.jit.trace, plain)] if hasattr(torch.jit, "trace") else []
    for tracer in tracers:
        with pytest.raises(TypeError, match="cannot trace this function"):
            tracer(torch.ones(3))
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(TypeError, match="would drop a tangent"):
        plain(forward.make_dual(torch.ones(3), torch.ones(3)))
    with torch.device("cpu"):
        assert plain(torch.ones(3)).tolist() == [3]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "give one index"),
        ({"offsets": [0, 3], "axis": 0}, "unexpected keyword argument 'axis'"),
        ({"offsets": [0.0, 3.0]}, "offsets must be int32 or int64"),
        ({"parents": [0, 0], "length": 1}, "parents has length 2, but needs 3"),
        ({"lengths": [3], "weights": [1.0, 2.0]}, "weights has shape"),
        ({"lengths": [3], "weights": [1, 2, 3]}, "weights must be float16"),
    ],
)
def test_wrong_calls(keywords, message, torch):
    with pytest.raises((TypeError, ValueError), match=message):
        jagreduce.torch.sum(torch.ones(3), **keywords)


def test_a_users_spec(torch, device):
    mine = jagreduce.torch.load(ROOT / "tests/python/differentiable.yaml")
    random = np.random.default_rng(1)
    x, y = (torch.tensor(random.random((11, 2)), device=device, requires_grad=True) for _ in "xy")
    shift = torch.tensor(random.random((6, 2)), device=device)
    distance = partial(mine.distance, lengths=torch.tensor(LENGTHS, device=device), cut=0.2)
    assert torch.autograd.gradcheck(partial(distance, shift=shift), (x, y), check_forward_ad=True)
    compiled = torch.compile(distance, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, y, shift=shift), distance(x, y, shift=shift))
    with pytest.raises(NotImplementedError, match="states no derivative by shift"):
        distance(x, y, shift=shift.requires_grad_()).sum().backward()
    with pytest.raises(NotImplementedError, match="the spec of total states no derivative"):
        mine.total(x, lengths=LENGTHS).sum().backward()


def test_the_example_trains_as_plain_pytorch_does(torch, data, device):
    pytest.importorskip("uproot")
    command = (sys.executable, ROOT / "examples/set_network.py", next(data.glob("*.root")))
    outputs = [run(*command, "--device", device, "--steps", "30").stdout for _ in range(2)]
    first, second = (re.search(r"digest of the weights: (\w+)", text)[1] for text in outputs)
    assert first == second
