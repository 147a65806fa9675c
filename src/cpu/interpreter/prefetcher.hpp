// Fetches the next block's inputs while the interpreter works on this block.
//
// One instruction reads a whole block of an input at once, and would wait for memory while nothing
// else is done. The next block probably follows this one in each input, and is about as long. So
// those bytes are prefetched a few at a time, spread evenly over the instructions.
#pragma once

#include <vector>

#include "cpu/interpreter/tuning.hpp"
#include "cpu/loops/memory.hpp"

namespace jagreduce::detail::cpu::interpreter {

class Prefetcher {
 public:
  void begin_block() {
    lines_per_step_ = static_cast<int>(lesser<int64_t>(
        lines_ / greater<int64_t>(steps_, 1) * 5 / 4 + 1, tuning::kMostPrefetchedLines));
    ranges_.clear();
    current_ = 0;
    lines_ = steps_ = 0;
  }

  // Records that this block has read `bytes` from `first` on. As many bytes after them will be
  // prefetched.
  void has_read(const void* first, int64_t bytes) {
    ranges_.push_back({first, bytes, 2 * bytes});
    lines_ += bytes / kCacheLine + 1;
  }

  void step() {
    ++steps_;
    if (current_ == ranges_.size()) return;
    auto& [base, next, end] = ranges_[current_];
    const int64_t stop = lesser<int64_t>(end, next + lines_per_step_ * kCacheLine);
    for (int64_t at = next; at < stop; at += kCacheLine)
      __builtin_prefetch(origin_of(base, -at), 0, 2);
    next = stop;
    if (next == end) ++current_;
  }

 private:
  // The bytes from `next` to `end`, counted from `base`, have yet to be prefetched.
  struct Range {
    const void* base;
    int64_t next;
    int64_t end;
  };

  std::vector<Range> ranges_;
  size_t current_ = 0;
  int64_t lines_ = 0;
  int64_t steps_ = 0;
  int lines_per_step_ = 0;
};

}  // namespace jagreduce::detail::cpu::interpreter
