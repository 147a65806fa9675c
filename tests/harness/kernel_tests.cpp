#include "harness/kernel_tests.hpp"

#include <cmath>

#include "cpu/tuning.hpp"
#include "cuda/tuning.hpp"
#include "harness/compare.hpp"
#include "harness/layouts.hpp"
#include "harness/memory.hpp"
#include "harness/random.hpp"
#include "harness/register.hpp"

namespace jagreduce::testing {
namespace {

using detail::facts, detail::kChunk, detail::kLanes, detail::Method;
namespace tuning = detail::tuning;

enum class Trial { kOrdinary, kExtremeFirst, kWithNan };

// Extremes find an identity that is merely large, and small integers find how ties are broken.
// The bits of the round say which of the values are NaN.
Bytes three_values(Random& random, int dtype, Trial trial, int round) {
  if (trial == Trial::kOrdinary && round % 3 != 0) {
    return random_values(random, dtype, 3, Flavour::kOrdinary);
  }
  Bytes values;
  for (int k = 0; k < 3; ++k) {
    Number number = static_cast<long double>(1 + up_to(random, 1));
    if (trial == Trial::kExtremeFirst && k == 0) number = (round == 0 ? highest : lowest)(dtype);
    if (trial == Trial::kWithNan && ((round % 7 + 1) >> k & 1) != 0) number = NAN;
    append(values, dtype, number);
  }
  return values;
}

// The three values, and whatever else the kernel takes. Other inputs are positive, so that no sum
// of weights cancels. Parameters without a default are 2 in some rounds and 0 in others.
class Example {
 public:
  Example(Random& random, const jagreduce_kernel& kernel, Bytes values) {
    for (const jagreduce_slot& slot : inputs_of(kernel.info)) {
      Bytes& input = arrays_.emplace_back();
      for (int k = 0; k < 3; ++k)
        append(input, slot.dtype, 1 + static_cast<long double>(up_to(random, 31)) / 32);
      if (arrays_.size() == 1) input.swap(values);
      args.inputs[arrays_.size() - 1] = input.data();
      args.input_dtypes[arrays_.size() - 1] = static_cast<uint8_t>(slot.dtype);
      args.strides[arrays_.size() - 1] = 1;
      args.converts |= slot.dtype != kernel.op->dtype;
    }
    const auto parameters = parameters_of(kernel.info);
    for (size_t k = 0; k < parameters.size(); ++k) {
      const jagreduce_slot& slot = parameters[k];
      if ((slot.flags & JAGREDUCE_OPTIONAL) != 0) continue;
      Bytes& number = arrays_.emplace_back();
      append(number, slot.dtype,
             slot.dtype == JAGREDUCE_BOOL ? 1 : 2 * static_cast<long double>(up_to(random, 1)));
      std::memcpy(args.parameters[k].bits, number.data(), number.size());
      if (slot.kind == JAGREDUCE_PER_LIST) args.parameters[k].per_list = number.data();
      args.given |= 1U << k;
    }
    kernel.op->set_defaults(args);
  }

  detail::Args args{};

