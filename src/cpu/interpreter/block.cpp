#include "cpu/interpreter/block.hpp"

#include "common/suggest.hpp"
#include "cpu/interpreter/tuning.hpp"

namespace jagreduce::detail::cpu::interpreter {

using columns::Flag, columns::ListReader, expressions::Input, expressions::Reading;

Block::Block(const expressions::Inputs& inputs, const Loops& loops)
    : inputs_(inputs),
      loops_(loops),
      stretch_(inputs.stretches.data()),
      variables_(inputs.all.size()),
      lists_(tuning::kBlockLists) {
  const int64_t most = lesser<int64_t>(inputs.lists, tuning::kBlockLists) + kSpareRows;
  for (size_t k = 0; k < variables_.size(); ++k) {
    if (inputs.all[k].is_variable())
      variables_[k] = {std::vector<int32_t>(most), std::vector<uint8_t>(most, 1),
                       std::vector<int64_t>(most)};
  }
}

// Returns false if the lists are of another kind, or need a closer look.
bool Block::read_plain_offsets(const ListReader& reader, Lists& own) {
  const int dtype = reader.starts.dtype;
  if (reader.kind != JAGREDUCE_COLUMN_OFFSETS || !reader.part.is_range() ||
      reader.present.exists() || (dtype != JAGREDUCE_INT64 && dtype != JAGREDUCE_INT32) ||
      reinterpret_cast<uintptr_t>(reader.starts.data) % facts(dtype).size != 0)
    return false;
  const columns::Buffer offsets =
      columns::slice(reader.starts, reader.part.first + first_, lists_ + 1);
  own.starts[0] = columns::integer_at(offsets, 0);
  if (!loops_.rebase(dtype, lists_, offsets.data, own.offsets.data())) return false;
  prefetcher_.has_read(offsets.data, int64_t{lists_} * facts(dtype).size);
  const int total = own.offsets[lists_];
  return total <= expressions::kLongestList && own.starts[0] >= 0 &&
         own.starts[0] <= reader.available - total;
}

// It may lower `lists_`.
void Block::read_lists(int variable) {
  const ListReader reader = stretch_->inputs[variable].lists;
  Lists& own = variables_[variable];
  own.is_contiguous = true;
  if (read_plain_offsets(reader, own)) {
    // Another chunk of the column may have had null lists.
    if (inputs_.stretches.size() > 1) std::fill_n(own.is_listed.begin(), lists_, 1);
    const auto ends = own.offsets.begin() + 1;
    if (own.offsets[lists_] > tuning::kBlockElements)
      lists_ =
          greater<int>(std::upper_bound(ends, ends + lists_, tuning::kBlockElements) - ends, 1);
    return;
  }
  int64_t bad = Flag::kUnset;
  int64_t origin = -1;  // This is where the content of the block begins, if it is contiguous.
  int total = own.offsets[0] = 0;
  for (int k = 0; k < lists_; ++k) {
    const Span span = reader.at(first_ + k, {&bad});
    const int64_t length = span.stop - span.start;
    if (bad != Flag::kUnset) report_bad_list(inputs_.all[variable], reader, bad, stretch_->first);
    if (length > expressions::kLongestList)
      bad_argument("a list of " + in_quotes(inputs_.all[variable].name) +
                   " has over 10^9 elements");
    if (k > 0 && total + length > tuning::kBlockElements) {
      lists_ = k;
      break;
    }
    if (total == 0) origin = span.start;
    own.is_contiguous &= length == 0 || span.start == origin + total;
    own.starts[k] = greater<int64_t>(span.start, 0);
    own.is_listed[k] = reader.present.present(first_ + k) &&
                               (!reader.part.has_nulls || reader.part.at(first_ + k) >= 0)
                           ? 1
                           : 0;
    own.offsets[k + 1] = total += static_cast<int>(length);
  }
  if (own.is_contiguous) own.starts[0] = greater<int64_t>(origin, 0);
}

void Block::move_to(int64_t first, int64_t end) {
  while (first >= stretch_->first + stretch_->count) ++stretch_;
  first_ = first - stretch_->first;
  prefetcher_.begin_block();
  // After a block of long lists, the next ones are probably long too, and fewer are looked at.
  lists_ = static_cast<int>(std::min<int64_t>(
      {end - first, stretch_->count - first_, tuning::kBlockLists, int64_t{4} * lists_ + kLanes}));
  for (size_t k = 0; k < variables_.size(); ++k) {
    if (inputs_.all[k].is_variable()) read_lists(static_cast<int>(k));
  }
}

template <class Copy>
void Block::for_each_run(int input, Copy copy) const {
  const Input& own = inputs_.all[input];
  const Reading& reading = stretch_->inputs[input];
  if (!own.is_variable() && own.variable < 0) return copy(first_, lists_, 0);
  const Lists& lists = variables_[own.is_variable() ? input : own.variable];
  const int32_t* offsets = lists.offsets.data();
  if (reading.shares_lists && lists.is_contiguous) return copy(lists.starts[0], offsets[lists_], 0);
  if (reading.shares_lists) {
    const int64_t* starts = lists.starts.data();
    for (int k = 0, count = lists_; k < count; ++k)
      copy(starts[k], offsets[k + 1] - offsets[k], offsets[k]);
    return;
  }
  int64_t bad = Flag::kUnset;
  for (int k = 0; k < lists_; ++k) {
    const Span span = reading.lists.at(first_ + k, {&bad});
    const int length = offsets[k + 1] - offsets[k];
    if (bad != Flag::kUnset) report_bad_list(own, reading.lists, bad, stretch_->first);
    if (span.stop - span.start != length && lists.is_listed[k] != 0) {
      throw Failure(JAGREDUCE_UNEQUAL_LISTS,
                    "the fields of " + in_quotes(inputs_.all[own.variable].name) +
                        " must have lists of the same lengths, but list " +
                        std::to_string(first() + k) + " has " + std::to_string(length) +
                        " elements, and " + std::to_string(span.stop - span.start) + " in " +
                        in_quotes(own.name));
    }
    if (length > 0) copy(span.start, length, offsets[k]);
  }
}

const void* Block::values(int input, void* room) {
  const Input& own = inputs_.all[input];
  const Reading& reading = stretch_->inputs[input];
  const int dtype = own.node->dtype;
  const int64_t size = facts(dtype).size;
  const int rows = own.variable < 0 ? lists_ : variables_[own.variable].offsets[lists_];
  const auto* from = static_cast<const char*>(reading.values);
  const void* found = room;
  // Nothing before the values of an empty list is known to exist, so it is not read at all.
  for_each_run(input,
               [&, end = reading.values_end - kSpareRows](int64_t start, int count, int row) {
                 constexpr int kShortBytes = 64;
                 char* to = static_cast<char*>(room) + row * size;
                 if (count == 0) return;
                 if (count == rows && start + count <= end) {
                   found = from + start * size;
                 } else if (count * size <= kShortBytes && start <= end) {
                   std::memcpy(to, from + start * size, kShortBytes);
                 } else {
                   std::memcpy(to, from + start * size, count * size);
                 }
               });
  if (found != room) prefetcher_.has_read(found, rows * size);
  if (dtype != JAGREDUCE_BOOL) return found;
  // Any nonzero byte is true, but the loops need 0 or 1.
  std::transform(static_cast<const uint8_t*>(found), static_cast<const uint8_t*>(found) + rows,
                 static_cast<uint8_t*>(room), [](uint8_t byte) { return byte != 0 ? 1 : 0; });
  return room;
}

void Block::read_mask(int input, uint8_t* out) const {
  const columns::Mask mask = stretch_->inputs[input].present;
  for_each_run(input, [&](int64_t start, int count, int row) {
    for (int k = 0; k < count; k += 8) {
      // The product copies the bits into each byte, of which the mask leaves one bit.
      const uint64_t bits =
          uint64_t{mask.eight(start + k, count - k)} * 0x0101010101010101 & 0x8040201008040201;
      const uint64_t bytes = (bits + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
      std::memcpy(out + row + k, &bytes, sizeof(bytes));
    }
  });
}

}  // namespace jagreduce::detail::cpu::interpreter
