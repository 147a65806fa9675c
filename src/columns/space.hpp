// The execution context of one call on columns: its device, its stream, and all the memory that it
// allocates.
#pragma once

#include <jagreduce/detail/dtype.hpp>

#include <memory>
#include <memory_resource>
#include <vector>

#include "columns/all_steps.hpp"
#include "core/failure.hpp"
#include "cuda/queue.hpp"

namespace jagreduce::detail::columns {

// A call's vectors allocate from the arena of its Space, so that a small call rarely needs the
// heap.
template <class T>
using Vector = std::pmr::vector<T>;

class Space {
 public:
  explicit Space(const jagreduce_request& request);
  ~Space();
  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;

  [[nodiscard]] bool is_gpu() const { return device_ == JAGREDUCE_CUDA; }
  [[nodiscard]] void* stream() const { return stream_; }
  [[nodiscard]] std::pmr::memory_resource* arena() { return &arena_; }

  // Registers a column whose buffers the call may read. Before the first read, the Space checks
  // that they are on the call's device.
  void will_read(const Column& column) {
    inputs_.push_back(&column);
    is_checked_ = false;
  }

  // These copy a node or a string into memory that lasts as long as the Space.
  Column* keep(const Column& node);
  const char* keep(std::string_view text);

  // Allocates uninitialised memory on the call's device. The count is padded to a multiple of eight
  // elements.
  template <class T>
  T* take(int64_t count) {
    if (count > kLargestCount) throw std::bad_alloc();
    return static_cast<T*>(allocate(JAGREDUCE_NONE, (count / 8 + 1) * 8 * int64_t{sizeof(T)}));
  }
  // Allocates a result. The caller's allocator is told the dtype, so that it can create an array of
  // its own library.
  jagreduce_output take_result(int dtype, int64_t count) {
    return {allocate(dtype, count), count, dtype};
  }
  // Returns the allocator for a kernel's scratch memory, or null to use CUDA's pool.
  [[nodiscard]] const jagreduce_allocator* scratch() const {
    return memory_ != nullptr ? &scratch_ : nullptr;
  }

  // Runs step(i) for every i below `count`.
  template <class Step>
  void each(int64_t count, const Step& given) {
    if (count <= 0) return;
    if (cuda::Queue* gpu = queue())
      return gpu->start_step(AllSteps::number_of<Step>(), &given, count);
    const Step step = given;  // a copy cannot alias the outputs, so it stays in registers
    if constexpr (std::is_same_v<Step, Expand>) {
      for (int64_t list = 0; list < step.lists; ++list) {
        for (int64_t i = step.offsets[list]; i < step.offsets[list + 1]; ++i) step.of_list(list, i);
      }
    } else if constexpr (std::is_same_v<Step, SubtractOffsets>) {
      int64_t signs = 0;  // without a branch, the loop compiles to vector code
      for (int64_t i = 0; i < count; ++i) signs |= step.put(i);
      if (signs < 0) step.bad.set(0);
    } else {
      for (int64_t i = 0; i < count; ++i) step(i);
    }
  }

  // Returns the count + 1 offsets of lists of these sizes, which must not be negative. They are
  // written to `offsets`, or to new memory if that is null.
  const int64_t* add_up(const int64_t* sizes, int64_t count, int64_t* offsets = nullptr);

  // On a GPU, `read`, `copy` and `lowest` wait for the stream.
  int64_t read(const Buffer& integers, int64_t i);
  void copy(void* to, const void* from, int64_t bytes);
  // The lowest position that was reported, or -1.
  int64_t lowest(Flag flag);

  Flag new_flag();
  // Returns the flag to which all steps report out-of-range index entries. Steps skip such entries,
  // so it is enough to check the flag once, in `refuse_bad_entries`.
  Flag bad_entries() { return bad_.lowest != nullptr ? bad_ : bad_ = new_flag(); }
  void refuse_bad_entries();

  // Returns the GPU's queue, or null on the CPU. It first checks any newly registered columns.
  cuda::Queue* queue() { return is_checked_ ? queue_.get() : open(); }

  // Ends the call, and releases every block that holds none of the buffers in `kept`. If the
  // remaining blocks came from the caller's allocator, the caller now owns them.
  void finish(std::span<const void* const> kept);
  [[nodiscard]] bool owns(const void* data) const;
  // Call this if the results may outlive the stream. They are then freed on the default stream.
  void leave_stream() { stream_ = nullptr; }

 private:
  struct Block {
    char* data;
    int64_t bytes;

    [[nodiscard]] bool holds(const void* address) const {
      return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(data) <
             static_cast<uintptr_t>(greater<int64_t>(bytes, 1));
    }
  };

  cuda::Queue* open();
  void* allocate(int dtype, int64_t count);
  void release(void* block) const;

  // The arena's inline buffer. It is enough for a call on flat values, and keeps the whole Space
  // small enough for malloc's fastest cache.
  alignas(16) std::byte room_[640];
  std::pmr::monotonic_buffer_resource arena_{room_, sizeof(room_)};
  int device_;
  void* stream_;
  const jagreduce_memory* memory_;
  jagreduce_allocator scratch_;
  Vector<const Column*> inputs_{&arena_};
  Vector<Block> blocks_{&arena_};
  bool is_checked_ = false;
  std::unique_ptr<cuda::Queue> queue_;
  Flag bad_;
};

inline Buffer int64_buffer(const int64_t* data, int64_t length) {
  return {data, length, JAGREDUCE_INT64};
}

inline Buffer as_input(const jagreduce_output& output) {
  return {output.data, output.length, output.dtype};
}

// Returns the product of two counts, or throws std::bad_alloc if it exceeds kLargestCount.
inline int64_t times(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > kLargestCount) throw std::bad_alloc();
  return product;
}

inline Buffer slice(const Buffer& buffer, int64_t first, int64_t length) {
  return {static_cast<const char*>(buffer.data) + first * facts(buffer.dtype).size, length,
          buffer.dtype};
}

[[noreturn]] inline void overflow(const std::string& message) {
  throw Failure(JAGREDUCE_OVERFLOW, message);
}

[[noreturn]] inline void wrong_type(const std::string& message) {
  throw Failure(JAGREDUCE_WRONG_TYPE, message);
}

}  // namespace jagreduce::detail::columns
