#include "cuda/moving.hpp"
#include "cuda/plain_kernels.cuh"

namespace jagreduce::detail::cuda {
namespace {

// Copies rows with one thread per word, so that neighbouring threads access neighbouring memory.
template <class Word>
__global__ void copy_words(const RowCopy copy, int64_t words_in_row) {
  for (int64_t k = grid_thread(); k < copy.count * words_in_row; k += grid_threads()) {
    const int64_t i = words_in_row == 1 ? k : k / words_in_row;
    const int64_t word = k - i * words_in_row;
    const int64_t source = copy.source_of(i);
    const int64_t target = copy.target_of(i);
    if (target < 0) continue;
    Word value;
    memset(&value, copy.fill, sizeof(value));
    if (source >= 0)
      value = reinterpret_cast<const Word*>(copy.from + source * copy.from_stride)[word];
    reinterpret_cast<Word*>(copy.to)[target * words_in_row + word] = value;
  }
}

template <class Step>
__global__ void run_step(const Step step) {
  for (int64_t i = grid_thread(); i < step.count; i += grid_threads()) step(i);
}

// Copies int64 entries, converting them to `dtype`. It writes zeros instead if `header` is given
// and its `bad` flag is set.
__global__ void narrow_entries(const int64_t* from, int64_t count, void* to, int dtype,
                               const ScratchHeader* header) {
  const bool is_bad = header != nullptr && header->bad != 0;
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    const int64_t entry = is_bad ? 0 : from[i];
    if (dtype == JAGREDUCE_INT64) {
      static_cast<int64_t*>(to)[i] = entry;
    } else {
      static_cast<int32_t*>(to)[i] = static_cast<int32_t>(entry);
    }
  }
}

template <class T>
__global__ void multiply_rows(const Products products) {
  for (int64_t k = grid_thread(); k < products.count * products.groups; k += grid_threads())
    products.put<T>(k / products.groups, k % products.groups);
}

}  // namespace

void start_copying(const RowCopy& copy, cudaStream_t stream) {
  const uint64_t alignment = reinterpret_cast<uintptr_t>(copy.from) |
                             reinterpret_cast<uintptr_t>(copy.to) | copy.row_bytes |
                             copy.from_stride;
  const auto in_words = [&](auto word) {
    const int64_t words = copy.row_bytes / static_cast<int64_t>(sizeof(word));
    for_each(copy_words<decltype(word)>, copy.count * words, stream, copy, words);
  };
  if (alignment % 16 == 0) return in_words(uint4{});
  if (alignment % 8 == 0) return in_words(uint64_t{});
  if (alignment % 4 == 0) return in_words(uint32_t{});
  if (alignment % 2 == 0) return in_words(uint16_t{});
  in_words(uint8_t{});
}

void start_copying(const MaskCopy& copy, cudaStream_t stream) {
  for_each(run_step<MaskCopy>, copy.count, stream, copy);
}

void start_copying(const PositionLookup& lookup, cudaStream_t stream) {
  for_each(run_step<PositionLookup>, lookup.count, stream, lookup);
}

void start_writing_prepared(const Job& job, const int64_t* offsets, const int64_t* order,
                            const ScratchHeader* header, cudaStream_t stream) {
  const Index& index = job.index;
  for_each(narrow_entries, index.lists + 1, stream, offsets, index.lists + 1, job.args.outputs[0],
           job.order.dtype, header);
  for_each(narrow_entries, index.values, stream, order, index.values, job.args.outputs[1],
           job.order.dtype, nullptr);
}

void start_multiplying(const Products& products, cudaStream_t stream) {
  for_each(products.dtype == JAGREDUCE_FLOAT32 ? multiply_rows<float> : multiply_rows<double>,
           products.count * products.groups, stream, products);
}

}  // namespace jagreduce::detail::cuda
