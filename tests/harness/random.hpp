// Seeded inputs.
#pragma once

#include <array>
#include <random>

#include "harness/problem.hpp"

namespace jagreduce::testing {

using Random = std::mt19937_64;
using Lengths = std::vector<int64_t>;

// JAGREDUCE_SEED, or 1. Tests print it when they fail.
uint64_t seed();

// Whether JAGREDUCE_BRIEF is set. Tests then take fewer inputs, which still reach every loop of
// every kernel, so that all of them can run under compute-sanitizer.
bool brief();

// From 0 to `most`, inclusive.
int64_t up_to(Random& random, int64_t most);

enum class Flavour {
  kOrdinary,  // floats whose sum depends on the order; integers over their whole range
  kGentle,    // near 1 or -1, or odd, so that long products stay informative
  kSpiky,     // with each type's extremes, zeros, subnormals, infinities and NaN
  kTied,      // long runs of one of those, with rare exceptions
};
inline constexpr std::array kFlavours{Flavour::kOrdinary, Flavour::kGentle, Flavour::kSpiky,
                                      Flavour::kTied};

Bytes random_values(Random& random, int dtype, int64_t count, Flavour flavour);

struct IndexForm {
  int kind;
  int dtype;
  bool shuffled;  // for parents

  [[nodiscard]] std::string text() const;
};

// One of each kind comes first.
inline constexpr auto kIndexForms = std::to_array<IndexForm>({
    {JAGREDUCE_OFFSETS, JAGREDUCE_INT64, false},
    {JAGREDUCE_ASCENDING_PARENTS, JAGREDUCE_INT64, false},
    {JAGREDUCE_PARENTS, JAGREDUCE_INT64, true},
    {JAGREDUCE_STARTS_STOPS, JAGREDUCE_INT64, false},
    {JAGREDUCE_OFFSETS, JAGREDUCE_INT32, false},
    {JAGREDUCE_ASCENDING_PARENTS, JAGREDUCE_INT32, false},
    {JAGREDUCE_PARENTS, JAGREDUCE_INT32, true},
    {JAGREDUCE_STARTS_STOPS, JAGREDUCE_INT32, false},
    {JAGREDUCE_OFFSETS, JAGREDUCE_UINT32, false},
    {JAGREDUCE_PARENTS, JAGREDUCE_INT64, false},
    {JAGREDUCE_STARTS_STOPS, JAGREDUCE_UINT32, false},
    {JAGREDUCE_LENGTHS, JAGREDUCE_INT64, false},
    {JAGREDUCE_LENGTHS, JAGREDUCE_INT32, false},
});

// Lists of these lengths. Offsets may leave values unused at both ends; starts and stops overlap.
Problem random_problem(Random& random, const jagreduce_kernel* kernel, const Lengths& lengths,
                       const IndexForm& form, Flavour flavour);

// Turns on a random choice of the options that the kernel takes, and moves the buffers.
void add_options(Random& random, Problem& problem);
void add_mask(Random& random, Problem& problem);

// The positions of each list's values, in the order in which they are stored.
std::vector<std::vector<int64_t>> members(const Problem& problem);

Lengths poisson_lengths(Random& random, int64_t lists, double mean);

}  // namespace jagreduce::testing
