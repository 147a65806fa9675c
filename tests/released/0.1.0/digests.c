/* The result bits of every kernel of 0.1.0 on seeded inputs.
 *
 *   digests cpu FILE, digests cuda FILE    compare this library's with those in FILE
 *   digests write FILE                     prints this library's, for the kernels in FILE
 *
 * A line of the file has a reduction, the dtypes of its values and result, its NaN rule, and the
 * digest. As the manual says, all NaNs count as equal, and so do the two zeros of an extreme. */
#include <inttypes.h>
#include <jagreduce/jagreduce.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { kLists = 400, kMostValues = 1200000, kRounds = 7 };
static const int kSizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16};

static uint64_t state;

static uint64_t next(void) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state ^ state >> 29;
}

static int part_size(int dtype) { return kSizes[dtype] / (dtype >= JAGREDUCE_COMPLEX64 ? 2 : 1); }

/* Round 0 stays near 1 and -1, so that long products say something. Odd rounds have special values.
 */
static void fill(unsigned char* bytes, int64_t count, int dtype, int round) {
  static const double kSpecial[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 1e-40};
  const int size = part_size(dtype);
  for (int64_t at = 0; at < count * kSizes[dtype]; at += size) {
    uint64_t bits = next();
    const int is_special = round % 2 == 1 && next() % 40 == 0;
    if (dtype < JAGREDUCE_FLOAT32) {
      if (is_special) bits = (bits & 1) - (bits >> 1 & 1);
      if (dtype == JAGREDUCE_BOOL && round > 0 && (bits & 256) != 0) bits = 0;
      if (round == 0) bits |= 1;
      memcpy(bytes + at, &bits, size);
      continue;
    }
    const double unit = (double)(bits >> 11) / 4503599627370496.0 - 1;
    double wide = round == 0 ? ((bits & 1) != 0 ? 1 : -1) + unit / 64 : unit * 8;
    if (is_special) wide = kSpecial[bits % 8];
    const float narrow = (float)wide;
    memcpy(bytes + at, size == 4 ? (const void*)&narrow : (const void*)&wide, size);
  }
}

static void absorb(uint64_t* digest, jagreduce_output output, int zeros_are_equal) {
  const int size = part_size(output.dtype);
  for (int64_t k = 0; k < output.length; ++k) {
    uint64_t parts[2] = {0, 0};
    int has_nan = 0;
    for (int part = 0; part * size < kSizes[output.dtype]; ++part) {
      memcpy(&parts[part], (char*)output.data + k * kSizes[output.dtype] + part * size, size);
      if (output.dtype < JAGREDUCE_FLOAT32) continue;
      const uint64_t magnitude = parts[part] & (size == 4 ? 0x7FFFFFFF : INT64_MAX);
      has_nan |= magnitude > (size == 4 ? 0x7F800000 : 0x7FF0000000000000);
      if (magnitude == 0 && zeros_are_equal) parts[part] = 0;
    }
    for (int part = 0; part < 2; ++part) {
      *digest = (*digest ^ (has_nan ? UINT64_MAX : parts[part])) * 0x9E3779B97F4A7C15U;
      *digest ^= *digest >> 31;
    }
  }
}

static int32_t run(const jagreduce_kernel* kernel, jagreduce_call call, jagreduce_error* error) {
  if (call.device == JAGREDUCE_CPU) return jagreduce_run(kernel, &call, error);
#ifdef WITH_CUDA
  static char* room = NULL;
  if (room == NULL && cudaMalloc((void**)&room, 64 << 20) != cudaSuccess) exit(1);
  char* free_room = room;
  jagreduce_input* inputs[] = {&call.values, &call.index, &call.stops, &call.where, &call.centres};
  jagreduce_output* outputs[] = {&call.out, &call.second, &call.empty};
  void* on_host[] = {call.out.data, call.second.data, call.empty.data};
  for (int k = 0; k < 5; ++k) {
    const size_t bytes = inputs[k]->length * kSizes[inputs[k]->dtype];
    if (bytes == 0) continue;
    cudaMemcpy(free_room, inputs[k]->data, bytes, cudaMemcpyDefault);
    inputs[k]->data = free_room;
    free_room += (bytes + 15) / 16 * 16;
  }
  for (int k = 0; k < 3; ++k) {
    if (on_host[k] != NULL) outputs[k]->data = free_room + k * kLists * 16;
  }
  cudaMemset(free_room, 0xA5, 3 * kLists * 16);
  const int32_t code = jagreduce_run(kernel, &call, error);
  for (int k = 0; k < 3; ++k) {
    const size_t bytes = outputs[k]->length * kSizes[outputs[k]->dtype];
    if (bytes > 0) cudaMemcpy(on_host[k], outputs[k]->data, bytes, cudaMemcpyDefault);
  }
  return code;
#else
  exit(1);
#endif
}

