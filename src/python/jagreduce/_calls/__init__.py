"""The public functions, and their adapters for each kind of argument.

A function is a C++ callable that takes NumPy's arrays itself. For anything else, an adapter
describes the arguments as columns, makes the same call, and wraps its results.
"""

from .function import function_in

__all__ = ["function_in"]
