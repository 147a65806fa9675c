"""A converted model has the parameters, the results and the gradients of the original."""

import copy
import gc
import io
import weakref
from functools import partial

import jagreduce
import pytest
import torch
from conftest import imported_pyg
from jagreduce._training import torch_kernels

torch_geometric = imported_pyg()
nn, convert, describe = torch_geometric.nn, jagreduce.pyg.convert, jagreduce.pyg.describe
global_mean_pool, softmax = nn.global_mean_pool, torch_geometric.utils.softmax

NODES, EDGES, WIDTH = 40, 300, 8
SCALE = 2.0
Linear = torch.nn.Linear


class Attending(nn.MessagePassing):
    """A user's layer, with every kind of argument."""

    def __init__(self, flow="source_to_target"):
        super().__init__("sum", flow=flow, node_dim=0)
        self.score = Linear(2 * WIDTH, 1)

    def forward(self, x, edge_index):
        kind = torch.arange(len(x), device=x.device) % 2
        return self.propagate(edge_index, x=x, kind=kind)

    def message(self, x_i, x_j, kind_j, index, ptr, size_i):
        scores = self.score(torch.cat([x_i, x_j], 1)) + kind_j[:, None]
        return x_j * softmax(scores, index, ptr, size_i)

    def update(self, inputs, x):
        return inputs + x


class Scaled(Attending):
    def message(self, x_j, index):
        return SCALE * x_j * softmax(x_j, index)


class Halving(Attending):
    def message(self, x_j, index):
        return x_j * softmax(x_j, index).mul_(0.5)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(
            [nn.GCNConv(WIDTH, WIDTH), nn.GATConv(WIDTH, WIDTH), nn.GATConv(WIDTH, WIDTH)]
        )
        self.norm = torch.nn.BatchNorm1d(WIDTH)

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = layer(x, edge_index).tanh()
        batch = torch.arange(len(x), device=x.device) % 3
        return global_mean_pool(self.norm(x), batch, 3)


LAYERS = {
    "SAGE": ("fused", lambda: nn.SAGEConv(WIDTH, 5)),
    "SAGE by max": ("fused", lambda: nn.SAGEConv(WIDTH, 5, aggr="max", project=True)),
    "SAGE backwards": ("fused", lambda: nn.SAGEConv(WIDTH, 5, flow="target_to_source")),
    "GCN": ("fused", lambda: nn.GCNConv(WIDTH, 5, improved=True)),
    "GIN": ("fused", lambda: nn.GINConv(Linear(WIDTH, 5), train_eps=True)),
    "GraphConv": ("fused", lambda: nn.GraphConv(WIDTH, 5, aggr="mean")),
    "GAT": ("fused", lambda: nn.GATConv(WIDTH, 5, heads=3)),
    "GAT of wide heads": ("fused", lambda: nn.GATConv(WIDTH, 16, heads=2, add_self_loops=False)),
    "SAGE by several": ("aggregated", lambda: nn.SAGEConv(WIDTH, 5, ["mean", "std", "min", "mul"])),
    "GATv2": ("aggregated", lambda: nn.GATv2Conv(WIDTH, 5, heads=2)),
    "Transformer": ("aggregated", lambda: nn.TransformerConv(WIDTH, 5, heads=2)),
    "EdgeConv": ("aggregated", lambda: nn.EdgeConv(Linear(2 * WIDTH, 5))),
    "GEN": ("aggregated", lambda: nn.GENConv(WIDTH, WIDTH, learn_t=True)),
    "Cheb": ("aggregated", lambda: nn.ChebConv(WIDTH, 5, K=3)),
    "PNA": (
        "aggregated",
        lambda: nn.PNAConv(
            WIDTH,
            WIDTH,
            ["mean", "max", "std"],
            ["amplification"],
            torch.tensor([0, 5, 3]),
            towers=2,
        ),
    ),
    "user's": ("aggregated", Attending),
    "user's backwards": ("aggregated", lambda: Attending("target_to_source")),
    "user's with a global": ("unchanged in part: Scaled.message uses the global", Scaled),
}


@pytest.fixture
def graph(device):
    """One node has many edges and some have none. There are loops and repeated edges."""
    torch.manual_seed(0)
    edges = (NODES * torch.rand(2, EDGES) ** 3).long().to(device)
    return torch.randn(NODES, WIDTH, dtype=torch.float64, device=device), edges


