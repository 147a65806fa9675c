"""A Dask plugin that enables jagreduce on each worker, including those that join later."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from distributed import WorkerPlugin

# The open `enabled()` context of each worker. Workers may share a process, so each one closes only
# its own.
_OPEN_BLOCKS: dict[int, ExitStack] = {}


class Plugin(WorkerPlugin):
    name = "jagreduce"

    def __init__(
        self, enabled: Callable[[int], AbstractContextManager[None]], threads: int
    ) -> None:
        self.enabled = enabled
        self.threads = threads

    def setup(self, worker: object) -> None:
        _OPEN_BLOCKS.setdefault(id(worker), ExitStack()).enter_context(self.enabled(self.threads))

    def teardown(self, worker: object) -> None:
        _OPEN_BLOCKS.pop(id(worker), ExitStack()).close()
