// Reads the inputs for one block of lists: it checks their bounds, and makes their values
// contiguous.
#pragma once

#include "cpu/interpreter/loops.hpp"
#include "cpu/interpreter/prefetcher.hpp"
#include "expressions/inputs.hpp"

namespace jagreduce::detail::cpu::interpreter {

class Block {
 public:
  Block(const expressions::Inputs& inputs, const Loops& loops);

  // Moves to the lists from `first` on. It takes at least one, and stops before `end`, at the end
  // of a chunk, or where their elements would no longer fit the cache.
  void move_to(int64_t first, int64_t end);

  [[nodiscard]] int64_t first() const { return stretch_->first + first_; }
  [[nodiscard]] int lists() const { return lists_; }
  [[nodiscard]] int32_t* offsets(int variable) { return variables_[variable].offsets.data(); }
  [[nodiscard]] uint8_t* is_listed(int variable) { return variables_[variable].is_listed.data(); }

  // Returns the values where they lie if it can, and otherwise copies them to `room`.
  const void* values(int input, void* room);
  void read_mask(int input, uint8_t* out) const;

  // Call this before each instruction.
  void prefetch_some() { prefetcher_.step(); }

 private:
  struct Lists {
    std::vector<int32_t> offsets;  // They count the block's elements, from 0.
    std::vector<uint8_t> is_listed;
    int64_t lowest = 0;  // The lists lie between these two positions of the content.
    int64_t highest = 0;
    bool is_contiguous = true;  // Otherwise the members below are set.
    std::vector<int64_t> starts;
    std::vector<int32_t> near_starts;  // They count from `lowest`, if `highest` is near enough.
    std::vector<int32_t> lengths;
  };

  bool read_plain_offsets(const columns::ListReader& reader, Lists& own);
  void read_bounds(const columns::ListReader& reader, Lists& own);
  void read_lists(int variable);
  const void* copy_values(int input, void* room);
  void gather_values(int input, void* room);
  // Calls copy(start, count, row) for each run of the input's entries, where `row` is its place in
  // the block.
  template <class Copy>
  void for_each_run(int input, Copy copy) const;

  const expressions::Inputs& inputs_;
  const Loops& loops_;
  const expressions::Stretch* stretch_;
  std::vector<Lists>
      variables_;      // It has an entry for each input, and those of variables are used.
  int64_t first_ = 0;  // It counts from the start of the stretch.
  int lists_;
  std::vector<int64_t> stops_;
  Prefetcher prefetcher_;
};

}  // namespace jagreduce::detail::cpu::interpreter
