#include "cpu/staging.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/conversion.hpp"
#include "cpu/gather.hpp"
#include "cpu/loops/memory.hpp"
#include "cpu/tuning.hpp"

namespace jagreduce::detail::cpu {
namespace {

template <class Entry>
bool all_in_range(const Entry* entries, int count, uint64_t limit) {
  return std::all_of(entries, entries + count,
                     [=](Entry entry) { return is_in_range(entry, limit); });
}

// Copies input[elements[i]] to room[i], and returns false at the first index outside [0, limit).
// Indexes and values are prefetched a little at a time, so that memory stays busy. The prefetch of
// values assumes that the indexes ascend, as those of most gathers do.
template <int kSize, class Entry>
bool copy_elements(const char* input, const Entry* elements, int count, uint64_t limit,
                   char* room) {
  const auto prefetch_for = [=](int64_t i) {
    prefetch(elements + i, tuning::kPrefetchBytes);
    prefetch(input, static_cast<size_t>(elements[i]) * kSize + tuning::kPrefetchBytes);
  };
  const GatherSource from{.data = input, .rows = limit, .stride = kSize, .row_bytes = kSize};
  return gather_rows<kSize>(from, elements, count, room, prefetch_for) == count;
}

template <class Entry>
bool stage(const Job& job, int k, const Entry* elements, int count, uint64_t limit, char* room) {
  constexpr int kAtOnce = 256;
  const int dtype = job.kernel->op->dtype;
  const int size = job.input_size(k);
  const auto* input = static_cast<const char*>(job.args.inputs[k]);
  const bool converts = job.args.input_dtypes[k] != dtype;
  constexpr std::array kBySize{copy_elements<1, Entry>, copy_elements<2, Entry>,
                               copy_elements<4, Entry>, copy_elements<8, Entry>,
                               copy_elements<16, Entry>};
  if (size == 0) return true;
  const auto copy_some = kBySize.at(std::countr_zero(static_cast<unsigned>(size)));
  alignas(16) char raw[kAtOnce * 16];
  for (int first = 0; first < count; first += kAtOnce) {
    const int some = lesser(kAtOnce, count - first);
    char* target = room + first * facts(dtype).size;
    char* copy = converts ? raw : target;
    if (!copy_some(input, elements + first, some, limit, copy)) return false;
    if (converts) converter_for(job.args.input_dtypes[k], dtype)(raw, some, target);
  }
  return true;
}

}  // namespace

void stage_elements(const Job& job, int k, const int64_t* elements, int count, void* room) {
  stage(job, k, elements, count, UINT64_MAX, static_cast<char*>(room));
}

void stage_mask(const Where& given, int64_t first, int64_t count, uint8_t* __restrict present) {
  const Where where = given;
  const int64_t start = where.offset + first;
  int64_t i = 0;
  if (where.is_bitmap) {
    for (; i < count && (start + i) % 8 != 0; ++i) present[i] = where.present(first + i) ? 1 : 0;
    for (const uint8_t* bits = where.data + (start + i) / 8; i + 8 <= count; i += 8) {
      const uint64_t bytes = bits_as_bytes(*bits++);
      std::memcpy(present + i, &bytes, sizeof(bytes));
    }
  }
  for (; i < count; ++i) present[i] = where.present(first + i) ? 1 : 0;
}

char* StagedBlock::room_of(int input) {
  return room_ + input * (capacity() + kReadAhead) * facts(job_.kernel->op->dtype).size;
}

template <class Entry>
void StagedBlock::gather(const Entry* entries, int64_t first, int count) {
  const Args& given = job_.args;
  const int inputs = job_.kernel->op->inputs - (given.sample_span > 0 ? 1 : 0);
  const auto limit = static_cast<uint64_t>(given.gather.rows);
  bool are_rows = inputs > 0 || all_in_range(entries, count, limit);
  for (int k = 0; k < inputs && are_rows; ++k)
    are_rows = stage(job_, k, entries, count, limit, room_of(k));
  if (are_rows) return;

  // Some entry is negative or out of range, so a validity mask is needed. Missing values are read
  // from row 0, which exists unless all values are missing.
  int64_t rows[tuning::kMostStagedValues];
  for (int i = 0; i < count; ++i) {
    const int64_t row = given.gather.row_of(entries[i]);
    rows[i] = greater<int64_t>(row, 0);
    present_[i] = row >= 0 ? 1 : 0;
  }
  for (int i = 0; given.where.data != nullptr && i < count; ++i) {
    present_[i] &= given.where.present(first + i) ? 1 : 0;
  }
  std::memset(present_ + count, 0, kReadAhead);
  args_.where = {present_, -first, false};
  for (int k = 0; k < inputs; ++k) {
    if (given.gather.rows > 0) {
      stage(job_, k, rows, count, limit, room_of(k));
    } else {
      std::memset(room_of(k), 0, count * facts(job_.kernel->op->dtype).size);
    }
  }
}

const Args& StagedBlock::holding(int64_t first, int count) {
  const OperatorFacts& op = *job_.kernel->op;
  const Gather& entries = job_.args.gather;
  const int size = facts(op.dtype).size;
  first_ = first;
  last_ = first + count;
  args_ = job_.args;
  args_.value_count = lesser(first + count + kReadAhead, args_.value_count);
  if (entries.data != nullptr) {
    if (entries.dtype == JAGREDUCE_INT64)
      gather(static_cast<const int64_t*>(entries.data) + first, first, count);
    if (entries.dtype == JAGREDUCE_INT32)
      gather(static_cast<const int32_t*>(entries.data) + first, first, count);
    if (entries.dtype == JAGREDUCE_UINT32)
      gather(static_cast<const uint32_t*>(entries.data) + first, first, count);
  }
  for (int k = 0; k < op.inputs; ++k) {
    if (entries.data == nullptr || job_.is_per_sample(k)) {
      if (args_.input_dtypes[k] == op.dtype) continue;
      const int64_t stored = job_.input_size(k);
      const char* input = static_cast<const char*>(args_.inputs[k]) + first * stored;
      converter_for(args_.input_dtypes[k], op.dtype)(input, count, room_of(k));
    }
    std::memset(room_of(k) + count * size, 0, kReadAhead * size);
    args_.inputs[k] = origin_of(room_of(k), first * size);
  }
  return args_;
}

const Args& StagedBlock::stage_with_readahead(int64_t first, int count) {
  if (first >= first_ && first + count <= last_) return args_;
  // Only short requests stage ahead. Longer ones are faster one by one, because reading memory then
  // overlaps with folding.
  if (count * tuning::kCallsPerStaging > kChunk) return holding(first, count);
  const int64_t left = job_.args.value_count - first;
  return holding(first, static_cast<int>(lesser<int64_t>(count * tuning::kCallsPerStaging, left)));
}

}  // namespace jagreduce::detail::cpu
