/* The C99 interface of jagreduce: find a kernel, describe a call, run it.
 *
 * Versioning: while JAGREDUCE_ABI_VERSION is 1, no function, constant or field is removed or
 * changed. jagreduce_call grows only at its end, and zero in a new field means the old behaviour.
 * Every function may be called from many threads at once. */
#ifndef JAGREDUCE_JAGREDUCE_H
#define JAGREDUCE_JAGREDUCE_H

#include <stdint.h>

#define JAGREDUCE_ABI_VERSION 1
#define JAGREDUCE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* What functions return. */
enum {
  JAGREDUCE_OK = 0,
  JAGREDUCE_INVALID_ARGUMENT = 1,
  JAGREDUCE_INVALID_INDEX = 2,
  JAGREDUCE_NO_SUCH_KERNEL = 3,
  JAGREDUCE_OUT_OF_MEMORY = 4,
  JAGREDUCE_CUDA_UNAVAILABLE = 5, /* the build, the driver or the card cannot run the call */
  JAGREDUCE_CUDA_FAILED = 6,
  JAGREDUCE_INTERNAL_ERROR = 7,
  JAGREDUCE_OUTPUT_TOO_SHORT = 8 /* see jagreduce_across */
};

/* The one list of element types. The first two columns give the constants that calls use, such as
 * JAGREDUCE_FLOAT32. The macro itself, and its other columns, are for jagreduce's own use. */
#define JAGREDUCE_DETAIL_DTYPES(ROW)                                     \
  ROW(JAGREDUCE_BOOL, 1, "bool", 1, kBool, bool)                         \
  ROW(JAGREDUCE_INT8, 2, "int8", 1, kSigned, int8_t)                     \
  ROW(JAGREDUCE_INT16, 3, "int16", 2, kSigned, int16_t)                  \
  ROW(JAGREDUCE_INT32, 4, "int32", 4, kSigned, int32_t)                  \
  ROW(JAGREDUCE_INT64, 5, "int64", 8, kSigned, int64_t)                  \
  ROW(JAGREDUCE_UINT8, 6, "uint8", 1, kUnsigned, uint8_t)                \
  ROW(JAGREDUCE_UINT16, 7, "uint16", 2, kUnsigned, uint16_t)             \
  ROW(JAGREDUCE_UINT32, 8, "uint32", 4, kUnsigned, uint32_t)             \
  ROW(JAGREDUCE_UINT64, 9, "uint64", 8, kUnsigned, uint64_t)             \
  ROW(JAGREDUCE_FLOAT32, 10, "float32", 4, kFloat, float)                \
  ROW(JAGREDUCE_FLOAT64, 11, "float64", 8, kFloat, double)               \
  ROW(JAGREDUCE_COMPLEX64, 12, "complex64", 8, kComplex, Complex<float>) \
  ROW(JAGREDUCE_COMPLEX128, 13, "complex128", 16, kComplex, Complex<double>)

/* These two are only stored. The kernels of float32 read and write them. */
#define JAGREDUCE_DETAIL_HALF_DTYPES(ROW)                     \
  ROW(JAGREDUCE_FLOAT16, 14, "float16", 2, kFloat16, Float16) \
  ROW(JAGREDUCE_BFLOAT16, 15, "bfloat16", 2, kBfloat16, Bfloat16)

/* JAGREDUCE_NONE marks an optional buffer as absent. */
#define JAGREDUCE_DETAIL_ROW(constant, code, name, size, family, type) , constant = code
enum {
  JAGREDUCE_NONE = 0 JAGREDUCE_DETAIL_DTYPES(JAGREDUCE_DETAIL_ROW)
      JAGREDUCE_DETAIL_HALF_DTYPES(JAGREDUCE_DETAIL_ROW)
};
#undef JAGREDUCE_DETAIL_ROW

