#include "harness/layouts.hpp"

#include <algorithm>
#include <numeric>

#include "harness/compare.hpp"

namespace jagreduce::testing {
namespace {

using detail::facts;
using Lists = std::vector<std::vector<int64_t>>;

std::vector<int64_t> random_gather(Random& random, int64_t count, int64_t stored, bool has_holes) {
  std::vector<int64_t> entries(count);
  for (int64_t& entry : entries) entry = up_to(random, stored - 1);
  if (random() % 2 == 0) std::ranges::sort(entries);
  for (int64_t& entry : entries) {
    if (has_holes && random() % 5 == 0) entry = random() % 2 == 0 ? -1 : INT32_MIN;
  }
  return entries;
}

// Groups may leave lists out at both ends, and have any size from none to several chunks.
std::vector<int64_t> random_groups(Random& random, int64_t lists, int64_t largest) {
  std::vector<int64_t> groups{up_to(random, std::min<int64_t>(lists, 2))};
  const int64_t end = lists - up_to(random, std::min<int64_t>(lists - groups[0], 2));
  const bool may_be_large = random() % 4 != 0;
  while (groups.back() < end) {
    const std::array<int64_t, 6> sizes{0,
                                       1,
                                       up_to(random, 6),
                                       32 + up_to(random, 1),
                                       up_to(random, 100),
                                       up_to(random, may_be_large ? largest : 3)};
    const int64_t size = std::min(sizes[random() % sizes.size()], largest);
    groups.push_back(std::min(groups.back() + size, end));
  }
  return groups;
}

// The values behind each result, for all of its columns. Across lists, -1 stands for a short list.
Lists values_of_results(const Problem& problem, std::vector<int64_t>& group_offsets) {
  Lists lists = members(problem);
  if (!problem.is_across) return lists;
  const std::vector<int64_t> groups =
      problem.groups.value_or(std::vector<int64_t>{0, problem.lists});
  Lists results;
  group_offsets = {0};
  for (size_t g = 0; g + 1 < groups.size(); ++g) {
    for (int64_t list = groups[g]; list < groups[g + 1]; ++list) {
      for (size_t j = 0; j < lists[list].size(); ++j) {
        if (group_offsets.back() + j == results.size())
          results.emplace_back(groups[g + 1] - groups[g], -1);
        results[group_offsets.back() + j][list - groups[g]] = lists[list][j];
      }
    }
    group_offsets.push_back(std::ssize(results));
  }
  return results;
}

// Half values become float32, and all others keep their bytes.
void append_element(Column& flat, const Column& stored, int64_t row, int64_t column) {
  const int64_t at = stored.rows.columns == 0 ? row : row * stored.rows.stride + column;
  if (row < 0) return flat.bytes.resize(flat.bytes.size() + facts(flat.dtype).size);
  if (flat.dtype != stored.dtype)
    return append(flat.bytes, flat.dtype, element(stored.bytes, stored.dtype, at));
  const auto first = stored.bytes.begin() + at * facts(stored.dtype).size;
  flat.bytes.insert(flat.bytes.end(), first, first + facts(stored.dtype).size);
}

Problem as_flat_column(const Problem& problem, const Lists& results) {
  const int64_t columns = std::max<int64_t>(problem.rows.columns, 1);
  Problem flat{problem.kernel};
  flat.index = {0};
  flat.where.emplace();
  flat.numbers = problem.numbers;
  flat.columns = problem.columns;
  flat.wants_masks = problem.wants_masks;
  flat.wants_other_outputs = problem.wants_other_outputs;
  const Column values{problem.values, problem.dtype(), problem.rows};
  Column flat_values{{}, detail::computed_as(values.dtype)};
  std::vector<std::pair<Column*, const Column*>> inputs{{&flat_values, &values}};
  for (const jagreduce_slot& slot : inputs_of(problem.kernel->info).subspan(1)) {
    const Column& stored = problem.columns.at(slot.name);
    inputs.emplace_back(&(flat.columns[slot.name] = {{}, detail::computed_as(stored.dtype)}),
                        &stored);
  }
  for (int64_t k = 0; k < std::ssize(results) * columns; ++k) {
    for (const int64_t i : results[k / columns]) {
      const bool is_wanted = i >= 0 && (!problem.where || (*problem.where)[i] != 0);
      const int64_t row = !is_wanted ? -1 : (problem.gather ? (*problem.gather)[i] : i);
      flat.where->push_back(row >= 0 ? 1 : 0);
      for (const auto& [to, from] : inputs) append_element(*to, *from, row, k % columns);
    }
    flat.index.push_back(std::ssize(*flat.where));
  }
  flat.lists = std::ssize(flat.index) - 1;
  flat.values = std::move(flat_values.bytes);
  flat.values_dtype = flat_values.dtype;
  return flat;
}

// Moves results per value from the flat column's places to those of the layout. What lies outside
// every list is as in `placed`.
void place_results(const Problem& problem, const Lists& results, const Bytes& flat, Bytes& placed) {
  if (placed.empty()) return;
  const int64_t columns = std::max<int64_t>(problem.rows.columns, 1);
  const int64_t size = std::ssize(placed) / problem.results();
  auto from = flat.begin();
  for (int64_t k = 0; k < std::ssize(results) * columns; ++k) {
    for (const int64_t i : results[k / columns]) {
      std::copy_n(from, size, placed.begin() + (i * columns + k % columns) * size);
      from += size;
    }
  }
}

// From what the flat column gives to what the layout does: global positions, and half precision.
void adapt_output(const Problem& problem, const Lists& results, const jagreduce_slot& slot,
                  Bytes& output) {
  if (problem.global && (slot.flags & JAGREDUCE_IS_POSITION) != 0) {
    auto positions = items_of<int64_t>(output);
    auto position = positions.begin();
    for (const std::vector<int64_t>& values : results) {
      const int64_t count = std::max<int64_t>(problem.rows.columns, 1) *
                            (problem.takes(JAGREDUCE_GIVES_PER_VALUE) ? std::ssize(values) : 1);
      for (int64_t k = 0; k < count && !positions.empty(); ++k, ++position) {
        if (*position >= 0) *position = values[*position];
      }
    }
    output = bytes_of(positions);
  } else if (const int dtype = problem.output_dtype(slot); dtype != slot.dtype) {
    Bytes rounded;
    for (const float number : items_of<float>(output)) append(rounded, dtype, number);
    output = std::move(rounded);
  }
}

}  // namespace

std::string Layout::text() const {
  return std::to_string(columns) + " columns" + (gathers ? ", gathered" : "") +
         (is_half ? ", half" : "") + (is_across ? ", across" : "") +
         (has_groups ? " in groups" : "");
}

void add_layout(Random& random, Problem& problem, const Layout& layout, Flavour flavour) {
  const jagreduce_kernel_info& info = problem.kernel->info;
  const int64_t count = problem.stored_count();
  const int64_t stored = layout.gathers ? 1 + up_to(random, 2 * count) : count;
  if (layout.gathers) {
    problem.gather_dtype =
        std::array{JAGREDUCE_INT64, JAGREDUCE_INT32, JAGREDUCE_UINT32}[random() % 3];
    problem.gather = random_gather(random, count, stored,
                                   problem.gather_dtype != JAGREDUCE_UINT32 && random() % 2 == 0);
  }
  const bool is_half = layout.is_half && info.values_dtype == JAGREDUCE_FLOAT32;
  const int half = random() % 2 == 0 ? JAGREDUCE_FLOAT16 : JAGREDUCE_BFLOAT16;
  const auto restore = [&](int dtype, bool has_columns) {
    Column input{{}, dtype};
    if (has_columns)
      input.rows = {layout.columns,
                    layout.columns + (layout.is_dense ? 0 : std::array{0, 0, 1, 4}[random() % 4])};
    const int64_t elements =
        !has_columns || stored == 0 ? stored : (stored - 1) * input.rows.stride + layout.columns;
    input.bytes = random_values(random, input.dtype, elements, flavour);
    return input;
  };
  Column values = restore(is_half ? half : problem.dtype(), layout.columns > 0);
  problem.values = std::move(values.bytes);
  problem.values_dtype = values.dtype;
  problem.rows = values.rows;
  for (const jagreduce_slot& slot : inputs_of(info).subspan(1)) {
    Column& input = problem.columns[slot.name];
    input = restore(is_half && !detail::has_own_type(slot) ? half : input.dtype,
                    layout.columns > 0 && (layout.is_dense || random() % 2 == 0));
  }
  problem.rounds = is_half && (random() % 4 != 0 || problem.takes(JAGREDUCE_TAKES_PER_LIST));
  problem.is_across = layout.is_across;
  if (layout.has_groups)
    problem.groups = random_groups(random, problem.lists, layout.largest_group);

  std::vector<int64_t> unused;
  problem.segment_count =
      std::ssize(values_of_results(problem, unused)) * std::max<int64_t>(layout.columns, 1);
  for (const jagreduce_slot& slot : parameters_of(info)) {
    if (slot.kind != JAGREDUCE_PER_LIST) continue;
    problem.columns[slot.name].bytes =
        random_values(random, slot.dtype, problem.segment_count, Flavour::kOrdinary);
  }
}

Outcome outcome_of_flat_column(const Problem& problem) {
  if (!detail::has_operator(problem.kernel->method)) return run(problem, kReference);
  std::vector<int64_t> group_offsets;
  const Lists results = values_of_results(problem, group_offsets);
  Outcome outcome = run(as_flat_column(problem, results), kReference);
  const auto outputs = outputs_of(problem.kernel->info);
  for (size_t k = 0; k < outputs.size(); ++k)
    adapt_output(problem, results, outputs[k], k == 0 ? outcome.out : outcome.others.at(k - 1));
  if (problem.groups) outcome.group_offsets = bytes_of(group_offsets);
  if (!problem.takes(JAGREDUCE_GIVES_PER_VALUE) || outcome.code != JAGREDUCE_OK) return outcome;
  Outcome placed = untouched_outcome(problem);
  for (Bytes Outcome::*output : {&Outcome::out, &Outcome::empty, &Outcome::null})
    place_results(problem, results, outcome.*output, placed.*output);
  for (size_t k = 0; k < placed.others.size(); ++k)
    place_results(problem, results, outcome.others.at(k), placed.others.at(k));
  return placed;
}

::testing::AssertionResult equals_flat_column(const Problem& problem, int device,
                                              bool up_to_rounding) {
  const Outcome expected = outcome_of_flat_column(problem);
  for (const Variant& variant : variants(device)) {
    if (auto same = same_outcome(problem, run(problem, variant), expected, up_to_rounding); !same)
      return same << ", " << variant.text();
    if (has_one_way(problem, device)) break;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace jagreduce::testing