def on(graph, model):
    return model.to(graph[0].device, graph[0].dtype)


def step(model, *arguments, **keywords):
    """The result, and the gradients of the float arguments and the parameters."""
    floats = [
        own
        for own in arguments
        if torch.is_tensor(own) and own.is_floating_point() and not own.is_sparse
    ]
    leaves = [own.requires_grad_() for own in floats] + list(model.parameters())
    out = model(*arguments, **keywords)
    out = out[0] if isinstance(out, tuple) else out
    return out, torch.autograd.grad(out.sin().sum(), leaves, allow_unused=True)


def agrees(model, *arguments, converted=None, **keywords):
    got = step(convert(model) if converted is None else converted, *arguments, **keywords)
    torch.testing.assert_close(got, step(model, *arguments, **keywords))


@pytest.fixture
def sorts(monkeypatch):
    """Grows by an entry for each sort of an index."""
    calls, original = [], torch_kernels._prepare
    monkeypatch.setattr(torch_kernels, "_prepare", lambda *own: calls.append(1) or original(*own))
    return calls


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_keeps_its_results_and_gradients(name, graph):
    status, make = LAYERS[name]
    model = on(graph, make())
    converted = convert(model)
    assert describe(converted)[""].startswith(status)
    assert isinstance(converted, type(model))
    assert repr(converted) == repr(model)
    assert list(converted.state_dict()) == list(model.state_dict())
    assert all(a is b for a, b in zip(converted.parameters(), model.parameters(), strict=True))
    agrees(model, *graph, converted=converted)
    agrees(model, graph[0], graph[1][:, :0], converted=converted)
    assert set(describe(model).values()) == {"unchanged: it has not been converted"}