enum {
  JAGREDUCE_OFFSETS = 0,
  JAGREDUCE_PARENTS = 1,
  JAGREDUCE_ASCENDING_PARENTS = 2,
  JAGREDUCE_STARTS_STOPS = 3,
  JAGREDUCE_LENGTHS = 4,
  JAGREDUCE_PREPARED = 5 /* `index` and `stops` are the two outputs of jagreduce_prepare */
};
enum { JAGREDUCE_CPU = 0, JAGREDUCE_CUDA = 1 };
enum { JAGREDUCE_NAN_SKIP = 0, JAGREDUCE_NAN_PROPAGATE = 1 };
/* The same two rules, as sort and argsort know them. */
enum { JAGREDUCE_NAN_LAST = JAGREDUCE_NAN_SKIP, JAGREDUCE_NAN_FIRST = JAGREDUCE_NAN_PROPAGATE };
enum { JAGREDUCE_LOCAL = 0, JAGREDUCE_GLOBAL = 1 };
enum { JAGREDUCE_ORDER_ANY = 0, JAGREDUCE_ORDER_LANES = 1, JAGREDUCE_ORDER_SEQUENTIAL = 2 };

/* Bits of jagreduce_kernel_info.flags. */
enum {
  JAGREDUCE_TAKES_INITIAL = 1,
  JAGREDUCE_TAKES_POWER = 2,
  JAGREDUCE_TAKES_DDOF = 4,
  JAGREDUCE_TAKES_CENTRES = 8,
  JAGREDUCE_GIVES_POSITIONS = 16,
  JAGREDUCE_GIVES_PAIR = 32,       /* the second result is part of the answer, as in minmax */
  JAGREDUCE_EMPTY_IS_NULL = 64,    /* without `initial`, an empty list has no natural answer */
  JAGREDUCE_IGNORES_VALUES = 128,  /* values.data may be null */
  JAGREDUCE_GIVES_PER_VALUE = 256, /* outputs have an element for each value, as in cumsum */
  JAGREDUCE_TAKES_PER_LIST = 512   /* `values` has an entry for each list, as in broadcast */
};

typedef struct jagreduce_error {
  int64_t position; /* for JAGREDUCE_INVALID_INDEX, the lowest bad entry; else -1 */
  int64_t value;    /* that entry */
  char message[512];
} jagreduce_error;

/* Lengths count elements. */
typedef struct jagreduce_input {
  const void* data;
  int64_t length;
  int32_t dtype;
} jagreduce_input;

typedef struct jagreduce_output {
  void* data;
  int64_t length;
  int32_t dtype;
} jagreduce_output;

/* An exact number. `dtype` says which fields hold it: JAGREDUCE_INT64, JAGREDUCE_UINT64,
 * JAGREDUCE_FLOAT64 (real) or JAGREDUCE_COMPLEX128 (real and imag). */
typedef struct jagreduce_scalar {
  int64_t int64;
  uint64_t uint64;
  double real;
  double imag;
  int32_t dtype;
} jagreduce_scalar;

/* Makes an input a matrix: column c of row r is element r * stride + c. It has as many rows as its
 * length holds whole. An input with zero columns has one number for each row, for all columns. */
typedef struct jagreduce_rows {
  int64_t columns;
  int64_t stride; /* 0 stands for `columns` */
} jagreduce_rows;

/* Reduces across lists: result j of a group is that of the j-th values of the group's lists. A
 * group has as many results as its longest list has values, so the call finds their number first,
 * and sets `results` and `offsets`. If an output has no room for that many, it then returns
 * JAGREDUCE_OUTPUT_TOO_SHORT. An output may be longer than it needs to be. */
typedef struct jagreduce_across {
  jagreduce_input groups;   /* optional: offsets into the lists. Without it, all are one group. */
  jagreduce_output offsets; /* optional: int64, the offsets of the groups' results */
  int64_t results;
} jagreduce_across;

/* One argument by the name that the spec gives it. Set the one member that its slot's kind takes.
 */
typedef struct jagreduce_argument {
  const char* name;
  jagreduce_input array; /* an input, or a parameter that has a number for each list */
  jagreduce_scalar number;
  jagreduce_output output;
  jagreduce_rows rows; /* of an input */
} jagreduce_argument;

/* Where an asynchronous CUDA call leaves an index error. It lives in memory that the device can
 * reach and starts as zeros. It keeps the first error until jagreduce_read_status clears it. */
typedef struct jagreduce_status {
  int64_t opaque[8];
} jagreduce_status;

