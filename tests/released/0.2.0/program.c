/* Uses every function, field and constant that the C header gained in 0.2.0. */
#include <jagreduce/jagreduce.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;

#define EXPECT(condition) \
  ((condition) ? (void)0 : (void)(++failures, printf("line %d\n", __LINE__)))

static const float kValues[] = {1, 2, 3, 4, 5, 6};
static const int32_t kOffsets[] = {0, 3, 3, 5, 6};
static float out[8];
static jagreduce_error error;

static jagreduce_call by_offsets(int64_t results) {
  jagreduce_call call;
  memset(&call, 0, sizeof(call));
  call.struct_size = sizeof(call);
  call.values = (jagreduce_input){kValues, 6, JAGREDUCE_FLOAT32};
  call.index = (jagreduce_input){kOffsets, 5, JAGREDUCE_INT32};
  call.out = (jagreduce_output){out, results, JAGREDUCE_FLOAT32};
  return call;
}

static const jagreduce_kernel* found(const char* reduction, int32_t dtype, int32_t nan) {
  const jagreduce_kernel* kernel = NULL;
  EXPECT(jagreduce_find_kernel(reduction, dtype, JAGREDUCE_NONE, nan, &kernel, &error) == 0);
  return kernel;
}

static int32_t run(const char* reduction, const jagreduce_call* call) {
  return jagreduce_run(found(reduction, call->values.dtype, JAGREDUCE_NAN_SKIP), call, &error);
}

static void named_arguments(void) {
  static const int16_t kWeights[] = {1, 1, 2, 0, 1, 3};
  const jagreduce_argument weights = {.name = "weights", .array = {kWeights, 6, JAGREDUCE_INT16}};
  EXPECT(jagreduce_promote(JAGREDUCE_FLOAT32, JAGREDUCE_INT16) == JAGREDUCE_FLOAT32);
  jagreduce_call call = by_offsets(4);
  call.arguments = &weights;
  call.argument_count = 1;
  EXPECT(run("weighted_sum", &call) == JAGREDUCE_OK && out[0] == 9 && out[2] == 5 && out[3] == 18);

  const jagreduce_kernel_info* info =
      jagreduce_describe(found("weighted_sum", JAGREDUCE_FLOAT32, 0));
  EXPECT(strcmp(info->extends, "sum") == 0 && info->slot_count == 3);
  EXPECT(strcmp(info->slots[1].name, "weights") == 0 && info->slots[1].kind == JAGREDUCE_INPUT);
  EXPECT(info->slots[2].kind == JAGREDUCE_OUTPUT &&
         info->slots[2].flags == JAGREDUCE_FOLLOWS_VALUES);
  info = jagreduce_describe(found("var", JAGREDUCE_FLOAT32, 0));
  EXPECT(info->slots[1].kind == JAGREDUCE_NUMBER && info->slots[1].dtype == JAGREDUCE_FLOAT64);
  EXPECT(info->slots[1].flags ==
         (JAGREDUCE_OPTIONAL | JAGREDUCE_REFUSES_NAN | JAGREDUCE_REFUSES_INFINITY));
  info = jagreduce_describe(found("centered_sum_of_squares", JAGREDUCE_FLOAT32, 0));
  EXPECT(info->slots[1].kind == JAGREDUCE_PER_LIST);
}

static void layouts(void) {
  static const int64_t kGather[] = {5, -1, 0, 0};
  static const int64_t kLengths[] = {2, 1};
  jagreduce_call call = by_offsets(2);
  call.index_kind = JAGREDUCE_LENGTHS;
  call.index = (jagreduce_input){kLengths, 2, JAGREDUCE_INT64};
  call.gather = (jagreduce_input){kGather, 4, JAGREDUCE_INT64};
  EXPECT(run("sum", &call) == JAGREDUCE_OK && out[0] == 6 && out[1] == 1);

  call.gather = (jagreduce_input){NULL, 0, JAGREDUCE_NONE};
  call.rows = (jagreduce_rows){2, 0};
  call.out.length = 4;
  EXPECT(run("sum", &call) == JAGREDUCE_OK && out[0] == 4 && out[1] == 6 && out[3] == 6);

  static const int32_t kGroups[] = {0, 1, 4};
  int64_t places[3];
  jagreduce_across across = {{kGroups, 3, JAGREDUCE_INT32}, {places, 3, JAGREDUCE_INT64}, 0};
  call = by_offsets(2);
  call.across = &across;
  EXPECT(run("sum", &call) == JAGREDUCE_OUTPUT_TOO_SHORT && across.results == 5);
  call.out.length = 8;
  EXPECT(run("sum", &call) == JAGREDUCE_OK && places[1] == 3 && out[3] == 10 && out[4] == 5);

  static const uint16_t kHalves[] = {0x3C00, 0x4000, 0x4200, 0, 0, 0};
  uint8_t is_null[4];
  call = by_offsets(4);
  call.values = (jagreduce_input){kHalves, 6, JAGREDUCE_FLOAT16};
  call.null = (jagreduce_output){is_null, 4, JAGREDUCE_BOOL};
  EXPECT(run("max", &call) == JAGREDUCE_OK && out[0] == 3 && !is_null[0] && is_null[1]);
  call.values.dtype = JAGREDUCE_BFLOAT16;
  EXPECT(run("max", &call) == JAGREDUCE_OK && out[0] == 32);

  static const int32_t kParents[] = {1, 0, 1, 0, 1, 0};
  call = by_offsets(2);
  call.index_kind = JAGREDUCE_PARENTS;
  call.index = (jagreduce_input){kParents, 6, JAGREDUCE_INT32};
  call.length = 2;
  call.any_order = 1;
  EXPECT(run("sum", &call) == JAGREDUCE_OK && out[0] == 12 && out[1] == 9);
}

