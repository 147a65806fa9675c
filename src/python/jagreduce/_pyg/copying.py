"""Copies a model's modules, but none of its tensors."""

from __future__ import annotations

import copy
import types
from typing import Any, TypeVar

import torch

_Model = TypeVar("_Model", bound=torch.nn.Module)


class _SharingTensors(torch.overrides.TorchFunctionMode):
    """A mode in which deepcopy shares tensors, such as an activation that a layer has stored."""

    def __torch_function__(
        self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        if function is torch.Tensor.__deepcopy__:
            return arguments[0]
        return function(*arguments, **(keywords or {}))


def _following(function: Any, copies: dict[int, Any]) -> Any:
    """Rebinds a closure so that it refers to the copy of each module that it has captured.

    Anything else is returned unchanged.
    """
    if not isinstance(function, types.FunctionType) or not function.__closure__:
        return function

    def followed(cell: types.CellType) -> types.CellType:
        try:
            held = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            return cell
        is_copied = isinstance(held, torch.nn.Module) and id(held) in copies
        return types.CellType(copies[id(held)]) if is_copied else cell

    cells = tuple(map(followed, function.__closure__))
    made = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
    )
    made.__kwdefaults__ = function.__kwdefaults__
    return (
        made
        if any(a is not b for a, b in zip(cells, function.__closure__, strict=True))
        else function
    )


def structural_copy(model: _Model) -> _Model:
    # `Module.to` replaces buffers inside a module's dictionary. The copy shares those dictionaries
    # too, so that both models see the change.
    tables = [own for module in model.modules() for own in (module._parameters, module._buffers)]
    copies = {id(own): own for own in (*tables, *model.parameters())}
    with _SharingTensors():
        made = copy.deepcopy(model, copies)
    for module in made.modules():
        for name, value in vars(module).items():
            vars(module)[name] = _following(value, copies)
    return made
