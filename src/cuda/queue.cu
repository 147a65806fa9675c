#include "cuda/queue.hpp"

#include "columns/all_steps.hpp"
#include "cuda/device.hpp"
#include "cuda/plain_kernels.cuh"
#include "cuda/runtime/kernels.hpp"

namespace jagreduce::detail::cuda {
namespace {

template <class Step>
__global__ void run_step(const Step step, int64_t count) {
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) step(i);
}

template <class... Steps>
void start_one_of(columns::StepList<Steps...> /*all*/, int number, const void* step, int64_t count,
                  cudaStream_t stream) {
  int k = 0;
  ((k++ == number
        ? for_each(run_step<Steps>, count, stream, *static_cast<const Steps*>(step), count)
        : void()),
   ...);
}

class StreamQueue final : public Queue {
 public:
  StreamQueue(cudaStream_t stream, int device)
      : stream_(stream), device_(device), current_(device) {}

  void start_step(int number, const void* step, int64_t count) override {
    start_one_of(columns::AllSteps{}, number, step, count, stream_);
  }

  void start_adding_up(const int64_t* sizes, int64_t count, int64_t* offsets,
                       const jagreduce_allocator* scratch) override {
    Arena arena(stream_, scratch);
    cuda::start_adding_up(
        {sizes, nullptr, count, kLargestCount, JAGREDUCE_LENGTHS, JAGREDUCE_INT64}, offsets, arena);
  }

  void start_compiled(const runtime::Source& source, const Grid& grid,
                      std::initializer_list<const void*> arguments) override {
    runtime::start(runtime::kernel_of(source), grid, arguments);
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    refuse_capture();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
    check(cudaStreamSynchronize(stream_));
  }

  void wait() override {
    refuse_capture();
    check(cudaStreamSynchronize(stream_));
  }

  bool is_idle() override {
    if (is_capturing(stream_))
      bad_argument(
          "the stream is being captured in a graph, but computing an expression has to wait");
    const cudaError_t state = cudaStreamQuery(stream_);
    if (state != cudaErrorNotReady) check(state);
    return state == cudaSuccess;
  }

  // The flag is set by a copy on another stream. A copy needs no multiprocessor, so it does not
  // wait for the running kernels.
  void interrupt(unsigned long long* flag) override {
    const unsigned long long set = 1;
    cudaStream_t beside = nullptr;
    check(cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking));
    const std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> owner(beside,
                                                                           cudaStreamDestroy);
    // Work that is still queued on the stream may clear the flag, so keep setting it until the
    // stream is idle.
    do {
      check(cudaMemcpyAsync(flag, &set, sizeof(set), cudaMemcpyHostToDevice, beside));
      check(cudaStreamSynchronize(beside));
    } while (!is_idle());
  }

  void follow(void* event) override {
    check(cudaStreamWaitEvent(stream_, *static_cast<cudaEvent_t*>(event)));
  }

  void* allocate(int64_t bytes) override {
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, stream_));
    return block;
  }

  [[nodiscard]] int device() const override { return device_; }

 private:
  // Throws if the stream is being captured in a graph. Waiting for it would fail, and would
  // invalidate the caller's capture too.
  void refuse_capture() const {
    if (!is_capturing(stream_)) return;
    bad_argument(
        "the stream is being captured in a graph, so the call cannot wait to read its index; pass "
        "check=False, flat values with their offsets, and output_size= to broadcast");
  }

  cudaStream_t stream_;
  int device_;
  OnDevice current_;
};

}  // namespace

std::unique_ptr<Queue> Queue::open(void* stream, std::span<const Region> regions) {
  DeviceFinder finder(static_cast<cudaStream_t>(stream));
  for (const Region& region : regions) finder.add(region);
  return std::make_unique<StreamQueue>(static_cast<cudaStream_t>(stream), finder.device());
}

void free_block(void* block, void* stream) {
  if (cudaFreeAsync(block, static_cast<cudaStream_t>(stream)) != cudaSuccess) cudaGetLastError();
}

}  // namespace jagreduce::detail::cuda
