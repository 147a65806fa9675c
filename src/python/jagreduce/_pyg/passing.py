"""`propagate` and `edge_updater` of a converted layer, by the rules that MessagePassing documents.

An argument named x_j has the row of x at each edge's source, and x_i that at its target.
"""

from __future__ import annotations

import inspect
from typing import Any

import torch
from torch_geometric import nn
from torch_geometric.nn import MessagePassing

from .. import torch as ours
from .functions import can_reduce, reduced
from .graphs import Graph, graph_of, is_edge_list

# The `message` methods that can be fused with the aggregation. Each returns the source's row of x,
# times the edge weights in the argument named here, if there is one.
_WEIGHTS_OF_MESSAGES = {
    MessagePassing.message: "",
    nn.SAGEConv.message: "",
    nn.GINConv.message: "",
    nn.GCNConv.message: "edge_weight",
    nn.GraphConv.message: "edge_weight",
    nn.GATConv.message: "alpha",
}
_REDUCTIONS = {
    nn.aggr.SumAggregation: "sum",
    nn.aggr.MeanAggregation: "mean",
    nn.aggr.MinAggregation: "min",
    nn.aggr.MaxAggregation: "max",
}
# The attributes that hold hooks. They are listed ahead, because PyTorch 2.6 cannot compile a loop
# over a module's __dict__. PyG's register_message_forward_hook fills _message_forward_hooks.
_MODULE_HOOKS = tuple(name for name in vars(torch.nn.Module()) if name.endswith("_hooks"))
_MESSAGE_HOOKS = tuple(
    name.removeprefix("register") + "s"
    for name in vars(nn.MessagePassing)
    if name.endswith("_hook")
)


class Methods:
    """The argument names of a layer class's message, edge_update, aggregate and update."""

    def __init__(self, layer: type[MessagePassing]) -> None:
        def names(method: Any, skipped: int) -> tuple[str, ...]:
            return tuple(inspect.signature(method).parameters)[skipped:]

        self.message, self.edge_update = names(layer.message, 1), names(layer.edge_update, 1)
        self.aggregate, self.update = names(layer.aggregate, 2), names(layer.update, 2)
        is_plain = layer.aggregate is MessagePassing.aggregate and not self.update
        # The name of the edge-weight argument ("" for none), or None if messages cannot be fused.
        self.weights = _WEIGHTS_OF_MESSAGES.get(layer.message) if is_plain else None


def reduction_of(layer: Any) -> str | None:
    """The name of the layer's aggregation, if that can be fused with its messages."""
    aggregation = layer.aggr_module
    if (
        aggregation is None
        or layer.jagreduce_methods.weights is None
        or "message" in layer.__dict__
        or "aggregate" in layer.__dict__
    ):
        return None
    if any(len(getattr(aggregation, name)) > 0 for name in _MODULE_HOOKS):
        return None
    return _REDUCTIONS.get(getattr(aggregation, "jagreduce_original", None))


def obstacle_of(layer: Any) -> str | None:
    """Returns the reason why PyG itself must run this layer's message passing, or None."""
    if layer.explain:
        return "it is being explained"
    if layer.decomposed_layers != 1:
        return "it has decomposed_layers"
    if any(len(getattr(layer, name)) > 0 for name in _MESSAGE_HOOKS):
        return "it has hooks on its messages"
    return None


def _side_of(name: str) -> int | None:
    """0 for an argument at the sources, 1 for one at the targets, and None for any other."""
    is_lifted = name.endswith(("_i", "_j")) and name not in MessagePassing.special_args
    return int(name.endswith("_i")) if is_lifted else None


