"""A filled histogram, and the expression of one that has yet to be filled."""

from __future__ import annotations

import importlib
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import NumPy
from .axes import Axis, weights_axis
from .nodes import Call, Operands


class Histogram:
    """Sums of weights in bins. It follows UHI's protocol for plotting, adds with `+` and pickles.

    `hist.Hist(h)` and `boost_histogram.Histogram(h)` convert it.
    """

    kind = "COUNT"

    def __init__(
        self, axes: tuple[Axis, ...], values: NumPy, variances: NumPy, *, is_weighted: bool
    ) -> None:
        """`values` and `variances` include the axes' underflow and overflow bins."""
        self.axes, self._values, self._variances, self._is_weighted = (
            axes,
            values,
            variances,
            is_weighted,
        )

    def _shown(self, array: NumPy, *, flow: bool) -> NumPy:
        if flow:
            return array
        return array[
            tuple(
                slice(int(axis.traits.underflow), axis.traits.underflow + len(axis))
                for axis in self.axes
            )
        ]

    def values(self, flow: bool = False) -> NumPy:
        """The sum of the weights in each bin. With `flow`, the underflow and overflow come too."""
        return self._shown(self._values, flow=flow)

    def variances(self, flow: bool = False) -> NumPy:
        """The sum of the squares of the weights in each bin."""
        return self._shown(self._variances, flow=flow)

    def counts(self, flow: bool = False) -> NumPy:
        """The same as `values`, as in boost-histogram."""
        return self.values(flow)

    def __add__(self, other: Any) -> Histogram:
        if isinstance(other, int) and other == 0:  # Python's sum begins with this.
            return self
        if not isinstance(other, Histogram):
            return NotImplemented
        # If no list had a row of weights, the weights axis is empty, and there is nothing to add.
        if self.axes[:-1] == other.axes[:-1] and 0 in (len(self.axes[-1]), len(other.axes[-1])):
            return self if len(self.axes[-1]) else other
        if self.axes != other.axes:
            raise ValueError(
                f"histograms with different axes cannot be added: {self.axes} and {other.axes}"
            )
        return Histogram(
            self.axes,
            self._values + other._values,
            self._variances + other._variances,
            is_weighted=self._is_weighted or other._is_weighted,
        )

    __radd__ = __add__

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Histogram)
            and self.axes == other.axes
            and np.array_equal(
                [self._values, self._variances], [other._values, other._variances], equal_nan=True
            )
        )

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        axes = ", ".join(map(repr, self.axes))
        return f"Histogram({axes}; sum {self.values().sum():g}, with flow {self._values.sum():g})"

    def _to_boost_histogram_(self) -> Any:
        boost = importlib.import_module("boost_histogram")
        storage = boost.storage.Weight() if self._is_weighted else boost.storage.Double()
        converted = boost.Histogram(*(axis.for_boost() for axis in self.axes), storage=storage)
        view = converted.view(flow=True)
        if self._is_weighted:
            view["value"], view["variance"] = self._values, self._variances
        else:
            view[...] = self._values
        return converted


class Shape(NamedTuple):
    """What is known of a histogram before it is filled."""

    axes: list[Axis]
    is_weighted: bool
    has_several_weights: bool

    def filled(self, tree: _core.Tree) -> Histogram:
        """Builds the Histogram from the library's sums.

        Those always have both flow bins on every axis, and a last axis for the weights, so this
        drops the ones that the histogram lacks.
        """
        sums = [
            tree[3][name].reshape([*(len(axis) + 2 for axis in self.axes), -1 if tree[1] else 0])
            for name in ("values", "variances")
        ]
        kept: list[Any] = [
            slice(1 - axis.traits.underflow, len(axis) + 1 + axis.traits.overflow)
            for axis in self.axes
        ]
        kept.append(slice(None) if self.has_several_weights else 0)
        axes = (
            (*self.axes, weights_axis(sums[0].shape[-1]))
            if self.has_several_weights
            else tuple(self.axes)
        )
        return Histogram(
            axes, sums[0][tuple(kept)], sums[1][tuple(kept)], is_weighted=self.is_weighted
        )


class PendingHistogram(Call):
    """A histogram of expressions. `compute` fills it."""

    __slots__ = ("shape",)

    def __init__(self, operands: Operands, shape: Shape) -> None:
        super().__init__("histogram", operands)
        self.shape = shape

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"this histogram is not filled yet, so it has no {name}; pass it to jagreduce.compute"
        )
