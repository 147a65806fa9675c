"""prepare, per_sample_weights, dim, argmax and count, in PyTorch and in JAX."""

import gc
import weakref
from functools import partial

import jagreduce
import numpy as np
import pytest
from conftest import imported
from jagreduce._arrays.jax import enable_x64

NODES, EDGES = 9, 120


class Side:
    """A framework on a device."""

    def __init__(self, name, device):
        self.name, self.framework, self.device = name, imported(name), device
        self.jr = getattr(jagreduce, name)

    def array(self, given):
        if self.name == "torch":
            return self.framework.tensor(given, device=self.device)
        return self.framework.device_put(given, self.framework.devices(self.device)[0])

    def with_gradients(self, function, *floats):
        """The result, and the gradients of the sum of its squares, as NumPy arrays."""
        floats = [self.array(own) for own in floats]
        if self.name == "torch":
            result = function(*[own.requires_grad_() for own in floats])
            gradients = self.framework.autograd.grad(result, floats, 2 * result.detach())
        else:
            result, backward = self.framework.vjp(function, *floats)
            gradients = backward(2 * result)
        return [np.array(own.tolist()) for own in (result, *gradients)]

    def compiled(self, function):
        if self.name == "jax":
            return self.framework.jit(function)
        self.framework.compiler.reset()
        return self.framework.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)


@pytest.fixture(params=["torch", "jax"])
def side(request, device):
    made = Side(request.param, device)
    if request.param == "torch":
        yield made
    else:
        with enable_x64(True):
            yield made


def graph(seed=0, sources=NODES):
    random = np.random.default_rng(seed)
    targets = np.minimum(random.integers(0, 2 * NODES, EDGES), NODES - 2)  # One has over 32 edges.
    return random, targets, random.integers(0, sources, EDGES)


def by_loop(x, weights, targets, sources, is_present):
    spread = weights.reshape(*weights.shape, *[1] * (x.ndim - weights.ndim))
    out, of_x, of_weights = np.zeros((NODES, *x.shape[1:])), np.zeros_like(x), np.zeros_like(spread)
    edges = np.flatnonzero(is_present)
    for e in edges:
        out[targets[e]] += spread[e] * x[sources[e]]
    summed = tuple(k for k in range(x.ndim - 1) if spread.shape[k + 1] == 1)
    for e in edges:
        of_x[sources[e]] += 2 * out[targets[e]] * spread[e]
        of_weights[e] = (2 * out[targets[e]] * x[sources[e]]).sum(summed, keepdims=True)
    return out, of_x, of_weights.reshape(weights.shape)


@pytest.mark.parametrize(
    ("row", "weights_row"),
    [((), ()), ((5,), ()), ((2, 8), (2, 1)), ((3, 7), (3, 1)), ((3, 2), (1, 2)), ((3,), (3,))],
)
@pytest.mark.parametrize("sources", [NODES, 4])
@pytest.mark.parametrize("has_missing", [False, True])
def test_weights_per_sample_and_both_gradients(row, weights_row, sources, has_missing, side):
    random, targets, gather = graph(sources=sources)
    x, weights = random.normal(size=(sources, *row)), random.normal(size=(EDGES, *weights_row))
    where = random.random(EDGES) < 0.8 if has_missing else np.full(EDGES, True)
    if has_missing:
        gather[::7], targets[~where] = -1, 99
    is_present = where & (gather >= 0)
    weights[~is_present] = np.nan
    index = {"parents": side.array(targets), "length": NODES, "gather": side.array(gather)}
    index |= {"where": side.array(where)} if has_missing else {}

    def summed(own, x, weights):
        return side.jr.sum(x, per_sample_weights=weights, **own)

    plain = side.with_gradients(partial(summed, index), x, weights)
    for got, expected in zip(plain, by_loop(x, weights, targets, gather, is_present), strict=True):
        np.testing.assert_allclose(got, expected, 1e-11, 1e-11)
    for prepared in (side.jr.prepare(**index), side.jr.prepare(**index, sources=sources)):
        again = side.with_gradients(partial(summed, {"index": prepared}), x, weights)
        assert [own.tobytes() for own in again] == [own.tobytes() for own in plain]


@pytest.mark.parametrize("kind", ["offsets", "lengths"])
def test_prepared_lists_that_are_in_order_already(kind, side):
    random, targets, gather = graph()
    targets.sort()
    lengths = np.bincount(targets[:-3], minlength=NODES)  # The last edges are in no list.
    entries = side.array(lengths if kind == "lengths" else np.r_[0, lengths.cumsum()])
    index = side.jr.prepare(**{kind: entries}, gather=side.array(gather))
    x, weights = random.normal(size=(NODES, 3)), random.normal(size=EDGES)
    got = side.with_gradients(
        lambda x, w: side.jr.sum(x, index=index, per_sample_weights=w), x, weights
    )
    expected = by_loop(x, weights, targets, gather, np.arange(EDGES) < EDGES - 3)
    for own, right in zip(got, expected, strict=True):
        np.testing.assert_allclose(own, right, 1e-11, 1e-11)


