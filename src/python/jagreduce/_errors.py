"""The exception for each code of the C interface."""


class InvalidIndexError(ValueError):
    """An index, a gather or groups has a bad entry. `position` and `value` give the first one."""

    position: int
    value: int


class UnequalListsError(ValueError):
    """The columns of a call do not have the same lists."""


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
    8: ValueError,
    9: TypeError,
    10: UnequalListsError,
    11: OverflowError,
}


def exception_for(code: int, message: str, position: int, value: int) -> Exception:
    error = _BY_CODE.get(code, RuntimeError)(message)
    if isinstance(error, InvalidIndexError):
        # The C error holds the bad entry as an int64, so a uint64 of 2**63 or more is negative
        # there. The message has the true number, which tells the two cases apart.
        is_unsigned = value < 0 and f" is {value + (1 << 64)}," in message
        error.position, error.value = position, value + (is_unsigned << 64)
    return error
