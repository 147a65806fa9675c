"""python -m jagreduce doctor"""

import argparse
import importlib.metadata
import importlib.util
import re
import sys
import warnings

from . import _core, awkward

_NEIGHBOURS = re.compile(r"numpy|cupy(-.*)?|torch|jax|awkward(.cpp)?|pyarrow|polars", re.IGNORECASE)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m jagreduce")
    parser.add_argument("command", choices=["doctor"], help="describe the build and this machine")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="fail unless this can be used"
    )
    works, report = _core.doctor(parser.parse_args().device == "cuda")
    neighbours = {
        f"{package.name} {package.version}"
        for package in importlib.metadata.distributions()
        if _NEIGHBOURS.fullmatch(package.metadata["Name"] or "")
    }
    print(f"{report}Python {sys.version.split()[0]}: {', '.join(sorted(neighbours))}")
    if importlib.util.find_spec("awkward") is not None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The report already says what the warnings would.
            print(awkward._report())
    return 0 if works else 1


if __name__ == "__main__":
    sys.exit(main())
