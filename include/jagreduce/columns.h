/* The C99 interface to nested columns: call a function by its name, along any axis, and get new
 * columns back. docs/nested.md is the manual.
 *
 * The rules of jagreduce.h on versions and threads hold here too. Each struct that has a
 * `struct_size` grows only at its end: start from zeros, and set that to the struct's size. */
#ifndef JAGREDUCE_COLUMNS_H
#define JAGREDUCE_COLUMNS_H

#include <jagreduce/jagreduce.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Further codes that the functions of this header return. */
enum {
  JAGREDUCE_WRONG_TYPE = 9,     /* the function takes no such keyword, or no column of this type */
  JAGREDUCE_UNEQUAL_LISTS = 10, /* two columns of a call do not have the same lists */
  JAGREDUCE_OVERFLOW = 11,      /* a sum, a decimal or a result is too large for its type */
  JAGREDUCE_STREAM_FAILED = 12  /* an Arrow stream has reported an error, which is the message */
};

/* The kinds of jagreduce_column, with what entry i is. */
enum {
  JAGREDUCE_COLUMN_VALUES = 0,       /* data[i] */
  JAGREDUCE_COLUMN_BITS = 1,         /* bit first + i of data, as a bool */
  JAGREDUCE_COLUMN_OPAQUE = 2,       /* something that is counted or chosen, but never read */
  JAGREDUCE_COLUMN_RECORDS = 3,      /* entry i of each field. `content` is the first field. */
  JAGREDUCE_COLUMN_OFFSETS = 4,      /* the list content[data[i] : data[i + 1]] */
  JAGREDUCE_COLUMN_STARTS_STOPS = 5, /* the list content[data[i] : ends[i]] */
  JAGREDUCE_COLUMN_STARTS_SIZES = 6, /* the list content[data[i] : data[i] + ends[i]] */
  JAGREDUCE_COLUMN_REGULAR = 7,      /* the list of `size` entries from content[first + i * size] */
  JAGREDUCE_COLUMN_MASKED = 8,       /* content[i], or null where data[first + i] is 0 */
  JAGREDUCE_COLUMN_INDEXED = 9,      /* content[data[i]] */
  JAGREDUCE_COLUMN_RUNS = 10         /* content[k], for the least k with data[k] > first + i */
};

/* Bits of jagreduce_column.flags. */
enum {
  JAGREDUCE_MASK_MARKS_NULLS = 1, /* in a mask, 0 is present and anything else is null */
  JAGREDUCE_MASK_HAS_BITS = 2,    /* a mask has bit first + i, and not a byte, for entry i */
  JAGREDUCE_HIGH_BIT_FIRST = 4,   /* bits run from the top of each byte; in Arrow they do not */
  JAGREDUCE_NEGATIVE_IS_NULL = 8, /* of an index; without this a negative entry is an error */
  JAGREDUCE_LOWEST_IS_NULL = 16,  /* of int64 values, as NumPy's NaT is */
  JAGREDUCE_UNNAMED_FIELDS = 32,  /* of records that are tuples; results keep it */
  JAGREDUCE_SCALAR = 64           /* of a result: no dimension is left, and it has one entry */
};

/* One node of a column. It owns nothing. [[1, null], [], [3]] is offsets over a mask over values.
 * The nodes are in host memory, and their buffers on the call's device. */
typedef struct jagreduce_column {
  uint64_t struct_size;
  int32_t kind;
  uint32_t flags;
  int64_t length;       /* the number of entries */
  jagreduce_input data; /* a mask may go without, if its type allows nulls but none is there */
  jagreduce_input ends;
  int64_t first; /* where entry 0 is, for bits, masks, regular lists and runs */
  /* Of regular lists, their length. Of values, 2 or 4 for decimals of so many int64 words. */
  int64_t size;
  /* 0 for entries that lie end to end. Otherwise the distance from one to the next: in bytes for
   * values, and in entries of the content for regular lists. */
  int64_t step;
  /* Of integer values, Arrow's format of the times or decimals that they are. Of opaque entries,
   * what error messages call their type. */
  const char* format;
  const char* name; /* of a field, or of a result */
  const struct jagreduce_column* content;
  const struct jagreduce_column* next; /* the next field of the records, or the next result */
} jagreduce_column;

