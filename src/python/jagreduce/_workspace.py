"""Where one call runs: its device, its stream, and the memory that it borrows or allocates."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from . import _core
from ._constants import DTYPES, UINT8, Check
from ._libraries import ANY_GPU, NO_SCOPE, NUMPY, Library, Shape, library_of
from ._streams import handle_of


def shape_of(array: Any) -> tuple[int, ...]:
    """Of an array that can be lent, which may be known only by one of the protocols."""
    if hasattr(array, "shape"):
        return tuple(array.shape)
    if hasattr(array, "__cuda_array_interface__"):
        return tuple(array.__cuda_array_interface__["shape"])
    return (np.from_dlpack(array) if hasattr(array, "__dlpack__") else np.asarray(array)).shape


class Workspace:
    """A call on the CPU. `home` is the library that makes its results."""

    gpu: int | None = None
    stream = 0

    def __init__(self, home: Library) -> None:
        self.home = home

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *_exception: object) -> None:
        pass

    def read(self, array: Any, name: str, *, rows: bool = False) -> tuple[Any, _core.View]:
        """An argument, or a copy of it that the kernels can read, and that array's memory.

        With `rows`, it may have more than one dimension.
        """
        view = self._lend(self._admit(array, name), array, name)
        if view is None and (rows or getattr(array, "ndim", 1) == 1):
            array = self.copy(array, name)
            view = library_of(array).lend(array, self.stream)
        if view is not None and (rows or not view.columns):
            return array, view
        shape = shape_of(array)
        if len(shape) != 1 and not (rows and shape):
            raise ValueError(f"{name} must have one dimension{' or more' * rows}, not {len(shape)}")
        if 0 in shape[1:]:
            raise ValueError(f"{name} has shape {shape}, so its rows have no columns")
        raise TypeError(f"{name} has dtype {array.dtype}; jagreduce takes {', '.join(DTYPES)}")

    def copy(self, array: Any, name: str) -> Any:
        library = library_of(array)
        with self.computing_in(library):
            return self.keep(library.tidy(array, name))

    def convert(self, array: Any, name: str, dtype: int) -> tuple[Any, _core.View]:
        """A copy in another dtype, of an array that `read` has returned."""
        library = library_of(array)
        with self.computing_in(library):
            return self.read(self.keep(library.astype(array, dtype)), name, rows=True)

    def write(self, array: Any, name: str) -> _core.View:
        """The memory of an array that the caller has given for a result."""
        library = self._admit(array, name)
        library.will_write(array)
        if (view := self._lend(library, array, name)) is None or view.has_gaps:
            raise ValueError(f"{name} must be a contiguous array in native byte order")
        return view

    def new(self, shape: Shape, dtype: int) -> tuple[Any, _core.View]:
        array = self.keep(self.home.empty(shape, dtype, self.gpu))
        view = library_of(array).lend(array, self.stream)
        assert view is not None
        return array, view

    def run(self, call: _core.Call, threads: int, _wait: bool) -> None:
        call.run_on_cpu(threads)

    def _admit(self, array: Any, name: str) -> Library:
        library = library_of(array)
        if library.gpu_of(array) is not None:
            raise ValueError(f"{name} is on the GPU, but the call is on the CPU; {_ONE_DEVICE}")
        return library

    def _lend(self, library: Library, array: Any, name: str) -> _core.View | None:
        try:
            return library.lend(array, self.stream)
        except BufferError as error:
            raise TypeError(f"{name} cannot be read as a plain array: {error}") from None

    def computing_in(self, _library: Library) -> AbstractContextManager[Any]:
        return NO_SCOPE

    def keep(self, array: Any) -> Any:
        """Makes a temporary array last as long as the call's work may run."""
        return array


_ONE_DEVICE = "put all arrays on one device"


class GpuWorkspace(Workspace):
    """A call on a GPU.

    Whatever it allocates, in whichever library, is allocated on the call's own stream. The
    libraries hand freed memory only to later work on that stream, so it lasts until the kernels
    have run. A captured call can run again at any time, so its arrays are given to the graph.
    """

    gpu: int

    def __init__(self, home: Library, gpu: int, like: Any, stream: Any) -> None:
        super().__init__(home)
        self.gpu = gpu
        current = home.stream_of(like, gpu) or 0
        self.stream = current if stream is None else handle_of(stream)
        self._current = current
        self._followed = {self.stream}  # the streams whose work so far comes before this call
        self._readers: set[int] = set()  # other libraries' streams that will read a result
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
            if self._made and _core.is_capturing(self.stream):
                kept = [a for a in self._made if not library_of(a).graph_owns_memory()]
                _core.keep_while_graph_lives(self.stream, kept)
        finally:
            self._scope.__exit__(None, None, None)

    def write(self, array: Any, name: str) -> _core.View:
        view = super().write(array, name)
        if (stream := library_of(array).stream_of(array, self.gpu)) not in (None, self.stream):
            self._readers.add(stream)
        return view

    def run(self, call: _core.Call, _threads: int, wait: bool) -> None:
        check = Check.OWN_NOW if wait or self._must_wait else Check.NEVER
        call.run_on_gpu(self.stream, self._allocate, check)
        for stream in self._readers:
            _core.order_streams(self.gpu, self.stream, stream)

    def _allocate(self, size: int) -> _core.View:
        return self.new(size, UINT8)[1]

    def _admit(self, array: Any, name: str) -> Library:
        library = library_of(array)
        gpu = library.gpu_of(array)
        if gpu is None:
            raise ValueError(f"{name} is host memory, but the call is on the GPU; {_ONE_DEVICE}")
        if gpu not in (self.gpu, ANY_GPU):
            raise ValueError(f"{name} is on GPU {gpu}, but the call is on GPU {self.gpu}")
        self._follow(library.stream_of(array, self.gpu))
        return library

    def _follow(self, stream: int | None) -> None:
        if stream is not None and stream not in self._followed:
            self._followed.add(stream)
            _core.order_streams(self.gpu, stream, self.stream)

    def computing_in(self, library: Library) -> AbstractContextManager[Any]:
        self._must_wait |= library.waits
        return NO_SCOPE if library is self.home else library.on_stream(self.gpu, self.stream)

    def keep(self, array: Any) -> Any:
        self._made.append(array)
        return array


_ON_NUMPY = Workspace(NUMPY)


def workspace_for(like: Any, stream: Any = None) -> Workspace:
    """The workspace on the device and in the library of an array."""
    home = library_of(like)
    gpu = None if home is NUMPY else home.gpu_of(like)
    if gpu is not None:
        return GpuWorkspace(home, max(gpu, 0), like, stream)
    if stream is not None:
        raise ValueError("stream was given, but values is on the CPU")
    return _ON_NUMPY if home is NUMPY else Workspace(home)
