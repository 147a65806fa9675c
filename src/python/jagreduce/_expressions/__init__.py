"""Expressions over the elements of lists. Python builds their nodes, and the library runs them.

An `Expression` stands for a number, and wraps one node. The library has no records, so a `Record`
is a table of Expressions, each built on first use. That is why only the fields that an analysis
uses are ever loaded.
"""

from .computing import compute, explain
from .filling import histogram
from .histograms import Histogram
from .numbers import Expression
from .records import Record
from .variables import (
    combinations,
    concatenate,
    each,
    element,
    fill_none,
    is_none,
    local_index,
    per_list,
    with_fields,
)

__all__ = ["Expression", "Histogram", "Record", "combinations", "compute", "concatenate", "each"]
__all__ += ["element", "explain", "fill_none", "histogram", "is_none", "local_index", "per_list"]
__all__ += ["with_fields"]
