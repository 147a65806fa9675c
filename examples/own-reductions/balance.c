/* Calls a kernel of physics.yaml from C. */
#include <stdio.h>

#include "physics.h"

int main(void) {
  const float pt[] = {50, 20, 40, 10};
  const float phi[] = {0, 1, 0, 2};
  const int64_t offsets[] = {0, 3, 4};
  float out[2];

  const jagreduce_argument arguments[] = {
      {.name = "phi", .array = {phi, 4, JAGREDUCE_FLOAT32}},
      {.name = "cut", .number = {.real = 30, .dtype = JAGREDUCE_FLOAT64}}};
  const jagreduce_call call = {.struct_size = sizeof(call),
                               .values = {pt, 4, JAGREDUCE_FLOAT32},
                               .index = {offsets, 3, JAGREDUCE_INT64},
                               .out = {out, 2, JAGREDUCE_FLOAT32},
                               .arguments = arguments,
                               .argument_count = 2};
  const jagreduce_kernel* balance = NULL;
  jagreduce_error error;
  if (jagreduce_find_kernel_in(physics_kernel_at, "balance", JAGREDUCE_FLOAT32, JAGREDUCE_NONE,
                               JAGREDUCE_NAN_SKIP, &balance, &error) ||
      jagreduce_run(balance, &call, &error)) {
    puts(error.message);
    return 1;
  }
  return out[0] == 90 && out[1] == 0 ? 0 : 1;
}