static void orders_and_scans(void) {
  jagreduce_argument argument = {.name = "descending",
                                 .number = {.int64 = 1, .dtype = JAGREDUCE_INT64}};
  jagreduce_call call = by_offsets(6);
  call.arguments = &argument;
  call.argument_count = 1;
  const jagreduce_kernel* sort = found("sort", JAGREDUCE_FLOAT32, JAGREDUCE_NAN_FIRST);
  EXPECT(sort != found("sort", JAGREDUCE_FLOAT32, JAGREDUCE_NAN_LAST));
  EXPECT((jagreduce_describe(sort)->flags & JAGREDUCE_GIVES_PER_VALUE) != 0);
  EXPECT(jagreduce_run(sort, &call, &error) == JAGREDUCE_OK && out[0] == 3 && out[3] == 5);

  int64_t best[4];
  argument.name = "k";
  call.out = (jagreduce_output){best, 4, JAGREDUCE_INT64};
  EXPECT(run("top_k", &call) == JAGREDUCE_OK && best[0] == 2 && best[1] == -1);
  const jagreduce_kernel_info* info = jagreduce_describe(found("top_k", JAGREDUCE_FLOAT32, 0));
  EXPECT(info->slots[1].flags == JAGREDUCE_COUNTS_RESULTS &&
         info->slots[3].flags == JAGREDUCE_IS_POSITION);

  static const double kFractions[] = {0.25, 1};
  double quantiles[8];
  argument = (jagreduce_argument){.name = "q", .array = {kFractions, 2, JAGREDUCE_FLOAT64}};
  call.out = (jagreduce_output){quantiles, 8, JAGREDUCE_FLOAT64};
  EXPECT(run("quantile", &call) == JAGREDUCE_OK && quantiles[0] == 1.5 && quantiles[5] == 5);
  info = jagreduce_describe(found("quantile", JAGREDUCE_FLOAT32, 0));
  EXPECT(info->slots[1].flags == JAGREDUCE_MAY_BE_SEVERAL);

  call = by_offsets(6);
  call.index.length = 4;
  call.clears_outside = 1;
  EXPECT(run("cumsum", &call) == JAGREDUCE_OK && out[2] == 6 && out[4] == 9 && out[5] == 0);

  call = by_offsets(6);
  call.values.length = 4;
  EXPECT(run("broadcast", &call) == JAGREDUCE_OK && out[2] == 1 && out[3] == 3 && out[5] == 4);
  EXPECT((jagreduce_describe(found("broadcast", JAGREDUCE_INT8, 0))->flags &
          JAGREDUCE_TAKES_PER_LIST) != 0);
}

static void* no_memory(void* context, int64_t bytes, void* stream) {
  (void)context, (void)bytes, (void)stream;
  return NULL;
}

static void tables_and_allocators(void) {
  const jagreduce_kernel* kernel = NULL;
  EXPECT(jagreduce_find_kernel_in(jagreduce_kernel_at, "sum", JAGREDUCE_FLOAT32, JAGREDUCE_NONE,
                                  JAGREDUCE_NAN_SKIP, &kernel, &error) == JAGREDUCE_OK);
  const jagreduce_allocator allocator = {no_memory, NULL, NULL};
  jagreduce_call call = by_offsets(4);
  call.allocator = &allocator; /* which only a CUDA call asks */
  EXPECT(jagreduce_run(kernel, &call, &error) == JAGREDUCE_OK && out[2] == 9);
}

int main(void) {
  named_arguments();
  layouts();
  orders_and_scans();
  tables_and_allocators();
  return failures != 0;
}
