// A call described by plain host data, and a way to run it on any variant.
#pragma once

#include <jagreduce/detail/dtype.hpp>

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/kernel.hpp"
#include "engine/slots.hpp"

namespace jagreduce::testing {

using detail::inputs_of, detail::outputs_of, detail::parameters_of;
using Bytes = std::vector<uint8_t>;

template <class T>
Bytes bytes_of(const std::vector<T>& items) {
  const auto* first = reinterpret_cast<const uint8_t*>(items.data());
  return {first, first + items.size() * sizeof(T)};
}

template <class T>
std::vector<T> items_of(const Bytes& bytes) {
  std::vector<T> items(bytes.size() / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

// An input after the first, or a parameter with a number for each list.
struct Column {
  Bytes bytes;
  int dtype;
  jagreduce_rows rows{};
};

struct Problem {
  const jagreduce_kernel* kernel = nullptr;
  Bytes values{};
  int values_dtype = JAGREDUCE_NONE;  // if it is not the kernel's
  int index_kind = JAGREDUCE_OFFSETS;
  int index_dtype = JAGREDUCE_INT64;
  std::vector<int64_t> index{};
  std::vector<int64_t> stops{};
  int64_t lists = 0;
  std::optional<Bytes> where{};  // one byte per value
  int bit_offset = -1;           // from 0, `where` is passed as a bitmap
  std::map<std::string, Column> columns{};
  std::map<std::string, jagreduce_scalar> numbers{};
  bool global = false;
  bool wants_other_outputs = false;
  bool wants_masks = false;  // of the empty lists, and of the null results
  // Buffers start this many elements after a guard page. At -1 they end at one.
  int skew = -1;
  bool any_order = false;
  bool clears_outside = false;
  std::optional<std::vector<double>> fractions{};  // several quantiles
  int64_t broadcast_count = -1;  // the values that the index counts, where `values` is per list

  // What add_layout sets.
  jagreduce_rows rows{};
  std::optional<std::vector<int64_t>> gather{};
  int gather_dtype = JAGREDUCE_INT64;
  bool is_across = false;
  std::optional<std::vector<int64_t>> groups{};
  bool rounds = false;         // outputs that follow the values have their half type
  int64_t segment_count = -1;  // the runs of values that are folded, if those are not the lists

  [[nodiscard]] int dtype() const {
    return values_dtype != JAGREDUCE_NONE ? values_dtype : kernel->info.values_dtype;
  }
  [[nodiscard]] int value_size() const { return detail::facts(dtype()).size; }
  [[nodiscard]] int64_t stored_count() const {
    const int64_t elements = std::ssize(values) / value_size();
    return rows.columns == 0 ? elements : (elements + rows.stride - rows.columns) / rows.stride;
  }
  [[nodiscard]] int64_t value_count() const {
    if (broadcast_count >= 0) return broadcast_count;
    return gather ? std::ssize(*gather) : stored_count();
  }
  [[nodiscard]] double number(const std::string& name, double fallback) const;
  [[nodiscard]] int64_t results_per_list() const;
  [[nodiscard]] int64_t results() const;
  [[nodiscard]] int output_dtype(const jagreduce_slot& slot) const {
    return rounds && (slot.flags & JAGREDUCE_FOLLOWS_VALUES) != 0 ? dtype() : slot.dtype;
  }
  [[nodiscard]] bool takes(uint32_t flag) const { return (kernel->info.flags & flag) != 0; }
};

struct Variant {
  int device;
  const char* name;  // null lets the library choose
  int threads = 1;

  [[nodiscard]] std::string text() const;
};

inline constexpr Variant kReference{JAGREDUCE_CPU, "reference"};

// All that can run here, the reference aside. On the CPU each comes with one and several threads.
std::vector<Variant> variants(int device);

// The GPU's strategies differ only for the reduction of a flat column.
inline bool has_one_way(const Problem& problem, int device) {
  return device == JAGREDUCE_CUDA && (problem.is_across || problem.rows.columns > 1 ||
                                      problem.kernel->method != detail::Method::kReduce);
}

struct Outcome {
  int code;
  jagreduce_error error;
  Bytes out;
  std::array<Bytes, detail::kMostOutputs - 1> others;
  Bytes empty;
  Bytes null;
  Bytes group_offsets;
};

// Outputs start poisoned. The current test fails if an input changes or a byte beside a buffer
// does.
Outcome run(const Problem& problem, const Variant& variant);

// What a run gives before it has written any result.
Outcome untouched_outcome(const Problem& problem);

const jagreduce_kernel* built_in(const char* reduction, int values_dtype,
                                 int result_dtype = JAGREDUCE_NONE, int nan = JAGREDUCE_NAN_SKIP);

}  // namespace jagreduce::testing
