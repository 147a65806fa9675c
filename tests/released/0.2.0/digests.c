/* The result bits of every public kernel of 0.2.0, on seeded inputs in every layout.
 *
 *   digests cpu FILE, digests cuda FILE    compare this library's with those in FILE
 *   digests write FILE                     prints this library's, for the kernels in FILE
 *
 * A line of the file has a reduction, the dtypes of its values and result, its NaN rule, and the
 * digest. As the manual says, all NaNs count as equal, and so do the two zeros. */
#include <inttypes.h>
#include <jagreduce/jagreduce.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { kLists = 96, kKernels = 565, kPoolBytes = 64 << 20, kMostSlots = 16 };
enum Layout {
  kOffsets,
  kMasked,
  kGathered,
  kNarrowRows,
  kWideRows,
  kAcross,
  kGroups,
  kHalves,
  kEnd
};
static const int64_t kSizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16, 2, 2};

static uint64_t state;
static char* pool; /* pinned for a GPU, which then reads it in place */
static int64_t pool_used;

static uint64_t next(void) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state ^ state >> 29;
}

static void* take(int64_t count, int dtype) {
  char* block = pool + pool_used;
  pool_used += (count * kSizes[dtype] + 63) / 64 * 64;
  if (pool_used > kPoolBytes) exit(2);
  return memset(block, 0, count * kSizes[dtype]);
}

static int part_size(int dtype) {
  return (int)kSizes[dtype] /
         (dtype == JAGREDUCE_COMPLEX64 || dtype == JAGREDUCE_COMPLEX128 ? 2 : 1);
}

/* Floats stay near 1 and -1, so that long products say something. */
static jagreduce_input random_input(int64_t count, int dtype, int has_specials) {
  static const double kSpecial[] = {0, -0.0, INFINITY, -INFINITY, NAN};
  unsigned char* bytes = take(count, dtype);
  const int size = part_size(dtype);
  for (int64_t at = 0; at < count * kSizes[dtype]; at += size) {
    uint64_t bits = next();
    double wide = ((bits & 1) != 0 ? 1 : -1) + (double)(bits >> 11) / 9007199254740992.0 / 16;
    if (has_specials && next() % 200 == 0) wide = kSpecial[bits % 5];
    const float narrow = (float)wide;
    if (dtype == JAGREDUCE_BOOL) bits &= 1;
    if (dtype == JAGREDUCE_FLOAT16) bits = 0x3C00 | (bits & 0x803F);
    if (dtype == JAGREDUCE_BFLOAT16) bits = 0x3F80 | (bits & 0x800F);
    const int is_float = dtype >= JAGREDUCE_FLOAT32 && size > 2;
    memcpy(bytes + at, !is_float ? (void*)&bits : (size == 4 ? (void*)&narrow : (void*)&wide),
           size);
  }
  return (jagreduce_input){bytes, count, dtype};
}

static void absorb(uint64_t* digest, jagreduce_output output) {
  const int size = part_size(output.dtype);
  const uint64_t infinity =
      size == 8 ? 0x7FF0000000000000
                : (size == 4 ? 0x7F800000 : (output.dtype == JAGREDUCE_FLOAT16 ? 0x7C00 : 0x7F80));
  for (int64_t k = 0; k < output.length; ++k) {
    uint64_t parts[2] = {0, 0};
    int has_nan = 0;
    for (int64_t part = 0; part * size < kSizes[output.dtype]; ++part) {
      memcpy(&parts[part], (char*)output.data + k * kSizes[output.dtype] + part * size, size);
      if (output.dtype < JAGREDUCE_FLOAT32) continue;
      const uint64_t magnitude = parts[part] & (UINT64_MAX >> (65 - 8 * size));
      has_nan |= magnitude > infinity;
      if (magnitude == 0) parts[part] = 0;
    }
    for (int part = 0; part < 2; ++part) {
      *digest = (*digest ^ (has_nan ? UINT64_MAX : parts[part])) * 0x9E3779B97F4A7C15U + 1;
      *digest ^= *digest >> 31;
    }
  }
}

static int is_one_of(const char* word, const char* words) {
  char padded[80];
  snprintf(padded, sizeof(padded), " %s ", word);
  return strstr(words, padded) != NULL;
}

/* Sets the index, and returns the number of values. The spread of a list of equal values was
 * rounding noise in this release, and is not pinned: those kernels get no list that is so short, or
 * so much longer than its neighbours, that all its values might be equal. */
