// Where one call on columns runs: its device, its stream, and all the memory that it takes.
#pragma once

#include <jagreduce/detail/dtype.hpp>

#include <memory>
#include <memory_resource>
#include <vector>

#include "columns/all_steps.hpp"
#include "core/failure.hpp"
#include "cuda/queue.hpp"

namespace jagreduce::detail::columns {

// The vectors of a call take their room from its Space, so that a small call allocates next to
// nothing.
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

  // Notes a column whose buffers the call may read. Before the first read, they are checked to be
  // on the call's device.
  void will_read(const Column& column) {
    inputs_.push_back(&column);
    is_checked_ = false;
  }

  // A copy of a node or of a text, which lasts as long as this does.
  Column* keep(const Column& node);
  const char* keep(std::string_view text);

  // Uninitialised memory on the device, with room for a multiple of eight elements.
  template <class T>
  T* take(int64_t count) {
    if (count > kLargestCount) throw std::bad_alloc();
    return static_cast<T*>(allocate(JAGREDUCE_NONE, (count / 8 + 1) * 8 * int64_t{sizeof(T)}));
  }
  // The same for a result, which the caller's allocator can make as an array of its own library.
  jagreduce_output take_result(int dtype, int64_t count) {
    return {allocate(dtype, count), count, dtype};
  }
  // What a kernel takes its scratch from, or null for CUDA's pool.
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

  // The offsets of lists of these sizes, which are not negative. Without `offsets`, it takes room.
  const int64_t* add_up(const int64_t* sizes, int64_t count, int64_t* offsets = nullptr);

  // These wait for a GPU.
  int64_t read(const Buffer& integers, int64_t i);
  void copy(void* to, const void* from, int64_t bytes);
  // The lowest position that was reported, or -1.
  int64_t lowest(Flag flag);

  Flag new_flag();
  // The one flag for all entries of indexes that are out of range. Steps pass over those, so that
  // it is enough to look at it once, in `refuse_bad_entries`.
  Flag bad_entries() { return bad_.lowest != nullptr ? bad_ : bad_ = new_flag(); }
  void refuse_bad_entries();

  // Null on the CPU.
  cuda::Queue* queue() { return is_checked_ ? queue_.get() : open(); }

  // Ends the call. All blocks are released but those that hold a buffer of `kept`. If those are
  // from the caller's allocator, they are the caller's from now on.
  void finish(std::span<const void* const> kept);
  [[nodiscard]] bool owns(const void* data) const;
  // For results that may outlive the stream. They are then freed in the order of the default one.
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

  // A flat call needs no more. The whole Space then has a size that malloc serves from its quickest
  // cache.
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

// The product of two counts, which is refused if no memory could hold so many.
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