 private:
  std::vector<Bytes> arrays_;
};

void check_laws_of_pass(const Joined& pass, Trial trial) {
  const auto agree = [&](Joining a, Joining b, Match match) {
    const auto& got = pass.observed.at(a).numbers;
    const auto& expected = pass.observed.at(b).numbers;
    for (size_t k = 0; k < got.size(); ++k) {
      auto same = same_elements(got[k].bytes, expected[k].bytes, got[k].dtype, match);
      if (!same) return same << " in result number " << k + 1;
    }
    return ::testing::AssertionSuccess();
  };
  const bool sequential = pass.order == JAGREDUCE_ORDER_SEQUENTIAL;
  // A spec may skip a NaN as it combines, so a NaN that is only loaded need not be a valid state.
  const Joining x = trial == Trial::kWithNan ? kIdentityFirst : kLoaded;
  if (trial != Trial::kWithNan) {
    EXPECT_TRUE(agree(kIdentityFirst, x, Match::kValue)) << "identity is not an identity";
  }
  if (trial == Trial::kExtremeFirst) return;
  if (pass.has_step) {
    EXPECT_TRUE(agree(kSteppedX, kIdentityFirst, Match::kValue))
        << "step is not combine after load";
    EXPECT_TRUE(agree(kSteppedY, kXThenLoadedY, Match::kValue)) << "step is not combine after load";
  }
  if (sequential) return;
  const bool exact = pass.order == JAGREDUCE_ORDER_ANY;
  const Match match = exact ? Match::kValue : Match::kRounding;
  const char* hint = exact ? " (if only rounding differs, the order must be lanes)" : "";
  EXPECT_TRUE(agree(kIdentityTwice, x, Match::kValue)) << "identity is not an identity";
  EXPECT_TRUE(agree(kIdentityLast, x, Match::kValue)) << "identity is not an identity";
  EXPECT_TRUE(agree(kXThenLoadedY, kXThenY, Match::kValue))
      << "a value counts differently as the first of its lane or chunk";
  EXPECT_TRUE(agree(kXThenY, kYThenX, match)) << "combine is not commutative" << hint;
  EXPECT_TRUE(agree(kLeftFirst, kRightFirst, match)) << "combine is not associative" << hint;
}

void check_laws(const jagreduce_kernel& kernel, Joiner joiner) {
  const int dtype = kernel.info.values_dtype;
  Random random(seed());
  for (const auto& [trial, rounds] : {std::pair{Trial::kExtremeFirst, 2},
                                      {Trial::kOrdinary, 300},
                                      {Trial::kWithNan, detail::is_inexact(dtype) ? 70 : 0}}) {
    for (int round = 0; round < rounds && !::testing::Test::HasFailure(); ++round) {
      const Bytes values = three_values(random, dtype, trial, round);
      SCOPED_TRACE(::testing::Message()
                   << "x, y, z = " << element(values, dtype, 0) << ", " << element(values, dtype, 1)
                   << ", " << element(values, dtype, 2));
      const std::vector<Joined> passes = joiner(Example(random, kernel, values).args);
      // A formula for each value is no fold, and has no laws.
      for (size_t k = 0; k < passes.size() - (kernel.method == Method::kEach ? 1 : 0); ++k) {
        SCOPED_TRACE("pass " + std::to_string(k + 1));
        check_laws_of_pass(passes[k], trial);
      }
    }
  }
}

struct Shape {
  const char* name;
  Lengths lengths;
  size_t forms;  // how many of kIndexForms it is run with
};

Lengths around(std::initializer_list<int64_t> thresholds) {
  Lengths lengths;
  for (const int64_t at : thresholds) lengths.insert(lengths.end(), {at - 1, at, at + 1});
  return lengths;
}

std::vector<Shape> shapes(Random& random, int item_size) {
  Lengths edges = brief() ? Lengths{100, tuning::kLongestForGroup + 1, kChunk, kChunk + kLanes + 1,
                                    2 * kChunk + 1}
                          : around({1, 8, 16, kLanes, int64_t{2} * kLanes, tuning::kLongestForGroup,
                                    kChunk, kChunk + kLanes, int64_t{2} * kChunk});
  for (int64_t length = 0; length <= kLanes + 8; ++length) edges.push_back(length);
  std::shuffle(edges.begin(), edges.end(), random);
  edges.insert(edges.begin(), 3, 0);
  edges.insert(edges.end(), 3, 0);
  if (brief()) edges.insert(edges.end(), 40, 9);
  if (brief()) return {{"edges", edges, 4}, {"long", {3, tuning::kLongestInBatch + 1, 0}, 1}};

  // Each run of empty lists is longer than a tile.
  Lengths sparse = poisson_lengths(random, 9000, 0.2);
  for (const int64_t at : {9000, 4000, 0}) sparse.insert(sparse.begin() + at, 6500, 0);

  Lengths mixed = poisson_lengths(random, 3000, 2.7);
  for (int k = 0; k < 400; ++k) mixed.push_back(up_to(random, k % 50 == 0 ? 3000 : 100));

  // A GPU sorts lists such as these by their length.
  Lengths varied(1500);
  for (int64_t& length : varied) length = up_to(random, up_to(random, 150));

  // The first list puts the second's last run where it holds no multiple of kRunValues.
  Lengths runs = around({tuning::kRunValues, int64_t{2} * tuning::kRunValues});
  runs.insert(runs.begin(), {100, int64_t{2} * tuning::kRunValues - 200});

  return {{"no lists", {}, 4},
          {"no values", Lengths(9, 0), 4},
          {"edges", edges, kIndexForms.size()},
          {"sparse", sparse, 4},
          {"mixed", mixed, 4},
          {"varied", varied, 2},
          {"even", Lengths(1500, 8 * (1 + up_to(random, 3))), 2},
          {"long",
           around({tuning::kLongestInBatch, tuning::tile_keys(item_size, false) / item_size}), 4},
          {"runs", runs, 2},
          {"three levels", {3, kChunk * kChunk + 1, 2}, 1}};
}

// Every length at which an engine changes its way of sorting. The reference is slow, so there are
// fewer values.
std::vector<Shape> shapes_for_algorithm(Random& random) {
  Lengths edges =
      around({kLanes, int64_t{2} * kLanes, tuning::kLongestCounted, tuning::kLongestSortedByBlock});
  for (int keys = 2; keys <= 16; keys *= 2) {
    for (const bool selects : {false, true})
      edges.insert(edges.end(), {tuning::longest_counted(keys, selects),
                                 tuning::longest_counted(keys, selects) + 1});
  }
  for (int64_t length = 0; length <= 20; ++length) edges.push_back(length);
  std::shuffle(edges.begin(), edges.end(), random);
  const Shape long_lists{"long", {3, tuning::kLongestInBatch + 1, 0, 5000}, brief() ? 1U : 4U};
  if (brief()) return {{"edges", edges, 4}, long_lists};

  Lengths mixed = poisson_lengths(random, 2500, 0.2);
  for (const int64_t length : poisson_lengths(random, 1500, 2.7)) mixed.push_back(length);
  for (int k = 0; k < 200; ++k) mixed.push_back(up_to(random, up_to(random, 150)));
  return {{"no lists", {}, 4},
          {"no values", Lengths(9, 0), 4},
          {"edges", edges, kIndexForms.size()},
          {"mixed", mixed, 4},
          long_lists,
          {"threads", poisson_lengths(random, 30000, 3.5), 1}};
}

void compare_variants(const Problem& problem, int device, bool up_to_rounding) {
  const Outcome expected = run(problem, kReference);
  for (const Variant& variant : variants(device)) {
    const bool wakes_threads = problem.value_count() + problem.lists >= 2 * tuning::kWorkPerThread;
    if (variant.threads > 1 && !wakes_threads) continue;
    const bool suits_warps = problem.index_kind == JAGREDUCE_OFFSETS && !problem.where;
    if (variant.name == std::string_view("warps") && !suits_warps) continue;
    ASSERT_TRUE(same_outcome(problem, run(problem, variant), expected, up_to_rounding))
        << variant.text();
    if (has_one_way(problem, device)) break;
  }
}

// Every loop of the layouts, for this kernel's arithmetic. Their own logic has wider tests.
void check_layouts(Random& random, const jagreduce_kernel* kernel, int device,
                   bool up_to_rounding) {
  const Lengths of_rows{0, 3, 1, 33, 0, 32, 7, 100, kChunk + 2, 5, 2 * kChunk + 70, 2};
  Lengths ragged = poisson_lengths(random, kChunk + 200, 2.7);
  ragged[up_to(random, kChunk)] = brief() ? 20 : 150;
  const std::vector<std::pair<Layout, const Lengths&>> cases{
      {{.columns = 3}, of_rows},
      {{.columns = brief() ? 4 : 12, .gathers = true}, of_rows},
      {{.gathers = true}, of_rows},
      {{.is_across = true}, ragged},
      {{.columns = 2, .is_across = true, .has_groups = true}, ragged}};
  for (auto [layout, lengths] : cases) {
    if (layout.is_across && kernel->method != Method::kReduce) continue;
    if (detail::orders_lists(kernel->method)) layout.columns = 0;
    if (detail::gives_per_value(kernel->method) && layout.columns > 4)
      layout.columns += tuning::kTransposedColumns;
    if (kernel->method == Method::kBroadcast) layout.gathers = false;
    const IndexForm& form = kIndexForms[random() % kIndexForms.size()];
    const Flavour flavour = kFlavours[random() % (up_to_rounding ? 2 : kFlavours.size())];
    Problem problem = random_problem(random, kernel, lengths, form, flavour);
    if (random() % 2 == 0) add_options(random, problem);
    if (random() % 3 == 0) add_mask(random, problem);
    layout.is_half = !up_to_rounding && random() % 2 == 0;
    add_layout(random, problem, layout, flavour);
    ASSERT_TRUE(equals_flat_column(problem, device, up_to_rounding))
        << layout.text() << ", " << form.text();
  }
}

void check_variants(const jagreduce_kernel* kernel, Promise promise, int device) {
  JAGREDUCE_NEED_DEVICE(device);
  SCOPED_TRACE("JAGREDUCE_SEED=" + std::to_string(seed()));
  const bool up_to_rounding = promise == kCloseOnGpu && device == JAGREDUCE_CUDA;
  Random random(seed() + std::hash<std::string_view>()(kernel->info.name));
  for (const Shape& shape : detail::has_operator(kernel->method)
                                ? shapes(random, kernel->op->item_size)
                                : shapes_for_algorithm(random)) {
    const size_t first_flavour = shape.forms == 1 ? 0 : random();
    for (size_t k = 0; k < shape.forms && !::testing::Test::HasFailure(); ++k) {
      // Sums of extremes cancel, and then no tolerance means anything.
      const Flavour flavour =
          kFlavours[(first_flavour + k) % (up_to_rounding ? 2 : kFlavours.size())];
      SCOPED_TRACE(std::string(shape.name) + ", " + kIndexForms[k].text());
      Problem problem = random_problem(random, kernel, shape.lengths, kIndexForms[k], flavour);
      compare_variants(problem, device, up_to_rounding);
      if (shape.forms == 1) continue;
      add_options(random, problem);
      if (problem.value_count() < tuning::kLongestInBatch) {
        SCOPED_TRACE("with options");
        compare_variants(problem, device, up_to_rounding);
      }
      SCOPED_TRACE("with options and a mask");
      add_mask(random, problem);
      compare_variants(problem, device, up_to_rounding);
    }
  }
  check_layouts(random, kernel, device, up_to_rounding);
}

}  // namespace

void Observations::add(const void* number, int dtype) {
  const auto* bytes = static_cast<const uint8_t*>(number);
  numbers.push_back({{bytes, bytes + facts(dtype).size}, dtype});
}

bool register_kernel_tests(const char* suite, const jagreduce_kernel* kernel, Promise promise,
                           Joiner joiner) {
  if (joiner != nullptr) add_test(suite, "laws", [=] { check_laws(*kernel, joiner); });
  add_test(suite, "cpu", [=] { check_variants(kernel, promise, JAGREDUCE_CPU); });
  add_test(suite, "cuda", [=] { check_variants(kernel, promise, JAGREDUCE_CUDA); });
  return true;
}

}  // namespace jagreduce::testing
