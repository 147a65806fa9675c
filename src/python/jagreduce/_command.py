"""The `jagreduce` command of a wheel, which hands over to the program inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .__main__ import main as doctor


def main() -> NoReturn:
    if sys.argv[1:2] == ["doctor"]:  # Python's doctor also reports the array libraries.
        sys.exit(doctor())
    program = Path(__file__).parent / "bin" / "jagreduce"
    if not program.exists():
        sys.exit(
            "jagreduce: this package was built without its command. Install yaml-cpp and "
            "nlohmann_json, and then install jagreduce again."
        )
    # Python ignores these two signals, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, ["jagreduce", *sys.argv[1:]])