def operators_in(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return {event.name for event in profile.events()}


@pytest.mark.parametrize(
    "name", ["SAGE", "GCN", "GIN", "GraphConv", "GAT", "Transformer", "user's"]
)
def test_no_atomic_addition_is_left(name, graph):
    model, atomic = on(graph, LAYERS[name][1]()), {"aten::scatter_add_", "aten::index_add_"}
    assert atomic & operators_in(lambda: step(model, *graph))
    assert not atomic & operators_in(lambda: step(convert(model), *graph))


@pytest.mark.parametrize("layer", [nn.GCNConv, nn.GraphConv])
def test_edge_weights_get_their_gradient(layer, graph):
    agrees(on(graph, layer(WIDTH, 5)), *graph, torch.rand(EDGES).to(graph[0]))
    agrees(on(graph, layer(WIDTH, 5, aggr="max")), *graph, torch.rand(EDGES).to(graph[0]))


def test_attention_with_edge_features_gives_its_weights_in_the_edges_order(graph):
    model, features = (
        on(graph, nn.GATConv(WIDTH, 4, 2, edge_dim=3)),
        torch.rand(EDGES, 3).to(graph[0]),
    )
    agrees(model, *graph, features)
    got, expected = (
        own(*graph, features, return_attention_weights=True) for own in (convert(model), model)
    )
    torch.testing.assert_close(got, expected)


@pytest.mark.parametrize("layer", [nn.SAGEConv, nn.GraphConv, nn.GATConv])
def test_bipartite_graphs(layer, graph):
    x, edges = graph
    edges = torch.stack([edges[0], edges[1] % 7])
    model = on(graph, layer((WIDTH, 3), 5))
    agrees(model, (x, x[:7, :3]), edges)
    agrees(model, (x, None), edges, size=(NODES, 7))


@pytest.mark.parametrize("layer", [nn.SAGEConv, nn.GraphConv, nn.GATConv, nn.GATv2Conv])
def test_the_reversed_flow_takes_the_half_of_a_pair_that_pyg_takes(layer, graph):
    x, edges = graph
    model = on(graph, layer(WIDTH, 5, flow="target_to_source"))
    agrees(model, x, edges)
    agrees(model, (x, x.flip(0)), edges)


def test_the_copy_keeps_following_its_own_modules_and_sharing_its_tensors(graph):
    x, edges = graph
    model = Network().to(x.device)
    model.kept = torch.ones(1, requires_grad=True) * 2
    model.is_training = lambda: model.training
    converted = on(graph, convert(model))
    converted(x, edges)
    assert converted.kept is model.kept
    assert converted.norm.running_mean is model.norm.running_mean
    assert (converted.eval().is_training(), model.is_training()) == (False, True)


@pytest.mark.parametrize("name", ["SAGE", "GCN"])
def test_vmap_over_node_features(name, graph):
    (x, edges), model = graph, on(graph, LAYERS[name][1]())
    batch = torch.stack([x, x + 1])
    got = torch.vmap(convert(model), (0, None))(batch, edges)
    torch.testing.assert_close(got, model(batch, edges))


@pytest.mark.parametrize("name", ["GCN", "GAT"])
def test_both_models_can_be_compiled_in_one_process(name, graph):
    torch.compiler.reset()
    model = on(graph, LAYERS[name][1]())
    both = [torch.compile(own, backend="aot_eager") for own in (model, convert(model))]
    agrees(both[0], *graph, converted=both[1])


def test_other_forms_of_a_graph(graph):
    x, edges = graph
    model = on(graph, nn.SAGEConv(WIDTH, 5))
    agrees(model, torch.stack([x, x + 1]), edges)
    agrees(model, x, torch_geometric.EdgeIndex(edges, sparse_size=(NODES, NODES)).sort_by("col")[0])
    torch.testing.assert_close(convert(model)(x, edges.int()), model(x, edges))
    adjacency = torch_geometric.utils.to_torch_coo_tensor(edges, size=NODES).to(x.dtype)
    agrees(on(graph, nn.GraphConv(WIDTH, 5)), x, adjacency)


def test_whole_models_can_be_saved_and_copied(graph):
    x, edges = graph
    batch = torch.arange(NODES, device=x.device) % 4
    layers = [(nn.SAGEConv(-1, 4), "x, e -> x"), (nn.global_add_pool, "x, b -> x")]
    for model, arguments in (
        (Network(), graph),
        (nn.GraphSAGE(WIDTH, 4, 2), graph),
        (nn.Sequential("x, e, b", layers), (x, edges, batch)),
    ):
        converted = convert(on(graph, model))
        expected = converted(*arguments)
        torch.testing.assert_close(expected, model(*arguments))
        assert "aten::scatter_add_" not in operators_in(partial(converted, *arguments))
        torch.save(converted, file := io.BytesIO())
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        for same in (loaded, copy.deepcopy(converted), convert(converted)):
            assert describe(same) == describe(converted)
            assert torch.equal(same(*arguments), expected)


def test_heterogeneous_models(graph):
    x, edges = graph
    kinds = {("a", "to", "b"): edges, ("b", "back", "a"): edges.flip(0)}
    model = on(graph, nn.HeteroConv({kind: nn.SAGEConv(WIDTH, 4) for kind in kinds}))
    nodes = {"a": x, "b": x + 1}
    torch.testing.assert_close(convert(model)(nodes, kinds), model(nodes, kinds))
    assert set(describe(convert(model)).values()) == {"fused"}


def test_layers_share_their_sorts_until_the_edges_change(graph, sorts):
    x, edges = graph
    model = on(graph, nn.GAT(WIDTH, WIDTH, 3))
    converted = convert(model)
    step(converted, x, edges)
    assert len(sorts) == 2  # One is by target, and one by source.
    step(converted, x, edges)
    assert len(sorts) == 2
    edges.data[0, :50] = 5  # This leaves the tensor's version as it was.
    agrees(model, x, edges, converted=converted)
    assert len(sorts) == 4


def test_the_cpu_finds_the_degrees_of_gcn_without_a_sort(sorts):
    x, edges = torch.randn(30, WIDTH, requires_grad=True), torch.randint(30, (2, 200))
    converted = convert(nn.GCN(WIDTH, WIDTH, 3))
    step(converted, x, edges)
    assert len(sorts) == 2
    edges[:, 7] = torch.tensor([0, 30])
    with pytest.raises(jagreduce.InvalidIndexError, match=r"edge_index or batch, holds 30"):
        converted(x, edges)


def test_no_graph_outlives_its_edges(graph):
    converted, edges = convert(on(graph, nn.SAGEConv(WIDTH, 4))), graph[1].clone()
    with torch.inference_mode():
        converted(graph[0], edges)
    step(converted, graph[0], edges)
    kept = [weakref.ref(own) for own in jagreduce._pyg.graphs._GRAPHS[edges]]
    del edges
    gc.collect()
    assert [own() for own in kept] == [None, None]


def test_hooks_and_explainers_see_the_messages(graph):
    model = on(graph, nn.SAGEConv(WIDTH, 4))
    converted = convert(model)
    handles = [
        own.register_message_forward_hook(lambda _, __, out: 2 * out) for own in (model, converted)
    ]
    agrees(model, *graph, converted=converted)
    assert describe(converted) == {"": "unchanged: it has hooks on its messages"}
    for handle in handles:
        handle.remove()
    masks = torch_geometric.explain.algorithm.utils
    for own in (model, converted):
        masks.set_masks(own, torch.linspace(0, 1, EDGES).to(graph[0]), graph[1])
    torch.testing.assert_close(converted(*graph), model(*graph))
    for own in (model, converted):
        masks.clear_masks(own)
    for own in (converted, convert(model)):
        assert "aten::index_select" not in operators_in(partial(own, *graph))
    model.aggr_module.register_forward_hook(lambda _, __, out: 2 * out)
    agrees(model, *graph)


@pytest.mark.parametrize(("row", "node"), [(0, -1), (0, NODES), (1, -1), (1, NODES)])
def test_a_bad_node_number_is_an_error(row, node, graph):
    graph[1][row, 7] = node
    for layer in (nn.SAGEConv, nn.GATConv):
        with pytest.raises(jagreduce.InvalidIndexError, match=rf"edge_index\[{row}\] holds {node}"):
            convert(on(graph, layer(WIDTH, 4)))(*graph)
    with pytest.raises(jagreduce.InvalidIndexError, match=rf"edge_index or batch, holds {node}"):
        convert(nn.SumAggregation())(graph[0].new_ones(EDGES, 2), graph[1][row], dim_size=NODES)


def test_a_layer_may_change_its_softmax_in_place(graph):
    agrees(on(graph, Halving()), *graph)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["GCN", "GAT"])
