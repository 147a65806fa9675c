"""Converts pandas columns to our columns or to Arrow without loss, and results back to pandas.

PyArrow's own conversion would read a NaN within a list as null, drop the masks of NumPy's masked
arrays, round pandas' times to microseconds, and refuse pandas.NA and integers past int64.
"""

from __future__ import annotations

import importlib
import itertools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._constants import Node


def needs_arrow(column: Any) -> bool:
    """Whether a flat column holds what only Arrow can describe."""
    dtype = getattr(column, "dtype", None)
    return hasattr(dtype, "pyarrow_dtype") or (isinstance(dtype, np.dtype) and dtype.kind == "O")


def flat_column(column: Any, name: str, read: Callable[[Any, str], _core.Column]) -> _core.Column:
    """Describes a flat pandas column or frame as a Column.

    In a NumPy dtype, NaN stays a value, although pandas would export it to Arrow as null.
    """
    dtype: Any = getattr(column, "dtype", None)
    if dtype is None and not all(isinstance(own, np.dtype) for own in column.dtypes):
        raise TypeError(f"{name} is a frame whose columns can have nulls; pass them one at a time")
    array = getattr(column, "array", column)
    if hasattr(dtype, "categories"):
        entries, codes = (
            flat_column(array.categories, name, read),
            read(np.ascontiguousarray(array.codes), name),
        )
        return _core.Column(Node.INDEXED, len(array), entries, codes, flags=Node.NEGATIVE_IS_NULL)
    if hasattr(dtype, "tz"):
        return read(array.to_numpy(dtype.base), name)  # This gives the times in UTC.
    if hasattr(dtype, "numpy_dtype") and dtype.na_value is importlib.import_module("pandas").NA:
        values, mask = (
            read(array.to_numpy(dtype.numpy_dtype, na_value=0), name),
            read(array.isna(), name),
        )
        return _core.Column(Node.MASKED, len(array), values, mask, flags=Node.MARKS_NULLS)
    return read(np.asarray(column), name)


def to_arrow(column: Any) -> Any:
    """Converts a pandas column to a PyArrow ChunkedArray, or a frame to a Table."""
    pa = importlib.import_module("pyarrow")
    if column.ndim == 2:
        return pa.table(
            [to_arrow(own) for _, own in column.items()], list(map(str, column.columns))
        )
    if isinstance(column.dtype, np.dtype):
        return pa.chunked_array([_of_array(np.asarray(column))])
    converted = pa.array(getattr(column, "array", column))
    return converted if isinstance(converted, pa.ChunkedArray) else pa.chunked_array([converted])


def _of_array(array: Any) -> Any:
    pa = importlib.import_module("pyarrow")
    if array.dtype == object or array.ndim > 1:
        return _of_objects(list(array))
    values, is_null = np.ma.getdata(array), np.ma.getmaskarray(array)
    return pa.array(
        values, mask=is_null | np.isnat(values) if values.dtype.kind in "mM" else is_null
    )


def _of_objects(items: list[Any]) -> Any:
    """Converts the Python objects at one level of nesting to an Arrow array.

    A NaN becomes null only where it takes the place of a list.
    """
    pa, pd = importlib.import_module("pyarrow"), importlib.import_module("pandas")
    kinds = set(map(type, items))
    nulls = {type(None), type(pd.NA), type(pd.NaT), type(np.ma.masked)}
    lists = (list, tuple, np.ndarray, pd.Series, pd.api.extensions.ExtensionArray)
    if any(issubclass(kind, lists) for kind in kinds - nulls):
        is_null = [
            type(item) in nulls or (isinstance(item, float) and np.isnan(item)) for item in items
        ]
        rows = list(itertools.compress(items, np.logical_not(is_null)))
        if not all(isinstance(row, lists) for row in rows):
            raise TypeError("a pandas column has both lists and single values")
        sizes = np.zeros(len(items) + 1, "int64")
        sizes[1:][np.logical_not(is_null)] = list(map(len, rows))
        return pa.LargeListArray.from_arrays(sizes.cumsum(), _joined(rows), mask=pa.array(is_null))
    if kinds & nulls:
        items = [None if type(item) in nulls else item for item in items]
    if kinds - nulls == {dict}:
        names = list(dict.fromkeys(itertools.chain.from_iterable(filter(None, items))))
        fields = [
            _of_objects([item.get(name) if item else None for item in items]) for name in names
        ]
        return pa.StructArray.from_arrays(
            fields, names, mask=pa.array([item is None for item in items])
        )
    if kinds & {pd.Timestamp, pd.Timedelta}:
        return pa.array(pd.array(items))
    try:
        return pa.array(items, from_pandas=False)
    except OverflowError:
        if not all(issubclass(kind, numbers.Integral) for kind in kinds - nulls):
            raise
        return pa.array(items, pa.uint64())


