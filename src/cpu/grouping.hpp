// Parents in any order, as offsets into a grouped copy of the values.
#pragma once

#include <memory>

#include "core/job.hpp"

namespace jagreduce::detail::cpu {

class Grouped {
 public:
  // Throws if a parent is out of range.
  explicit Grouped(const Job& original);

  [[nodiscard]] const Job& job() const { return job_; }

  // Turns global positions in the output back into positions among the original values.
  void restore_positions() const;

 private:
  Job job_;
  std::unique_ptr<int64_t[]> offsets_;
  std::unique_ptr<std::byte[]> values_;
  std::unique_ptr<uint8_t[]> where_;
  std::unique_ptr<int64_t[]> sources_;
};

// Throws the error of an index that is known to be bad.
[[noreturn]] void report_bad_index(const Index& index);

}  // namespace jagreduce::detail::cpu
