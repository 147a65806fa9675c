"""Flat arrays of NumPy, CuPy, PyTorch, JAX and others: lending one to a call, and making one.

None of those libraries but NumPy is imported unless the caller has passed one of its arrays.
"""