/* A source of device memory for a CUDA call, in place of CUDA's stream-ordered pool. The two
 * functions have the contract of cudaMallocAsync and cudaFreeAsync, and run on the calling thread
 * during jagreduce_run. A released block may still be in use by work that is queued on `stream`.
 * If that stream is being captured, the block must last as long as the graph can be replayed. */
typedef struct jagreduce_allocator {
  /* Returns null if there is no memory. Any alignment will do. */
  void* (*allocate)(void* context, int64_t bytes, void* stream);
  /* May be null, for a caller that frees its blocks itself. */
  void (*release)(void* context, void* block, int64_t bytes, void* stream);
  void* context;
} jagreduce_allocator;

/* Start from zeros, set struct_size, and fill in what the call needs. */
typedef struct jagreduce_call {
  uint64_t struct_size; /* sizeof(jagreduce_call) */
  int32_t device;       /* where every buffer lives: JAGREDUCE_CPU or JAGREDUCE_CUDA */
  int32_t index_kind;
  jagreduce_input values;
  jagreduce_input index; /* offsets, parents, starts or lengths */
  jagreduce_input stops;
  int64_t length; /* with parents, the number of lists */

  jagreduce_output out;
  jagreduce_output second; /* optional: the maxima of minmax, the values of argmin and argmax */
  jagreduce_output empty;  /* optional: one byte per list, 1 where nothing is present */

  jagreduce_input where;    /* optional: one byte per value, or the bytes of a bitmap */
  int64_t where_bit_offset; /* the bit of the first value */
  int32_t where_is_bitmap;
  int32_t positions;
  jagreduce_scalar initial;
  jagreduce_input centres; /* float64, one per list */
  int64_t power;
  double ddof;

  const char* variant; /* null picks the fastest; see jagreduce_variant */
  int32_t threads;     /* 0 takes OpenMP's count */

  int32_t discard_status;   /* nonzero: do not wait, and report no index error */
  void* stream;             /* a cudaStream_t */
  void* scratch;            /* null takes it from the allocator */
  int64_t scratch_bytes;    /* see jagreduce_scratch_bytes */
  jagreduce_status* status; /* null: wait for the stream and return any index error */

  const jagreduce_allocator* allocator; /* null is CUDA's stream-ordered pool */

  /* Inputs after the first, parameters, and outputs after the first. `second`, `initial`,
   * `centres`, `power` and `ddof` above are short ways to give some of them. */
  const jagreduce_argument* arguments;
  int64_t argument_count;
  jagreduce_output null; /* optional: one byte per list, 1 where the result is null */

  /* With rows, each output and each parameter per list has an element for each column of a list. */
  jagreduce_rows rows; /* of `values` */
  /* Optional: value i is entry gather[i] of every input, or is missing where that is negative. The
   * index and `where` then count entries of `gather`. */
  jagreduce_input gather;
  jagreduce_across* across; /* null reduces within each list */
  int32_t any_order; /* nonzero: float sums by unordered parents need not give the same bits */
  /* Nonzero: results per value are set to zero outside every list, and not left as they are. */
  int32_t clears_outside;
} jagreduce_call;

typedef struct jagreduce_kernel jagreduce_kernel;

/* Gives the kernels of a user's spec, from 0; null past the last. */
typedef const jagreduce_kernel* (*jagreduce_kernel_table)(int64_t position);

enum { JAGREDUCE_INPUT = 0, JAGREDUCE_NUMBER = 1, JAGREDUCE_PER_LIST = 2, JAGREDUCE_OUTPUT = 3 };

/* Bits of jagreduce_slot.flags. */
enum {
  JAGREDUCE_OPTIONAL = 1, /* a parameter with a default, or an output that is given on request */
  JAGREDUCE_IS_POSITION = 2,
  JAGREDUCE_REFUSES_NAN = 4,
  JAGREDUCE_REFUSES_INFINITY = 8,
  JAGREDUCE_FOLLOWS_VALUES = 16, /* a float32 output that may be of the inputs' half type instead */
  JAGREDUCE_COUNTS_RESULTS = 32, /* a number that says how many results each list has */
  /* A number, or in its place an `array` of them in host memory. A list has a result for each. */
  JAGREDUCE_MAY_BE_SEVERAL = 64,
  JAGREDUCE_HAS_OWN_TYPE = 128 /* an input that is not promoted with the others */
};

