"""Makes the subclass that a module gets when it is converted."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any

import torch
from torch_geometric.nn import MessagePassing, aggr

from . import passing
from .graphs import layer_call
from .redirect import ReadsVariableError, Redirected, needs_redirecting, redirected

_PASSING = ("propagate", "edge_updater")
# These only call other aggregations, or reduce through `scatter` and `softmax` alone.
_SERVED_AGGREGATIONS = (
    *("Sum", "Mean", "Max", "Min", "Mul", "Var", "Std", "Softmax", "PowerMean", "Multi", "Fused"),
    *("DegreeScaler", "VariancePreserving", "DeepSets", "Attentional"),
)


def _is_pygs_own(method: Any, name: str) -> bool:
    """Returns whether `propagate` or `edge_updater` is PyG's own, and not a user's override.

    PyG generates both for each class, in a module whose name ends with the method's.
    """
    return bool(method is getattr(MessagePassing, name) or method.__module__.endswith("_" + name))


def _is_pygs_propagate(value: Any) -> bool:
    return inspect.ismethod(value) and _is_pygs_own(value.__func__, "propagate")


def _call(self: Any, *arguments: Any, **keywords: Any) -> Any:
    call = self.jagreduce_original.__call__
    if torch.compiler.is_compiling():
        return call(self, *arguments, **keywords)
    with layer_call((*arguments, *keywords.values())):
        return call(self, *arguments, **keywords)


def _set_attribute(self: Any, name: str, value: Any) -> None:
    """Sets an attribute, but ignores an assignment of PyG's `propagate`.

    PyG makes one when `explain` is set. Ours can stay, because it falls back to PyG for a layer
    that is being explained.
    """
    if name != "propagate" or not _is_pygs_propagate(value):
        self.jagreduce_original.__setattr__(self, name, value)


def _empty_instance(original: type) -> Any:
    return object.__new__(subclass_of(original))


def _reduce(self: Any, protocol: int) -> tuple[Any, ...]:
    """Pickles a module by its original class, because the subclass cannot be imported by name."""
    _, _, *state = self.jagreduce_original.__reduce_ex__(self, protocol)
    return _empty_instance, (self.jagreduce_original,), *state


@functools.lru_cache(maxsize=1024)
def subclass_of(original: type) -> type:
    """Returns the subclass that runs on jagreduce, or `original` if nothing would change."""
    members: dict[str, Any] = {}
    refusals = []
    for name in set(dir(original)) - set(dir(torch.nn.Module)) | {"forward"}:
        method = inspect.getattr_static(original, name)
        try:
            if name not in _PASSING and (ours := redirected(method)) is not method:
                members[name] = ours
        except ReadsVariableError as reason:
            refusals.append(str(reason))
    if issubclass(original, MessagePassing):
        own = [name for name in _PASSING if not _is_pygs_own(getattr(original, name), name)]
        refusals += [f"it has its own {name}" for name in own]
        members |= {name: getattr(passing, name) for name in _PASSING if name not in own}
        members |= {"__call__": _call, "__setattr__": _set_attribute}
        members["jagreduce_methods"] = passing.Methods(original)
    if not members and not refusals:
        return original
    members |= {"jagreduce_original": original, "jagreduce_refusals": sorted(refusals)}
    members |= {"__reduce_ex__": _reduce, "__module__": "jagreduce.pyg"}
    return types.new_class(original.__name__, (original,), {}, lambda scope: scope.update(members))


def convert_in_place(module: torch.nn.Module) -> None:
    for name, value in vars(module).items():
        if needs_redirecting(value):
            vars(module)[name] = Redirected(value)
    if _is_pygs_propagate(vars(module).get("propagate")):
        del vars(module)["propagate"]
    if not hasattr(type(module), "jagreduce_original"):
        original: type = type(module)
        module.__class__ = subclass_of(original)


def status_of(module: Any) -> str:
    """What `describe` says of a module. It is empty for one that has nothing to do with graphs."""
    original = getattr(type(module), "jagreduce_original", None)
    is_layer, is_aggregation = (
        isinstance(module, own) for own in (MessagePassing, aggr.Aggregation)
    )
    if original is None:
        return "unchanged: it has not been converted" if is_layer or is_aggregation else ""
    if module.jagreduce_refusals:
        return "unchanged in part: " + ", and ".join(module.jagreduce_refusals)
    if is_aggregation and original.__name__.removesuffix("Aggregation") not in _SERVED_AGGREGATIONS:
        return f"unchanged: jagreduce has no form of {original.__name__}"
    if is_layer and (obstacle := passing.obstacle_of(module)):
        return f"unchanged: {obstacle}"
    return "fused" if is_layer and passing.reduction_of(module) else "aggregated"
