"""A flat column that can have nulls, as a plain array and a mask of the entries that are present.

NumPy's own conversion would turn nulls into NaN, and with them integers into floats.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrow

Split = tuple[Any, Any]  # the array, and the mask or None


def is_from(kind: type, package: str) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in kind.__mro__)


def is_awkward(kind: type) -> bool:
    """ak.to_arrow gives an Arrow array whose class is Awkward's."""
    return is_from(kind, "awkward") and not is_from(kind, "pyarrow")


def _of_pandas(column: Any, name: str) -> Split:
    # A NumPy dtype has no null: its NaN is a value, although pandas exports it to Arrow as null.
    dtype = getattr(column, "dtype", None)
    if dtype is None and not all(isinstance(own, np.dtype) for own in column.dtypes):
        raise TypeError(f"{name} is a frame whose columns can have nulls; pass them one at a time")
    if dtype is None or isinstance(dtype, np.dtype):
        return np.asarray(column), None
    array = getattr(column, "array", column)
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow.flat_column(array.__arrow_array__(), name)
    if hasattr(dtype, "categories"):
        codes = np.asarray(array.codes)
        return _arrow.decoded(codes, codes >= 0, *_of_pandas(array.categories, name))
    if hasattr(dtype, "numpy_dtype") and dtype.na_value is importlib.import_module("pandas").NA:
        return array.to_numpy(dtype.numpy_dtype, na_value=0), ~np.asarray(array.isna())
    return np.asarray(array), None


def _of_awkward(array: Any, name: str) -> Split:
    from ._awkward_layout import flat_column  # noqa: PLC0415 - it imports awkward

    return flat_column(array, name)


@functools.lru_cache(maxsize=256)
def _splitter(kind: type) -> Callable[[Any, str], Split] | None:
    if is_awkward(kind):
        return _of_awkward
    if is_from(kind, "pandas"):
        return _of_pandas
    is_on_gpu = hasattr(kind, "__cuda_array_interface__")
    return _arrow.flat_column if _arrow.is_arrow(kind) and not is_on_gpu else None


def is_column(given: Any) -> bool:
    """Whether it is of a library whose columns can have nulls."""
    kind: type = type(given)
    return kind is not np.ndarray and _splitter(kind) is not None


def split_nulls(column: Any, name: str) -> Split:
    """The mask is None if nothing is missing."""
    kind: type = type(column)
    if kind is np.ndarray or (splitter := _splitter(kind)) is None:
        return column, None
    array, present = splitter(column, name)
    return array, None if present is None or present.all() else present


def without_nulls(column: Any, name: str) -> Any:
    array, present = split_nulls(column, name)
    if present is not None:
        raise ValueError(f"{name}[{int(present.argmin())}] is null; fill or drop the nulls")
    return array
