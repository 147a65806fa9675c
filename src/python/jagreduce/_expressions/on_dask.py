"""Computes expressions on dask-awkward arrays, by building them again for each partition."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import dask_awkward
from dask.delayed import delayed

import awkward as ak

from .computing import run
from .from_awkward import AwkwardSource
from .histograms import Histogram, PendingHistogram
from .nodes import Call, calls_under
from .sources import Part, Read, Source

_ADDED_AT_ONCE = 8  # One Dask task adds the histograms of this many partitions.


class _Earlier(int):
    """An operand that refers to an earlier step of a recipe, by its position."""


class _Recipe:
    """Expressions without their columns, in a form that can be pickled."""

    def __init__(self, calls: list[Call], arrays: list[Any], threads: int) -> None:
        self._places = {id(call): _Earlier(k) for k, call in enumerate(calls)}
        numbers = {id(array): k for k, array in enumerate(arrays)}
        self._threads = threads
        self._steps: list[tuple[str, list[Any], tuple[int, str | Part] | None]] = [
            (
                call._function,
                [
                    (name, self._places[id(own)] if isinstance(own, Call) else own)
                    for name, own in call._operands
                ],
                call._read and (numbers[id(_array_of(call._read))], call._read.part),
            )
            for call in calls
        ]

    def places_of(self, roots: list[Call]) -> list[int]:
        return [self._places[id(root)] for root in roots]

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out `_places`, which holds object addresses.

        Dask names a task by its pickle, so the pickle must be the same in every run.
        """
        return {"_steps": self._steps, "_threads": self._threads}

    def run(self, places: list[int], arrays: tuple[Any, ...]) -> tuple[list[Any], bool]:
        """Rebuilds the expressions on one partition's arrays, and computes those at `places`.

        Returns the results, and whether the arrays are typetracers. For typetracers, it marks the
        buffers that would be read, and computes on zero lists.
        """
        sources = [AwkwardSource(array) for array in arrays]
        if is_traced := any(source.is_traced for source in sources):
            for _, _, read in self._steps:
                if read is not None:
                    sources[read[0]].touch(read[1])
            sources = [
                AwkwardSource(
                    ak.Array(array.layout.form.length_zero_array(), behavior=array.behavior)
                )
                for array in arrays
            ]
        calls: list[Call] = []
        for function, operands, read in self._steps:
            given = [
                (name, calls[own] if isinstance(own, _Earlier) else own) for name, own in operands
            ]
            calls.append(Call(function, given, read and Read(sources[read[0]], read[1])))
        inputs = [(call, call._read) for call in calls if call._read is not None]
        return run([calls[k] for k in places], inputs, sources[0], self._threads), is_traced


def _array_of(read: Read) -> Any:
    if not isinstance(read.source, AwkwardSource) or not read.source.is_lazy:
        raise TypeError("one column is a dask-awkward array, so all others have to be too")
    return read.source.array


def _columns(recipe: _Recipe, places: list[int], *arrays: Any) -> Any:
    results, is_traced = recipe.run(places, arrays)
    record = ak.contents.RecordArray(
        [own.layout for own in results], [f"result{k}" for k in range(len(results))]
    )
    return ak.Array(
        record.to_typetracer(forget_length=True) if is_traced else record,
        behavior=arrays[0].behavior,
    )


def _histograms(recipe: _Recipe, places: list[int], shapes: list[Any], *arrays: Any) -> Any:
    """Fills the histograms of one partition. While Dask traces, it returns a dummy array."""
    results, is_traced = recipe.run(places, arrays)
    if is_traced:
        return ak.Array(ak.Array([0]).layout.to_typetracer(forget_length=True))
    return [shape.filled(tree) for shape, tree in zip(shapes, results, strict=True)]


def _added(*partitions: list[Histogram]) -> list[Histogram]:
    return [functools.reduce(operator.add, own) for own in zip(*partitions, strict=True)]


class _LazyResults(Source):
    def zipped(self, results: dict[str, Any], anchor: Any, name: str | None, /) -> Any:
        return dask_awkward.map_partitions(
            functools.partial(_zipped, list(results), name),
            anchor,
            *results.values(),
            label="jagreduce-zip",
        )


def _zipped(names: list[str], name: str | None, anchor: Any, *fields: Any) -> Any:
    return AwkwardSource(anchor).zipped(dict(zip(names, fields, strict=True)), anchor, name)


def compute(roots: list[Call], shaped: Callable[[list[Any], Source], Any], threads: int) -> Any:
    """Computes the roots on each partition.

    Columns stay lazy. Histograms are filled now, and added in the order of the partitions.
    """
    results: dict[int, Any] = {}

    def on_partitions(task: Callable[..., Any], own: list[Any], *more: Any) -> Any:
        calls = calls_under(own)
        arrays = list(
            {
                id(array): array
                for call in calls
                if call._read and (array := _array_of(call._read)) is not None
            }.values()
        )
        recipe = _Recipe(calls, arrays, threads)
        return dask_awkward.map_partitions(
            functools.partial(task, recipe, recipe.places_of(own), *more),
            *arrays,
            label="jagreduce-compute",
            output_divisions=1,
        )

    if columns := [root for root in roots if not isinstance(root, PendingHistogram)]:
        record = on_partitions(_columns, columns)
        results |= {id(root): record[f"result{k}"] for k, root in enumerate(columns)}
    if pending := [root for root in roots if isinstance(root, PendingHistogram)]:
        parts = on_partitions(_histograms, pending, [root.shape for root in pending]).to_delayed()
        while len(parts) > 1:
            parts = [
                delayed(_added)(*parts[k : k + _ADDED_AT_ONCE])
                for k in range(0, len(parts), _ADDED_AT_ONCE)
            ]
        results |= dict(zip(map(id, pending), parts[0].compute(), strict=True))
    return shaped([results[id(root)] for root in roots], _LazyResults())
