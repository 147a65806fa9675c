#include "cli/table.hpp"

#include <jagreduce/detail/dtype.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

namespace jagreduce::cli {
namespace {

// Reads a whole file, or standard input for "-". It uses C's stdio, because C++ streams would
// swallow a failure to read or to allocate, and return part of the text.
std::string contents(const std::string& name) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      name == "-" ? stdin : std::fopen(name.c_str(), "rb"), std::fclose);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw std::runtime_error("cannot read " + name + ": " + std::strerror(errno));
  }
  return text;
}

// Makes these lists null, which drops their values.
void set_null_lists(Lists& lists, const std::vector<int64_t>& null_lists) {
  if (lists.null_lists == null_lists) return;
  const int size = detail::facts(lists.dtype).size;
  int64_t kept = 0;
  int64_t start = 0;
  for (int64_t list = 0; list < lists.count; ++list) {
    const int64_t stop = lists.index[list + 1];
    if (stop > start && !std::ranges::binary_search(null_lists, list)) {
      std::memmove(&lists.values[kept * size], &lists.values[start * size], (stop - start) * size);
      std::memmove(&lists.present[kept], &lists.present[start], stop - start);
      kept += stop - start;
    }
    lists.index[list + 1] = kept;
    start = stop;
  }
  lists.values.resize(kept * size);
  lists.present.resize(kept);
  lists.null_lists = null_lists;
}

// Checks that all inputs have the same lists. A list or a value that is null in any input becomes
// null in the first.
void align(Table& table) {
  Lists& first = table.first;
  std::set<int64_t> nulls(first.null_lists.begin(), first.null_lists.end());
  for (const auto& [name, other] : table.others) {
    nulls.insert(other.null_lists.begin(), other.null_lists.end());
  }
  const std::vector<int64_t> null_lists(nulls.begin(), nulls.end());
  set_null_lists(first, null_lists);
  for (auto& [name, other] : table.others) {
    set_null_lists(other, null_lists);
    const auto differs = std::ranges::mismatch(first.index, other.index).in1;
    if (differs != first.index.end()) {
      throw std::runtime_error("list " + std::to_string(differs - first.index.begin() - 1) +
                               " has another length in " + name + " than in the values");
    }
    if (other.present.size() != first.present.size()) {
      throw std::runtime_error(name + " needs one entry per value");
    }
    for (size_t i = 0; i < other.present.size(); ++i) first.present[i] &= other.present[i];
  }
}

}  // namespace

Table read_table(const Request& request) {
  const std::string text = contents(request.file);
  const std::string file = request.file == "-" ? "<stdin>" : request.file;
  Table table{read_lists(text, file, request.dtype, request.column), {}};
  for (const std::string& key : table.first.other_inputs) {
    table.others[key] = read_lists(text, file, request.dtype, std::nullopt, key);
  }
  for (const auto& [name, column] : request.columns) {
    if (!table.first.is_from_records) {
      throw UsageError("--" + name + " names a column, but the input has no records");
    }
    table.others[name] = read_lists(text, file, request.dtype, column);
  }
  if (!table.others.empty()) align(table);
  return table;
}

}  // namespace jagreduce::cli