static unsigned char* values;
static uint8_t* where;
static int64_t* parents;
static int64_t offsets[kLists + 1];

/* Lengths at every rule of the one order. Round 0 has a list of three levels. */
static int64_t lay_out_lists(int round) {
  static const int64_t kLonger[] = {31, 32, 33, 64, 255, 700, 1024, 1025, 2049, 33000};
  for (int list = 0; list < kLists; ++list) {
    int64_t length = list % 40 == 7 ? kLonger[list / 40] : (int64_t)(next() % (list % 3 * 9 + 2));
    if (round == 0 && list == 100) length = 1024 * 1024 + 1500;
    offsets[list + 1] = offsets[list] + length;
    for (int64_t i = offsets[list]; i < offsets[list + 1]; ++i) parents[i] = list;
  }
  return offsets[kLists];
}

static void set_index(jagreduce_call* call, int round) {
  const int64_t count = call->values.length;
  call->index_kind = round < 3 ? JAGREDUCE_OFFSETS : (round == 3 ? 2 : (round == 4 ? 3 : 1));
  call->index = (jagreduce_input){offsets, kLists + 1, JAGREDUCE_INT64};
  if (call->index_kind == JAGREDUCE_STARTS_STOPS) {
    call->index.length = kLists;
    call->stops = (jagreduce_input){offsets + 1, kLists, JAGREDUCE_INT64};
  } else if (call->index_kind != JAGREDUCE_OFFSETS) {
    call->index = (jagreduce_input){parents, count, JAGREDUCE_INT64};
    call->length = kLists;
  }
  for (int64_t i = 1; call->index_kind == JAGREDUCE_PARENTS && i < count; ++i) {
    const int64_t other = (int64_t)(next() % (i + 1));
    const int64_t moved = parents[i];
    parents[i] = parents[other];
    parents[other] = moved;
  }
}

static uint64_t digest_of(const jagreduce_kernel* kernel, int device) {
  static double out[2 * kLists];
  static double second[2 * kLists];
  static double centres[kLists];
  static uint8_t empty[kLists];
  const jagreduce_kernel_info* info = jagreduce_describe(kernel);
  uint64_t digest = 0;
  for (int round = 0; round < kRounds; ++round) {
    state = round + 1;
    jagreduce_call call;
    memset(&call, 0, sizeof(call));
    call.struct_size = sizeof(call);
    call.device = device;
    call.values = (jagreduce_input){values, lay_out_lists(round), info->values_dtype};
    fill(values, call.values.length, info->values_dtype, round);
    set_index(&call, round);
    call.out = (jagreduce_output){out, kLists, info->result_dtype};
    if (round == 2 || round == 6) {
      for (int64_t i = 0; i < call.values.length; ++i) where[i] = next() % 3;
      call.where = (jagreduce_input){where, call.values.length, JAGREDUCE_UINT8};
    }
    if (round % 3 != 0) {
      call.empty = (jagreduce_output){empty, kLists, JAGREDUCE_BOOL};
      if (info->second_dtype) call.second = (jagreduce_output){second, kLists, info->second_dtype};
    }
    if ((info->flags & JAGREDUCE_GIVES_POSITIONS) != 0) call.positions = round % 2;
    if ((info->flags & JAGREDUCE_TAKES_DDOF) != 0) call.ddof = round % 2;
    if ((info->flags & JAGREDUCE_TAKES_INITIAL) != 0 && round > 3) {
      call.initial = (jagreduce_scalar){1, 0, 0, 0, JAGREDUCE_INT64};
    }
    if ((info->flags & JAGREDUCE_TAKES_POWER) != 0) {
      /* Awkward's kernel for negative powers uses the C library's pow, which only 0 makes exact. */
      call.power = strcmp(info->reduction, "sum_of_powers") == 0 ? 4 - round : 0;
    }
    if ((info->flags & JAGREDUCE_TAKES_CENTRES) != 0) {
      fill((unsigned char*)centres, kLists, JAGREDUCE_FLOAT64, 2);
      call.centres = (jagreduce_input){centres, kLists, JAGREDUCE_FLOAT64};
    }
    jagreduce_error error;
    if (run(kernel, call, &error) != JAGREDUCE_OK) {
      printf("%s: %s\n", info->name, error.message);
      exit(1);
    }
    absorb(&digest, call.out, info->order == JAGREDUCE_ORDER_ANY);
    absorb(&digest, call.second, 1);
    absorb(&digest, call.empty, 0);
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
  values = malloc(kMostValues * 16);
  where = malloc(kMostValues);
  parents = malloc(kMostValues * sizeof(*parents));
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
  return checked == 292 && wrong == 0 ? 0 : 1;
}
