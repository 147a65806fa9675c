"""Code shared by our replacements of Awkward's operations: reading arrays, and making the call.

A call that would not give Awkward's own answer raises `Declined` with the reason. Awkward's code
then runs, and raises its own errors. Any other exception reaches the caller.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from awkward._layout import HighLevelContext

import awkward as ak
from awkward import _namedaxis

from .. import _core
from .._arrays.workspace import workspace_for
from .._columns.awkward import (
    Describer,
    PlaceholderError,
    array_on_device_of,
    layout_of,
    loaded,
    without_strided_rows,
)
from .._constants import ALL_AXES, DTYPES, IDENTITIES, NULL_IF_EMPTY, Node
from .._errors import Declined, NoKernelError, UnequalListsError
from .._kernels import BUILT_IN

NUMPY_TYPES = {
    np.dtype(name).type for name in (*DTYPES, "M8", "m8", "q", "Q") if name != "bfloat16"
}

_INTEGERS = (int, np.integer)


class ReducerOptions(NamedTuple):
    """The arguments that the signatures of all reducers and statistics have."""

    axis: Any
    keepdims: Any
    mask_identity: Any
    highlevel: bool
    behavior: Any
    attrs: Any


def declines_unknown_arguments(ours: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a replacement so that it declines calls that do not fit its signature.

    That happens if a later release of Awkward adds or removes an argument.
    """
    _threads, *parameters = inspect.signature(ours).parameters.values()
    known = frozenset(own.name for own in parameters)
    needed = sum(own.default is own.empty for own in parameters)

    @functools.wraps(ours)
    def checked(threads: int, /, *arguments: Any, **keywords: Any) -> Any:
        if not needed <= len(arguments) + len(keywords) <= len(known) or not known.issuperset(
            keywords
        ):
            raise Declined("the call has an argument that jagreduce does not know")
        return ours(threads, *arguments, **keywords)

    return checked


class CheckedLayout:
    """A layout that has been checked to hold only numbers in lists.

    The constructor walks the whole layout without loading a buffer, and raises `Declined` if it is
    not supported.
    """

    def __init__(self, layout: Any) -> None:
        if layout.backend.name not in ("cpu", "cuda"):
            raise Declined(f"the array is on Awkward's {layout.backend.name} backend")
        # The size of each dimension of lists, or None if it is not regular.
        self.sizes: list[int | None] = []
        self.option_nodes: list[Any] = [
            None
        ]  # at each depth, the layout that allows nulls, or None
        node = self.entries = layout  # the layout that the innermost lists hold
        while True:
            if node.is_record or node.is_union or node.is_unknown:
                kinds = "records" if node.is_record else "a union" if node.is_union else "no dtype"
                raise Declined(f"the array has {kinds}")
            if parameters := node._parameters:
                # Awkward copies the parameters of an indexed option of lists to its result. It
                # drops those of other nodes.
                is_kept = node.is_indexed and node.is_option and node.purelist_depth > 1
                if is_kept or "__array__" in parameters or "__list__" in parameters:
                    raise Declined(f"the array has the parameters {parameters}")
            if node.is_numpy:
                break
            if node.is_list:
                self.sizes.append(node.size if node.is_regular else None)
                self.option_nodes.append(None)
                self.entries = node.content
            elif node.is_option:
                self.option_nodes[-1] = node
            node = node.content
        self.dtype = node.dtype
        if self.dtype.type not in NUMPY_TYPES:
            raise Declined(f"the values are {self.dtype}")
        if node.data.ndim > 1:
            self.sizes += node.inner_shape
            self.option_nodes += [None] * len(node.inner_shape)
            layout = without_strided_rows(layout)
        self.layout, self.depth = layout, len(self.option_nodes)

    def checked_axis(self, axis: Any) -> int:
        if not isinstance(axis, _INTEGERS) or not -self.depth <= axis < self.depth:
            raise Declined(f"the array has no axis {axis!r}")
        return int(axis) % self.depth


def apply(
    name: str,
    inputs: dict[str, CheckedLayout],
    keywords: dict[str, Any],
    depth: int = 0,
    leaf: Callable[[Any], Any] | None = None,
) -> list[_core.Tree]:
    """Calls the library's function `name` on these layouts, and returns the result trees.

    Times are read as int64, because in Awkward a NaT is a value. The entries at `depth` are not
    read at all. If `leaf` is given, it transforms each buffer of floats first.
    """
    try:
        with workspace_for(array_on_device_of(next(iter(inputs.values())).layout)) as space:

            def read(buffer: Any) -> _core.Column:
                buffer = loaded(buffer)
                if (kind := buffer.dtype.kind) in "mM":
                    return space.read(buffer.view("int64"))
                return space.read(leaf(buffer) if leaf and kind == "f" else buffer)

            describer = Describer(read)
            columns = {own: describer.column(known.layout, depth) for own, known in inputs.items()}
            return space.apply(name, BUILT_IN, columns | keywords)
    except (PlaceholderError, UnequalListsError, NoKernelError) as error:
        raise Declined(str(error)) from None


