"""The constants of jagreduce.h that the package needs. The C ABI keeps them fixed."""

from . import _core

DTYPE_NAMES = ("none", *_core.dtype_names())
DTYPES = {name: code for code, name in enumerate(DTYPE_NAMES) if code}
BOOL, INT32, INT64, UINT8, UINT32, UINT64, FLOAT64 = (
    DTYPES[name] for name in ("bool", "int32", "int64", "uint8", "uint32", "uint64", "float64")
)
FLOAT32, BFLOAT16 = DTYPES["float32"], DTYPES["bfloat16"]
HALVES = (DTYPES["float16"], BFLOAT16)

OFFSETS, PARENTS, ASCENDING_PARENTS, STARTS_STOPS, LENGTHS = range(5)

INPUT, NUMBER, PER_LIST, OUTPUT = range(4)
OPTIONAL = 1
IS_POSITION = 2
FOLLOWS_VALUES = 16
COUNTS_RESULTS = 32
MAY_BE_SEVERAL = 64

GIVES_POSITIONS = 16
EMPTY_IS_NULL = 64
IGNORES_VALUES = 128
GIVES_PER_VALUE = 256


class Check:
    """When a call on a GPU reports a bad index. On the CPU, every call raises at once."""

    NEVER = 0
    RECORD = 1  # It does not wait. Its results become NaN, and the process keeps the error.
    LATER = 2  # The same, and it first raises any error that has been kept.
    NOW = 3  # It raises any error that has been kept, and then waits to raise its own.
    OWN_NOW = 4  # It waits to raise its own, as the plain functions do.
