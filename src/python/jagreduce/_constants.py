"""The constants of jagreduce.h that the package needs. The C ABI keeps them fixed."""

DTYPE_NAMES = (
    *("none", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64", "complex64", "complex128"),
)
DTYPES = {name: code for code, name in enumerate(DTYPE_NAMES) if code}
BOOL, INT32, INT64, UINT8, UINT32, UINT64, FLOAT64 = (
    DTYPES[name] for name in ("bool", "int32", "int64", "uint8", "uint32", "uint64", "float64")
)

OFFSETS, PARENTS, ASCENDING_PARENTS, STARTS_STOPS = range(4)

GIVES_POSITIONS = 16
GIVES_PAIR = 32
EMPTY_IS_NULL = 64
IGNORES_VALUES = 128
