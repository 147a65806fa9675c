#include "cpu/interpreter/block.hpp"

#include "cpu/interpreter/tuning.hpp"
#include "engine/scalar.hpp"

namespace jagreduce::detail::cpu::interpreter {

using columns::Flag, columns::ListReader, expressions::Input, expressions::Reading;

Block::Block(const expressions::Inputs& inputs, const Loops& loops)
    : inputs_(inputs),
      loops_(loops),
      stretch_(inputs.stretches.data()),
      variables_(inputs.all.size()),
      lists_(tuning::kBlockLists) {
  const int64_t most = lesser<int64_t>(inputs.lists, tuning::kBlockLists) + kSpareRows;
  stops_.resize(most);
  for (size_t k = 0; k < variables_.size(); ++k) {
    if (!inputs.all[k].is_variable()) continue;
    Lists& own = variables_[k];
    for (auto* rows : {&own.offsets, &own.near_starts, &own.lengths}) rows->resize(most);
    own.is_listed.assign(most, 1);
    own.starts.resize(most);
  }
}

// The fast path for aligned int32 or int64 offsets without nulls or an index. Returns false for any
// other lists, and for offsets that fail the quick check; read_lists then checks each list.
bool Block::read_plain_offsets(const ListReader& reader, Lists& own) {
  const int dtype = reader.starts.dtype;
  if (reader.kind != JAGREDUCE_COLUMN_OFFSETS || !reader.part.is_range() ||
      reader.present.exists() || (dtype != JAGREDUCE_INT64 && dtype != JAGREDUCE_INT32) ||
      reinterpret_cast<uintptr_t>(reader.starts.data) % facts(dtype).size != 0)
    return false;
  const columns::Buffer offsets =
      columns::slice(reader.starts, reader.part.first + first_, lists_ + 1);
  own.lowest = columns::integer_at(offsets, 0);
  if (!loops_.rebase(dtype, lists_, offsets.data, own.offsets.data())) return false;
  prefetcher_.has_read(offsets.data, int64_t{lists_} * facts(dtype).size);
  const int total = own.offsets[lists_];
  return total <= expressions::kLongestList && own.lowest >= 0 &&
         own.lowest <= reader.available - total;
}

// Fills `starts`, `stops_` and `is_listed` as ListReader::at would, but with no branch on the data.
// A null list becomes empty. A list whose index entry is out of range gets the start -1, which
// read_lists reports.
void Block::read_bounds(const ListReader& given, Lists& own) {
  const ListReader reader = given;
  const int64_t entries = reader.part.is_range() ? INT64_MAX : reader.part.limit;
  const bool has_offsets = reader.kind == JAGREDUCE_COLUMN_OFFSETS;
  const columns::Buffer ends = has_offsets ? columns::slice(reader.starts, 1, 0) : reader.ends;
  int64_t* starts = own.starts.data();
  int64_t* stops = stops_.data();
  uint8_t* is_listed = own.is_listed.data();
  for (int64_t k = 0, first = first_, count = lists_; k < count; ++k) {
    const int64_t place = reader.part.is_range()
                              ? reader.part.first + first + k
                              : columns::integer_at(reader.part.positions, first + k);
    const bool is_present =
        scalar::both(reader.present.present(first + k), !reader.part.has_nulls || place >= 0);
    const bool exists = static_cast<uint64_t>(place) < static_cast<uint64_t>(entries);
    const int64_t safe = exists ? place : 0;
    int64_t start = reader.first + safe * reader.step;
    int64_t stop = start + reader.size;
    if (reader.kind != JAGREDUCE_COLUMN_REGULAR && entries > 0) {
      start = columns::integer_at(reader.starts, safe);
      stop = columns::integer_at(ends, safe);
      if (reader.kind == JAGREDUCE_COLUMN_STARTS_SIZES) stop = scalar::add(stop, start);
    }
    const int64_t keeps = -static_cast<int64_t>(scalar::both(is_present, start != stop));
    starts[k] = scalar::both(is_present, !exists) ? -1 : start & keeps;
    stops[k] = stop & keeps;
    is_listed[k] = is_present ? 1 : 0;
  }
  if (!reader.part.is_range() || reader.kind == JAGREDUCE_COLUMN_REGULAR) return;
  for (const columns::Buffer& read : {reader.starts, ends})
    prefetcher_.has_read(columns::slice(read, reader.part.first + first_, 0).data,
                         int64_t{lists_} * facts(read.dtype).size);
}

// Reads and checks the bounds of one variable's lists. Lowers `lists_` if the block would otherwise
// have more than kBlockElements elements.
void Block::read_lists(int variable) {
  const ListReader reader = stretch_->inputs[variable].lists;
  Lists& own = variables_[variable];
  own.is_contiguous = true;
  if (read_plain_offsets(reader, own)) {
    // Reset `is_listed`, which may still mark the null lists of an earlier Arrow chunk.
    if (inputs_.stretches.size() > 1) std::fill_n(own.is_listed.begin(), lists_, 1);
    const auto ends = own.offsets.begin() + 1;
    if (own.offsets[lists_] > tuning::kBlockElements)
      lists_ =
          greater<int>(std::upper_bound(ends, ends + lists_, tuning::kBlockElements) - ends, 1);
    return;
  }
  read_bounds(reader, own);
  int64_t total = own.offsets[0] = 0;
  uint64_t lowest = INT64_MAX;
  int64_t highest = 0;
  int64_t disorder = 0;
  int count = 0;
  for (const int most = lists_; count < most; ++count) {
    const int64_t start = own.starts[count];
    const int64_t stop = stops_[count];
    if (start < 0 || stop < start || stop > reader.available) [[unlikely]]
      inputs_.report_list(*stretch_, first_ + count);
    const int64_t length = stop - start;
    if (count > 0 && length > tuning::kBlockElements - total) break;
    // An empty list has start and stop 0. It must affect neither `lowest` nor the test for
    // contiguity.
    const int64_t is_empty = length == 0 ? -1 : 0;
    disorder |= (start ^ highest) & ~is_empty & (total > 0 ? -1 : 0);
    lowest = lesser<uint64_t>(lowest, start | is_empty);
    highest = greater(highest, stop);
    own.lengths[count] = static_cast<int32_t>(length);
    own.offsets[count + 1] = static_cast<int32_t>(total += length);
  }
  if (total > expressions::kLongestList) inputs_.report_list(*stretch_, first_);
  lists_ = count;
  own.highest = highest;
  own.lowest = lesser<int64_t>(lowest, highest);
  own.is_contiguous = disorder == 0;
  for (int k = 0; k < count && !own.is_contiguous; ++k)
    own.near_starts[k] = static_cast<int32_t>(greater<int64_t>(own.starts[k] - own.lowest, 0));
}

void Block::move_to(int64_t first, int64_t end) {
  while (first >= stretch_->first + stretch_->count) ++stretch_;
  first_ = first - stretch_->first;
  prefetcher_.begin_block();
  // After a block of a few long lists, the next lists are probably long too. So read the bounds of
  // only about four times as many lists as that block had.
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
  if (reading.shares_lists && lists.is_contiguous) return copy(lists.lowest, offsets[lists_], 0);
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
    if (bad != Flag::kUnset || (span.stop - span.start != length && lists.is_listed[k] != 0))
      inputs_.report_list(*stretch_, first_ + k);
    if (length > 0) copy(span.start, length, offsets[k]);
  }
}

