"""The scheduler keeps a worker plugin, and gives it to workers that join later."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from distributed import WorkerPlugin

# Workers may share a process, so each has a block of its own, and ends only that one.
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
