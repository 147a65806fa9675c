"""Makes a model of PyTorch Geometric faster and repeatable, with the same parameters.

model = jagreduce.pyg.convert(model)
"""

from __future__ import annotations

from typing import TypeVar

import torch

from ._pyg import subclasses
from ._pyg.copying import structural_copy

__all__ = ["convert", "describe"]

_Model = TypeVar("_Model", bound=torch.nn.Module)


def convert(model: _Model) -> _Model:
    """A copy of the model that passes its messages through jagreduce.

    The copy shares the model's parameters and buffers, and has the same state_dict. Its results
    are the model's, within rounding. `describe` says what has become of each layer.

    Example:
        model = convert(torch_geometric.nn.GraphSAGE(16, 64, num_layers=3))
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if hasattr(model, "_orig_mod"):
        raise TypeError("model has been compiled; convert it first, and then call torch.compile")
    converted = structural_copy(model)
    for module in converted.modules():
        subclasses.convert_in_place(module)
    return converted


def describe(model: torch.nn.Module) -> dict[str, str]:
    """What jagreduce does for each layer that passes messages or aggregates, by the layer's name.

    Each text begins with one of three words:

    - "fused": the layer's messages are never written to memory.
    - "aggregated": the layer computes its messages, and jagreduce gathers and reduces them.
    - "unchanged": PyG runs the layer, for the reason that follows.
    """
    texts = {name: subclasses.status_of(module) for name, module in model.named_modules()}
    inner = tuple(f"{name}.aggr_module".lstrip(".") for name, text in texts.items() if text)
    return {
        name: text
        for name, text in texts.items()
        if text and (not name.startswith(inner) or text.startswith("unchanged"))
    }