const void* Block::copy_values(int input, void* room) {
  const Input& own = inputs_.all[input];
  const Reading& reading = stretch_->inputs[input];
  const int64_t size = facts(own.node->dtype).size;
  const int64_t last_safe = reading.values_end - kSpareRows;
  const auto* from = static_cast<const char*>(reading.values);
  const int rows = own.variable < 0 ? lists_ : variables_[own.variable].offsets[lists_];
  if (const Lists* lists = own.variable < 0 ? nullptr : &variables_[own.variable];
      rows > 0 && lists != nullptr && reading.shares_lists && !lists->is_contiguous &&
      lists->highest <= last_safe && lists->highest - lists->lowest <= INT32_MAX) {
    const Runs runs{from + lists->lowest * size, lists->near_starts.data(), lists->lengths.data()};
    loops_.join({0, lists_, lists->offsets.data()}, static_cast<int>(size), {&runs, 1}, room);
    // Prefetch only if the lists are dense enough that most cache lines of their range are read.
    if (lists->highest - lists->lowest < int64_t{4} * rows)
      prefetcher_.has_read(runs.values, (lists->highest - lists->lowest) * size);
    return room;
  }
  const void* found = room;
  for_each_run(input, [&](int64_t start, int count, int row) {
    if (count == 0) return;
    if (count == rows && start + count <= last_safe) {
      prefetcher_.has_read(found = from + start * size, rows * size);
    } else {
      std::memcpy(static_cast<char*>(room) + row * size, from + start * size, count * size);
    }
  });
  return found;
}

void Block::gather_values(int input, void* room) {
  const Reading& reading = stretch_->inputs[input];
  const auto limit = static_cast<uint64_t>(reading.values_end);
  const auto of_type = [&]<class T>(T /*type*/) {
    for_each_run(input, [&, values = reading.values](int64_t start, int count, int row) {
      const int64_t* places = reading.places + start;
      for (int k = 0; k < count; ++k) {
        const bool exists = static_cast<uint64_t>(places[k]) < limit;
        if (!exists && !(places[k] < 0 && reading.has_null_places)) [[unlikely]]
          expressions::report_bad_place(inputs_.all[input], start + k, places[k],
                                        reading.values_end);
        std::memcpy(static_cast<T*>(room) + row + k,
                    static_cast<const T*>(values) + (exists ? places[k] : 0), sizeof(T));
      }
    });
  };
  JAGREDUCE_WITH_SIZE(facts(inputs_.all[input].node->dtype).size, of_type);
}

const void* Block::values(int input, void* room) {
  const Input& own = inputs_.all[input];
  const void* found = room;
  if (stretch_->inputs[input].places != nullptr) {
    gather_values(input, room);
  } else {
    found = copy_values(input, room);
  }
  if (own.node->dtype != JAGREDUCE_BOOL) return found;
  const int rows = own.variable < 0 ? lists_ : variables_[own.variable].offsets[lists_];
  // Any nonzero byte is true, but the loops need 0 or 1.
  std::transform(static_cast<const uint8_t*>(found), static_cast<const uint8_t*>(found) + rows,
                 static_cast<uint8_t*>(room), [](uint8_t byte) { return byte != 0 ? 1 : 0; });
  return room;
}

void Block::read_mask(int input, uint8_t* out) const {
  const columns::Mask mask = stretch_->inputs[input].present;
  for_each_run(input, [&](int64_t start, int count, int row) {
    for (int k = 0; k < count; k += 8) {
      // Expand eight mask bits to eight 0/1 bytes. The multiplication copies the bits into every
      // byte, and the AND keeps bit j in byte j.
      const uint64_t bits =
          uint64_t{mask.eight(start + k, count - k)} * 0x0101010101010101 & 0x8040201008040201;
      const uint64_t bytes = (bits + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
      std::memcpy(out + row + k, &bytes, sizeof(bytes));
    }
  });
}

}  // namespace jagreduce::detail::cpu::interpreter