class _Step:
    """One call of `propagate` or `edge_updater`."""

    def __init__(self, layer: Any, edges: Any, given: dict[str, Any]) -> None:
        self._layer, self._edges, self._given = layer, edges, given
        self.graph: Graph

    def find_graph(self, names: tuple[str, ...], size: Any) -> bool:
        """Sets `self.graph`, and returns whether that succeeded.

        It fails if the numbers of nodes are unknown or disagree, and PyG then handles the call and
        reports any error.
        """
        edges, is_reversed = self._edges, self._layer.flow != "source_to_target"
        if hasattr(edges, "as_tensor"):  # It is an EdgeIndex.
            size, edges = edges.sparse_size(), edges.as_tensor()
        self._size = [None, None] if size is None else list(size)
        is_symmetric = self._size[0] == self._size[1]
        for name in names:
            if (side := _side_of(name)) is None:
                continue
            data: Any = self._given.get(name[:-2])
            if not isinstance(data, (tuple, list)):
                data = (None, data) if side else (data, None)
            elif len(data) != 2:
                return False
            else:
                is_symmetric = is_symmetric and data[0] is data[1]
            if not all(self._note_size(k, data[k]) for k in (0, 1)):
                return False
        sources, targets = self._size
        # Without their number, the sources can be neither checked nor sorted. With the reversed
        # flow, which half of a pair PyG takes depends on how it has generated the layer's code.
        if sources is None or (is_reversed and not is_symmetric):
            return False
        sizes = (sources, sources if targets is None else targets)
        self.graph = graph_of(edges, int(is_reversed), sizes)
        return True

    def _note_size(self, side: int, nodes: Any) -> bool:
        if not isinstance(nodes, torch.Tensor):
            return True
        count = nodes.shape[self._layer.node_dim]
        if self._size[side] is None:
            self._size[side] = count
        # The annotation is for mypy. Calling bool() instead would fail under PyTorch 2.6's
        # torch.compile, where the sizes can be symbolic.
        is_equal: bool = self._size[side] == count
        return is_equal

    def nodes(self, name: str, side: int) -> Any:
        data = self._given[name]
        return data[side] if isinstance(data, (tuple, list)) else data

    def _lifted(self, name: str, side: int) -> Any:
        data, graph, dim = self.nodes(name, side), self.graph, self._layer.node_dim
        if can_reduce(data, dim):
            return ours.broadcast(data, index=(graph.by_source, graph.by_target)[side], dim=dim)
        if isinstance(data, torch.Tensor):
            return data.index_select(dim, (graph.sources, graph.targets)[side])
        return data

    def arguments(self, names: tuple[str, ...]) -> dict[str, Any]:
        graph = self.graph
        special = {
            "edge_index": self._edges,
            "edge_index_i": graph.targets,
            "edge_index_j": graph.sources,
            "index": graph.targets,
            "size": self._size,
            "size_i": graph.sizes[1],
            "size_j": graph.sizes[0],
            "dim_size": graph.sizes[1],
            "adj_t": None,
            "ptr": None,
        }
        arguments = {}
        for name in names:
            side = _side_of(name)
            if name in special:
                arguments[name] = special[name]
            elif side is not None and name[:-2] in self._given:
                arguments[name] = self._lifted(name[:-2], side)
            elif name in self._given:
                arguments[name] = self._given[name]
        return arguments


def _step_of(
    layer: Any, edges: Any, size: Any, names: tuple[str, ...], given: dict[str, Any]
) -> _Step | None:
    if not is_edge_list(edges) or edges.device.type not in ("cpu", "cuda") or obstacle_of(layer):
        return None
    step = _Step(layer, edges, given)
    return step if step.find_graph(names, size) else None


def _fused(layer: Any, step: _Step, weights: Any) -> Any:
    """Aggregates the messages without storing them. Returns None if they cannot be fused."""
    values, reduction, dim = step.nodes("x", 0), reduction_of(layer), layer.node_dim
    if reduction is None or not can_reduce(values, dim):
        return None
    if weights is None:
        return reduced(values, step.graph.edges, dim, reduction)
    if reduction in ("min", "max"):
        return None
    is_attention = layer.jagreduce_methods.weights == "alpha"
    weights = weights.unsqueeze(-1) if is_attention else weights.reshape(-1)
    if weights.shape[0] != step.graph.sources.shape[0]:
        return None
    dtype = torch.promote_types(values.dtype, weights.dtype)
    return reduced(values.to(dtype), step.graph.edges, dim, reduction, weights.to(dtype))


def propagate(self: Any, edge_index: Any, *more: Any, size: Any = None, **given: Any) -> Any:
    methods = self.jagreduce_methods
    names = methods.message + methods.aggregate + methods.update
    step = None if more else _step_of(self, edge_index, size, names, given)
    if step is None:
        # PyG's generated `propagate` supports neither `explain` nor `decomposed_layers`, so PyG
        # uses the general method for those. Do the same.
        is_general = self.explain or self.decomposed_layers != 1
        theirs = (MessagePassing if is_general else self.jagreduce_original).propagate
        return theirs(self, edge_index, *more, **given, **({} if size is None else {"size": size}))
    out = None if methods.weights is None else _fused(self, step, given.get(methods.weights))
    if out is None:
        messages = self.message(**step.arguments(methods.message))
        out = self.aggregate(messages, **step.arguments(methods.aggregate))
    return self.update(out, **step.arguments(methods.update))


def edge_updater(self: Any, edge_index: Any, *more: Any, size: Any = None, **given: Any) -> Any:
    names = self.jagreduce_methods.edge_update
    step = None if more else _step_of(self, edge_index, size, names, given)
    if step is None:
        theirs = self.jagreduce_original.edge_updater
        return theirs(self, edge_index, *more, **given, **({} if size is None else {"size": size}))
    return self.edge_update(**step.arguments(names))