@pytest.mark.parametrize(
    "name", ["sum", "mean", "std", "prod", "min", "max", "logsumexp", "softmax", "cumsum"]
)
@pytest.mark.parametrize("gathers", [False, True])
def test_a_prepared_index_and_dim_change_no_bit(name, gathers, side):
    random, targets, gather = graph()
    x = random.normal(1, 0.2, (NODES if gathers else EDGES, 2, 3)).astype("float32")
    index = {"parents": side.array(targets), "length": NODES}
    index |= {"gather": side.array(gather)} if gathers else {}
    function = partial(
        getattr(side.jr, name), **({} if name in ("softmax", "cumsum") else {"empty": 0})
    )
    expected = side.with_gradients(partial(function, **index), x)
    moved = partial(function, index=side.jr.prepare(**index), dim=-2)
    for got, right in zip(side.with_gradients(moved, x.swapaxes(0, 1)), expected, strict=True):
        np.testing.assert_array_equal(got.swapaxes(0, 1), right)


def test_attention_in_compiled_code(side):
    random, targets, gather = graph()
    x, scores = random.normal(size=(NODES, 2, 8)), random.normal(size=(NODES, 2))
    index = {"parents": side.array(targets), "length": NODES, "gather": side.array(gather)}

    def attend(edges, x, scores):
        of_edges = side.jr.broadcast(scores, index=edges.without_gather) * x[edges_source, :, 0]
        shares = side.jr.softmax(of_edges, index=edges.without_gather)
        return side.jr.sum(x, index=edges, per_sample_weights=shares[..., None])

    edges_source, edges = index["gather"], side.jr.prepare(**index)
    expected = side.with_gradients(partial(attend, edges), x, scores)
    inside = side.compiled(lambda x, scores: attend(side.jr.prepare(**index), x, scores))
    for function in (partial(side.compiled(attend), edges), inside):
        for got, right in zip(side.with_gradients(function, x, scores), expected, strict=True):
            np.testing.assert_allclose(got, right, 1e-12, 1e-12)


def test_positions_and_counts(side):
    x = side.array(np.array([[1.0, 5], [7, 2], [7, np.nan], [0, 9]]))
    index = {"parents": side.array(np.array([2, 0, 0, 2])), "length": 3}
    for own in (index, {"index": side.jr.prepare(**index)}):
        assert side.jr.argmax(x, **own).tolist() == [[0, 1], [-1, -1], [0, 1]]
        assert side.jr.argmax(x, **own, nan="skip", positions="global").tolist() == [
            [1, 1],
            [-1, -1],
            [0, 3],
        ]
        assert side.jr.argmin(x[:, 0], **own, positions="global").tolist() == [1, -1, 3]
        assert side.compiled(partial(side.jr.count, **own))(x[:, 0]).tolist() == [2, 0, 2]
        assert (
            side.jr.count(**own).tolist()
            == side.jr.count(index["parents"], **own).tolist()
            == [2, 0, 2]
        )
    edges = side.jr.prepare(**index, gather=side.array(np.array([7, -1, 0, 0])))
    assert side.jr.count(index=edges).tolist() == [1, 0, 2]


def test_mistakes_are_named(side):
    x, parents = side.array(np.ones((2, 3, 4))), side.array(np.array([0, 0]))
    index = side.jr.prepare(parents=parents, length=1)
    for keywords, message in (
        ({"index": parents}, f"index must come from jagreduce.{side.name}.prepare"),
        ({"index": index, "parents": parents}, "takes no parents="),
        ({"index": index, "dim": 1}, "values has length 3, but the index was prepared for 2"),
        ({"index": index, "dim": 3}, "dim is 3, but the values have 3 dimensions"),
        ({"index": index, "per_sample_weights": x[:, :, 0]}, r"has shape \(2, 3\), but needs"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            side.jr.sum(x, **keywords)
    with pytest.raises(Exception, match=r"parents\[1\] is 5, outside \[0, 2\)"):
        side.jr.prepare(parents=side.array(np.array([0, 5])), length=2).segments.order.tolist()


def test_torch_takes_a_length_that_the_graph_computes(device):
    side = Side("torch", device)

    def pooled(x, batch):
        return side.jr.max(x, parents=batch, length=batch.max() + 1, empty=0)

    compiled = side.compiled(pooled)
    with side.framework._dynamo.config.patch(capture_scalar_outputs=True):
        for batch in ([0, 2, 0], [4, 1, 1]):
            x, parents = np.array([[1.0], [2], [3]]), side.array(batch)
            got = side.with_gradients(partial(compiled, batch=parents), x)
            expected = side.with_gradients(partial(pooled, batch=parents), x)
            assert [own.tolist() for own in got] == [own.tolist() for own in expected]


def test_torch_max_keeps_its_winners_and_not_its_input(device):
    side = Side("torch", device)
    leaf = side.array([[1.0], [3], [2]]).requires_grad_()
    x = leaf * 2
    largest = side.jr.max(x, parents=side.array([1, 0, 1]), length=2)
    storage = weakref.ref(x.untyped_storage())
    del x
    gc.collect()
    assert storage() is None
    largest.sum().backward()
    assert leaf.grad.tolist() == [[0], [2], [2]]


def test_torch_makes_nothing_of_the_size_of_the_messages(device):
    side, torch = Side("torch", device), imported("torch")
    random, sizes = np.random.default_rng(0), []

    class Watch(imported("torch.utils._python_dispatch").TorchDispatchMode):
        def __torch_dispatch__(self, function, _types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    sources, targets = side.array(random.integers(0, 10, (2, 500)))
    edges = side.jr.prepare(parents=targets, length=10, gather=sources)
    x, weights = random.normal(size=(10, 2, 32)), random.normal(size=(500, 2, 1))
    with Watch():
        side.with_gradients(
            lambda x, w: side.jr.sum(x, index=edges, per_sample_weights=w), x, weights
        )
        side.with_gradients(partial(side.jr.max, index=edges), x)
    assert max(sizes) < 500 * 64 / 8
