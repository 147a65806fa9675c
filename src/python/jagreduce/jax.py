"""Differentiable reductions for JAX, which also work under jit and vmap.

pooled = jagreduce.jax.max(features, parents=batch, length=graphs, empty=0)
"""

from jax import Array as _Array

from ._training.functions import Functions
from ._training.in_jax import Jax
from ._training.preparing import Prepared

__all__ = ["Prepared", "argmax", "argmin", "broadcast", "count", "cumsum", "load", "logsumexp"]
__all__ += ["max", "mean", "min", "prepare", "prod", "softmax", "std", "sum", "var"]

_ALL: Functions[_Array] = Functions(Jax())
sum, prod, mean, var, std = _ALL.sum, _ALL.prod, _ALL.mean, _ALL.var, _ALL.std
min, max, logsumexp, softmax = _ALL.min, _ALL.max, _ALL.logsumexp, _ALL.softmax
cumsum, broadcast, load = _ALL.cumsum, _ALL.broadcast, _ALL.load
argmin, argmax, count, prepare = _ALL.argmin, _ALL.argmax, _ALL.count, _ALL.prepare
