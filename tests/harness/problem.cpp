#include "harness/problem.hpp"

#include <deque>

#include "harness/algorithms.hpp"
#include "harness/memory.hpp"

namespace jagreduce::testing {
namespace {

using detail::facts;

constexpr uint8_t kPoison = 0xA5;

Bytes index_bytes(const std::vector<int64_t>& entries, int dtype) {
  if (dtype == JAGREDUCE_INT64) return bytes_of(entries);
  return bytes_of(std::vector<uint32_t>(entries.begin(), entries.end()));
}

// The bits outside the values' own are set, so that reading one shows.
Bytes as_bitmap(const Bytes& where, int bit_offset) {
  Bytes bitmap((where.size() + bit_offset + 7) / 8, 0xFF);
  for (size_t i = 0; i < where.size(); ++i) {
    if (where[i] == 0) bitmap[(i + bit_offset) / 8] ^= 1 << (i + bit_offset) % 8;
  }
  return bitmap;
}

class Buffers {
 public:
  Buffers(int device, int skew) : device_(device), skew_(skew) {}

  jagreduce_input input(Bytes contents, int dtype) {
    const auto length = std::ssize(contents) / facts(dtype).size;
    const Placed& placed = place(contents, dtype);
    inputs_.emplace_back(&placed, std::move(contents));
    return {placed.data(), length, dtype};
  }

  jagreduce_output output(int64_t length, int dtype, Bytes& result) {
    const Placed& placed = place(Bytes(length * facts(dtype).size, kPoison), dtype);
    outputs_.emplace_back(&placed, &result);
    return {placed.data(), length, dtype};
  }

  void collect() const {
    for (const auto& [placed, contents] : inputs_) {
      EXPECT_TRUE(placed->read() == contents) << "an input was changed";
    }
    for (const auto& [placed, result] : outputs_) *result = placed->read();
  }

 private:
  const Placed& place(const Bytes& contents, int dtype) {
    return placed_.emplace_back(device_, contents,
                                skew_ < 0 ? -1 : skew_ * facts(detail::part_dtype(dtype)).size);
  }