/* Arrow's own structs, which any of its headers defines. */
struct ArrowSchema;
struct ArrowArray;
struct ArrowDeviceArray;
struct ArrowArrayStream;
struct ArrowDeviceArrayStream;

/* A column in one of Arrow's C interfaces: `schema` with one of the arrays, or one of the streams.
 */
typedef struct jagreduce_arrow {
  uint64_t struct_size;
  struct ArrowSchema* schema;
  struct ArrowArray* array;
  struct ArrowDeviceArray* device_array;
  struct ArrowArrayStream* stream;
  struct ArrowDeviceArrayStream* device_stream;
} jagreduce_arrow;

/* An argument, under the name that it has in Python. Set one of the other members. An Arrow array
 * is only read. A stream is read to its end. The caller still releases both. */
typedef struct jagreduce_keyword {
  const char* name;
  const jagreduce_column* column;
  const jagreduce_arrow* arrow;
  const char* text;
  jagreduce_scalar number;
} jagreduce_keyword;

/* The value of the keyword "axis" that reduces all values to one. */
#define JAGREDUCE_ALL_AXES INT64_MIN

/* The values of the keyword "nulls", which says what stands for a result that has no answer. */
enum {
  JAGREDUCE_NULLS = 0,        /* a null, by the rules for columns */
  JAGREDUCE_IDENTITIES = 1,   /* the identity, as in jagreduce_run; null lists still give nulls */
  JAGREDUCE_NULL_IF_EMPTY = 2 /* as for identities, but every function's empty list gives a null */
};

/* Where a call gets memory on its device. Both functions run on the calling thread. */
typedef struct jagreduce_memory {
  /* Returns room for `count` elements, or null if there is none. `dtype` is JAGREDUCE_NONE for
   * plain bytes, which must be aligned as malloc's are. */
  void* (*allocate)(void* context, int32_t dtype, int64_t count);
  /* Gives back a block that is no part of the results. Work that is queued on the call's stream may
   * still use it. It may be null, for a caller that frees its blocks itself. */
  void (*release)(void* context, void* block);
  void* context;
} jagreduce_memory;

typedef struct jagreduce_request {
  uint64_t struct_size;
  const char* function;              /* such as "sum", "argsort" or "max_by" */
  const jagreduce_keyword* keywords; /* the first is the first input, whatever its name */
  int64_t keyword_count;
  int32_t device;
  int32_t threads; /* 0 takes OpenMP's count */
  void* stream;    /* a cudaStream_t */
  const jagreduce_memory*
      memory;                   /* null: the library allocates, and the results own their buffers */
  jagreduce_kernel_table table; /* the functions of a user's spec; null for the built-in ones */
} jagreduce_request;

/* Sets `*results` to the first result, from which `next` leads to any others. They are made of
 * values, offsets, regular lists, records and byte masks that mark nulls, or have no data if there
 * are none. They may share the offsets of an input, and those of min_by and max_by are an index
 * over its nodes. */
JAGREDUCE_API int32_t jagreduce_apply(const jagreduce_request* request,
                                      const jagreduce_column** results, jagreduce_error* error);

/* Frees the nodes of what jagreduce_apply gave, and any buffers that the library allocated. The
 * call's stream must still exist. */
JAGREDUCE_API void jagreduce_free_results(const jagreduce_column* results);

/* The same call, with Arrow columns as its results, which share nothing with the inputs. Point each
 * of the `count` results at the structs to fill: a schema and an array, or a stream to keep the
 * inputs' chunks. If the call has fewer results, the others are marked as released. `memory` must
 * be null. */
JAGREDUCE_API int32_t jagreduce_apply_arrow(const jagreduce_request* request,
                                            const jagreduce_arrow* results, int64_t count,
                                            jagreduce_error* error);

#ifdef __cplusplus
}
#endif

#endif