def values_of(tree: _core.Tree) -> Any:
    return values_of(tree[3]) if type(tree) is tuple else tree


def with_values(tree: _core.Tree, values: _core.Tree) -> _core.Tree:
    return (*tree[:3], with_values(tree[3], values)) if type(tree) is tuple else values


def without_masks(tree: _core.Tree) -> tuple[_core.Tree, bool]:
    """Returns the tree without its mask nodes, and whether any entry was masked."""
    if type(tree) is not tuple:
        return tree, False
    inner, has_null = without_masks(tree[3])
    return (
        (inner, bool(tree[2].any())) if tree[0] == Node.MASKED else ((*tree[:3], inner), has_null)
    )


class Reduction:
    """One call of a reducer or a statistic on some arrays, of which the first is `x`."""

    def __init__(self, threads: int, options: ReducerOptions, **arrays: Any) -> None:
        context, self.inputs = HighLevelContext(options.behavior, options.attrs), {}
        for name, own in arrays.items():
            is_wrapped = isinstance(own, ak.Array)
            layout = (
                context.update(own).layout
                if is_wrapped
                else context.unwrap(own, allow_record=False, primitive_policy="error")
            )
            self.inputs[name] = CheckedLayout(layout)
        context.finalize()
        self.threads, self.options, self.context, self.x = (
            threads,
            options,
            context,
            self.inputs["x"],
        )
        self.names = _namedaxis._get_named_axis(context) if context.attrs else {}
        if self.names and any(_namedaxis._get_named_axis(a) != self.names for a in arrays.values()):
            raise Declined("the arrays name their axes differently")
        is_named = self.names or isinstance(options.axis, str)
        self.number = (
            _namedaxis._named_axis_to_positional_axis(self.names, options.axis)
            if is_named
            else options.axis
        )
        # Awkward reduces a flat array in the same way as with axis=None.
        axis = None if self.number is None else self.x.checked_axis(self.number)
        self.axis = None if self.x.depth == 1 else axis

    def run(
        self,
        name: str,
        masks: bool,
        inputs: dict[str, CheckedLayout] | None = None,
        depth: int = 0,
        leaf: Callable[[Any], Any] | None = None,
        **keywords: Any,
    ) -> list[_core.Tree]:
        """Runs the function `name` along the axis. With `masks`, an empty list gives None."""
        keywords["axis"] = ALL_AXES if self.axis is None else self.axis
        keywords["_nulls"] = NULL_IF_EMPTY if masks else IDENTITIES
        keywords |= {
            "keepdims": bool(self.options.keepdims),
            "threads": self.threads,
            "_indexes_nulls": True,
        }
        return apply(name, inputs or self.inputs, keywords, depth, leaf)

    def count_of_all(self) -> int:
        """Returns the total number of values, including missing ones. It needs `axis=None`."""
        return int(values_of(self.run("count", False, {"x": self.x}, self.x.depth)[0])[0])

    def output(self, tree: _core.Tree) -> Any:
        """Converts a result to a layout, or to a scalar if no dimension is left."""
        layout = layout_of(tree, None, max((self.axis or 0) - 1, 0))
        return layout[0] if self.axis is None and not self.options.keepdims else layout

    def wrapped(self, tree: _core.Tree, *, keeps_attrs: bool = False) -> Any:
        """Converts a result to what Awkward would return, with the remaining axis names.

        `keeps_attrs` imitates Awkward's reducers, which leave the old names in the attrs if no new
        ones replace them.
        """
        names = self.names
        if names and not self.options.keepdims:
            names = _namedaxis._remove_named_axis(names, self.number, self.x.depth)
        return self.named(self.output(tree), names, keeps_attrs=keeps_attrs)

    def named(self, output: Any, names: Any, *, keeps_attrs: bool = False) -> Any:
        context, highlevel = self.context, self.options.highlevel
        if self.names and not keeps_attrs:
            context = context.without_attr(_namedaxis.NAMED_AXIS_KEY)
        wrapped = context.wrap(output, highlevel=highlevel, allow_other=True)
        if not names:
            return wrapped
        return ak.operations.ak_with_named_axis._impl(wrapped, names, highlevel, None, None)
