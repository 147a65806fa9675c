"""Differentiable reductions for PyTorch, which also work under torch.compile and in CUDA graphs.

pooled = jagreduce.torch.max(features, parents=batch, length=graphs, empty=0)
"""

from torch import Tensor as _Tensor

from ._training.functions import Functions
from ._training.in_torch import Torch
from ._training.preparing import Prepared

__all__ = ["Prepared", "argmax", "argmin", "broadcast", "count", "cumsum", "load", "logsumexp"]
__all__ += ["max", "mean", "min", "prepare", "prod", "softmax", "std", "sum", "var"]

_ALL: Functions[_Tensor] = Functions(Torch())
sum, prod, mean, var, std = _ALL.sum, _ALL.prod, _ALL.mean, _ALL.var, _ALL.std
min, max, logsumexp, softmax = _ALL.min, _ALL.max, _ALL.logsumexp, _ALL.softmax
cumsum, broadcast, load = _ALL.cumsum, _ALL.broadcast, _ALL.load
argmin, argmax, count, prepare = _ALL.argmin, _ALL.argmax, _ALL.count, _ALL.prepare
