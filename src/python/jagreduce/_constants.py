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