def test_layers_that_add_self_loops_compile_for_any_size_and_export(name, graph):
    torch.compiler.reset()
    (x, edges), model = graph, on(graph, LAYERS[name][1]())
    compiled = torch.compile(convert(model), fullgraph=True, dynamic=True)
    # PyG's own code for self-loops needs this setting under older releases of PyTorch.
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for count in (EDGES, 111):
            agrees(model, x, edges[:, :count].contiguous(), converted=compiled)
    exported = torch.export.export(convert(model), graph, strict=False).module()
    torch.testing.assert_close(exported(*graph), model(*graph))


@pytest.mark.parametrize("name", ["SAGE", "GAT of wide heads", "SAGE by max", "Transformer"])
def test_compiled_layers(name, graph):
    torch.compiler.reset()
    model = on(graph, LAYERS[name][1]())
    compiled = torch.compile(convert(model), fullgraph=True, backend="aot_eager")
    agrees(model, *graph, converted=compiled)


@pytest.mark.filterwarnings("ignore")
def test_the_layers_of_a_compiled_model_share_their_sorts(graph, sorts):
    torch.compiler.reset()
    model = on(graph, nn.GAT(WIDTH, WIDTH, 2, add_self_loops=False))
    agrees(model, *graph, converted=torch.compile(convert(model), fullgraph=True))
    assert len(sorts) == 2


def test_second_derivatives_for_training_on_forces(graph):
    def of(model):
        x = graph[0].clone().requires_grad_()
        (forces,) = torch.autograd.grad(model(x, graph[1]).square().sum(), x, create_graph=True)
        return torch.autograd.grad(forces.square().sum(), list(model.parameters()))

    model = on(graph, Network())
    torch.testing.assert_close(of(convert(model)), of(model))


def test_autocast(graph):
    model, x = Network().to(graph[0].device), graph[0].float()
    with torch.autocast(x.device.type, torch.bfloat16):
        got, expected = convert(model)(x, graph[1]), model(x, graph[1])
    torch.testing.assert_close(got, expected, atol=0.1, rtol=0.1)


def test_two_runs_give_the_same_bits(graph):
    model, x = convert(Network().to(graph[0].device)), graph[0].float()
    runs = [step(model, x, graph[1].clone()) for _ in range(2)]
    torch.testing.assert_close(*runs, atol=0, rtol=0)
