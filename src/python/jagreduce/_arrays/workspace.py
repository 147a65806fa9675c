"""Where one call runs: its device, its stream, and the memory that it borrows or allocates."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .. import _core
from .._constants import DTYPES, Node
from .._kernels import Table
from .base import ANY_GPU, NO_SCOPE, NUMPY, Library
from .libraries import library_of
from .streams import handle_of

_ONE_DEVICE = "put all arrays on one device"


class Workspace:
    """The workspace of a CPU call. Its results are arrays of `home`, the library of `like`."""

    gpu: int | None = None
    stream = 0

    def __init__(self, home: Library, like: Any) -> None:
        self.home, self._like = home, like

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *_exception: object) -> None:
        pass

    def read(self, array: Any, name: str = "a buffer") -> _core.Column:
        """Describes an argument as a Column, and copies it first if it cannot be read in place."""
        library = self._admit(array, name)
        try:
            if (column := library.lend(array, self.stream)) is not None:
                return column
        except BufferError as error:
            raise TypeError(f"{name} cannot be read as a plain array: {error}") from None
        with self._computing_in(library):
            array = self._keep(library.make_readable(array, name))
        if (column := library_of(array).lend(array, self.stream)) is not None:
            return column
        if array.ndim == 0:
            raise ValueError(f"{name} must have one dimension or more, not 0")
        raise TypeError(f"{name} has dtype {array.dtype}; jagreduce takes {', '.join(DTYPES)}")

    def write(self, array: Any, name: str) -> _core.Column:
        """Describes an `out` array as a Column, and checks that it is writable."""
        library = self._admit(array, name)
        library.will_write(array)
        if (column := library.lend(array, self.stream)) is None:
            raise ValueError(f"{name} must be a contiguous array in native byte order")
        if not column.is_writable:
            raise ValueError(f"{name} is read-only")
        return column

    def apply(self, function: str, table: Table, keywords: dict[str, Any]) -> list[_core.Tree]:
        allocate = None if self.home is NUMPY else self._allocate
        return _core.apply(function, table.address, keywords, allocate)

    def placement(self) -> tuple[Any, int | None]:
        """Returns the `allocate` and `stream` arguments for `_core.compute`.

        On the CPU both are None, so the results are NumPy arrays.
        """
        return None, None

    def _allocate(self, dtype: int, count: int) -> tuple[Any, int]:
        return self.home.new(self._like, None, dtype, count)

    def _admit(self, array: Any, name: str) -> Library:
        library = self.home if type(array) is type(self._like) else library_of(array)
        if library.gpu_of(array) is not None:
            raise ValueError(f"{name} is on the GPU, but the call is on the CPU; {_ONE_DEVICE}")
        return library

    def _computing_in(self, _library: Library) -> AbstractContextManager[Any]:
        return NO_SCOPE

    def _keep(self, array: Any) -> Any:
        """Keeps a temporary array alive for as long as the call's work may run."""
        return array


class GpuWorkspace(Workspace):
    """The workspace of a GPU call.

    All memory, from whichever library, is allocated on the call's own stream. The libraries reuse
    freed memory only for later work on that stream, so it stays valid until the kernels have run. A
    call that is captured in a CUDA graph can be replayed at any time, so the graph keeps its arrays
    alive.
    """

    gpu: int

    def __init__(self, home: Library, like: Any, gpu: int, stream: Any) -> None:
        self.home, self._like, self.gpu = home, like, gpu
        self._current = current = home.stream_of(like, gpu) or 0
        self.stream = current if stream is None else handle_of(stream)
        self._followed = {self.stream}  # The call already waits for these streams.
        self._readers: list[int] = []  # other libraries' streams that will read a result
        self._made: list[Any] = []
        self._must_wait = home.waits
        self._scope = home.on_stream(gpu, self.stream)

    def __enter__(self) -> Workspace:
        _core.release_after_graphs()
        self._follow(self._current)
        self._scope.__enter__()
        return self

    def __exit__(self, *_exception: object) -> None:
        try:
            if self.stream and self._made and _core.is_capturing(self.stream):
                kept = [a for a in self._made if not library_of(a).graph_owns_memory()]
                _core.keep_while_graph_lives(self.stream, kept)
        finally:
            self._scope.__exit__(None, None, None)

    def write(self, array: Any, name: str) -> _core.Column:
        column = super().write(array, name)
        if (stream := library_of(array).stream_of(array, self.gpu)) not in (None, self.stream):
            self._readers.append(stream)
        return column

    def apply(self, function: str, table: Table, keywords: dict[str, Any]) -> list[_core.Tree]:
        if self._must_wait:
            keywords["check"] = True
        trees = _core.apply(function, table.address, keywords, self._allocate, self.stream)
        for stream in self._readers:
            _core.order_streams(self.gpu, self.stream, stream)
        return trees

    def placement(self) -> tuple[Any, int | None]:
        return self._allocate, self.stream

    def _allocate(self, dtype: int, count: int) -> tuple[Any, int]:
        made = self.home.new(self._like, self.gpu, dtype, count)
        self._made.append(made[0])
        return made

    def _admit(self, array: Any, name: str) -> Library:
        library = self.home if type(array) is type(self._like) else library_of(array)
        gpu = library.gpu_of(array)
        if gpu is None:
            raise ValueError(f"{name} is host memory, but the call is on the GPU; {_ONE_DEVICE}")
        if gpu not in (self.gpu, ANY_GPU):
            raise ValueError(f"{name} is on GPU {gpu}, but the call is on GPU {self.gpu}")
        if library is not self.home or not library.has_one_stream:
            self._follow(library.stream_of(array, self.gpu))
        return library

    def _follow(self, stream: int | None) -> None:
        if stream is not None and stream not in self._followed:
            self._followed.add(stream)
            _core.order_streams(self.gpu, stream, self.stream)

    def _computing_in(self, library: Library) -> AbstractContextManager[Any]:
        self._must_wait |= library.waits
        return NO_SCOPE if library is self.home else library.on_stream(self.gpu, self.stream)

    def _keep(self, array: Any) -> Any:
        self._made.append(array)
        return array


ON_HOST = Workspace(NUMPY, np.empty(0))


def workspace_for(like: Any, stream: Any = None) -> Workspace:
    """Returns the workspace for the device and library of `like`, or for NumPy if that is None."""
    if like is None and stream is None:
        return ON_HOST
    home = library_of(like)
    if (gpu := home.gpu_of(like)) is not None:
        return GpuWorkspace(home, like, max(gpu, 0), stream)
    if stream is not None:
        raise ValueError("stream was given, but values is on the CPU")
    return ON_HOST if home is NUMPY else Workspace(home, like)


def flat_result(tree: _core.Tree, library: Library = NUMPY) -> tuple[Any, Any]:
    """Converts the result tree of a call with an index to (array, null mask or None)."""
    if type(tree) is not tuple:
        return tree, None
    shape, is_null = [tree[1]], None
    while type(tree) is tuple:
        kind, _, own, tree = tree
        if kind == Node.REGULAR:
            shape.append(own)
        else:
            is_null = own
    if len(shape) == 1:
        return tree, is_null
    return library.shaped(tree, shape), None if is_null is None else library.shaped(is_null, shape)
