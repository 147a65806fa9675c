"""What jagreduce.torch and jagreduce.jax share. Nothing here imports either framework.

Each framework has one operator, which runs any kernel. The public functions prepare its arguments,
and its derivatives are further calls of it.
"""
