"""Adapters for the flat arrays of NumPy, CuPy, PyTorch, JAX and other libraries.

Each adapter describes its library's arrays to the C++ code, and allocates results. Apart from
NumPy, a library is imported only once the caller has passed one of its arrays.
"""
