/* Uses every function and field of the 0.1.0 header that a machine without a GPU can. */
#include <jagreduce/jagreduce.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures = 0;

#define EXPECT(condition) \
  ((condition) ? (void)0 : (void)(++failures, printf("line %d: %s\n", __LINE__, #condition)))

static const float kValues[] = {3, 1, 2, 5, 4};
static const int32_t kOffsets[] = {0, 3, 3, 5};

static const jagreduce_kernel* find(const char* reduction, int32_t result_dtype) {
  const jagreduce_kernel* kernel = NULL;
  EXPECT(jagreduce_find_kernel(reduction, JAGREDUCE_FLOAT32, result_dtype, JAGREDUCE_NAN_SKIP,
                               &kernel, NULL) == JAGREDUCE_OK);
  return kernel;
}

static jagreduce_call by_offsets(void* out, int32_t dtype) {
  jagreduce_call call;
  memset(&call, 0, sizeof(call));
  call.struct_size = sizeof(call);
  call.device = JAGREDUCE_CPU;
  call.index_kind = JAGREDUCE_OFFSETS;
  call.values = (jagreduce_input){kValues, 5, JAGREDUCE_FLOAT32};
  call.index = (jagreduce_input){kOffsets, 4, JAGREDUCE_INT32};
  call.out = (jagreduce_output){out, 3, dtype};
  return call;
}

/* Bytes that are not zero follow the struct, so a library that reads past its end goes wrong. */
static int32_t run(const jagreduce_kernel* kernel, jagreduce_call call, jagreduce_error* error) {
  jagreduce_call* placed = malloc(sizeof(call) + 1024);
  memset(placed, 0xEE, sizeof(call) + 1024);
  *placed = call;
  const int32_t code = jagreduce_run(kernel, placed, error);
  free(placed);
  return code;
}

static void describe(void) {
  EXPECT(jagreduce_abi_version() == JAGREDUCE_ABI_VERSION);
  EXPECT(strlen(jagreduce_version()) >= 5);
  EXPECT(strcmp(jagreduce_dtype_name(JAGREDUCE_COMPLEX128), "complex128") == 0);
  EXPECT(jagreduce_dtype_name(-1) == NULL);
  EXPECT(jagreduce_kernel_at(260) != NULL && jagreduce_kernel_at(-1) == NULL);

  const jagreduce_kernel_info* info = jagreduce_describe(find("argmax", JAGREDUCE_NONE));
  EXPECT(strcmp(info->name, "argmax-float32") == 0 && strcmp(info->reduction, "argmax") == 0);
  EXPECT(strlen(info->description) > 0);
  EXPECT(info->values_dtype == JAGREDUCE_FLOAT32 && info->result_dtype == JAGREDUCE_INT64);
  EXPECT(info->second_dtype == JAGREDUCE_FLOAT32);
  EXPECT(info->nan == JAGREDUCE_NAN_SKIP && info->order == JAGREDUCE_ORDER_ANY);

  const struct {
    const char* reduction;
    uint32_t flags;
  } expected[] = {{"sum", 0},
                  {"min", JAGREDUCE_TAKES_INITIAL | JAGREDUCE_EMPTY_IS_NULL},
                  {"minmax", JAGREDUCE_GIVES_PAIR | JAGREDUCE_EMPTY_IS_NULL},
                  {"argmin", JAGREDUCE_GIVES_POSITIONS | JAGREDUCE_EMPTY_IS_NULL},
                  {"count", JAGREDUCE_IGNORES_VALUES},
                  {"var", JAGREDUCE_TAKES_DDOF | JAGREDUCE_EMPTY_IS_NULL},
                  {"sum_of_powers", JAGREDUCE_TAKES_POWER},
                  {"centered_sum_of_squares", JAGREDUCE_TAKES_CENTRES}};
  for (size_t k = 0; k < sizeof(expected) / sizeof(*expected); ++k) {
    info = jagreduce_describe(find(expected[k].reduction, JAGREDUCE_NONE));
    EXPECT((info->flags & 0xFF) == expected[k].flags);
  }

  char report[4096];
  EXPECT(jagreduce_doctor(JAGREDUCE_CPU, report, sizeof(report), NULL) == JAGREDUCE_OK);
  EXPECT(strstr(report, jagreduce_version()) != NULL);
}

static void indexes_and_masks(void) {
  const int64_t unordered[] = {2, 0, 2, 0, 0};
  const int32_t ascending[] = {0, 0, 0, 2, 2};
  const uint32_t starts[] = {3, 9, 0};
  const uint32_t stops[] = {5, 9, 4};
  const uint8_t bytes[] = {1, 0, 7, 0, 1};
  const uint8_t bits[] = {0xA8};
  const jagreduce_kernel* sum = find("sum", JAGREDUCE_FLOAT64);
  double out[3];

  jagreduce_call call = by_offsets(out, JAGREDUCE_FLOAT64);
  call.threads = 2;
  call.variant = jagreduce_variant(JAGREDUCE_CPU, 0);
  EXPECT(call.variant != NULL);
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 6 && out[1] == 0 && out[2] == 9);
  call.where = (jagreduce_input){bytes, 5, JAGREDUCE_UINT8};
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 5 && out[2] == 4);
  call.where = (jagreduce_input){bits, 1, JAGREDUCE_UINT8};
  call.where_is_bitmap = 1;
  call.where_bit_offset = 2;
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 1 && out[2] == 5);

  call = by_offsets(out, JAGREDUCE_FLOAT64);
  call.length = 3;
  call.index_kind = JAGREDUCE_PARENTS;
  call.index = (jagreduce_input){unordered, 5, JAGREDUCE_INT64};
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 10 && out[1] == 0 && out[2] == 5);
  jagreduce_error error;
  call.index_kind = JAGREDUCE_ASCENDING_PARENTS;
  EXPECT(run(sum, call, &error) == JAGREDUCE_INVALID_INDEX);
  EXPECT(error.position == 1 && error.value == 0 && strstr(error.message, "parents[1]") != NULL);
  call.index = (jagreduce_input){ascending, 5, JAGREDUCE_INT32};
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 6 && out[2] == 9);
  call.index_kind = JAGREDUCE_STARTS_STOPS;
  call.index = (jagreduce_input){starts, 3, JAGREDUCE_UINT32};
  call.stops = (jagreduce_input){stops, 3, JAGREDUCE_UINT32};
  EXPECT(run(sum, call, NULL) == JAGREDUCE_OK && out[0] == 9 && out[1] == 0 && out[2] == 11);
}