  int device_;
  int skew_;
  std::deque<Placed> placed_;
  std::vector<std::pair<const Placed*, Bytes>> inputs_;
  std::vector<std::pair<const Placed*, Bytes*>> outputs_;
};

}  // namespace

double Problem::number(const std::string& name, double fallback) const {
  const auto given = numbers.find(name);
  if (given == numbers.end()) return fallback;
  const auto [as_signed, as_unsigned, real, imaginary, dtype] = given->second;
  return static_cast<double>(as_signed) + static_cast<double>(as_unsigned) + real;
}

int64_t Problem::results_per_list() const {
  if (kernel->method == detail::Method::kTopK) return static_cast<int64_t>(number("k", 0));
  return fractions ? std::ssize(*fractions) : 1;
}

int64_t Problem::results() const {
  if (takes(JAGREDUCE_GIVES_PER_VALUE)) return value_count() * std::max<int64_t>(rows.columns, 1);
  return (segment_count < 0 ? lists : segment_count) * results_per_list();
}

Outcome untouched_outcome(const Problem& problem) {
  const auto untouched = [&](int size) {
    return Bytes(problem.results() * size, problem.clears_outside ? 0 : kPoison);
  };
  Outcome outcome{};
  const auto outputs = outputs_of(problem.kernel->info);
  for (size_t k = 0; k < (problem.wants_other_outputs ? outputs.size() : 1); ++k) {
    (k == 0 ? outcome.out : outcome.others.at(k - 1)) =
        untouched(facts(problem.output_dtype(outputs[k])).size);
  }
  if (problem.wants_masks) outcome.empty = outcome.null = untouched(1);
  return outcome;
}

std::string Variant::text() const {
  return std::string(device == JAGREDUCE_CUDA ? "cuda " : "cpu ") +
         (name != nullptr ? name : "automatic") + ", " + std::to_string(threads) + " thread(s)";
}

std::vector<Variant> variants(int device) {
  std::vector<Variant> found;
  for (int k = 0; const char* name = jagreduce_variant(device, k); ++k) {
    if (name == std::string_view(kReference.name)) continue;
    found.push_back({device, name});
    if (device == JAGREDUCE_CPU) found.push_back({device, name, 5 - k});
  }
  return found;
}

Outcome run(const Problem& problem, const Variant& variant) {
  if (variant.name != nullptr && variant.name == std::string_view(kReference.name) &&
      !detail::has_operator(problem.kernel->method))
    return run_plain_algorithm(problem);
  const jagreduce_kernel_info& info = problem.kernel->info;
  Buffers buffers(variant.device, problem.skew);
  Outcome outcome{};
  jagreduce_call call{};
  call.struct_size = sizeof(call);
  call.device = variant.device;
  call.variant = variant.name;
  call.threads = variant.threads;
  call.values = buffers.input(problem.values, problem.dtype());
  call.index_kind = problem.index_kind;
  call.index = buffers.input(index_bytes(problem.index, problem.index_dtype), problem.index_dtype);
  if (problem.index_kind == JAGREDUCE_STARTS_STOPS) {
    call.stops =
        buffers.input(index_bytes(problem.stops, problem.index_dtype), problem.index_dtype);
  }
  call.length = problem.lists;
  if (problem.where && problem.bit_offset < 0) {
    call.where = buffers.input(*problem.where, JAGREDUCE_BOOL);
  } else if (problem.where) {
    call.where = buffers.input(as_bitmap(*problem.where, problem.bit_offset), JAGREDUCE_UINT8);
    call.where_is_bitmap = 1;
    call.where_bit_offset = problem.bit_offset;
  }
  std::vector<jagreduce_argument> arguments;
  for (const auto& [name, column] : problem.columns) {
    arguments.push_back(
        {name.c_str(), buffers.input(column.bytes, column.dtype), {}, {}, column.rows});
  }
  for (const auto& [name, number] : problem.numbers)
    arguments.push_back({name.c_str(), {}, number, {}, {}});
  if (const auto& q = problem.fractions)
    arguments.push_back({"q", {q->data(), std::ssize(*q), JAGREDUCE_FLOAT64}, {}, {}, {}});
  call.clears_outside = problem.clears_outside ? 1 : 0;
  call.positions = problem.global ? JAGREDUCE_GLOBAL : JAGREDUCE_LOCAL;
  const auto outputs = outputs_of(info);
  const int64_t results = problem.results();
  call.out = buffers.output(results, problem.output_dtype(outputs[0]), outcome.out);
  for (size_t k = 1; problem.wants_other_outputs && k < outputs.size(); ++k) {
    arguments.push_back(
        {outputs[k].name,
         {},
         {},
         buffers.output(results, problem.output_dtype(outputs[k]), outcome.others.at(k - 1)),
         {}});
  }
  if (problem.wants_masks) {
    call.empty = buffers.output(results, JAGREDUCE_BOOL, outcome.empty);
    call.null = buffers.output(results, JAGREDUCE_BOOL, outcome.null);
  }
  call.any_order = problem.any_order ? 1 : 0;
  call.rows = problem.rows;
  if (problem.gather)
    call.gather =
        buffers.input(index_bytes(*problem.gather, problem.gather_dtype), problem.gather_dtype);
  jagreduce_across across{};
  if (problem.is_across) call.across = &across;
  if (problem.groups) {
    across.groups =
        buffers.input(index_bytes(*problem.groups, problem.index_dtype), problem.index_dtype);
    across.offsets =
        buffers.output(std::ssize(*problem.groups), JAGREDUCE_INT64, outcome.group_offsets);
  }
  call.arguments = arguments.data();
  call.argument_count = std::ssize(arguments);
  outcome.code = jagreduce_run(problem.kernel, &call, &outcome.error);
  // A strategy that cannot serve the problem says so. The general kernels then take it.
  if (outcome.code == JAGREDUCE_NO_SUCH_KERNEL && variant.device == JAGREDUCE_CUDA &&
      std::string_view(outcome.error.message).ends_with("layout or size"))
    return run(problem, {variant.device, "without-direct,warps"});
  buffers.collect();
  if (problem.is_across && outcome.code == JAGREDUCE_OK) {
    EXPECT_EQ(across.results * std::max<int64_t>(problem.rows.columns, 1), results);
  }
  return outcome;
}

const jagreduce_kernel* built_in(const char* reduction, int values_dtype, int result_dtype,
                                 int nan) {
  const jagreduce_kernel* kernel = nullptr;
  jagreduce_find_kernel(reduction, values_dtype, result_dtype, nan, &kernel, nullptr);
  return kernel;
}

}  // namespace jagreduce::testing
