"""Imports PyTorch Geometric under any release of PyTorch."""

import torch

# PyG 2.8 calls torch.jit.script while it is imported, and PyTorch 2.16 has dropped that function.
if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda function, *_, **__: function

from jagreduce.pyg import convert
from torch_geometric import nn, utils

__all__ = ["convert", "nn", "utils"]