static void options(void) {
  const double centres[] = {1, 0, 4};
  float floats[3];
  double doubles[3];
  int64_t integers[3];
  uint8_t empty[3];

  jagreduce_call call = by_offsets(floats, JAGREDUCE_FLOAT32);
  call.initial = (jagreduce_scalar){0, 0, 2.5, 0, JAGREDUCE_FLOAT64};
  EXPECT(run(find("min", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK);
  EXPECT(floats[0] == 1 && floats[1] == 2.5 && floats[2] == 2.5);
  EXPECT(run(find("sum", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_INVALID_ARGUMENT);

  call = by_offsets(integers, JAGREDUCE_INT64);
  call.positions = JAGREDUCE_GLOBAL;
  call.second = (jagreduce_output){floats, 3, JAGREDUCE_FLOAT32};
  call.empty = (jagreduce_output){empty, 3, JAGREDUCE_BOOL};
  EXPECT(run(find("argmin", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK);
  EXPECT(integers[0] == 1 && integers[1] == -1 && integers[2] == 4 && floats[2] == 4);
  EXPECT(empty[0] == 0 && empty[1] == 1 && empty[2] == 0);

  /* The second result of minmax is optional in C, and count needs no values. */
  call = by_offsets(floats, JAGREDUCE_FLOAT32);
  EXPECT(run(find("minmax", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK && floats[0] == 1);
  call = by_offsets(integers, JAGREDUCE_INT64);
  call.values.data = NULL;
  EXPECT(run(find("count", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK && integers[2] == 2);

  call = by_offsets(doubles, JAGREDUCE_FLOAT64);
  EXPECT(run(find("sum_of_powers", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK && doubles[0] == 3);
  call.power = 3;
  EXPECT(run(find("sum_of_powers", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK);
  EXPECT(doubles[0] == 36);
  call.power = 0;
  call.ddof = 1;
  EXPECT(run(find("var", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK && doubles[2] == 0.5);
  call.ddof = 0;
  call.centres = (jagreduce_input){centres, 3, JAGREDUCE_FLOAT64};
  EXPECT(run(find("centered_sum_of_squares", JAGREDUCE_NONE), call, NULL) == JAGREDUCE_OK);
  EXPECT(doubles[0] == 5 && doubles[2] == 1);
}

static void failures_are_codes(void) {
  const jagreduce_kernel* kernel = NULL;
  EXPECT(jagreduce_find_kernel("no such thing", JAGREDUCE_INT8, JAGREDUCE_NONE,
                               JAGREDUCE_NAN_PROPAGATE, &kernel, NULL) == JAGREDUCE_NO_SUCH_KERNEL);

  int64_t bytes = 0;
  const int32_t code = jagreduce_scratch_bytes(find("sum", JAGREDUCE_NONE), 5, 3, &bytes, NULL);
  EXPECT(code == JAGREDUCE_OK ? bytes > 0 : code == JAGREDUCE_CUDA_UNAVAILABLE);

  /* These are host buffers, so CUDA refuses them whether or not there is a GPU. */
  float out[3];
  jagreduce_status status = {{0}};
  jagreduce_call call = by_offsets(out, JAGREDUCE_FLOAT32);
  call.device = JAGREDUCE_CUDA;
  call.stream = NULL;
  call.scratch = &bytes;
  call.scratch_bytes = sizeof(bytes);
  call.status = &status;
  call.discard_status = 1;
  EXPECT(run(find("sum", JAGREDUCE_NONE), call, NULL) != JAGREDUCE_OK);
  EXPECT(jagreduce_read_status(&status, NULL, NULL) != JAGREDUCE_OK);
}

int main(void) {
  describe();
  indexes_and_masks();
  options();
  failures_are_codes();
  return failures != 0;
}
