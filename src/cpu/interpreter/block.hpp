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

  // Makes the block start at list `first`, and reads the bounds of its lists. The block has at
  // least one list. It ends at `end`, at the end of an Arrow chunk, or where its elements would no
  // longer fit the cache.
  void move_to(int64_t first, int64_t end);

  [[nodiscard]] int64_t first() const { return stretch_->first + first_; }
  [[nodiscard]] int lists() const { return lists_; }
  [[nodiscard]] int32_t* offsets(int variable) { return variables_[variable].offsets.data(); }
  [[nodiscard]] uint8_t* is_listed(int variable) { return variables_[variable].is_listed.data(); }

  // Returns the block's values of an input: in place if possible, and otherwise as a copy in
  // `room`.
  const void* values(int input, void* room);
  void read_mask(int input, uint8_t* out) const;

  // Call this before each instruction.
  void prefetch_some() { prefetcher_.step(); }

 private:
  struct Lists {
    std::vector<int32_t> offsets;  // Offsets into the block's own elements, starting at 0.
    std::vector<uint8_t> is_listed;
    int64_t lowest = 0;  // The block's lists lie within [lowest, highest) of the content.
    int64_t highest = 0;
    bool is_contiguous = true;  // If this is false, the three arrays below locate the lists.
    std::vector<int64_t> starts;
    std::vector<int32_t> near_starts;  // starts[k] - lowest, valid if that fits an int32.
    std::vector<int32_t> lengths;
  };

  bool read_plain_offsets(const columns::ListReader& reader, Lists& own);
  void read_bounds(const columns::ListReader& reader, Lists& own);
  void read_lists(int variable);
  const void* copy_values(int input, void* room);
  void gather_values(int input, void* room);
  // Calls copy(start, count, row) for each contiguous run of the input's entries. `start` is the
  // run's position in the input, and `row` is its position in the block.
  template <class Copy>
  void for_each_run(int input, Copy copy) const;

  const expressions::Inputs& inputs_;
  const Loops& loops_;
  const expressions::Stretch* stretch_;
  // Indexed by input. Only the entries of variables are used.
  std::vector<Lists> variables_;
  int64_t first_ = 0;  // The block's first list, counted from the start of the stretch.
  int lists_;
  std::vector<int64_t> stops_;
  Prefetcher prefetcher_;
};

}  // namespace jagreduce::detail::cpu::interpreter
