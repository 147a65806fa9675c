"""The scheduler keeps a worker plugin, and gives it to workers that join later."""

from distributed import WorkerPlugin

from . import awkward


class Plugin(WorkerPlugin):
    name = "jagreduce"

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def setup(self, worker: object) -> None:  # noqa: ARG002 - Dask passes it by name
        awkward.enable(self.threads)

    def teardown(self, worker: object) -> None:  # noqa: ARG002
        awkward.disable()