def _joined(rows: list[Any]) -> Any:
    """Concatenates rows into one Arrow array.

    The dtypes of empty rows are ignored, unless all rows are empty.
    """
    rows = [row for row in rows if len(row)] or rows[:1]
    if (
        all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows)
        and len({row.dtype for row in rows}) == 1
    ):
        is_masked = any(isinstance(row, np.ma.MaskedArray) for row in rows)
        return _of_array((np.ma if is_masked else np).concatenate(rows))
    return _of_objects(list(itertools.chain.from_iterable(rows)))


def _index_of(candidates: list[Any], length: int) -> Any:
    """Returns the index of the first pandas column or frame with this length, or None."""
    pd = importlib.import_module("pandas")
    fitting = (
        c for c in candidates if isinstance(c, pd.Series | pd.DataFrame) and len(c) == length
    )
    return next((own.index for own in fitting), None)


def from_arrow(like: Any, array: Any, rows: list[Any]) -> Any:
    """Converts an Arrow result to a Series or a DataFrame, whichever `like` is.

    The result takes the index of the first of `rows` that has its length.
    """
    pd = importlib.import_module("pandas")
    index = _index_of(rows, len(array))
    if like.ndim == 1:
        return pd.Series(
            pd.arrays.ArrowExtensionArray(array), index, name=getattr(like, "name", None)
        )
    fields = map(pd.arrays.ArrowExtensionArray, array.flatten())
    return pd.DataFrame(dict(enumerate(fields)), index).set_axis(like.columns, axis=1)


def flat_in_pandas(like: Any, values: Any, is_null: Any, rows: list[Any]) -> Any:
    """Converts the NumPy result of a call with an index to pandas, as `from_arrow` does.

    The result has a NumPy dtype if `like` has one and nothing is null, and else a nullable dtype.
    """
    pd = importlib.import_module("pandas")
    index = _index_of(rows, len(values))
    if values.ndim == 2:
        columns = [
            flat_in_pandas(like, values[:, k], None if is_null is None else is_null[:, k], rows)
            for k in range(values.shape[1])
        ]
        frame = pd.DataFrame(dict(enumerate(columns)))
        return frame.set_axis(like.columns, axis=1) if like.ndim == 2 else frame
    dtype = getattr(like, "dtype", values.dtype)
    has_nulls = is_null is not None and is_null.any()
    if values.dtype.kind in "mM":
        values = pd.array(
            np.where(is_null, np.array("NaT", values.dtype), values) if has_nulls else values
        )
        if hasattr(dtype, "tz"):
            values = values.tz_localize("UTC").tz_convert(dtype.tz)
    elif values.dtype.kind == "c" or values.dtype == "float16":  # pandas has only NaN for these
        values = np.where(is_null, np.nan, values).astype(values.dtype) if has_nulls else values
    elif has_nulls or not isinstance(dtype, np.dtype):
        masked = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}.get(
            values.dtype.kind, pd.arrays.IntegerArray
        )
        values = masked(values, np.zeros(len(values), bool) if is_null is None else is_null.copy())
    return pd.Series(
        values,
        index,
        name=like.name if like.ndim == 1 and hasattr(like, "name") else None,
        copy=False,
    )
