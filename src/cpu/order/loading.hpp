// Loads the values of some lists into one contiguous array, ready to be turned into sort keys.
#pragma once

#include <cstring>

#include "cpu/staging.hpp"

namespace jagreduce::detail::cpu {

// A contiguous array of values in the ordering's dtype.
struct Loaded {
  const void* values;
  const uint8_t* present;  // One validity byte per value. It may be null if all values are present.
  int64_t count;
};

// Copies the values at `positions` to `values`, and their validity to `present`. It may overwrite
// `positions`. A value that the mask excludes is still copied, because a sort moves it. A value
// whose gather entry names no row becomes zero.
inline void copy_values(const Job& job, int64_t* positions, int count, char* values,
                        uint8_t* present) {
  const Args& args = job.args;
  const int size = facts(job.ordering.dtype).size;
  for (int i = 0; i < count; ++i) present[i] = args.where.excludes(positions[i]) ? 0 : 1;
  if (args.gather.data == nullptr) return stage_elements(job, 0, positions, count, values);
  constexpr uint8_t kLacking = 2;
  uint8_t all_flags = 0;
  for (int i = 0; i < count; ++i) {
    const int64_t row = args.gather.row_of(args.gather.at(positions[i]));
    positions[i] = greater<int64_t>(row, 0);
    all_flags |= present[i] = row < 0 ? kLacking : present[i];
  }
  if (args.gather.rows > 0) stage_elements(job, 0, positions, count, values);
  for (int i = 0; all_flags >= kLacking && i < count; ++i) {
    if (present[i] != kLacking) continue;
    std::memset(values + i * size, 0, size);
    present[i] = 0;
  }
}

inline bool may_lack_values(const Job& job) {
  return job.args.where.data != nullptr || job.args.gather.data != nullptr;
}

// Loads the values [first, first + count), in place if possible. The buffer `values` is used only
// if the job needs staging, and `present` only if it needs staging or has a mask.
inline Loaded load_run(const Job& job, int64_t first, int64_t count, char* values,
                       uint8_t* present) {
  const Args& args = job.args;
  const int size = facts(job.ordering.dtype).size;
  if (!args.needs_staging()) {
    if (args.where.data != nullptr) stage_mask(args.where, first, count, present);
    return {static_cast<const char*>(args.inputs[0]) + first * size,
            may_lack_values(job) ? present : nullptr, count};
  }
  for (int64_t at = 0; at < count; at += kChunk) {
    int64_t positions[kChunk];
    const int some = static_cast<int>(lesser<int64_t>(kChunk, count - at));
    for (int i = 0; i < some; ++i) positions[i] = first + at + i;
    copy_values(job, positions, some, values + at * size, present + at);
  }
  const bool lacks_any = std::memchr(present, 0, count) != nullptr;
  return {values, lacks_any ? present : nullptr, count};
}

}  // namespace jagreduce::detail::cpu
