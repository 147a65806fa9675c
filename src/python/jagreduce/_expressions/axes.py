"""The axes of histograms: parses `bins` and `range`, and follows the UHI protocol for axes."""

from __future__ import annotations

import importlib
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .nodes import Call, Operands, operand_of
from .numbers import apply


class Traits(NamedTuple):
    circular: bool = False
    discrete: bool = False
    underflow: bool = True
    overflow: bool = True


class Axis:
    """One axis of a Histogram. It is a sequence of bins, each a pair of edges or a number."""

    def __init__(
        self,
        edges: Any,
        *,
        is_even: bool,
        given: Any = None,
        values: list[Any] | None = None,
        traits: Traits | None = None,
    ) -> None:
        """`given` is the axis of boost-histogram or hist that this one stands for, if any."""
        self.edges: np.ndarray[Any, Any] = edges
        self.traits = traits or Traits()
        self.name: str = getattr(given, "name", "")
        self.label: str = getattr(given, "label", "")
        self._is_even, self._given, self._values = is_even, given, values

    @property
    def centers(self) -> np.ndarray[Any, Any]:
        return np.asarray((self.edges[:-1] + self.edges[1:]) / 2)

    @property
    def widths(self) -> np.ndarray[Any, Any]:
        return np.diff(self.edges)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        return (
            self._values[index]
            if self._values is not None
            else (float(self.edges[index]), float(self.edges[index + 1]))
        )

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Axis)
            and (self.traits, self._values) == (other.traits, other._values)
            and np.array_equal(self.edges, other.edges)
        )

    def __hash__(self) -> int:
        return hash((self.traits, len(self)))

    def __repr__(self) -> str:
        return f"Axis({len(self)} bins from {self.edges[0]:g} to {self.edges[-1]:g})"

    def for_boost(self) -> Any:
        axis = importlib.import_module("boost_histogram").axis
        if self._given is not None:
            return self._given
        if self._values is not None:
            return axis.Integer(0, len(self), underflow=False, overflow=False)
        return (
            axis.Regular(len(self), self.edges[0], self.edges[-1])
            if self._is_even
            else axis.Variable(self.edges)
        )

    def bins_of(self, value: Any) -> Call:
        """The node that puts a value into this axis's bins."""
        if _is_a(self._given, "IntCategory"):
            place: Any = len(self)
            for index, category in enumerate(self._values or ()):
                place = apply("where", apply("==", value, category), index, place)
            value = place
        elif _is_a(self._given, "Boolean"):
            value = apply("astype", value, dtype=1)
        rule: Operands = (
            [("count", len(self)), ("low", float(self.edges[0])), ("high", float(self.edges[-1]))]
            if self._is_even
            else [("edges", self.edges)]
        )
        # boost-histogram puts the upper edge into the last bin of an axis that has no overflow.
        includes_high = not self.traits.overflow and not self.traits.discrete
        return Call(
            "bins",
            [(None, operand_of(value, "histogram")), *rule, ("includes_high", int(includes_high))],
        )


def _is_a(axis: Any, name: str) -> bool:
    return any(base.__name__ == name for base in type(axis).__mro__)


def weights_axis(count: int) -> Axis:
    traits = Traits(discrete=True, underflow=False, overflow=False)
    return Axis(np.arange(count + 1.0), is_even=True, values=list(range(count)), traits=traits)


def _of_boost(given: Any) -> Axis:
    own = given.traits
    if own.circular or own.growth or _is_a(given, "StrCategory"):
        raise TypeError("histogram takes no axis that is circular, grows, or holds strings")
    traits = Traits(False, bool(own.discrete), bool(own.underflow), bool(own.overflow))
    is_even = _is_a(given, "Regular") and given.transform is None
    return Axis(
        np.array(given.edges, "float64"),
        is_even=is_even,
        given=given,
        values=list(given) if own.discrete else None,
        traits=traits,
    )


def _is_count(bins: Any) -> bool:
    return isinstance(bins, numbers.Integral) and not isinstance(bins, bool)


def _axis_of(bins: Any, bounds: Any) -> Axis:
    if _is_count(bins):
        if np.shape(bounds) != (2,):
            raise TypeError(f"a number of bins needs range=(low, high), not {bounds!r}")
        low, high = map(float, bounds)
        # The node is built only so that the library checks the count and the range.
        Call("bins", [(None, 0), ("count", int(bins)), ("low", low), ("high", high)])
        return Axis(np.linspace(low, high, int(bins) + 1), is_even=True)
    if bounds is not None:
        raise TypeError("range goes with a number of bins; edges and axes have their own")
    if hasattr(bins, "traits"):
        return bins if isinstance(bins, Axis) else _of_boost(bins)
    if np.ndim(bins) != 1:
        raise TypeError(
            f"bins must be a count, a sequence of edges or an axis of hist, not {bins!r}"
        )
    return Axis(np.array(bins, "float64"), is_even=False)


def axes_of(bins: Any, bounds: Any, dimensions: int) -> list[Axis]:
    """Returns an Axis for each dimension.

    `bins` and `bounds` may each be given once for all axes, or once for each axis.
    """
    is_per_axis = isinstance(bins, (list, tuple)) and len(bins) == dimensions
    has_several_bounds = bounds is not None and not all(
        isinstance(own, numbers.Real) for own in bounds
    )
    if has_several_bounds and len(bounds) != dimensions:
        raise ValueError(
            f"range has {len(bounds)} entries, but the histogram has {dimensions} axes"
        )
    each_bins = bins if is_per_axis else [bins] * dimensions
    has_counts = any(map(_is_count, each_bins))
    each_bounds = (
        bounds
        if has_several_bounds
        else [bounds if _is_count(own) or not has_counts else None for own in each_bins]
    )
    return [_axis_of(*own) for own in zip(each_bins, each_bounds, strict=True)]