static int64_t set_index(jagreduce_call* call, const char* reduction, enum Layout layout) {
  static const int64_t kLonger[] = {31, 33, 130, 1024, 1025, 2500};
  static const int64_t kInBlocks[] = {0, 24, 32, 33, 0, 1030};
  const int measures_spread =
      strstr(reduction, "var") || strstr(reduction, "std") || strstr(reduction, "corr");
  int64_t* offsets = take(kLists + 1, JAGREDUCE_INT64);
  int32_t* lengths = take(kLists, JAGREDUCE_INT32);
  for (int list = 0; list < kLists; ++list) {
    const int64_t usual = list % 16 == 7 ? kLonger[list / 16] : (int64_t)(next() % 9);
    lengths[list] = (int32_t)(measures_spread ? kInBlocks[list / 16] : usual);
    offsets[list + 1] = offsets[list] + lengths[list];
  }
  call->index = (jagreduce_input){offsets, kLists + 1, JAGREDUCE_INT64};
  if (layout == kMasked) {
    call->index_kind = JAGREDUCE_LENGTHS;
    call->index = (jagreduce_input){lengths, kLists, JAGREDUCE_INT32};
  }
  return offsets[kLists];
}

static void set_number(jagreduce_argument* argument, enum Layout layout) {
  if (strcmp(argument->name, "q") == 0) {
    argument->number = (jagreduce_scalar){0, 0, 0.3, 0, JAGREDUCE_FLOAT64};
  } else {
    const int64_t number = is_one_of(argument->name, " k power ") ? 3 : (int64_t)layout % 2;
    argument->number = (jagreduce_scalar){number, 0, 0, 0, JAGREDUCE_INT64};
  }
}

static int applies(const jagreduce_kernel_info* info, enum Layout layout) {
  const int orders = is_one_of(info->reduction, " sort argsort top_k median quantile n_unique ");
  if (layout == kHalves) return info->values_dtype == JAGREDUCE_FLOAT32;
  if (layout == kGathered) return (info->flags & JAGREDUCE_TAKES_PER_LIST) == 0;
  if (layout == kNarrowRows || layout == kWideRows) return !orders;
  return layout < kAcross || !(orders || (info->flags & JAGREDUCE_GIVES_PER_VALUE) != 0);
}

static void absorb_call(uint64_t* digest, const jagreduce_kernel* kernel, int device,
                        enum Layout layout) {
  const jagreduce_kernel_info* info = jagreduce_describe(kernel);
  jagreduce_call call;
  jagreduce_argument arguments[kMostSlots];
  jagreduce_across across;
  memset(&call, 0, sizeof(call));
  memset(arguments, 0, sizeof(arguments));
  memset(&across, 0, sizeof(across));
  call.struct_size = sizeof(call);
  call.device = device;
  call.arguments = arguments;

  const int64_t values = set_index(&call, info->reduction, layout);
  const int64_t row = layout == kNarrowRows ? 3 : (layout == kWideRows ? 20 : 0);
  const int64_t columns = row == 0 ? 1 : row;
  int64_t results = (info->flags & JAGREDUCE_GIVES_PER_VALUE) != 0 ? values : kLists;
  if (strcmp(info->reduction, "top_k") == 0) results *= 3;
  if (layout == kMasked) {
    call.where = random_input(values / 8 + 2, JAGREDUCE_UINT8, 0);
    call.where_is_bitmap = 1;
    call.where_bit_offset = 5;
  } else if (layout == kGathered) {
    int64_t* gather = take(values, JAGREDUCE_INT64);
    for (int64_t i = 0; i < values; ++i)
      gather[i] = next() % 9 == 0 ? -1 : (int64_t)(next() % values);
    call.gather = (jagreduce_input){gather, values, JAGREDUCE_INT64};
  } else if (layout == kAcross || layout == kGroups) {
    int32_t* groups = take(4, JAGREDUCE_INT32);
    groups[1] = groups[2] = 48;
    groups[3] = kLists;
    if (layout == kGroups) across.groups = (jagreduce_input){groups, 4, JAGREDUCE_INT32};
    call.across = &across;
    results = 4000; /* more room than is needed, which keeps its zeros */
  }

  const int half = info->nan == JAGREDUCE_NAN_SKIP ? JAGREDUCE_FLOAT16 : JAGREDUCE_BFLOAT16;
  const int dtype = layout == kHalves ? half : info->values_dtype;
  const int64_t stored = (info->flags & JAGREDUCE_TAKES_PER_LIST) != 0 ? kLists : values;
  call.values = random_input(stored * columns, dtype, layout % 2 == 1);
  call.rows.columns = row;
  for (int k = 1; k < info->slot_count; ++k) {
    const jagreduce_slot* slot = &info->slots[k];
    jagreduce_argument* argument = &arguments[call.argument_count];
    argument->name = slot->name;
    if (slot->kind == JAGREDUCE_INPUT) {
      argument->array = random_input(values * (row == 3 ? 3 : 1), dtype, 0);
      argument->rows.columns = row == 3 ? 3 : 0;
    } else if (slot->kind == JAGREDUCE_PER_LIST) {
      argument->array = random_input(results * columns, slot->dtype, 0);
    } else if (slot->kind == JAGREDUCE_NUMBER) {
      if (strcmp(slot->name, "initial") == 0 && layout != kMasked) continue;
      set_number(argument, layout);
    } else {
      const int own =
          layout == kHalves && (slot->flags & JAGREDUCE_FOLLOWS_VALUES) != 0 ? half : slot->dtype;
      const jagreduce_output output = {take(results * columns, own), results * columns, own};
      if (call.out.data == NULL) {
        call.out = output;
        continue;
      }
      argument->output = output;
    }
    ++call.argument_count;
  }
  if (layout == kGathered && strcmp(info->reduction, "softmax") != 0) {
    call.null = (jagreduce_output){take(results, JAGREDUCE_BOOL), results, JAGREDUCE_BOOL};
  }
  if ((info->flags & JAGREDUCE_GIVES_POSITIONS) != 0) call.positions = layout == kGathered;

  jagreduce_error error;
  if (jagreduce_run(kernel, &call, &error) != JAGREDUCE_OK) {
    printf("%s, layout %d: %s\n", info->name, layout, error.message);
    exit(1);
  }
  absorb(digest, call.out);
  absorb(digest, call.null);
  for (int k = 0; k < call.argument_count; ++k) absorb(digest, arguments[k].output);
}

