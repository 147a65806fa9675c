// Parses a caller's keywords into a Request, without reading any buffer.
#pragma once

#include <algorithm>
#include <optional>

#include "c_api/deferred.h"
#include "columns/nodes.hpp"
#include "core/functions.hpp"

namespace jagreduce::detail::columns {

// A vector of at most kMost items that needs no allocation.
template <class T, int kMost>
class InlineVector {
 public:
  void push_back(const T& item) {
    if (size_ == kMost) bad_argument("the call has too many arguments or dimensions");
    items_[size_++] = item;
  }
  void clear() { size_ = 0; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](int k) { return items_[k]; }
  const T& operator[](int k) const { return items_[k]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  [[nodiscard]] const T* begin() const { return items_; }
  [[nodiscard]] const T* end() const { return items_ + size_; }

 private:
  T items_[kMost];
  int size_ = 0;
};

struct Named {
  const char* name;
  const Column* column;
};

// The keywords that choose a kernel and its outputs, and say how it runs.
struct Options {
  Function function;
  InlineVector<const jagreduce_keyword*, kMostParameters> numbers;
  InlineVector<Named, kMostParameters> per_list;
  InlineVector<const Column*, kMostOutputs> out;
  unsigned outputs = 0;  // bit k asks for output k, if that is optional
  int dtype = JAGREDUCE_NONE;
  // If set, the inputs are converted to this dtype instead of their promoted dtype.
  int values_dtype = JAGREDUCE_NONE;
  int nan = JAGREDUCE_NAN_SKIP;
  int nulls = JAGREDUCE_NULLS;
  int threads = 0;
  Check check = Check::kOwnNow;
  bool has_global_positions = false;
  bool returns_empty = false;
  bool same_bits = true;

  [[nodiscard]] const jagreduce_keyword* number(std::string_view name) const;
  [[nodiscard]] bool is(std::string_view built_in) const {
    return function.is_built_in() && function.name() == built_in;
  }
  [[nodiscard]] bool may_wait() const { return check >= Check::kNow; }

  // Returns the options for running the built-in function `name` as one step of this call.
  [[nodiscard]] Options of_helper(std::string_view name) const;
};

struct Request {
  Options options;
  InlineVector<Named, kMostInputs> inputs;  // in the spec's order
  const Column* where = nullptr;
  // A column that is walked in step with the inputs, but is not passed to the kernel: the `values`
  // of min_by and max_by, or the `like` of broadcast.
  Named beside{};
  int64_t axis = -1;
  bool keepdims = false;
  // Weights may have one number for each innermost list, as they may in Awkward.
  bool allows_list_weights = false;
  // If set, results mark null lists with an index instead of a mask, as Awkward's do.
  bool indexes_nulls = false;
  // The number that error messages give to the first entry. It is nonzero for the later chunks of a
  // stream.
  int64_t first_list = 0;

  // These are for flat values with an index.
  Named index{};
  int index_kind = JAGREDUCE_OFFSETS;
  const Column* stops = nullptr;
  const Column* gather = nullptr;
  const Column* order = nullptr;       // With offsets, this makes a prepared index.
  const Column* per_sample = nullptr;  // Weights, with an entry for each entry of the gather.
  const Column* groups = nullptr;
  std::optional<int64_t> length;
  std::optional<int64_t> where_bit_offset;
  std::optional<int64_t> output_size;
  bool prepares = false;      // The function is "prepare", and its first input is the parents.
  bool skips_strays = false;  // See jagreduce_detail_prepare_checked.

  [[nodiscard]] bool chooses() const {
    return beside.column != nullptr && options.function.method() != Method::kBroadcast;
  }
};

// Returns the kind of index that a keyword such as "offsets" names, or -1.
int index_kind_of(std::string_view keyword);

// Parses and checks the keywords. Every Arrow keyword must have been turned into a column. The
// result points into the keywords.
Request read_request(Space& space, const jagreduce_request& given,
                     std::span<const jagreduce_keyword> keywords);

}  // namespace jagreduce::detail::columns
