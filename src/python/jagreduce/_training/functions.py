"""The public functions of jagreduce.torch and jagreduce.jax."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np

from .._constants import OFFSETS, Check
from .._specs.load import load
from .calls import (
    BROADCAST,
    TABLES,
    Framework,
    Operation,
    Segments,
    Signature,
    signature,
    signature_of,
)
from .docstrings import documented
from .indexes import prepared, run_sorted, ungathered
from .preparing import Index, Prepared, along_first, call, count_of, floats, segments_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_WEIGHTED = ("sum", "mean", "var", "std")
_NAMES: tuple[str, ...] = (*_WEIGHTED, "prod", "min", "max", "logsumexp", "softmax", "cumsum")
_NAMES += ("argmin", "argmax", "count")
_SIGNATURES = {n: signature(Operation(n)) for n in (*_NAMES, *("weighted_" + n for n in _WEIGHTED))}

Array = TypeVar("Array")
Nan = Literal["skip", "propagate"]
Positions = Literal["local", "global"]


def _exact(number: Any) -> int | float:
    is_int64 = isinstance(number, (int, np.integer)) and -(1 << 63) <= number < 1 << 64
    return int(number) if is_int64 else float(number)


def _operation(
    name: str, table: str, numbers: dict[str, Any], empty: Any, nan: str = "skip"
) -> Operation:
    if nan not in ("skip", "propagate"):
        raise ValueError(f"nan must be 'skip' or 'propagate', not {nan!r}")
    if not numbers and empty is None:
        return Operation(name, table, "", nan == "propagate")
    for key, number in {**numbers, "empty": 0 if empty is None else empty}.items():
        if hasattr(number, "device") and not hasattr(number, "__array_struct__"):
            raise TypeError(f"{key} must be a Python number, not an array")
    text = " ".join([f"{key}={_exact(number)}" for key, number in numbers.items()])
    fill = None if empty is None else float(empty)
    return Operation(name, table, text, nan == "propagate", fill)


class Functions(Generic[Array]):
    """Each takes values of shape [n, ...] and an index, and gives a result of the values' dtype."""

    def __init__(self, framework: Framework) -> None:
        self._fw = framework

    def _call(
        self,
        name: str,
        values: Any,
        index: Index,
        weights: Any = None,
        empty: Any = None,
        nan: str = "skip",
        **numbers: Any,
    ) -> Array:
        given = [values] if weights is None else [values, weights]
        name = name if weights is None else "weighted_" + name
        operation = _operation(name, "", numbers, empty, nan)
        result: Array = call(self._fw, operation, _SIGNATURES[name], given, index)
        return result

    def _like(self, index: Index) -> Any:
        """An array on the device of the index, for a call that has no values."""
        given: Any = index.get("index")
        arrays = [index.get(name) for name in ("parents", "gather", "where", "offsets", "lengths")]
        for array in [given.segments.entries] if isinstance(given, Prepared) else arrays:
            if isinstance(array, self._fw.array_type):
                return array
        return self._fw.xp.zeros(0)

    def prepare(self, *, sources: int | None = None, **index: Unpack[Index]) -> Prepared:
        """Checks and sorts an index once, for the `index=` of many calls and their backward passes.

        Args:
            sources: With a gather, the number of rows that it reads from. By default that is the
                number of lists, as in a graph. With values of another length the results are the
                same, but each backward pass has to sort the gather.
            offsets, lengths, parents, length, ascending, where, gather, check: As for sum.

        Example:
            sum(asarray([3.0, 1.0, 2.0]), index=prepare(parents=asarray([2, 0, 2]), length=3))
        """
        if "index" in index or "dim" in index:
            raise TypeError("prepare takes the arrays of an index, and neither index= nor dim=")
        fw = self._fw
        lists = segments_of(fw, self._like(index), None, index)
        count = lists.lists if sources is None else count_of(fw, sources, "sources")
        lists = prepared(fw, lists, count if fw.may_differentiate() else None)
        # After this, only the gather can still be unchecked, and later calls check it without
        # waiting.
        has_checked = lists.order is not None and lists.gather is None
        check = Check.NEVER if has_checked or lists.check == Check.NEVER else Check.LATER
        return Prepared(lists.replaced(check=check))

    @documented
    def sum(
        self,
        values: Any,
        *,
        weights: Any = None,
        per_sample_weights: Any = None,
        empty: float = 0,
        **index: Unpack[Index],
    ) -> Array:
        """The sum of each list's values, or of their products with either kind of weights."""
        fill = None if empty == 0 else empty
        if per_sample_weights is None:
            return self._call("sum", values, index, weights, fill)
        if weights is not None:
            raise TypeError("give weights= or per_sample_weights=, and not both")
        operation = _operation("weighted_sum", "", {}, fill).replaced(is_per_sample=True)
        given = [values, per_sample_weights]
        result: Array = call(self._fw, operation, _SIGNATURES["weighted_sum"], given, index)
        return result

    @documented
    def prod(self, values: Any, *, empty: float | None = None, **index: Unpack[Index]) -> Array:
        """The product of each list. An empty one gives `empty`, or 1."""
        return self._call("prod", values, index, None, empty)

    @documented
    def mean(
        self,
        values: Any,
        *,
        weights: Any = None,
        empty: float | None = None,
        **index: Unpack[Index],
    ) -> Array:
        """The mean of each list. An empty one gives `empty`, or NaN."""
        return self._call("mean", values, index, weights, empty)

    @documented
    def var(
        self,
        values: Any,
        *,
        weights: Any = None,
        ddof: float = 0,
        empty: float | None = None,
        **index: Unpack[Index],
    ) -> Array:
        """Each list's variance, over its count less `ddof`. An empty one gives `empty`, or NaN."""
        return self._call("var", values, index, weights, empty, ddof=ddof)

    @documented
    def std(
        self,
        values: Any,
        *,
        weights: Any = None,
        ddof: float = 0,
        empty: float | None = None,
        **index: Unpack[Index],
    ) -> Array:
        """The root of each list's variance. Where that is zero, so is the gradient."""
        return self._call("std", values, index, weights, empty, ddof=ddof)

    @documented
    def min(
        self,
        values: Any,
        *,
        nan: Nan = "propagate",
        empty: float | None = None,
        **index: Unpack[Index],
    ) -> Array:
        """The smallest value of each list, whose first occurrence gets the whole gradient."""
        return self._call("min", values, index, None, empty, nan)

    @documented
    def max(
        self,
        values: Any,
        *,
        nan: Nan = "propagate",
        empty: float | None = None,
        **index: Unpack[Index],
    ) -> Array:
        """The largest value of each list, whose first occurrence gets the whole gradient."""
        return self._call("max", values, index, None, empty, nan)

    def _positions(self, name: str, values: Any, nan: str, positions: str, index: Index) -> Array:
        if positions not in ("local", "global"):
            raise ValueError(f"positions must be 'local' or 'global', not {positions!r}")
        operation = _operation(name, "", {}, None, nan)
        operation = operation.replaced(has_global_positions=positions == "global")
        result: Array = call(self._fw, operation, _SIGNATURES[name], [values], index)
        return result

    @documented
    def argmin(
        self,
        values: Any,
        *,
        nan: Nan = "propagate",
        positions: Positions = "local",
        **index: Unpack[Index],
    ) -> Array:
        """The position of each list's first smallest value, or -1 for an empty list."""
        return self._positions("argmin", values, nan, positions, index)

    @documented
    def argmax(
        self,
        values: Any,
        *,
        nan: Nan = "propagate",
        positions: Positions = "local",
        **index: Unpack[Index],
    ) -> Array:
        """The position of each list's first largest value, or -1 for an empty list."""
        return self._positions("argmax", values, nan, positions, index)

    @documented
    def count(self, values: Any = None, **index: Unpack[Index]) -> Array:
        """How many values of each list are present. Parents or a gather need no `values`."""
        fw = self._fw
        if values is not None:
            is_float = fw.kind_of(values := fw.as_array(values, "values")) == "f"
            return self._call(
                "count", values if is_float else fw.cast(values, fw.xp.float32), index
            )
        lists = segments_of(fw, self._like(index), None, index)
        if lists.values is None:
            raise TypeError("with offsets or lengths alone, count needs the values")
        _, lists = ungathered(fw, [], lists)
        ones = fw.ones(lists.values, fw.xp.float32, lists.entries)
        result: Array = run_sorted(fw, Operation("count"), [ones], lists, fw.integers())
        return result

    @documented
    def logsumexp(
        self, values: Any, *, empty: float | None = None, **index: Unpack[Index]
    ) -> Array:
        """The log of the sum of each list's exponentials. An empty one gives `empty`, or -inf."""
        return self._call("logsumexp", values, index, None, empty)

    @documented
    def softmax(self, values: Any, **index: Unpack[Index]) -> Array:
        """Each value's exponential over the sum of those of its list, and 0 for a missing one."""
        return self._call("softmax", values, index)

    @documented
    def cumsum(self, values: Any, *, exclusive: bool = False, **index: Unpack[Index]) -> Array:
        """The sum of each list's values up to each one, or with `exclusive` of those before it."""
        return self._call("cumsum", values, index, exclusive=exclusive)

    @documented
    def broadcast(
        self, values: Any, *, output_size: int | None = None, **index: Unpack[Index]
    ) -> Array:
        """Each list's one value or row, repeated for each of its values."""
        fw, dim = self._fw, index.get("dim", 0)
        values = along_first(fw, floats(fw, values, "values"), dim)
        if index.get("parents") is not None and index.get("length") is None:
            index["length"] = values.shape[0]
        size = None if output_size is None else count_of(fw, output_size, "output_size")
        lists = segments_of(fw, values, size, index)
        if lists.gather is not None:
            raise TypeError("broadcast takes no gather; of a prepared index, pass without_gather")
        if lists.values is None:
            lists = lists.replaced(values=self._size_of(index, lists))
        if lists.lists != values.shape[0]:
            raise ValueError(
                f"values has length {values.shape[0]}, but needs {lists.lists}, one per list"
            )
        result: Array = fw.run(BROADCAST, [values], lists, values.dtype)
        return result if dim == 0 else fw.moved(result, 0, dim)

    def _size_of(self, index: Index, lists: Segments) -> int:
        """Returns the end of the last list, which is the default size of a broadcast's result."""
        name = "offsets" if lists.kind == OFFSETS else "lengths"
        entries: Any = index.get(name, lists.entries)
        if isinstance(entries, (list, tuple, np.ndarray)):
            entries = np.asarray(entries)
        elif not self._fw.is_known(entries):
            raise TypeError("in compiled code, broadcast needs output_size=, the number of values")
        with self._fw.eagerly():
            end = int(entries.clip(0).sum() if name == "lengths" else entries[-1])
        return end if end > 0 else 0

    def load(self, spec: str | os.PathLike[str]) -> ModuleType:
        """As jagreduce.load, for the reductions of a spec that give one float.

        Those that state a `derivative` are differentiable.
        """
        plain = load(spec)
        table = plain._TABLE
        TABLES[key := table.folder.name] = table
        extensions = {own.extends: name for name, own in table.examples.items()}
        module = ModuleType(plain.__name__)
        for public in plain.__all__:
            name = public if signature_of(key, public) else public.removesuffix("_")
            if (own := signature_of(key, name)) and own.gives_one_float:
                forms = {name: own}
                if name in extensions and (longer := signature_of(key, extensions[name])):
                    forms[extensions[name]] = longer
                function = self._function_of(key, forms)
                function.__name__, function.__doc__ = public, getattr(plain, public).__doc__
                setattr(module, public, function)
        return module

    def _function_of(self, table: str, forms: dict[str, Signature]) -> Callable[..., Any]:
        """Builds the Python function for one reduction of a user's spec.

        `forms` holds the reduction, and optionally its extension, which takes one more input.
        """
        (plain, own), (extension, longer) = next(iter(forms.items())), list(forms.items())[-1]

        def function(*inputs: Any, empty: Any = None, nan: Nan = "skip", **keywords: Any) -> Any:
            extra = keywords.pop(longer.inputs[-1], None) if extension != plain else None
            if len(inputs) != len(own.inputs):
                raise TypeError(f"{plain} takes the inputs {own.inputs}, by position")
            for name in own.per_list:
                if name not in keywords:
                    raise TypeError(f"{plain} needs {name}")
            per_list = [keywords.pop(name) for name in own.per_list]
            numbers = {name: keywords.pop(name) for name in own.numbers if name in keywords}
            operation = _operation(
                plain if extra is None else extension, table, numbers, empty, nan
            )
            given = [*inputs, *per_list] if extra is None else [*inputs, extra, *per_list]
            index: Any = keywords
            return call(self._fw, operation, own if extra is None else longer, given, index)

        return function