static uint64_t digest_of(const jagreduce_kernel* kernel, int device) {
  uint64_t digest = 0;
  for (enum Layout layout = kOffsets; layout < kEnd; ++layout) {
    state = layout + 1;
    pool_used = 0;
    if (applies(jagreduce_describe(kernel), layout)) absorb_call(&digest, kernel, device, layout);
  }
  return digest;
}

static int32_t dtype_named(const char* name) {
  int32_t dtype = JAGREDUCE_COMPLEX128;
  while (dtype != JAGREDUCE_NONE && strcmp(jagreduce_dtype_name(dtype), name) != 0) --dtype;
  return dtype;
}

int main(int argc, char** argv) {
  FILE* file = argc == 3 ? fopen(argv[2], "r") : NULL;
  if (file == NULL) return 2;
  const int device = strcmp(argv[1], "cuda") == 0 ? JAGREDUCE_CUDA : JAGREDUCE_CPU;
  if (jagreduce_variant(device, 0) == NULL) {
    puts("skipped: no GPU, or a build without CUDA");
    return 77;
  }
  if (device == JAGREDUCE_CPU) pool = malloc(kPoolBytes);
#ifdef WITH_CUDA
  if (device == JAGREDUCE_CUDA) cudaMallocHost((void**)&pool, kPoolBytes);
#endif
  if (pool == NULL) return 2;
  char words[5][64];
  int checked = 0;
  int wrong = 0;
  while (fscanf(file, "%63s %63s %63s %63s %63s", words[0], words[1], words[2], words[3],
                words[4]) == 5) {
    const jagreduce_kernel* kernel = NULL;
    jagreduce_find_kernel(words[0], dtype_named(words[1]), dtype_named(words[2]),
                          strcmp(words[3], "propagate") == 0, &kernel, NULL);
    const uint64_t digest = kernel != NULL ? digest_of(kernel, device) : 0;
    const int differs = kernel == NULL || digest != strtoull(words[4], NULL, 16);
    if (differs || strcmp(argv[1], "write") == 0) {
      printf("%s %s %s %s %016" PRIx64 "\n", words[0], words[1], words[2], words[3], digest);
    }
    ++checked;
    wrong += differs;
  }
  fprintf(stderr, "%d of %d kernels differ from the release\n", wrong, checked);
  return checked == kKernels && wrong == 0 ? 0 : 1;
}
