/* A C99 consumer. With ON_GPU defined it calls the CUDA kernels, still without nvcc. */
#include <jagreduce/jagreduce.h>
#include <stdio.h>
#include <string.h>

#ifdef ON_GPU
#include <cuda_runtime_api.h>

static void* placed(void* host, size_t bytes) {
  void* device = NULL;
  if (cudaMalloc(&device, bytes) == cudaSuccess) cudaMemcpy(device, host, bytes, cudaMemcpyDefault);
  return device;
}
#define DEVICE JAGREDUCE_CUDA
#define PLACED(array) placed(array, sizeof(array))
#define FETCH(array, from) cudaMemcpy(array, from, sizeof(array), cudaMemcpyDefault)
#else
#define DEVICE JAGREDUCE_CPU
#define PLACED(array) array
#define FETCH(array, from) (void)0
#endif

int main(void) {
  float values[] = {4, 6, 5, -2, -7.5F};
  int32_t offsets[] = {0, 2, 2, 5};
  int64_t positions[] = {9, 9, 9};
  const jagreduce_kernel* argmax = NULL;
  jagreduce_error error;
  jagreduce_call call;

  memset(&call, 0, sizeof(call));
  call.struct_size = sizeof(call);
  call.device = DEVICE;
  call.values = (jagreduce_input){PLACED(values), 5, JAGREDUCE_FLOAT32};
  call.index = (jagreduce_input){PLACED(offsets), 4, JAGREDUCE_INT32};
  call.out = (jagreduce_output){PLACED(positions), 3, JAGREDUCE_INT64};
  call.positions = JAGREDUCE_GLOBAL;
  if (jagreduce_find_kernel("argmax", JAGREDUCE_FLOAT32, JAGREDUCE_NONE, JAGREDUCE_NAN_SKIP,
                            &argmax, &error) != JAGREDUCE_OK ||
      jagreduce_run(argmax, &call, &error) != JAGREDUCE_OK) {
    puts(error.message);
    return 1;
  }
  FETCH(positions, call.out.data);
  if (positions[0] != 1 || positions[1] != -1 || positions[2] != 2) return 1;

  call.values.length = 4;
  if (jagreduce_run(argmax, &call, &error) != JAGREDUCE_INVALID_INDEX) return 1;
  puts(error.message);
  return jagreduce_abi_version() == JAGREDUCE_ABI_VERSION && error.position == 3 ? 0 : 1;
}
