"""The implementation of jagreduce.torch and jagreduce.jax.

Only in_torch.py, torch_kernels.py and in_jax.py import a framework. The other modules are shared.

Each framework has one operator, which runs any kernel. The public functions prepare its arguments,
and its derivatives are further calls of it.
"""