/* An input, a parameter or an output that a kernel's spec declares. */
typedef struct jagreduce_slot {
  const char* name;
  int32_t kind;
  int32_t dtype;
  uint32_t flags;
} jagreduce_slot;

/* Owned by the library, and only ever extended at its end. */
typedef struct jagreduce_kernel_info {
  const char* name;      /* "min-uint8" */
  const char* reduction; /* "min" */
  const char* description;
  int32_t values_dtype;
  int32_t result_dtype;
  int32_t second_dtype;
  int32_t nan;
  int32_t order;
  uint32_t flags;
  const jagreduce_slot* slots; /* the inputs, then the parameters, then the outputs */
  int32_t slot_count;
  const char* extends; /* "sum" for weighted_sum, which takes one more input than it; else null */
} jagreduce_kernel_info;

/* `error` may be null everywhere; it is written only on failure. */

JAGREDUCE_API const char* jagreduce_version(void);
JAGREDUCE_API int32_t jagreduce_abi_version(void);

/* Null for an unknown dtype. */
JAGREDUCE_API const char* jagreduce_dtype_name(int32_t dtype);

/* The built-in kernels, from 0; null past the last. */
JAGREDUCE_API const jagreduce_kernel* jagreduce_kernel_at(int64_t position);
JAGREDUCE_API const jagreduce_kernel_info* jagreduce_describe(const jagreduce_kernel* kernel);

/* JAGREDUCE_NONE as `result_dtype` takes the reduction's default. The two half types find the
 * kernel of float32. */
JAGREDUCE_API int32_t jagreduce_find_kernel(const char* reduction, int32_t values_dtype,
                                            int32_t result_dtype, int32_t nan,
                                            const jagreduce_kernel** kernel,
                                            jagreduce_error* error);

/* The same among the kernels of a user's spec. */
JAGREDUCE_API int32_t jagreduce_find_kernel_in(jagreduce_kernel_table table, const char* reduction,
                                               int32_t values_dtype, int32_t result_dtype,
                                               int32_t nan, const jagreduce_kernel** kernel,
                                               jagreduce_error* error);

/* The dtype that NumPy promotes these two to. For a reduction of several inputs, find the kernel
 * of their promoted dtype, and pass each input as it is. */
JAGREDUCE_API int32_t jagreduce_promote(int32_t dtype, int32_t other_dtype);

JAGREDUCE_API int32_t jagreduce_run(const jagreduce_kernel* kernel, const jagreduce_call* call,
                                    jagreduce_error* error);

/* Sorts unordered parents once, for many calls. Describe them in `call` as for jagreduce_run, with
 * any `where`, but with no values. `out` gets length + 1 offsets, and `second` gets the position of
 * each value in the order of the lists. Both are int64, or both int32 if there are fewer than 2^31
 * parents. A call by JAGREDUCE_PREPARED has the results that it has by the parents. On a GPU this
 * waits only to return an index error, so never with a status. */
JAGREDUCE_API int32_t jagreduce_prepare(const jagreduce_call* call, jagreduce_error* error);

/* The scratch that any CUDA call of `kernel` with at most these counts needs. */
JAGREDUCE_API int32_t jagreduce_scratch_bytes(const jagreduce_kernel* kernel, int64_t values,
                                              int64_t lists, int64_t* bytes,
                                              jagreduce_error* error);

/* Waits for `stream`, returns the index error that `status` holds, if any, and clears it. */
JAGREDUCE_API int32_t jagreduce_read_status(jagreduce_status* status, void* stream,
                                            jagreduce_error* error);

/* Names of the implementations that can run on `device` here, from 0; null past the last. They
 * give the same bits and exist for testing. The names may differ between releases. */
JAGREDUCE_API const char* jagreduce_variant(int32_t device, int32_t position);

/* Describes the build and the machine in `report`, cut to `capacity` bytes, and runs a kernel on
 * each backend. Returns why `device` cannot be used, if it cannot. */
JAGREDUCE_API int32_t jagreduce_doctor(int32_t device, char* report, int64_t capacity,
                                       jagreduce_error* error);

#ifdef __cplusplus
}
#endif

#endif
