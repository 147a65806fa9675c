"""A graph's edges sorted by source and by target, and the cache in which layers share them."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .. import torch as ours
from .._constants import Check
from .._errors import InvalidIndexError
from .._training.in_torch import Torch

Result = TypeVar("Result")

# The most graphs that are cached for one edge tensor. There can be several, because layers may
# derive other edges from it, as by adding self-loops.
_MOST_FOR_ONE_INPUT = 4


class Graph:
    """A graph's edges, sorted by source and by target.

    Both sorts check the node numbers, so later calls skip that check.
    """

    def __init__(self, pairs: Any, source_row: int, sizes: tuple[int, int]) -> None:
        """`pairs` has the shape [2, edges], and `sizes` the numbers of sources and of targets."""
        self._pairs, self._source_row, self.sizes = pairs, source_row, sizes
        self.sources, self.targets = sources, targets = pairs[source_row], pairs[1 - source_row]
        self.by_source = ours.prepare(parents=sources, length=sizes[0])
        self.by_target = ours.prepare(parents=targets, length=sizes[1])
        backwards = self.by_source.segments
        # This index gathers each edge's source, into the list of its target.
        self.edges = ours.Prepared(
            self.by_target.segments.replaced(
                gather=sources,
                gather_offsets=backwards.offsets,
                gather_order=backwards.order,
                check=Check.NEVER,
            )
        )
        # Autograd cannot save tensors that were made in inference mode.
        self._is_for_inference = not torch.compiler.is_compiling() and sources.is_inference()

    def equals(self, pairs: Any, source_row: int, sizes: tuple[int, int]) -> bool:
        return (
            (source_row, sizes) == (self._source_row, self.sizes)
            and (not self._is_for_inference or torch.is_inference_mode_enabled())
            and pairs.device == self._pairs.device
            and torch.equal(pairs, self._pairs)
        )


@dataclasses.dataclass
class _LayerCall:
    """What is known while one layer runs."""

    known: list[Graph]  # The graphs already made for the edges that the layer was given.
    latest: Graph | None = None
    # What `latest` was made from: (edge tensor, (its version, sizes)).
    latest_edges: tuple[Any, ...] = ()


# The cached graphs of each edge tensor, which live as long as that tensor. They hold copies of the
# edges, so they do not keep it alive, and comparing with the copies reveals any change to it.
_GRAPHS = WeakIdKeyDictionary()
_CALL: contextvars.ContextVar[_LayerCall | None] = contextvars.ContextVar("call", default=None)


def is_edge_list(given: Any) -> bool:
    """Whether it is a dense tensor of shape [2, edges] that holds node numbers."""
    return (
        isinstance(given, torch.Tensor)
        and given.layout == torch.strided
        and given.dtype in (torch.int64, torch.int32)
        and given.ndim == 2
        and given.shape[0] == 2
    )


@contextlib.contextmanager
def layer_call(arguments: tuple[Any, ...]) -> Iterator[None]:
    edges = next((own for own in arguments if is_edge_list(own)), None)
    token = _CALL.set(_LayerCall([] if edges is None else _GRAPHS.setdefault(edges, [])))
    try:
        yield
    finally:
        _CALL.reset(token)


def _current_call() -> _LayerCall | None:
    """Returns the running layer's state, or None outside a layer and under torch.compile.

    torch.compile needs no cache, because it merges equal calls of `prepare` by itself.
    """
    return None if torch.compiler.is_compiling() else _CALL.get()


def graph_of(edges: Any, source_row: int, sizes: tuple[int, int]) -> Graph:
    call = _current_call()
    if call is None or not Torch().is_known(edges) or torch._C._are_functorch_transforms_active():
        return Graph(edges, source_row, sizes)
    made_of = (0 if edges.is_inference() else edges._version, sizes)
    if (
        call.latest is not None
        and call.latest_edges[0] is edges
        and call.latest_edges[1] == made_of
    ):
        return call.latest
    graph = next((own for own in call.known if own.equals(edges, source_row, sizes)), None)
    if graph is None:
        try:
            graph = Graph(edges.clone(memory_format=torch.contiguous_format), source_row, sizes)
        except InvalidIndexError as error:
            is_source = not 0 <= edges[source_row, error.position] < sizes[0]
            row, count = (source_row, sizes[0]) if is_source else (1 - source_row, sizes[1])
            # The position is left out, because the layer may have removed or added self-loops.
            error.args = (f"edge_index[{row}] holds {error.value}, outside [0, {count})",)
            raise
        call.known[:] = [graph, *call.known[: _MOST_FOR_ONE_INPUT - 1]]
    call.latest, call.latest_edges = graph, (edges, made_of)
    return graph


def index_of(parents: Any, length: int) -> ours.Prepared:
    """Returns a prepared index for `parents`.

    If they are the targets or sources of the running layer's graph, its sort is reused.
    """
    call = _current_call()
    if call is not None and (graph := call.latest) is not None:
        if parents is graph.targets and length == graph.sizes[1]:
            return graph.by_target
        if parents is graph.sources and length == graph.sizes[0]:
            return graph.by_source
    return by_parents(ours.prepare, parents, length)


def by_parents(function: Callable[..., Result], parents: Any, length: int, *values: Any) -> Result:
    """Calls a function of jagreduce.torch with `parents` as its index.

    If an entry is out of range, the error speaks of edge_index and batch, because a user of PyG has
    passed nothing named `parents`.
    """
    try:
        return function(*values, parents=parents, length=length)
    except InvalidIndexError as error:
        error.args = (
            f"an index, such as edge_index or batch, holds {error.value}, outside [0, {length})",
        )
        raise
