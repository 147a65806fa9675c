// Corrupt indexes give the first bad position on every variant, within guarded buffers.
#include "cpp/on_each_device.hpp"
#include "harness/layouts.hpp"

namespace jagreduce::testing {
namespace {

struct Bad {
  std::string name;
  int64_t position;
  int64_t value;
};

std::optional<Bad> first_bad_start_or_stop(const Problem& problem) {
  for (int64_t i = 0; i < problem.lists; ++i) {
    const int64_t start = problem.index[i];
    const int64_t stop = problem.stops[i];
    if (start == stop) continue;
    if (start < 0 || start > problem.value_count()) return Bad{"starts", i, start};
    if (stop < start || stop > problem.value_count()) return Bad{"stops", i, stop};
  }
  return std::nullopt;
}

std::optional<Bad> first_bad_length(const Problem& problem) {
  for (int64_t i = 0, left = problem.value_count(); i < problem.lists; left -= problem.index[i++]) {
    if (problem.index[i] < 0 || problem.index[i] > left) return Bad{"lengths", i, problem.index[i]};
  }
  return std::nullopt;
}

// The rule as the manual states it, apart from the library's own.
std::optional<Bad> first_bad(const Problem& problem) {
  if (problem.index_kind == JAGREDUCE_STARTS_STOPS) return first_bad_start_or_stop(problem);
  if (problem.index_kind == JAGREDUCE_LENGTHS) return first_bad_length(problem);
  const bool takes_any_order = problem.index_kind == JAGREDUCE_PARENTS;
  const auto& index = problem.index;
  const bool offsets = problem.index_kind == JAGREDUCE_OFFSETS;
  if (offsets && std::count(index.begin(), index.end(), index[0]) == std::ssize(index)) {
    return std::nullopt;
  }
  for (int64_t i = 0; i < std::ssize(index); ++i) {
    if (takes_any_order && problem.where && (*problem.where)[i] == 0) {
      continue;
    }
    if (index[i] < 0 || index[i] > (offsets ? problem.value_count() : problem.lists - 1) ||
        (!takes_any_order && i > 0 && index[i] < index[i - 1])) {
      return Bad{offsets ? "offsets" : "parents", i, index[i]};
    }
  }
  return std::nullopt;
}

void corrupt(Random& random, Problem& problem) {
  auto& entries = !problem.stops.empty() && random() % 2 == 0 ? problem.stops : problem.index;
  if (entries.empty()) return;
  const int64_t last = std::ssize(entries) - 1;
  const std::array<int64_t, 4> places{0, last, up_to(random, last), up_to(random, last)};
  const int64_t at = places[random() % places.size()];
  const int dtype = problem.index_dtype;
  const int64_t limit = std::max(problem.value_count(), problem.lists);
  const int64_t near = std::clamp<int64_t>(entries[at], -limit, limit);
  const std::array<int64_t, 10> wrong{
      -1,
      problem.value_count() + 1,
      problem.lists,
      near - 1 - up_to(random, 3),
      near + 1 + up_to(random, 40000),
      near + (int64_t{1} << 32),
      near + (1 << 16),
      up_to(random, limit),
      static_cast<int64_t>(detail::integer_max(dtype)) - up_to(random, 2),
      detail::integer_min(dtype) + up_to(random, 2)};
  int64_t value = wrong[random() % wrong.size()];
  if (dtype == JAGREDUCE_INT32) value = static_cast<int32_t>(value);
  if (dtype == JAGREDUCE_UINT32) value = static_cast<uint32_t>(value);
  // One entry, a run of them, or every other one of a run.
  const int64_t end = random() % 4 == 0 ? at + up_to(random, last - at) : at;
  for (int64_t i = at, stride = 1 + up_to(random, 1); i <= end; i += stride) entries[i] = value;
}

Lengths some_lengths(Random& random) {
  const std::array<int64_t, 4> lists{5, 300, 9000, brief() ? 3000 : 45000};
  Lengths lengths =
      poisson_lengths(random, lists[random() % lists.size()], random() % 3 == 0 ? 0.2 : 2.7);
  for (int64_t k = up_to(random, 3); k > 0; --k) {
    lengths[random() % lengths.size()] = up_to(random, random() % 2 == 0 ? 3000 : 70000);
  }
  return lengths;
}

void expect_error(const Outcome& got, const Bad& bad) {
  ASSERT_EQ(got.code, JAGREDUCE_INVALID_INDEX);
  EXPECT_EQ(got.error.position, bad.position);
  EXPECT_EQ(got.error.value, bad.value);
  const std::string entry =
      bad.name + "[" + std::to_string(bad.position) + "] is " + std::to_string(bad.value) + ",";
  EXPECT_EQ(std::string(got.error.message).substr(0, entry.size()), entry);
}

void check_bad_indexes(std::span<const jagreduce_kernel* const> kernels, size_t repeats, int device,
                       Random& random) {
  const size_t rounds = kernels.size() * kIndexForms.size() * repeats;
  size_t errors = 0;
  for (size_t round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
    const IndexForm& form = kIndexForms[round % kIndexForms.size()];
    Problem good = random_problem(random, kernels[round % kernels.size()], some_lengths(random),
                                  form, Flavour::kGentle);
    if (random() % 2 == 0) add_options(random, good);
    if (random() % 4 == 0) add_mask(random, good);
    Problem problem = good;
    for (int64_t k = up_to(random, 2); k >= 0; --k) corrupt(random, problem);
    const std::optional<Bad> bad = first_bad(problem);
    errors += bad ? 1 : 0;
    // Some changes leave an index valid. After an error, the next call must work.
    const Problem& valid = bad ? good : problem;
    const Outcome expected = run(valid, kReference);
    std::vector<Variant> all = variants(device);
    if (device == JAGREDUCE_CPU && detail::has_operator(good.kernel->method))
      all.push_back(kReference);
    for (const Variant& variant : all) {
      SCOPED_TRACE("round " + std::to_string(round) + ", " + form.text() + ", " + variant.text());
      if (bad) expect_error(run(problem, variant), *bad);
      EXPECT_TRUE(same_outcome(valid, run(valid, variant), expected));
    }
  }
  EXPECT_GT(errors, rounds / 2);
}

TEST_ON_EACH_DEVICE(BadIndex, is_reported_at_its_first_bad_entry) {
  const std::array kernels{
      built_in("sum", JAGREDUCE_FLOAT32),     built_in("min", JAGREDUCE_UINT8),
      built_in("argmax", JAGREDUCE_INT16),    built_in("var", JAGREDUCE_FLOAT64),
      built_in("prod", JAGREDUCE_COMPLEX128), built_in("count", JAGREDUCE_BOOL)};
  check_bad_indexes(kernels, brief() ? 1 : 5, device, random);
}

TEST_ON_EACH_DEVICE(BadIndex, is_reported_by_sorts_and_scans) {
  const std::array kernels{
      built_in("cumsum", JAGREDUCE_FLOAT32),  built_in("cumprod", JAGREDUCE_FLOAT64),
      built_in("softmax", JAGREDUCE_FLOAT32), built_in("broadcast", JAGREDUCE_INT16),
      built_in("argsort", JAGREDUCE_INT32),   built_in("median", JAGREDUCE_FLOAT64),
      built_in("top_k", JAGREDUCE_FLOAT32)};
  check_bad_indexes(kernels, brief() ? 1 : 2, device, random);
}

TEST_ON_EACH_DEVICE(BadIndex, is_reported_in_every_layout) {
  const std::array kernels{built_in("sum", JAGREDUCE_FLOAT32), built_in("var", JAGREDUCE_INT32),
                           built_in("prod", JAGREDUCE_FLOAT64)};
  const std::array<Layout, 4> layouts{{{.columns = 4},
                                       {.gathers = true},
                                       {.is_across = true},
                                       {.columns = 3, .gathers = true, .is_across = true}}};
  size_t errors = 0;
  const size_t rounds = layouts.size() * kIndexForms.size() * (brief() ? 1 : 3);
  for (size_t round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
    const IndexForm& form = kIndexForms[round % kIndexForms.size()];
    Lengths lengths = poisson_lengths(random, 1 + up_to(random, 3000), 2.7);
    lengths[random() % lengths.size()] = up_to(random, 3000);
    Problem problem =
        random_problem(random, kernels[round % kernels.size()], lengths, form, Flavour::kGentle);
    add_layout(random, problem, layouts[round % layouts.size()], Flavour::kGentle);
    corrupt(random, problem);
    const std::optional<Bad> bad = first_bad(problem);
    if (!bad) continue;
    ++errors;
    for (const Variant& variant : variants(device)) {
      SCOPED_TRACE(layouts[round % layouts.size()].text() + ", " + form.text() + ", " +
                   variant.text());
      expect_error(run(problem, variant), *bad);
    }
  }
  EXPECT_GT(errors, rounds / 2);
}

TEST_ON_EACH_DEVICE(BadIndex, a_gather_is_refused_at_its_first_entry_past_the_values) {
  const std::array kernels{built_in("sum", JAGREDUCE_FLOAT32), built_in("count", JAGREDUCE_INT8),
                           built_in("var", JAGREDUCE_INT16), built_in("prod", JAGREDUCE_FLOAT32)};
  size_t errors = 0;
  const size_t rounds = kernels.size() * kIndexForms.size() * (brief() ? 1 : 3);
  for (size_t round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
    const IndexForm& form = kIndexForms[round % kIndexForms.size()];
    const Layout layout{
        .columns = up_to(random, 1) * 4, .gathers = true, .is_across = round % 3 == 0};
    Lengths lengths = poisson_lengths(random, 1 + up_to(random, 2000), 2.7);
    lengths[random() % lengths.size()] = 1 + up_to(random, 3000);
    Problem problem =
        random_problem(random, kernels[round % kernels.size()], lengths, form, Flavour::kGentle);
    if (random() % 2 == 0) add_mask(random, problem);
    add_layout(random, problem, layout, Flavour::kGentle);
    std::vector<int64_t>& gather = *problem.gather;
    for (int k = 0; k < 3; ++k) {
      gather[random() % gather.size()] =
          random() % 2 == 0 ? problem.stored_count()
                            : static_cast<int64_t>(detail::integer_max(problem.gather_dtype));
    }
    // An entry that is in no list, or that the mask excludes, may be anything.
    std::optional<Bad> bad;
    for (const auto& list : members(problem)) {
      for (const int64_t i : list) {
        const bool is_used = !problem.where || (*problem.where)[i] != 0;
        if (is_used && gather[i] >= problem.stored_count() && (!bad || i < bad->position))
          bad = {"gather", i, gather[i]};
      }
    }
    SCOPED_TRACE(layout.text() + ", " + form.text());
    if (!bad) {
      EXPECT_TRUE(equals_flat_column(problem, device));
      continue;
    }
    ++errors;
    for (const Variant& variant : variants(device)) expect_error(run(problem, variant), *bad);
  }
  EXPECT_GT(errors, rounds / 2);
}

TEST_ON_EACH_DEVICE(BadIndex, messages_say_what_is_wrong_with_lengths_gathers_and_groups) {
  Problem problem{built_in("sum", JAGREDUCE_INT32), bytes_of(std::vector{1, 2, 3})};
  const auto message = [&] { return std::string(run(problem, {device, nullptr}).error.message); };
  problem.index_kind = JAGREDUCE_LENGTHS;
  problem.lists = 2;
  problem.index = {2, 2};
  EXPECT_EQ(message(), "lengths[1] is 2, but the lists before it leave only 1 values");
  problem.index = {-1, 9};
  EXPECT_EQ(message(), "lengths[0] is -1, which is negative");
  problem.index = {2, 1};
  problem.gather = {0, -5, 3};
  EXPECT_EQ(message(), "gather[2] is 3, but there are only 3 values");
  problem.gather.reset();
  problem.is_across = true;
  problem.groups = {0, 1, 3};
  EXPECT_EQ(message(), "groups[2] is 3, outside the lists, [0, 2]");
  problem.groups = {0, 2, 1};
  EXPECT_EQ(message(), "groups[2] is 1, below the 2 before it");
  problem.groups = {0, 1, 2};
  EXPECT_EQ(message(), "out has room for 2 results, but across these lists there are 3");
}

TEST_ON_EACH_DEVICE(BadIndex, parents_declared_ascending_must_ascend) {
  Problem problem{built_in("sum", JAGREDUCE_INT32), bytes_of(std::vector{1, 2, 3})};
  problem.index_kind = JAGREDUCE_ASCENDING_PARENTS;
  problem.index = {0, 2, 1};
  problem.lists = 3;
  for (const Variant& variant : variants(device)) {
    EXPECT_STREQ(run(problem, variant).error.message,
                 "parents[2] is 1, below the 2 before it, but the parents were declared ascending");
  }
}

TEST_ON_EACH_DEVICE(BadIndex, the_parent_of_an_excluded_value_may_be_anything) {
  // Integer sums take the atomics or the scatter, and local positions take the sort.
  for (const auto& [reduction, expected] :
       {std::pair{"sum", std::vector<int64_t>{13, 7}}, {"argmax", {2, 0}}}) {
    Problem problem{built_in(reduction, JAGREDUCE_INT32), bytes_of(std::vector{5, 6, 7, 9, 8, 4})};
    problem.index_kind = JAGREDUCE_PARENTS;
    problem.index = {0, -1, 1, 0, 0, INT64_MAX};
    problem.lists = 2;
    for (const Variant& variant : variants(device)) {
      problem.where = {1, 0, 1, 0, 1, 0};
      EXPECT_EQ(items_of<int64_t>(run(problem, variant).out), expected);
      problem.where->back() = 1;
      expect_error(run(problem, variant), {"parents", 5, INT64_MAX});
    }
    problem.index_kind = JAGREDUCE_ASCENDING_PARENTS;
    expect_error(run(problem, {device, nullptr}), {"parents", 1, -1});
  }
}

TEST_ON_EACH_DEVICE(BadIndex, values_need_a_list) {
  Problem problem{built_in("sum", JAGREDUCE_INT32), bytes_of(std::vector{1})};
  problem.index = {0};
  for (const int kind : {JAGREDUCE_PARENTS, JAGREDUCE_ASCENDING_PARENTS}) {
    problem.index_kind = kind;
    for (const Variant& variant : variants(device)) {
      EXPECT_STREQ(run(problem, variant).error.message, "parents[0] is 0, outside [0, 0)");
    }
  }
}

TEST_ON_EACH_DEVICE(BadIndex, equal_offsets_are_valid_whatever_their_number) {
  for (const int64_t number : {INT64_MIN, int64_t{-7}, int64_t{4}, INT64_MAX}) {
    Problem problem{built_in("argmax", JAGREDUCE_INT32), bytes_of(std::vector{1})};
    problem.lists = 200000;
    problem.index.assign(problem.lists + 1, number);
    problem.global = true;
    for (const Variant& variant : variants(device)) {
      const Outcome got = run(problem, variant);
      EXPECT_EQ(got.code, JAGREDUCE_OK) << got.error.message;
      EXPECT_TRUE(items_of<int64_t>(got.out) == std::vector<int64_t>(problem.lists, -1));
    }
    problem.index[150000] = 0;
    for (const Variant& variant : variants(device)) {
      expect_error(run(problem, variant), {"offsets", 0, number});
    }
  }
}

}  // namespace
}  // namespace jagreduce::testing
