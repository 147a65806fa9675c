// The named arguments of a call, from the command's options and the columns of its input.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "cli/table.hpp"

namespace jagreduce::cli {

template <class T>
jagreduce_input input(const std::vector<T>& array, int dtype) {
  return {array.data(), std::ssize(array), dtype};
}

inline jagreduce_input values_of(const Lists& lists) {
  return {lists.values.data(), std::ssize(lists.present), lists.dtype};
}

// Builds the named arguments of a call, and owns their buffers. The library refuses any argument
// that the kernel does not take.
class Arguments {
 public:
  Arguments(const Request& request, const Table& table, const jagreduce_kernel* kernel);

  [[nodiscard]] const std::vector<jagreduce_argument>& all() const { return all_; }

  // The number of results for each list, if top_k's k or several quantiles give it an array of
  // them.
  [[nodiscard]] std::optional<int64_t> width() const { return width_; }

  // Allocates an output array with an element for each result. This object owns the memory.
  jagreduce_output output(int dtype);

 private:
  jagreduce_argument& add(const char* name);
  [[nodiscard]] const jagreduce_slot* slot_named(const std::string& name) const;
  void add_parameter(const std::string& name, const std::string& text);
  void add_several(const std::string& name, const std::string& text);
  void require(const jagreduce_slot& slot) const;

  const Request& request_;
  const jagreduce_kernel_info& info_;
  int64_t count_;  // The number of lists, or of values if each value has a result.
  std::optional<int64_t> width_;
  std::vector<double> several_;
  std::map<std::string, std::vector<double>> per_list_;
  std::vector<std::vector<char>> storage_;
  std::vector<jagreduce_argument> all_;
};

}  // namespace jagreduce::cli
