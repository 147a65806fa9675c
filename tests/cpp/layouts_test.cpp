// Each layout gives the bits that the same lists give as a flat column.
#include "harness/layouts.hpp"

#include <numeric>

#include "cpp/on_each_device.hpp"

namespace jagreduce::testing {
namespace {

using detail::kChunk;

// Between them they take every loop: wide and narrow folds, positions, counts, several inputs and
// passes, parameters per list, conversions, complex numbers, and the sequential order.
const jagreduce_kernel* some_kernel(size_t k) {
  static const std::array kKernels{
      built_in("sum", JAGREDUCE_FLOAT32),    built_in("argmax", JAGREDUCE_FLOAT32),
      built_in("mean", JAGREDUCE_FLOAT32),   built_in("var", JAGREDUCE_FLOAT32),
      built_in("prod", JAGREDUCE_FLOAT32),   built_in("weighted_sum", JAGREDUCE_FLOAT32),
      built_in("minmax", JAGREDUCE_FLOAT32), built_in("centered_sum_of_squares", JAGREDUCE_FLOAT64),
      built_in("sum", JAGREDUCE_INT8),       built_in("count", JAGREDUCE_BOOL),
      built_in("sum", JAGREDUCE_COMPLEX64)};
  return kKernels[k % kKernels.size()];
}

void check(Random& random, int device, size_t round, const Lengths& lengths, const Layout& layout) {
  const jagreduce_kernel* kernel = some_kernel(round);
  const IndexForm& form = kIndexForms[random() % kIndexForms.size()];
  const bool multiplies = kernel->info.order == JAGREDUCE_ORDER_SEQUENTIAL;
  const Flavour flavour =
      multiplies ? Flavour::kGentle : (random() % 4 == 0 ? Flavour::kSpiky : Flavour::kOrdinary);
  Problem problem = random_problem(random, kernel, lengths, form, flavour);
  if (random() % 2 == 0) add_options(random, problem);
  if (random() % 3 == 0) add_mask(random, problem);
  add_layout(random, problem, layout, flavour);
  EXPECT_TRUE(equals_flat_column(problem, device)) << "round " << round << ", " << kernel->info.name
                                                   << ", " << layout.text() << ", " << form.text();
}

size_t rounds(size_t usual) {
  return ::testing::Test::HasFailure() ? 0 : (brief() ? usual / 8 : usual);
}

TEST_ON_EACH_DEVICE(Layouts, rows) {
  const std::array<int64_t, 15> widths{1, 2, 3, 4, 7, 8, 9, 16, 33, 88, 127, 128, 129, 260, 1025};
  for (size_t round = 0; round < rounds(165); ++round) {
    const int64_t columns = widths[round % widths.size()];
    Lengths lengths = poisson_lengths(random, up_to(random, 2000 / columns), 2.7);
    for (const int64_t length : {32, 33, 64, 129, kChunk, kChunk + 1, kChunk + 33, 34 * kChunk}) {
      if (length * columns < 150000 && random() % 2 == 0) lengths.push_back(length);
    }
    std::shuffle(lengths.begin(), lengths.end(), random);
    check(random, device, round, lengths,
          {.columns = columns, .gathers = random() % 3 == 0, .is_half = random() % 3 == 0});
  }
}

// On a GPU these fill several tiles, whose last lists fit or are queued.
TEST_ON_EACH_DEVICE(Layouts, dense_rows_with_a_result_for_each_value) {
  const std::array kernels{
      built_in("cumsum", JAGREDUCE_FLOAT32),  built_in("softmax_gradient_x", JAGREDUCE_FLOAT32),
      built_in("softmax", JAGREDUCE_FLOAT32), built_in("logsumexp_gradient_x", JAGREDUCE_FLOAT32),
      built_in("cummax", JAGREDUCE_FLOAT64),  built_in("broadcast", JAGREDUCE_FLOAT32),
      built_in("broadcast", JAGREDUCE_UINT8)};
  const std::array<int64_t, 9> widths{1, 3, 16, 1031, 2, 4, 7, 33, 130};
  for (size_t round = 0; round < rounds(2 * kernels.size() * widths.size()); ++round) {
    const int64_t columns = widths[round % widths.size()];
    Lengths lengths = poisson_lengths(random, 4 + 3000 / columns, round % 2 == 0 ? 2.7 : 0.2);
    for (const int64_t longest : {40, 100, 300, 300, 1100, 2100, 4000, 9000}) {
      if (longest * columns < 60000) lengths.push_back(longest - up_to(random, longest / 4));
    }
    std::shuffle(lengths.begin(), lengths.end(), random);
    const IndexForm& form = kIndexForms[random() % kIndexForms.size()];
    const jagreduce_kernel* kernel = kernels[round % kernels.size()];
    Problem problem = random_problem(random, kernel, lengths, form, Flavour::kGentle);
    problem.skew = static_cast<int>(up_to(random, 17));
    if (random() % 4 == 0) add_mask(random, problem);
    const Layout layout{.columns = columns, .is_half = random() % 2 == 0, .is_dense = true};
    add_layout(random, problem, layout, Flavour::kGentle);
    EXPECT_TRUE(equals_flat_column(problem, device))
        << "round " << round << ", " << kernel->info.name << ", " << layout.text();
  }
}

TEST_ON_EACH_DEVICE(Layouts, gathers_and_half_precision) {
  for (size_t round = 0; round < rounds(110); ++round) {
    const double mean = std::array{0.005, 0.2, 2.7, 23.0, 700.0}[round % 5];
    Lengths lengths =
        poisson_lengths(random, up_to(random, static_cast<int64_t>(30000 / (1 + mean))), mean);
    if (random() % 3 == 0) lengths.push_back(up_to(random, 150000));
    const bool gathers = random() % 4 != 0;
    check(random, device, round, lengths,
          {.gathers = gathers, .is_half = !gathers || random() % 3 == 0});
  }
}

TEST_ON_EACH_DEVICE(Layouts, across) {
  const std::array<int64_t, 9> counts{0, 1, 32, 33, 200, kChunk, kChunk + 1, 5000, 33 * kChunk + 7};
  for (size_t round = 0; round < rounds(198); ++round) {
    const int64_t lists = counts[round % counts.size()];
    Lengths lengths = random() % 4 == 0 ? Lengths(lists, up_to(random, lists > 2000 ? 4 : 140))
                                        : poisson_lengths(random, lists, 2.7);
    // A few lists reach far past the others.
    for (int k = 0; lists > 0 && lists <= 5000 && k < 3; ++k)
      lengths[random() % lists] = up_to(random, lists > 2000 ? 140 : 300);
    check(random, device, round, lengths,
          {.columns = random() % 5 == 0 ? 1 + up_to(random, 2) : 0,
           .gathers = random() % 5 == 0,
           .is_half = random() % 4 == 0,
           .is_across = true,
           .has_groups = random() % 2 == 0});
  }
}

// The CPU has loops of their own for these, when the values are floats that it can read in place.
TEST_ON_EACH_DEVICE(Layouts, many_short_lists_across_and_as_narrow_rows) {
  const std::array kernels{
      built_in("sum", JAGREDUCE_FLOAT32),           built_in("argmax", JAGREDUCE_FLOAT32),
      built_in("mean", JAGREDUCE_FLOAT32),          built_in("min", JAGREDUCE_FLOAT64),
      built_in("argmin", JAGREDUCE_FLOAT64),        built_in("minmax", JAGREDUCE_FLOAT32),
      built_in("awkward_argmax", JAGREDUCE_FLOAT32)};
  for (size_t round = 0; round < rounds(105); ++round) {
    Lengths lengths = poisson_lengths(random, 2 * kChunk + up_to(random, kChunk), 2.7);
    for (const int64_t length : {6, 7, 8, 9, 32, 33, 128, 129})
      lengths[random() % lengths.size()] = length;
    const IndexForm& form = kIndexForms[random() % kIndexForms.size()];
    const Flavour flavour = random() % 2 == 0 ? Flavour::kSpiky : Flavour::kOrdinary;
    Problem problem =
        random_problem(random, kernels[round % kernels.size()], lengths, form, flavour);
    if (random() % 2 == 0) add_options(random, problem);
    const bool is_across = round % 3 != 0;
    const Layout layout{.columns = is_across ? up_to(random, 2) : 1 + up_to(random, 7),
                        .is_across = is_across,
                        .has_groups = round % 3 == 2,
                        .is_dense = is_across,
                        .largest_group = random() % 2 == 0 ? 5 : 33};
    add_layout(random, problem, layout, flavour);
    EXPECT_TRUE(equals_flat_column(problem, device))
        << "round " << round << ", " << problem.kernel->info.name << ", " << layout.text() << ", "
        << form.text();
  }
}

// Chunks of lists of one length are read as rows, beside other chunks that are narrower or wider.
TEST_ON_EACH_DEVICE(Layouts, across_lists_of_one_length) {
  for (size_t round = 0; round < rounds(48); ++round) {
    const int64_t length = 1 + up_to(random, 40);
    Lengths lengths(2 * kChunk + up_to(random, 70), length);
    lengths[random() % lengths.size()] += up_to(random, 2) - 1;
    Problem problem =
        random_problem(random, some_kernel(round % 3), lengths,
                       {JAGREDUCE_OFFSETS, JAGREDUCE_INT64, false}, Flavour::kOrdinary);
    const Layout layout{.columns = up_to(random, 2),
                        .is_half = random() % 4 == 0,
                        .is_across = true,
                        .has_groups = random() % 3 == 0};
    add_layout(random, problem, layout, Flavour::kOrdinary);
    EXPECT_TRUE(equals_flat_column(problem, device)) << "round " << round << ", " << layout.text();
  }
}

TEST_ON_EACH_DEVICE(Layouts, three_levels_of_chunks) {
  const int64_t many = kChunk * kChunk + 2 * kChunk + 1;
  for (const size_t round : {0, 3}) {
    check(random, device, round, {2, many, 5}, {.columns = 2});
    Lengths lengths(many);
    for (int64_t& length : lengths) length = up_to(random, 1);
    lengths[many / 3] = lengths.back() = 2;
    check(random, device, round, lengths, {.is_across = true});
    if (brief()) break;
  }
}

TEST_ON_EACH_DEVICE(Layouts, lists_that_overlap_many_times) {
  // Too many middling lists for a GPU's queues, and then too many chunks.
  for (const auto& [values, lists, shortest] :
       {std::tuple{5000, 20000, 33},
        {40000, 40, 39000},
        {kChunk * kChunk + 5000, 18, kChunk * kChunk + 1}}) {
    for (const size_t round : {0, 1, 3}) {
      if (brief() && (round > 0 || values > 40000)) continue;
      Problem problem{some_kernel(round),
                      random_values(random, JAGREDUCE_FLOAT32, values, Flavour::kOrdinary)};
      problem.index_kind = JAGREDUCE_STARTS_STOPS;
      problem.lists = lists;
      for (int k = 0; k < lists; ++k) {
        const int64_t length = shortest + up_to(random, 60);
        problem.index.push_back(up_to(random, values - length));
        problem.stops.push_back(problem.index.back() + length);
      }
      EXPECT_TRUE(same_outcome(problem, run(problem, {device, nullptr}), run(problem, kReference)))
          << lists << " lists of " << shortest << ", " << problem.kernel->info.name;
    }
  }
}

TEST_ON_EACH_DEVICE(Layouts, every_half_number_is_read_and_rounded_exactly) {
  for (const int dtype : {JAGREDUCE_FLOAT16, JAGREDUCE_BFLOAT16}) {
    // Each number alone, and then with a random one: sums fall on ties, overflow and go subnormal.
    std::vector<uint16_t> halves(1 << 16);
    std::iota(halves.begin(), halves.end(), 0);
    for (int bits = 0; bits < 1 << 16; ++bits) {
      halves.insert(halves.end(),
                    {static_cast<uint16_t>(bits),
                     static_cast<uint16_t>(bits - up_to(random, 12 << 10) + (random() % 2 << 15))});
    }
    Problem problem{built_in("sum", dtype), bytes_of(halves), dtype};
    problem.index_kind = JAGREDUCE_LENGTHS;
    problem.index.assign(1 << 16, 1);
    problem.index.resize(problem.lists = 2 << 16, 2);
    for (const bool rounds : {false, true}) {
      problem.rounds = rounds;
      EXPECT_TRUE(equals_flat_column(problem, device)) << detail::facts(dtype).name;
    }
  }
}

TEST_ON_EACH_DEVICE(Layouts, any_order_changes_no_exact_sum) {
  // Whole multiples of the least subnormal number, and then of one.
  for (const float unit : {0x1p-149F, 1.0F}) {
    for (const char* reduction : {"sum", "mean", "var"}) {
      Lengths lengths = poisson_lengths(random, 3000, 20);
      lengths[7] = 5000;
      Problem problem =
          random_problem(random, built_in(reduction, JAGREDUCE_FLOAT32), lengths,
                         {JAGREDUCE_PARENTS, JAGREDUCE_INT64, true}, Flavour::kOrdinary);
      std::vector<float> values(problem.value_count());
      for (float& value : values) value = unit * static_cast<float>(up_to(random, 200) - 100);
      problem.values = bytes_of(values);
      const Outcome expected = run(problem, kReference);
      problem.any_order = true;
      for (const Variant& variant : variants(device)) {
        EXPECT_TRUE(same_outcome(problem, run(problem, variant), expected))
            << reduction << ", " << variant.text();
      }
    }
  }
}

}  // namespace
}  // namespace jagreduce::testing
