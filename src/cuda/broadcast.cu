// Repeats each list's entry for each of its values. It copies words, so one kernel serves all
// dtypes.
#include "cuda/algorithms.hpp"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {
namespace {

using tuning::kBlockThreads;

constexpr int kTileWords = tuning::kBroadcastWords * kBlockThreads;

// A block writes a tile of the output. Each thread searches only the lists that reach into the
// tile. `width` and `stride` are those of the entries, in words.
template <class Word>
__global__ __launch_bounds__(kBlockThreads) void broadcast(const Launch launch, int64_t width,
                                                           int64_t stride) {
  const Index& index = launch.index;
  for (int64_t list = grid_thread(); list < index.lists; list += grid_threads()) {
    if (!index.is_list(index.at(list), index.at(list + 1))) launch.header->bad = 1;
  }
  const int64_t first = int64_t{blockIdx.x} * kTileWords;
  const int64_t last = lesser(first + kTileWords, index.values * width);
  if (first >= last) return;

  // For a value, the first offset that is past it.
  __shared__ int64_t ends[2];
  if (threadIdx.x < 2) {
    ends[threadIdx.x] = first_past(
        (threadIdx.x == 0 ? first : last - 1) / width, 0, index.lists + 1, index.values,
        [&](int64_t k) { return lesser(greater<int64_t>(index.at(k), -1), index.values); });
  }
  __syncthreads();
  for (int64_t word = first + threadIdx.x; word < last; word += kBlockThreads) {
    const int64_t value = width == 1 ? word : word / width;
    const int64_t list =
        first_true(ends[0], ends[1], [&](int64_t k) { return index.at(k) > value; }) - 1;
    if (list < 0 || list >= index.lists) continue;
    const auto* entry = static_cast<const Word*>(launch.args.inputs[0]) + list * stride;
    static_cast<Word*>(launch.args.outputs[0])[word] =
        launch.args.where.excludes(value) ? Word{} : entry[word - value * width];
  }
}

}  // namespace

void start_broadcasting(const Job& job, ScratchHeader* header, cudaStream_t stream) {
  const Args& args = job.args;
  const int64_t width = args.columns * job.input_size(0);
  const int64_t stride = args.strides[0] * job.input_size(0);
  const uint64_t bytes = reinterpret_cast<uintptr_t>(args.inputs[0]) |
                         reinterpret_cast<uintptr_t>(args.outputs[0]) | width | stride;
  const auto by_words = [&]<class Word>(Word /*type*/) {
    constexpr int64_t kSize = sizeof(Word);
    const int64_t work = greater(job.index.values * (width / kSize), job.index.lists);
    check(start(broadcast<Word>, {blocks_for(work, kTileWords), kBlockThreads, stream},
                Launch{args, job.index, nullptr, header}, width / kSize, stride / kSize));
  };
  if (bytes % 16 == 0) return by_words(uint4{});
  if (bytes % 8 == 0) return by_words(uint64_t{});
  if (bytes % 4 == 0) return by_words(uint32_t{});
  if (bytes % 2 == 0) return by_words(uint16_t{});
  by_words(uint8_t{});
}

}  // namespace jagreduce::detail::cuda
