"""The exception for each code of the C interface."""


class InvalidIndexError(ValueError):
    """A bad entry of an index, a gather or groups: the lowest, and its value."""

    position: int
    value: int


class OutputTooShortError(ValueError):
    """Across lists, an array has no room for all results."""


class NoKernelError(TypeError):
    """A reduction has no kernel for these dtypes."""


class Declined(Exception):
    """One of Awkward's operations is left to Awkward's own code. The message says why."""


class CudaError(RuntimeError):
    """The build, the driver or the card cannot run the call; the message has the remedy."""


class SpecError(ValueError):
    """A mistake in a spec, with its file, line and column."""


class CompileError(RuntimeError):
    """A spec is valid, but the compiler is missing or has failed."""


_BY_CODE: dict[int, type[Exception]] = {
    1: ValueError,
    2: InvalidIndexError,
    3: NoKernelError,
    4: MemoryError,
    5: CudaError,
    6: CudaError,
    8: OutputTooShortError,
}


def exception_for(code: int, message: str, position: int, value: int) -> Exception:
    error = _BY_CODE.get(code, RuntimeError)(message)
    if isinstance(error, InvalidIndexError):
        error.position, error.value = position, value
    return error
