"""The constants of the C headers that the package needs. The C ABI keeps them fixed."""

from . import _core

DTYPE_NAMES = ("none", *_core.dtype_names())
DTYPES = {name: code for code, name in enumerate(DTYPE_NAMES) if code}
INT64, FLOAT32, FLOAT64, BFLOAT16 = (
    DTYPES[name] for name in ("int64", "float32", "float64", "bfloat16")
)
HALVES = (DTYPES["float16"], BFLOAT16)

# The kinds of index.
OFFSETS, PARENTS, ASCENDING_PARENTS, STARTS_STOPS, LENGTHS, PREPARED = range(6)

# The kinds and the flags of a kernel's slots, and the flags of a kernel.
INPUT, NUMBER, PER_LIST, OUTPUT = range(4)
OPTIONAL, FOLLOWS_VALUES, COUNTS_RESULTS, MAY_BE_SEVERAL = 1, 16, 32, 64
IGNORES_VALUES, GIVES_PER_VALUE = 128, 256

ALL_AXES = -(1 << 63)
NULLS, IDENTITIES, NULL_IF_EMPTY = range(3)

# How an expression depends on a variable.
INDEPENDENT, DEPENDS_WITH_OTHERS, DEPENDS_ALONE = range(3)


class Node:
    """The kinds and the flags of the nodes of a column."""

    VALUES, BITS, OPAQUE, RECORDS, OFFSETS, STARTS_STOPS, STARTS_SIZES = range(7)
    REGULAR, MASKED, INDEXED = range(7, 10)
    MARKS_NULLS, HAS_BITS, HIGH_BIT_FIRST, NEGATIVE_IS_NULL, UNNAMED_FIELDS = 1, 2, 4, 8, 32


class Check:
    """When a call on a GPU reports a bad index. c_api/deferred.h explains each."""

    NEVER, RECORD, LATER, NOW = range(4)
